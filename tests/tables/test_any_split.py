"""An untidy file gives one result, at every split size and thread count."""

import gzip
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import mr_elm
from mr_elm.errors import DataError
from mr_elm.runners import embedded
from mr_elm.tables.read import chunks
from mr_elm.tables.source import Layout, Source
from tests.support import SEEDED, read, table, write

NAMES = ["name", "x", "colour", "t"]
# How each name may be written. The last two are Spark's way and a quoted line break.
SPELLINGS = [
    ("shop", "shop"),
    ("shop", ' "shop" '),
    ("Total SA", "Total SA"),
    ("sum", '"sum"'),
    ("name", "name"),
    ('a 5" disk', 'a 5" disk'),
    ('say "hi", ok', '"say ""hi"", ok"'),
    ("C:\\", '"C:\\"'),
    ('say "hi", ok', '"say \\"hi\\", ok"'),
    ("two\nlines", '"two\nlines"'),
]
NOT_ROWS = ["", "  ", "name,x,colour,t", '"Name","X","Colour","T"', "\ufeffname,x,colour,t,"]
BAD = ["short,1", "long,1,red,2,3", "word,high,red,1", '"quoted, short",1']
LINES = st.lists(
    st.one_of(
        st.tuples(st.just("row"), st.sampled_from(SPELLINGS)),
        st.tuples(st.just("row"), st.sampled_from(SPELLINGS[:5])),
        st.tuples(st.just("no row"), st.sampled_from(NOT_ROWS)),
        st.tuples(st.just("bad"), st.sampled_from(BAD)),
        st.tuples(st.just("empty"), st.sampled_from([",,,", '"",,, ', ",,"])),
    ),
    min_size=5,
    max_size=25,
)
CUTS = st.lists(st.tuples(st.integers(1, 300), st.integers(1, 5)), min_size=2, max_size=2)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder, names = tmp_path_factory.mktemp("any-split"), [name for name, _ in SPELLINGS]
    rows = [[names[n % 10], x, colour, y] for n, (x, y, colour, _) in enumerate(table(200))]
    mr_elm.train(write(folder / "d.csv", rows, NAMES), folder / "model", hidden=8)
    return folder / "model"


@contextmanager
def cut_at(size):
    with patch.object(embedded, "CHUNK_BYTES", size), patch.object(chunks, "CHUNK_LINES", size):
        yield


def untidy(lines, with_totals):
    """The file's lines, and its rows: a bad one is None, and an empty one has no cells."""
    written, rows = ["Sales", "", ",".join(NAMES)], []
    plain = [("row", SPELLINGS[0])] * 12  # so that the table's shape is beyond doubt
    for (kind, line), (x, t, colour, _) in zip(plain + lines, table(40), strict=False):
        if kind == "row":
            rows.append([line[0], x + 9, colour, t])
            line = f"{line[1]},{x + 9},{colour},{t}"
        elif kind != "no row":
            rows.append(None if kind == "bad" else [])
        written.append(line)
    if with_totals:
        total = sum(row[1] for row in rows if row)
        written += [f"Grand Total,{total},,{np.sum([row[3] for row in rows if row])}", ""]
        rows.append(None)
    return written, rows


@SEEDED
@given(LINES, st.booleans(), st.sampled_from(["\n", "\r\n"]), st.booleans(), CUTS)
def test_one_result_however_the_file_is_cut(model, lines, with_totals, ending, packed, cuts):
    written, rows = untidy(lines, with_totals)
    content, bad = (ending.join(written) + ending).encode(), rows.count(None)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data, output = folder / "data", folder / "out.csv"
        data.write_bytes(gzip.compress(content) if packed else content)
        clean = write(folder / "clean.csv", filter(None, rows), NAMES)
        mr_elm.train(clean, folder / "expected", like=model)
        clean = write(folder / "all.csv", [row or [None] * 4 for row in rows], NAMES)
        mr_elm.predict(clean, model, output)
        pairs = zip(rows, read(output), strict=True)
        predictions = ["" if row is None else found["prediction"] for row, found in pairs]
        for size, threads in [(chunks.CHUNK_BYTES, 1), *cuts]:
            with cut_at(size):
                options = {"threads": threads, "max_bad_rows": bad}
                assert mr_elm.verify(data, folder / "expected", **options)
                mr_elm.predict(data, model, output, **options)
                assert [found["prediction"] for found in read(output)] == predictions
                if bad:
                    with pytest.raises(DataError, match="--max-bad-rows"):
                        mr_elm.verify(data, model, threads=threads, max_bad_rows=bad - 1)


ATOMS = ["1", "2.5", "1,5", "", " ", "red", "Total", "name", "x", "\xa0", "\ufeff", "\\", "\\N"]
ATOMS += ['"', '""', '"4"', '"p,q"', '"p""q"', '"p\nq"', '"p\\"q"', "\r", "\t"]
CELL = st.lists(st.sampled_from(ATOMS), max_size=2).map("".join)
NUMBER = st.sampled_from(["1", "2.5", "-3"])
JUNK = st.one_of(st.tuples(CELL, NUMBER, CELL, NUMBER), st.lists(CELL, max_size=5))


@settings(SEEDED, max_examples=60)
@given(
    st.lists(JUNK, min_size=2, max_size=8),
    st.sampled_from([",", ";", "\t", " ", "\x01"]),
    st.sampled_from([{}, {"multiline": True}, {"escape": True}]),
    CUTS,
)
def test_any_text_is_read_or_refused_however_it_is_cut(model, rows, separator, options, cuts):
    lines = [NAMES, *[["shop", "1.5", "red", "2"]] * 12, *rows]
    outcomes = set()
    with tempfile.TemporaryDirectory() as name:
        data, output = Path(name, "data"), Path(name, "out.csv")
        data.write_bytes("".join(separator.join(cells) + "\n" for cells in lines).encode())
        for size, threads in [(chunks.CHUNK_BYTES, 1), (1, 1), *cuts]:
            given = {"threads": threads, "max_bad_rows": 99}
            try:
                with cut_at(size):
                    mr_elm.predict(data, model, output, **given, **options)
                outcomes.add(output.read_bytes())
            except DataError:
                outcomes.add("refused")
    assert len(outcomes) == 1


@pytest.mark.parametrize("ending", [b"\n", b""])
@pytest.mark.parametrize("size", [50_000, 1_100_000])  # the larger are read in another way
def test_ranges_hold_each_line_once_however_long_it_is(tmp_path, size, ending):
    lengths = np.random.default_rng(0).choice(
        [0, 9, 3000, 1_200_000], 300, p=[0.1, 0.5, 0.39, 0.01]
    )
    data = b"\n".join(b"x" * length for length in [*lengths, 1_500_000]) + ending
    (tmp_path / "lines").write_bytes(data)
    source = Source(str(tmp_path / "lines"), len(data), Layout("delimited", ()), row_bytes=10)
    ranges = ((top, min(top + size, len(data))) for top in range(0, len(data), size))
    found = [chunk for ends in ranges for chunk in chunks.lines_between(source, *ends)]
    assert all(chunk.data.endswith(b"\n") for chunk in found)
    assert b"".join(chunk.data for chunk in found) == data.removesuffix(b"\n") + b"\n"
