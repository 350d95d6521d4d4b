"""Model.predict of rows that are given as dicts."""

from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import mr_elm
from mr_elm.errors import DataError


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("dicts")
    frame = pl.DataFrame(
        {
            "size": pl.Series(rng.normal(size=300).round(3)).scatter([3], None),
            "count": rng.integers(99, size=300),
            "open": rng.random(300) < 0.5,
            "shop": pl.Series(rng.choice(["North", "south", "7"], 300)).scatter([4], None),
            "when": [
                datetime(2024, 1, 1) + timedelta(hours=int(h)) for h in rng.integers(999, size=300)
            ],
            "vector": rng.normal(size=(300, 2)).tolist(),
        }
    ).with_columns(
        y=pl.col("count") + pl.col("when").dt.hour() + 9 * pl.col("shop").eq_missing("7")
    )
    frame.write_parquet(folder / "d.parquet")
    return mr_elm.train(folder / "d.parquet", folder / "m", hidden=40), frame.drop("y")


def test_dicts_predict_as_a_frame_does(trained):
    model, frame = trained
    expected, rows = model.predict(frame), frame.to_dicts()
    np.testing.assert_allclose(model.predict(rows), expected)
    for i in range(6):
        assert model.predict(rows[i]) == pytest.approx(expected[i : i + 1])
    assert model.predict([]).shape == (0,)


def test_a_cell_means_what_it_does_in_a_file(trained):
    model, frame = trained
    row = frame.row(0, named=True) | {"size": 0.5, "count": 12, "open": True, "shop": "7"}
    spelled = {"SIZE": Decimal("0.5"), "count": " 12", "open": "true", "shop": 7, "extra": object()}
    spelled |= {"vector": np.array(row["vector"]), "when": row["when"].isoformat()}
    assert model.predict([spelled, row]) == pytest.approx(model.predict(row).repeat(2))
    gaps = [row | {"size": gap, "shop": gap} for gap in (None, float("nan"), "")]
    assert model.predict(gaps) == pytest.approx(model.predict(gaps[0]).repeat(3))


def test_a_wrong_dict_is_refused(trained):
    model, frame = trained
    row = frame.row(0, named=True)
    with pytest.raises(DataError, match="no column 'count'"):
        model.predict([row, {key.replace("count", "cuont"): cell for key, cell in row.items()}])
    with pytest.raises(DataError, match="row 2: column 'size': 'big' is not a number"):
        model.predict([row, row | {"size": "big"}])


def test_a_dict_of_lists_is_a_table(tmp_path):
    frame = pl.DataFrame({"x": np.arange(60) % 7, "k": ["a", "b"] * 30, "y": ["p", "q"] * 30})
    frame.write_csv(tmp_path / "d.csv")
    model = mr_elm.train(tmp_path / "d.csv", tmp_path / "m", hidden=10)
    assert model.predict({"x": [1, 2], "k": ["b", "a"]}).tolist() == ["q", "p"]
    assert model.predict_proba({"x": 1, "k": "b"}).argmax(axis=1).tolist() == [1]
