"""Splitting and record parsing against plain references, on seeded random input."""

import io
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from hypothesis import example, given, settings, strategies as st

import mr_elm
from mr_elm.errors import DataError
from mr_elm.tables.read import cells, chunks, delimited, splits
from mr_elm.tables.read.floats import as_printed
from mr_elm.tables.read.records import tidy
from mr_elm.tables.source import Chunk, Dialect, Layout, Notation, Place, Source
from mr_elm.tables.words import read_number
from mr_elm.tasks.protocol import RecordProtocol, Tile
from tests.support import SEEDED
from tests.tables.test_dialects import text

MANY = settings(SEEDED, max_examples=400)
NAMES = ("a", "b", "c")
ATOMS = [
    "1",
    "2.5",
    "-3e2",
    "1,5",
    "1.234",
    "x",
    "x^",
    "é",
    "",
    " ",
    "NA",
    "nan",
    "\ufeff",
    "\0",
    "a",
    "b",
    "c",
]
CELL = st.sampled_from(
    [*ATOMS, '"', '""', '"4"', '"p,q"', '"p""q"', '"p\nq"', '"p\\"q"', "\r", "\t", "\n", ",", ";"]
)


@SEEDED
@given(st.lists(st.text("ab,", max_size=9), max_size=12), st.integers(1, 20), st.booleans())
def test_splits_give_every_line_once(lines, size, final):
    body = "\n".join(lines) + "\n" * final
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data")
        path.write_text("head\n" + body)
        source = Source(str(path), path.stat().st_size, Layout("delimited", NAMES), skip_bytes=5)
        found = [
            piece
            for split in splits.splits([source], size)
            for piece in splits.pieces([split], dict)
        ]
    assert b"".join(piece.data for piece in found).decode().splitlines() == body.splitlines()
    assert all(piece.data.endswith(b"\n") for piece in found)


@SEEDED
@given(
    st.lists(
        st.lists(st.text('a"\n,', min_size=1, max_size=3), min_size=3, max_size=3), max_size=9
    ),
    st.integers(30, 60),
)
def test_a_stream_is_never_cut_inside_quotes(rows, size):
    stream, layout = (
        io.BytesIO(text(rows, None).encode()),
        Layout("delimited", NAMES, multiline=True),
    )
    found = list(chunks.chunks(stream.read, layout, Place("data"), size=size))
    assert b"".join(chunk.data for chunk in found) == stream.getvalue()
    assert all(chunk.data.count(b'"') % 2 == 0 for chunk in found)


def reading(parse, chunk, wanted):
    try:
        table = parse(chunk, dict.fromkeys(wanted, False) | {"a": True})
    except DataError as error:
        return str(error)
    notation = chunk.layout.notation
    values, wrong = cells.numbers(table.frame, ["a"], notation)
    labels = cells.labels(table.frame["c"], chunk.layout)
    faults = {name: rows.tolist() for name, rows in wrong.items()}
    places = [table.place(row) for row in range(table.frame.height)]
    return str(values), faults, [labels.names[code] for code in labels.codes], places, table.bad


@MANY
@given(
    st.lists(
        st.lists(st.lists(CELL, max_size=2).map("".join), min_size=2, max_size=4),
        min_size=1,
        max_size=3,
    ),
    st.sampled_from([",", ";", "\t", " ", "\x01"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(".,"),
    st.booleans(),
)
@example([["x^", "1", "2"]], ",", "\n", ".", False)  # the first bytes of a zlib stream
@example([["1", "2", "c"], ["1", "2", "c", "d"]], ",", "\n", ".", False)
@example([["\ufeff\ufeff", "", ""]], ",", "\n", ".", False)
@example([["x", "1", "2"]], "\x01", "\n", ".", False)
@example([[" ", '""', ""]], ",", "\n", ".", False)
def test_the_fast_parser_agrees_with_the_careful_one(rows, separator, ending, decimal, multiline):
    data = "".join(separator.join(row) + ending for row in rows).encode()
    notation = Notation("." if separator == "," else decimal)
    layout = Layout(
        "delimited",
        NAMES,
        True,
        "insert",
        dialect=Dialect(separator, separator != "\x01"),
        notation=notation,
        header=separator.join(NAMES),
        multiline=multiline,
    )
    chunk = Chunk(layout, data, Place("data"))
    tidied = chunk._replace(data=tidy(data, layout.dialect, multiline))
    for wanted in ("ac", "abc"):
        careful = reading(delimited._read_carefully, tidied, wanted)
        assert reading(delimited.parse, chunk, wanted) == careful


@MANY
@given(st.lists(CELL | st.sampled_from(["1 1:2", " 3:", "#", "|"]), max_size=14).map("".join))
def test_any_text_is_read_or_refused_with_a_message(content):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "data").write_bytes(content.encode())
        try:
            assert mr_elm.train(Path(folder, "data"), Path(folder, "model"), hidden=2).rows > 0
        except DataError as error:
            assert str(error).endswith((".", ","))


@MANY
@given(st.text("0123456789+-.eE, infaNA", max_size=7), st.sampled_from(".,"))
def test_columns_of_numbers_are_read_as_single_cells_are(cell, decimal):
    values, wrong = cells.numbers(pl.DataFrame({"a": [cell]}), ["a"], Notation(decimal))
    assert str(None if wrong else float(values[0, 0])) == str(read_number(cell, Notation(decimal)))


@SEEDED
@given(st.integers() | st.text("ab=:x{ ") | st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1))
def test_records_come_back_as_they_were_written(value):
    protocol = RecordProtocol()
    sent = Tile(np.array([[value]])) if isinstance(value, list) else value
    key, found = protocol.read(protocol.write("U,1,2", sent))
    assert (key, found.digits[0, 0].tolist() if isinstance(found, Tile) else found) == (
        "U,1,2",
        value,
    )


def test_float32_means_what_it_prints_as():
    rng = np.random.default_rng(0)
    any_bits = rng.integers(2**32, size=50_000, dtype=np.uint32).view(np.float32)
    values = np.r_[
        any_bits[np.isfinite(any_bits)],
        rng.normal(size=50_000),
        0,
        0.1,
        1e6,
        np.inf,
        2.0 ** np.arange(-60, 60),
    ]
    values = values.astype(np.float32)
    assert as_printed(values).tolist() == [float(str(value)) for value in values]


def test_float32_of_few_digits_means_what_it_prints_as():
    """Such a column takes a quicker way, which one odd value far down must not mislead."""
    rng = np.random.default_rng(0)
    for digits, power, odd in product(range(1, 9), range(-16, 9, 3), (0, 1e-30, np.pi, np.nan)):
        whole = rng.integers(-(10**digits), 10**digits, 300)
        values = np.r_[whole * 10.0 ** (power - digits), odd * 10.0**power].astype(np.float32)
        np.testing.assert_array_equal(as_printed(values), [float(str(value)) for value in values])
