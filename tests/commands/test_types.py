"""Parquet predictions keep the types of kept columns and of labels."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mr_elm
from tests.support import write

ROWS = range(90)
KEPT = {
    "id": pa.array([2**62 + i for i in ROWS]),
    "small": pa.array([i if i % 5 else None for i in ROWS], pa.uint8()),
    "single": pa.array([i / 7 for i in ROWS], pa.float32()),
    "price": pa.array([Decimal(i) / 100 for i in ROWS], pa.decimal128(9, 2)),
    "at": pa.array(
        [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=i) for i in ROWS],
        pa.timestamp("ns", "Asia/Tokyo"),
    ),
    "day": pa.array([date(2024, 1, 1 + i % 9) for i in ROWS]),
    "took": pa.array([timedelta(seconds=i) for i in ROWS]),
    "key": pa.array([bytes([255, i]) for i in ROWS]),
    "tags": pa.array([["a"] * (i % 3) for i in ROWS], pa.list_(pa.field("element", pa.string()))),
    "kind": pa.array(["u", "v", "w"] * 30).dictionary_encode(),
    "code": pa.array([f"{i:05}" for i in ROWS]),
}
X = pa.array([float(i % 2) for i in ROWS])


def predicted(tmp_path, data, **options):
    mr_elm.predict(data, tmp_path / "m", tmp_path / "out.parquet", **options)
    return pq.read_table(tmp_path / "out.parquet")


@pytest.fixture
def model(tmp_path):
    rows = [[i % 2, "ab"[i % 2]] for i in ROWS]
    return mr_elm.train(write(tmp_path / "d.csv", rows, ["x", "y"]), tmp_path / "m", hidden=4)


@pytest.mark.parametrize("runner", ["embedded", "inline"])
def test_kept_columns_keep_their_types(runner, model, tmp_path):
    table = pa.table(KEPT | {"x": X})
    pq.write_table(table, tmp_path / "d.parquet", row_group_size=40)
    found = predicted(tmp_path, tmp_path / "d.parquet", keep=list(KEPT), runner=runner)
    assert found.select(list(KEPT)).schema == table.select(list(KEPT)).schema
    assert found.select(list(KEPT)).to_pylist() == table.select(list(KEPT)).to_pylist()
    chosen = predicted(tmp_path, tmp_path / "d.parquet", keep="id", where="x = 1", runner=runner)
    assert chosen.to_pydict() == {"id": KEPT["id"][1::2].to_pylist(), "prediction": ["b"] * 45}


def test_files_that_differ_get_a_type_that_holds_both(model, tmp_path):
    files = [tmp_path / "1.parquet", tmp_path / "2.parquet"]
    pq.write_table(pa.table({"x": [0], "n": pa.array([1], pa.int8()), "m": [1]}), files[0])
    pq.write_table(pa.table({"x": [1], "n": [2**40], "m": ["two"]}), files[1])
    found = predicted(tmp_path, files, keep=["n", "m"])
    assert found.to_pydict() == {"n": [1, 2**40], "m": ["1", "two"], "prediction": ["a", "b"]}


@pytest.mark.parametrize(
    "labels",
    [
        pa.array([3, 10], pa.int16()),
        pa.array([False, True]),
        pa.array([0.0, 1.0]),
        pa.array(["1", "2"]),
        pa.array([date(2024, 1, 1), date(2025, 1, 1)]),
    ],
    ids=lambda labels: str(labels.type),
)
def test_labels_keep_their_stored_type(labels, tmp_path):
    truth = labels.take([i % 2 for i in ROWS])
    pq.write_table(pa.table({"x": X, "y": truth}), tmp_path / "d.parquet")
    mr_elm.train(tmp_path / "d.parquet", tmp_path / "m", hidden=4, task="classify")
    assert predicted(tmp_path, tmp_path / "d.parquet")["prediction"].combine_chunks() == truth


@pytest.mark.parametrize(
    ("written", "read"),
    [("0 1", [0, 1]), ("FALSE TRUE", [False, True]), ("1 2.5", [1.0, 2.5]), ("no 1", ["no", "1"])],
)
def test_the_labels_of_a_text_file_get_the_type_that_they_show(written, read, tmp_path):
    data = write(tmp_path / "d.csv", [[i % 2, written.split()[i % 2]] for i in ROWS], ["x", "y"])
    mr_elm.train(data, tmp_path / "m", hidden=4, task="classify")
    assert repr(predicted(tmp_path, data)["prediction"].to_pylist()[:2]) == repr(read)
