"""Which lines of a file are its rows: blank leads, headers, totals and backslash escapes."""

import csv
import gzip

import pytest

import mr_elm
from mr_elm.errors import DataError
from tests.support import HEADER, table, write
from tests.tables.test_dialects import save, text

ROWS = table(200)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")
    mr_elm.train(write(folder / "d.csv", ROWS), folder / "model", hidden=4)
    return folder / "model"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("header", [HEADER, None])
@pytest.mark.parametrize("lead", [",,,\n" * 100, "\r\n" * 200_000, '"",""\n' * 40_000], ids=len)
def test_a_table_below_any_number_of_empty_lines(model, tmp_path, lead, header, pack):
    data = save(tmp_path / "d", pack((lead + text(ROWS, header)).encode()))
    assert mr_elm.verify(data, model)
    assert mr_elm.train(data, tmp_path / "own", hidden=4).digest == mr_elm.load(model).digest
    bad = save(tmp_path / "bad", pack((lead + text([*ROWS, [1]], header)).encode()))
    with pytest.raises(DataError, match=f"line {lead.count(chr(10)) + 201 + bool(header)}:"):
        mr_elm.verify(bad, model)


def test_empty_lines_below_a_title_and_a_header(model, tmp_path):
    content = "Sales\n" + "\n" * 150 + text([]) + ",,,\n" * 150 + text(ROWS, None)
    assert mr_elm.verify(save(tmp_path / "d", content), model)


def test_a_first_line_that_may_be_a_row_is_not_guessed(tmp_path):
    data = save(tmp_path / "d", "Zurich,gold,churn\n" + "Paris,tin,stay\nOslo,lead,go\n" * 9)
    with pytest.raises(DataError, match="--header or --no-header"):
        mr_elm.train(data, tmp_path / "model")
    assert mr_elm.train(data, tmp_path / "a", hidden=2, header=False).rows == 19
    assert mr_elm.train(data, tmp_path / "b", hidden=2, header=True).rows == 18


def test_r_leaves_its_row_names_without_a_header(model, tmp_path):
    rows = [[str(number + 1), *row] for number, row in enumerate(ROWS)]
    data = write(tmp_path / "d", rows, delimiter=" ", quoting=csv.QUOTE_NONNUMERIC)
    assert mr_elm.verify(data, model)


def companies(count):
    return [[f"company{n:05}", n % 89 + 0.5, n % 7 + 0.25] for n in range(count)]


@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize("place", [2000, 4000])
def test_a_company_called_total_is_a_row(tmp_path, threads, place):
    rows = companies(4000)
    rows.insert(place, ["Total SA 001", 900_000.5, 10**6 + 0.25])
    data = write(tmp_path / "d.csv", rows, ["name", "x", "t"])
    assert mr_elm.train(data, tmp_path / "model", hidden=2, threads=threads).rows == 4001


@pytest.mark.parametrize("running", [{"threads": 1}, {"threads": 9}, {"runner": "inline"}], ids=str)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_row_of_totals_is_one_bad_row(tmp_path, running, pack):
    rows = companies(4000)
    total = ["Grand Total", sum(row[1] for row in rows), sum(row[2] for row in rows)]
    content = text([*rows, total], ["name", "x", "t"]) + ",,\n" * 9000
    data = save(tmp_path / "d", pack(content.encode()))
    with pytest.raises(DataError, match=r"line 4002: .*row of totals"):
        mr_elm.train(data, tmp_path / "model", hidden=2, **running)
    assert mr_elm.train(data, tmp_path / "model", hidden=2, max_bad_rows=1, **running).rows == 4000


PLACES = ["north|hill", "C:\\", "two\nlines", 'a 5" disk', "plain", None]
ESCAPED = [[x, y, PLACES[n % 6], label] for n, (x, y, _, label) in enumerate(ROWS)]
BACKSLASH = {"delimiter": "|", "escapechar": "\\", "quoting": csv.QUOTE_NONE}


@pytest.mark.parametrize("runner", ["embedded", "inline"])
@pytest.mark.parametrize("header", [HEADER, None])
def test_backslash_escapes_are_detected(tmp_path, header, runner):
    expected = mr_elm.train(write(tmp_path / "d.csv", ESCAPED), tmp_path / "a", hidden=8).digest
    write(tmp_path / "d" / "0", ESCAPED[1:2], header, **BACKSLASH)  # alone, it shows no escape
    rest = text(ESCAPED[:1] + ESCAPED[2:], header, **BACKSLASH).replace("||", "|\\N|")
    save(tmp_path / "d" / "1", rest)
    assert mr_elm.train(tmp_path / "d", tmp_path / "b", hidden=8, runner=runner).digest == expected


def test_a_path_that_ends_in_a_backslash_is_no_escape(tmp_path):
    rows = [[x, y, "C:\\temp\\", label + "\\"] for x, y, _, label in ROWS]
    stored = mr_elm.train(write(tmp_path / "d", rows, delimiter="|"), tmp_path / "m", hidden=2)
    assert (stored.rows, stored.classes) == (200, ["a\\", "b\\", "c\\"])
