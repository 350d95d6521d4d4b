"""Correct files: empty new values, misspelled columns and bad rows."""

import polars as pl
import pytest

import mr_elm
from mr_elm.errors import DataError
from tests.support import HEADER, command, table, write

ROWS = table(60)
CHANGING = [*HEADER, "new_x", "new_colour"]


@pytest.fixture
def model(tmp_path):
    mr_elm.train(write(tmp_path / "first.csv", ROWS), tmp_path / "model", hidden=6)
    return tmp_path / "model"


def holds(model, *first_rows):
    rows = [*first_rows, *ROWS[len(first_rows) :]]
    return mr_elm.verify(write(model.parent / "now.csv", rows), model)


@pytest.mark.parametrize("empty", ["", "\\N", "parquet"])
@pytest.mark.parametrize("meaning", ["keep", "missing"])
def test_an_empty_new_cell_means_what_the_user_says(model, tmp_path, empty, meaning):
    nothing = "" if empty == "parquet" else empty
    fix = write(
        tmp_path / "fix.csv", [[*ROWS[0], 9.5, nothing], [*ROWS[1], nothing, "z"]], CHANGING
    )
    if empty == "parquet":
        pl.read_csv(fix).write_parquet(fix := tmp_path / "fix.parquet")
    with pytest.raises(DataError, match=r"'new_x' has no value.*--empty-new keep"):
        mr_elm.update(model, correct=fix, max_bad_rows=5)
    mr_elm.update(model, correct=fix, empty_new=meaning)
    colour, x = (ROWS[0][2], ROWS[1][0]) if meaning == "keep" else ("", "")
    assert holds(model, [9.5, ROWS[0][1], colour, ROWS[0][3]], [x, ROWS[1][1], "z", ROWS[1][3]])


def test_an_empty_new_label_can_be_kept_from_the_command_line(model, tmp_path):
    rows, header = [[*ROWS[0], 9.5, ""], [*ROWS[1], "NA", "z"]], [*HEADER, "new_x", "new_label"]
    fix = write(tmp_path / "fix.csv", rows, header)
    command("update", "--model", model, "--correct", fix, "--empty-new", "keep", "-r", "inline")
    assert holds(model, [9.5, *ROWS[0][1:]], [*ROWS[1][:3], "z"])


def test_a_value_that_was_missing_already_leaves_no_doubt(model, tmp_path):
    gap = ["", 0.5, "red", "a"]
    mr_elm.update(model, insert=write(tmp_path / "gap.csv", [gap]))
    mr_elm.update(model, correct=write(tmp_path / "fix.csv", [[*gap, "", "blue"]], CHANGING))
    assert holds(model, *ROWS, ["", 0.5, "blue", "a"])


@pytest.mark.parametrize("stray", ["y_new", "newy", "Y (fixed)", "y2", "nwe_y", "newColor", "y.1"])
def test_a_misspelled_column_of_new_values_is_named(model, tmp_path, stray):
    fix = write(tmp_path / "fix.csv", [[*ROWS[0], 1, 2]], [*HEADER, "new_x", stray])
    with pytest.raises(DataError, match="corrects no column") as refusal:
        mr_elm.update(model, correct=fix)
    assert repr(stray) in str(refusal.value)


def test_a_column_of_remarks_is_allowed(model, tmp_path):
    fix = write(tmp_path / "fix.csv", [[*ROWS[0], 1, "typo"]], [*HEADER, "new_x", "reason"])
    mr_elm.update(model, correct=fix)
    assert holds(model, [1, *ROWS[0][1:]])


def test_a_bad_correction_is_skipped_whole(model, tmp_path):
    rows = [[*ROWS[0], 5], [*ROWS[1], "oops"], ["oops", *ROWS[2][1:], 7]]
    fix = write(tmp_path / "fix.csv", rows, [*HEADER, "new_x"])
    changes = mr_elm.update(model, correct=fix, max_bad_rows=2).manifest.changes
    assert (changes["correct"], changes["skipped"]) == (1, 2)
    assert holds(model, [5, *ROWS[0][1:]])
