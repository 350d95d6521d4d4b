"""What each column is taken for, and that the sample comes from all over the input."""

import gzip
import logging

import numpy as np
import polars as pl
import pytest

import mr_elm
from mr_elm.tables.detect import sample
from tests.support import write

RNG = np.random.default_rng(0)
COLUMNS = {
    "row": range(200),
    "order_id": RNG.permutation(10**6)[:200],
    "code": [f"K-{n}" for n in range(200)],
    "comment": [f"note number {n}" for n in range(200)],
    "day": [f"2026-03-{n % 9 + 10}" for n in range(200)],
    "shop_id": RNG.integers(5, size=200),
    "kids": RNG.choice(["0", "1", "2", "3+"], 200),
    "amount": RNG.normal(size=200),
    "count": RNG.permutation(10**6)[:200],
    "member": RNG.choice(["TRUE", "FALSE"], 200),
    "grade": RNG.integers(5, size=200),
}


@pytest.fixture
def data(tmp_path):
    return write(tmp_path / "d.csv", zip(*COLUMNS.values(), strict=True), list(COLUMNS))


def test_inference_and_what_it_says(data, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    info = mr_elm.train(data, tmp_path / "model", hidden=4).info()
    identifiers = dict.fromkeys(["row", "order_id", "code"], "identifier")
    assert info["left_out"] == identifiers | {"comment": "free text"}
    assert (info["numbers"], info["categories"]) == (
        ["day.weekday", "day.trend", "amount", "count", "member"],
        ["shop_id", "kids"],
    )
    assert info["task"] == "classify"
    assert "Left out 'comment': free text" in caplog.text


def test_options_override_it(data, tmp_path):
    roles = {"numeric": "row", "categorical": ["DAY", 9], "ignore": "amount", "task": "regress"}
    info = mr_elm.train(data, tmp_path / "model", hidden=4, **roles).info()
    assert (info["numbers"], info["task"]) == (["row", "member"], "regress")
    assert info["categories"] == ["day", "shop_id", "kids", "count"]


def test_a_lone_counting_column_is_a_feature(tmp_path):
    data = write(tmp_path / "d.csv", [[x, x * x] for x in range(200)], ["x", "y"])
    mr_elm.train(data, tmp_path / "model", hidden=30)
    assert mr_elm.evaluate(data, tmp_path / "model")["r2"] > 0.9999


@pytest.mark.parametrize("form", ["csv", "gzip", "parquet", "parts"])
def test_a_sorted_table_is_sampled_all_over(tmp_path, monkeypatch, form):
    for name in ("WHOLE_BYTES", "WHOLE_CELLS"):
        monkeypatch.setattr(sample, name, 1000)
    x = np.linspace(0, 1000, 400_000)
    frame, path = pl.DataFrame({"x": x, "k": (x // 200).astype(int), "t": x}), tmp_path / "d"
    if form == "parts":
        path.mkdir()
        for number, part in enumerate(frame.iter_slices(10_000)):
            (path / f"{number:03}").write_bytes(gzip.compress(part.write_csv().encode(), 1))
    elif form == "parquet":
        frame.write_parquet(path, row_group_size=150_000)
    else:
        text = frame.write_csv().encode()
        path.write_bytes(gzip.compress(text, 1) if form == "gzip" else text)
    model = mr_elm.train(path, tmp_path / "model", hidden=4, categorical="k")
    assert model.rows == 400_000
    assert {"0", "1", "2", "3", "4"} <= set(model.spec.encoding.categories[0].values)
    assert model.spec.encoding.numbers[0].centre == pytest.approx(500, abs=100)
