"""A chunk of CSV, TSV, whitespace-separated or Hive text → a table."""

import re
from contextlib import suppress

import numpy as np
import polars as pl

from mr_elm import limits
from mr_elm.errors import DataError
from mr_elm.tables.faults import BadRows, describe, undecodable
from mr_elm.tables.read.records import records, tidy
from mr_elm.tables.read.structure import line_ends, regular_rows
from mr_elm.tables.source import Chunk, Notation
from mr_elm.tables.table import Columns, Table
from mr_elm.tables.words import is_number, read_number

_TOTAL = re.compile(rb'(?i)"?(grand |sub)?(totals?|sum)\b')
_THREE = re.compile(rb"[.,]\d\d\d(?!\d)")  # either decimals or thousands


def parse(chunk: Chunk, columns: Columns) -> Table:
    """polars reads regular chunks. It pads a short row in silence, so `csv` reads the rest."""
    layout = chunk.layout
    chunk = chunk._replace(data=tidy(chunk.data, layout.dialect))
    frame = None if ends_in_total(chunk) else _read_quickly(chunk, columns)
    if frame is not None:
        proved = _proves_regular(chunk, frame)
        lines = None if proved else regular_rows(chunk)
        if proved or (lines is not None and frame.height == len(lines)):
            wanted = {str(i): name for i, name in enumerate(layout.names) if name in columns}
            frame = frame[list(wanted)] if len(wanted) < frame.width else frame
            frame.columns = list(wanted.values())
            return Table(layout, frame, chunk.place, lines)
    line_ends(chunk)
    return _read_carefully(chunk, columns)


def _read_quickly(chunk: Chunk, columns: Columns) -> pl.DataFrame | None:
    """Columns named by position; numbers as text unless all are plain. None if polars refuses."""
    layout, data = chunk.layout, chunk.data
    comma = layout.notation.decimal == ","
    doubtful = not (layout.notation.proved or layout.notation.declared) and _THREE.search(data)
    typed = any(columns.values()) and not (comma and b"." in data) and not doubtful
    # polars looks for an archive's first bytes, so it may need a line to skip.
    skip = data.startswith((b"x", b"\x1f", b"("))
    wanted = [i for i, name in enumerate(layout.names) if name in columns]
    nearly_all = 8 * len(wanted) >= 7 * len(layout.names)  # then all are read, for the proof
    for as_numbers in (True, False) if typed else (False,):
        with suppress(pl.exceptions.PolarsError):
            return pl.read_csv(
                b"-\n" + data if skip else data,
                has_header=False,
                skip_lines=int(skip),
                separator=layout.dialect.separator,
                quote_char='"' if layout.dialect.quoting and b'"' in data else None,
                decimal_comma=as_numbers and comma,
                columns=None if nearly_all else wanted,
                schema={
                    str(i): pl.Float64 if as_numbers and columns.get(name) else pl.String
                    for i, name in enumerate(layout.names)
                },
            )
    return None


def _proves_regular(chunk: Chunk, frame: pl.DataFrame) -> bool:
    """Whether the frame itself shows that each line was one whole row, which spares a pass.

    polars refuses a long row if it reads every column. A short row ends in a null. A blank row
    or a header cannot fill a column of numbers, unless that column's name is a number.
    """
    data, names = chunk.data, chunk.layout.names
    if frame.width < len(names) or b'"' in data or b"\r" in data:
        return False
    half = limits.LINE_BYTES // 2
    may_be_long = any(data.find(b"\n", top, top + half) < 0 for top in range(0, len(data), half))
    if may_be_long or frame.to_series(-1).has_nulls():
        return False
    header = chunk.layout.header.split(chunk.layout.dialect.separator) + [""] * len(names)
    return any(
        column.dtype == pl.Float64 and not column.has_nulls() and not is_number(name.strip('"'))
        for column, name in zip(frame, header, strict=False)
    )


def decode(chunk: Chunk) -> str:
    try:
        return chunk.data.decode()
    except UnicodeDecodeError as error:
        line = chunk.data.count(b"\n", 0, error.start)
        raise undecodable(describe(chunk.place.after(line))) from None


def _read_carefully(chunk: Chunk, columns: Columns) -> Table:
    layout, bad = chunk.layout, BadRows()
    width, rows, lines = len(layout.names), [], []
    header = [_trimmed(record.cells) for record in records(layout.header, layout.dialect)]
    text = decode(chunk)
    for cells, line, end, closed in records(text, layout.dialect):
        place = chunk.place.after(line)
        if not closed:
            raise DataError(
                f"{describe(place)}: a quote opens here, and does not close at the end of a cell. "
                "Close it. If quotes are plain characters here, pass --no-quotes; if cells hold "
                "line breaks, --multiline."
            )
        if end > line + 1 and not layout.multiline:
            raise DataError(
                f"{describe(place)}: a quoted cell runs over a line break. If cells do hold line "
                "breaks, pass --multiline."
            )
        if header and cells[0].strip().lower() == header[0][0] and _trimmed(cells) == header[0]:
            continue
        if len(cells) < width or any(cell.strip() for cell in cells[width:]):
            bad.note(place, f"the table has {width:,} columns, but this row has {len(cells):,}")
        else:
            rows.append(cells)
            lines.append(line)
    if rows and ends_in_total(chunk) and _is_total(rows, layout.notation):
        rows.pop()
        bad.note(chunk.place.after(lines.pop()), "this is a spreadsheet's row of totals")
    wanted = [(i, name) for i, name in enumerate(layout.names) if name in columns]
    frame = pl.DataFrame([pl.Series(name, [r[i] for r in rows], pl.String) for i, name in wanted])
    marks = re.escape(layout.dialect.separator) + '"'
    empty = len(re.findall(rf"(?m)^ *[{marks}][ {marks}]*\r?$", text))
    return Table(layout, frame, chunk.place, np.array(lines), bad, empty)


def _trimmed(cells: list[str]) -> list[str]:
    filled = max(i for i, cell in enumerate(cells) if cell.strip())
    return [cell.strip().lower() for cell in cells[: filled + 1]]


def ends_in_total(chunk: Chunk) -> bool:
    tail = chunk.data[-4096:].rstrip(b' \t\r\n",;|')
    return bool(_TOTAL.match(tail, tail.rfind(b"\n") + 1))


def _is_total(rows: list[list[str]], notation: Notation) -> bool:
    """Whether the last row alone is called a total, and has a number to prove it."""
    if any(row[0] == rows[-1][0] for row in rows[:-1]):
        return False
    for column in zip(*rows, strict=False):
        *above, last = (np.nan_to_num(read_number(cell, notation) or 0) for cell in column)
        share = sum(above) / last if last else 0  # a large file's other chunks hold the rest
        if np.count_nonzero(above) > 1 and (0.995 if len(rows) < 1000 else 0) < share < 1.005:
            return True
    return False
