"""Public tables, with no options but the target."""

import random

import polars as pl
import pytest

import mr_elm
from tests.elm.test_defaults import calibration_error
from tests.support import read, shared, write


def split(name, tmp_path):
    rows = read(shared(f"clean/{name}.csv"))
    random.Random(0).shuffle(rows)
    cut, cells = len(rows) * 3 // 4, [list(row.values()) for row in rows]
    return [
        write(tmp_path / f"{n}.csv", part, list(rows[0]))
        for n, part in enumerate((cells[:cut], cells[cut:]))
    ]


@pytest.mark.parametrize(
    ("name", "error"), [("satimage", 0.105), ("dna", 0.065), ("pendigits", 0.025), ("adult", 0.145)]
)
def test_default_classifiers_are_accurate_and_calibrated(name, error, tmp_path):
    model = mr_elm.train(shared(f"clean/{name}.train.csv"), tmp_path / "model")
    test = pl.read_csv(shared(f"clean/{name}.test.csv"), infer_schema=False)
    right = model.predict(test) == test[:, -1].to_numpy()
    assert 1 - right.mean() <= error
    assert calibration_error(model.predict_proba(test).max(axis=1), right) <= 0.04


def test_california_housing(tmp_path):
    train, test = split("california-housing", tmp_path)
    mr_elm.train(train, tmp_path / "model")
    assert (1 - mr_elm.evaluate(test, tmp_path / "model")["r2"]) ** 0.5 <= 0.5


@pytest.mark.parametrize(
    ("name", "target"), [("titanic", "Survived"), ("telco-churn", None), ("penguins", "Species")]
)
def test_small_untidy_tables_beat_the_majority(name, target, tmp_path):
    train, test = split(name, tmp_path)
    mr_elm.train(train, tmp_path / "model", target=target)
    result = mr_elm.evaluate(test, tmp_path / "model")
    assert result["accuracy"] > max(map(sum, result["confusion"])) / result["rows"] + 0.03


@pytest.mark.parametrize(
    ("name", "target", "rows", "classes", "numbers"),
    [
        ("adult.data", None, 4000, 2, 6),
        ("adult.test", None, 2000, 2, 6),
        ("winequality-red.csv", None, 1599, 6, 11),
        ("bank.csv", None, 4521, 2, 7),
        ("Telco-Customer-Churn.csv", None, 7043, 2, 4),
        ("auto-mpg.data", 1, 398, 0, 7),
        ("diabetes_train", 1, 576, 2, 8),
        ("heart_scale", None, 270, 2, 13),
    ],
)
def test_published_files_are_read_as_they_are(name, target, rows, classes, numbers, tmp_path):
    info = mr_elm.train(shared(f"raw/{name}"), tmp_path / "model", target=target, hidden=20).info()
    assert (info["rows"], len(info["classes"]), len(info["numbers"])) == (rows, classes, numbers)


def test_labels_that_end_in_a_stop_are_scored_as_their_classes(tmp_path):
    """The Adult table's test file has ">50K." where its training file has ">50K"."""
    mr_elm.train(shared("raw/adult.data"), tmp_path / "model", hidden=20)
    assert mr_elm.evaluate(shared("raw/adult.test"), tmp_path / "model")["accuracy"] > 0.78


def test_a_header_that_lacks_a_name(tmp_path):
    with pytest.raises(
        mr_elm.MrElmError, match="line 4: the header has 19 names, but the rows have 20"
    ):
        mr_elm.train(shared("raw/segmentation.data"), tmp_path / "model")
