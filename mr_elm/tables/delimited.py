"""A chunk of CSV, TSV, whitespace-separated or Hive text → a table."""

import re
from contextlib import suppress

import numpy as np
import polars as pl

from mr_elm.errors import DataError
from mr_elm.tables.faults import BadRows, describe, undecodable
from mr_elm.tables.records import HIVE, records, tidy
from mr_elm.tables.source import Chunk, Notation
from mr_elm.tables.structure import regular_rows
from mr_elm.tables.table import Columns, Table
from mr_elm.tables.words import read_number

_TOTAL = re.compile(rb'(?i)"?(grand |sub)?(totals?|sum)\b')


def parse(chunk: Chunk, columns: Columns) -> Table:
    """polars reads regular chunks. It pads a short row in silence, so `csv` reads the rest."""
    layout = chunk.layout
    chunk = chunk._replace(data=tidy(chunk.data, layout.separator))
    if ends_in_total(chunk):
        return _read_carefully(chunk, columns)
    lines = regular_rows(chunk, quoting=layout.separator != HIVE)
    if lines is not None:
        typed = any(columns.values()) and not (
            layout.notation.decimal == "," and b"." in chunk.data
        )
        for as_numbers in (True, False) if typed else (False,):
            with suppress(pl.exceptions.PolarsError):
                frame = _read_regular(chunk, columns, as_numbers)
                if frame.height == len(lines):
                    return Table(layout, frame, chunk.place, lines)
    return _read_carefully(chunk, columns)


def _read_regular(chunk: Chunk, columns: Columns, as_numbers: bool) -> pl.DataFrame:
    layout = chunk.layout
    # polars takes text that starts like an archive for one, so it is given a line to skip.
    data = b"-\n" + chunk.data
    wanted = [i for i, name in enumerate(layout.names) if name in columns]
    frame = pl.read_csv(
        data,
        has_header=False,
        skip_lines=1,
        separator=layout.separator,
        quote_char=None if layout.separator == HIVE else '"',
        decimal_comma=as_numbers and layout.notation.decimal == ",",
        columns=wanted if len(wanted) < len(layout.names) else None,
        schema={
            f"_{i}": pl.Float64 if as_numbers and columns.get(name) else pl.String
            for i, name in enumerate(layout.names)
        },
    )
    frame.columns = [layout.names[i] for i in wanted]
    return frame


def decode(chunk: Chunk) -> str:
    try:
        return chunk.data.decode()
    except UnicodeDecodeError as error:
        line = chunk.data.count(b"\n", 0, error.start)
        raise undecodable(describe(chunk.place.after(line))) from None


def _read_carefully(chunk: Chunk, columns: Columns) -> Table:
    layout, bad = chunk.layout, BadRows()
    width, rows, lines = len(layout.names), [], []
    header = [_trimmed(record.cells) for record in records(layout.header, layout.separator)]
    for cells, line, end, closed in records(decode(chunk), layout.separator):
        place = chunk.place.after(line)
        if not closed and layout.multiline:
            raise DataError(f"{describe(place)}: a quote opens here and never closes. Close it.")
        if end > line + 1 and not layout.multiline:
            raise DataError(
                f"{describe(place)}: a quoted cell runs over a line break. If cells do hold line "
                "breaks, pass --multiline. Otherwise close the quote."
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
    return Table(layout, frame, chunk.place, np.array(lines), bad)


def _trimmed(cells: list[str]) -> list[str]:
    filled = max(i for i, cell in enumerate(cells) if cell.strip())
    return [cell.strip().lower() for cell in cells[: filled + 1]]


def ends_in_total(chunk: Chunk) -> bool:
    tail = chunk.data[-4096:].rstrip()
    return bool(_TOTAL.match(tail, tail.rfind(b"\n") + 1))


def _is_total(rows: list[list[str]], notation: Notation) -> bool:
    """Whether the last row alone is called a total, and has a number to prove it."""
    if any(row[0] == rows[-1][0] for row in rows[:-1]):
        return False
    for column in zip(*rows, strict=False):
        *above, last = (np.nan_to_num(read_number(cell, notation) or 0) for cell in column)
        if np.count_nonzero(above) > 1 and last >= 0.999 * sum(above) > 0:
            return True
    return False
