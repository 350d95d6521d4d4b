"""Which lines of a file are its rows: blank leads, headers, totals and backslash escapes."""

import csv
import gzip

import pytest

import mr_elm
from mr_elm.errors import DataError
from tests.support import HEADER, command_json, table, write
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


@pytest.mark.parametrize("first", ["Oslo,M,yes\nRome,S,no\n", "1.5,M,yes\n2.5,S,no\n"])
def test_joined_files_whose_columns_differ_in_order(tmp_path, first):
    data = save(tmp_path / "d", f"place,size,t\n{first * 9}size,place,t\nM,3.5,yes\n")
    with pytest.raises(DataError, match=r"line 20: .*another order"):
        mr_elm.train(data, tmp_path / "model", hidden=2, max_bad_rows=9)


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


@pytest.mark.parametrize("threads", [1, 5])
@pytest.mark.parametrize("closing", [None, "Grand Total", "Average"])
def test_a_file_with_subtotals_is_refused(tmp_path, closing, threads):
    rows, section = [], companies(50)
    sums = [sum(row[j] for row in section) for j in (1, 2)]
    for _ in range(3):
        rows += [*section, ["Total", *sums]]
    if closing:
        rows.append([closing, *(s / 50 if closing == "Average" else 3 * s for s in sums)])
    data = write(tmp_path / "d.csv", rows, ["name", "x", "t"])
    with pytest.raises(DataError, match=r"line 52: this row and \d more hold"):
        mr_elm.train(data, tmp_path / "model", hidden=2, max_bad_rows=9, threads=threads)


def test_a_category_called_total_is_data(tmp_path):
    rows = [["total" if n % 3 else "part", n % 5, n % 7 + 0.5] for n in range(201)]
    assert (
        mr_elm.train(write(tmp_path / "d", rows, list("kxt")), tmp_path / "m", hidden=2).rows == 201
    )


def test_a_first_row_that_has_only_its_target_is_no_title(tmp_path):
    data = write(tmp_path / "d", [["", "", "", "a"], *ROWS], None)
    assert mr_elm.train(data, tmp_path / "model", hidden=2).rows == 201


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


def test_escapes_can_be_declared_or_denied(tmp_path):
    late = write(tmp_path / "late", [*ROWS * 40, [1, 2, "a|b", "a"]], **BACKSLASH)
    with pytest.raises(DataError, match=r"line 8002: .*--escape"):
        mr_elm.train(late, tmp_path / "a", hidden=2)
    assert (
        command_json("train", late, "--model", tmp_path / "a", "--hidden", 2, "--escape")["rows"]
        == 8001
    )
    early = write(tmp_path / "early", ESCAPED, **BACKSLASH)
    with pytest.raises(DataError, match="this row has 5"):
        mr_elm.update(tmp_path / "a", insert=early, escape=False)
