"""The nth prediction is that of the nth row, whatever is wrong with the rows before it."""

import json

import pandas as pd
import polars as pl
import pytest

import mr_elm
from tests.support import HEADER, read, table, write
from tests.tables.test_dialects import save, text

ROWS = table(40)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lining-up")
    mr_elm.train(write(folder / "d.csv", table(300)), folder / "model", hidden=10, target="y")
    return folder / "model"


def expected(model, rows):
    frame = pl.DataFrame(rows, HEADER, orient="row", schema_overrides={"x": pl.Float64})
    return mr_elm.load(model).predict(frame).tolist()


def predicted(data, model, **options):
    """As pandas reads them, which passes over blank lines."""
    mr_elm.predict(data, model, output := data.with_name("out.csv"), **options)
    return [None if pd.isna(cell) else cell for cell in pd.read_csv(output)["prediction"]]


@pytest.mark.parametrize("running", [{}, {"threads": 7}, {"runner": "inline"}], ids=str)
def test_a_skipped_row_has_an_empty_prediction(model, tmp_path, running):
    rows, wanted = [list(row) for row in ROWS], expected(model, ROWS)
    rows[1][0], rows[7], rows[8], rows[39] = "high", [1], [1, 2, "red", "a", 5], [2]
    for place in (1, 7, 8, 39):
        wanted[place] = None
    data = write(tmp_path / "d.csv", rows)
    assert predicted(data, model, max_bad_rows=4, **running) == pytest.approx(wanted)
    count = mr_elm.predict(data, model, tmp_path / "o.parquet", keep="x", max_bad_rows=4, **running)
    kept = pl.read_parquet(tmp_path / "o.parquet")["x"]
    assert (count, len(kept), kept[1], kept[7], kept[9]) == (36, 40, "high", None, str(ROWS[9][0]))


def test_files_of_bad_rows_alone_and_json_lines(model, tmp_path):
    lines = [json.dumps(dict(zip(HEADER, row, strict=True))) for row in ROWS[:4]]
    save(tmp_path / "d" / "1.jsonl", "\n".join([*lines[:2], "{oops", *lines[2:]]))
    write(tmp_path / "d" / "2.csv", [["high", 1, "red", "a"]])
    write(tmp_path / "d" / "3.csv", ROWS[4:6])
    wanted = expected(model, ROWS[:6])
    wanted = [*wanted[:2], None, *wanted[2:4], None, *wanted[4:]]
    assert predicted(tmp_path / "d", model, max_bad_rows=2) == pytest.approx(wanted)


@pytest.mark.parametrize("header", [HEADER, None])
def test_a_row_of_empty_cells_has_a_prediction(model, tmp_path, header):
    rows = [[None] * 4, *ROWS[:5], [None] * 4, [None] * 4, *ROWS[5:], [None] * 4]
    found = predicted(write(tmp_path / "d.csv", rows, header), model)
    assert found == pytest.approx(expected(model, rows))


@pytest.mark.parametrize("content", ["x\n\n1\n\n3\n", '\r\n1\r\n""\r\n3', "x\n \n1\nNA\n3\n"])
def test_a_blank_line_of_one_column_is_a_row(tmp_path, content):
    data = write(tmp_path / "d.csv", [row[:2] for row in ROWS], ["x", "y"])
    stored = mr_elm.train(data, tmp_path / "model", hidden=4)
    wanted = stored.predict(pl.DataFrame({"x": [None, 1.0, None, 3.0]})).tolist()
    assert predicted(save(tmp_path / "x.csv", content), tmp_path / "model") == pytest.approx(wanted)


def test_lines_that_are_not_rows_are_counted(model, tmp_path, caplog):
    data = save(tmp_path / "d.csv", text(ROWS[:9]) + "\n\n" + text(ROWS[9:]))
    mr_elm.predict(data, model, tmp_path / "out.csv")
    assert len(read(tmp_path / "out.csv")) == 40
    assert "No prediction for 3 lines" in caplog.text
