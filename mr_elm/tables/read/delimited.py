"""A chunk of CSV, TSV, whitespace-separated or Hive text → a table.

polars is fast, but it pads a short row in silence. So it is given only the regular rows, and
Python's `csv` reads the few others.
"""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from mr_elm import limits
from mr_elm.errors import DataError
from mr_elm.tables.faults import describe, undecodable
from mr_elm.tables.read.chunks import about_lines, count_lines
from mr_elm.tables.read.escapes import unmask
from mr_elm.tables.read.records import Record, all_records, header_key, is_blank, tidy
from mr_elm.tables.read.structure import structure
from mr_elm.tables.source import Chunk, Layout
from mr_elm.tables.table import Columns, Table
from mr_elm.tables.words import is_number

_GROUPS = {mark: re.compile(re.escape(mark) + rb"\d\d\d(?!\d)") for mark in (b".", b",")}


def parse(chunk: Chunk, columns: Columns) -> Table:
    layout = chunk.layout
    chunk = chunk._replace(data=tidy(chunk.data, layout.dialect, layout.multiline))
    table = _parse(chunk, columns)
    if layout.header and set(table.frame.dtypes) == {pl.String}:  # no header is read as numbers
        _refuse_reordered(chunk, table)
    if layout.dialect.escape:
        table.frame = pl.DataFrame([unmask(column) for column in table.frame])
    return table


def _parse(chunk: Chunk, columns: Columns) -> Table:
    layout, data, frame = chunk.layout, chunk.data, None
    if _may_be_regular(chunk):
        frame = _read_quickly(chunk, columns)
        if frame is not None and _proves_regular(chunk, frame):
            return Table(layout, _named(frame, layout, columns), chunk.place)
    rows = structure(chunk)
    if rows is None:
        return _read_carefully(chunk, columns)
    quick, blank = rows.regular, rows.blank
    careful = ~quick & ~blank
    if frame is not None and frame.height == len(quick):
        frame = frame if quick.all() else frame.filter(quick)
    elif quick.any():
        regular = data if quick.all() else rows.joined(data, quick)
        frame = _read_quickly(chunk._replace(data=regular), columns)
        if frame is None or frame.height != np.count_nonzero(quick):
            return _read_carefully(chunk, columns)
    table = Table(layout, _text_frame([], layout, columns), chunk.place, rows.lines[:0])
    if careful.any():
        spans = np.diff(rows.lines, append=count_lines(data))
        lines = np.flatnonzero(np.repeat(careful, spans))
        table = _read_carefully(chunk._replace(data=rows.joined(data, careful)), columns, lines)
    table.empty += int(np.count_nonzero(blank))
    if frame is None or not quick.any():
        return table
    return _merged(table, _named(frame, layout, columns), rows.lines[quick])


def _refuse_reordered(chunk: Chunk, table: Table) -> None:
    """Where files were joined, a header in another order means that the rows below it are too."""
    separator = chunk.layout.dialect.separator

    def names_in(line: bytes) -> list[str]:
        return sorted(header_key(line, separator).decode().split(separator))

    names, rows = names_in(chunk.layout.header.encode()), np.arange(table.frame.height)
    words = [cell.strip('"') for cell in chunk.layout.header.split(separator)]
    for column in table.frame:
        rows = rows[column.gather(rows).is_in(words).fill_null(False).to_numpy()]
        if not len(rows):
            return
    lines = chunk.data.splitlines()
    for place in map(table.place, rows.tolist()):
        if names_in(lines[place.line - chunk.place.line]) == names:
            raise DataError(
                f"{describe(place)}: the header comes again with its names in another order, as "
                "where unlike files were joined. Pass them as separate files."
            )


def _may_be_regular(chunk: Chunk) -> bool:
    """Whether to try polars on all of it. Blank lines would take it memory for every column."""
    data, width = chunk.data, len(chunk.layout.names)
    if b'"' in data or b"\r" in data:
        return False
    return width * about_lines(data) <= 4 * len(data)


def _read_quickly(chunk: Chunk, columns: Columns) -> pl.DataFrame | None:
    """Columns named by position; numbers as text unless all are plain. None if polars refuses."""
    layout, data = chunk.layout, chunk.data
    comma = layout.notation.decimal == ","
    doubtful = not (layout.notation.proved or layout.notation.declared) and _has_groups(data)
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


def _has_groups(data: bytes) -> bool:
    """Whether three digits follow a mark, so that they could be decimals or thousands."""
    return any(mark in data and pattern.search(data) for mark, pattern in _GROUPS.items())


def _proves_regular(chunk: Chunk, frame: pl.DataFrame) -> bool:
    """Whether the frame itself shows that each line was one whole row, which spares a pass.

    polars refuses a long row if it reads every column. A short row ends in a null. A blank row
    or a header cannot fill a column of numbers, unless that column's name is a number.
    """
    data, names = chunk.data, chunk.layout.names
    half = limits.LINE_BYTES // 2
    may_be_long = any(data.find(b"\n", top, top + half) < 0 for top in range(0, len(data), half))
    if frame.width < len(names) or may_be_long or frame.to_series(-1).has_nulls():
        return False
    header = chunk.layout.header.split(chunk.layout.dialect.separator) + [""] * len(names)
    return any(
        column.dtype == pl.Float64 and not column.has_nulls() and not is_number(name.strip('"'))
        for column, name in zip(frame, header, strict=False)
    )


def _named(frame: pl.DataFrame, layout: Layout, columns: Columns) -> pl.DataFrame:
    wanted = {str(i): name for i, name in enumerate(layout.names) if name in columns}
    frame = frame[list(wanted)] if len(wanted) < frame.width else frame
    frame.columns = list(wanted.values())
    return frame


def _merged(table: Table, frame: pl.DataFrame, lines: np.ndarray) -> Table:
    """The table with these rows too, all in the order of their lines."""
    if table.frame.height and table.lines is not None:
        # A column of nothing but missing cells need not turn the other rows' numbers into text.
        few = [c.cast(frame[c.name].dtype) if c.is_null().all() else c for c in table.frame]
        lines = np.r_[lines, table.lines]
        order = np.argsort(lines, kind="stable")
        frame = pl.concat([frame, pl.DataFrame(few)], how="vertical_relaxed")[order]
        lines = lines[order]
    return replace(table, frame=frame, lines=lines)


def decode(chunk: Chunk, lines: np.ndarray | None = None) -> str:
    try:
        return chunk.data.decode()
    except UnicodeDecodeError as error:
        line = chunk.data.count(b"\n", 0, error.start)
        place = chunk.place.after(line if lines is None else lines[line])
        raise undecodable(describe(place)) from None


def _read_carefully(chunk: Chunk, columns: Columns, lines: np.ndarray | None = None) -> Table:
    """`lines` has the place of each line, if they were picked out of a larger chunk."""
    layout, rows, found = chunk.layout, [], []
    width, separator = len(layout.names), layout.dialect.separator
    header = header_key(layout.header.encode(), separator)
    table = Table(layout, pl.DataFrame(), chunk.place)
    for record in all_records(decode(chunk, lines), layout.dialect):
        cells, line = record.cells, record.line if lines is None else int(lines[record.line])
        if not record.closed or (record.end > record.line + 1 and not layout.multiline):
            raise _broken_quote(describe(chunk.place.after(line)), record)
        if is_blank(cells) and (layout.operation != "predict" or len(cells) < 2 <= width):
            table.empty += 1
        elif is_blank(cells):  # a row in which every cell is missing is to have its prediction
            rows.append(cells + [""] * width)
            found.append(line)
        elif header and header_key(separator.join(cells).encode(), separator) == header:
            table.empty += 1
        elif len(cells) < width or not is_blank(cells[width:]):
            table.bad.note(chunk.place.after(line), _wrong_width(cells, layout))
            table.dropped.append(line)
        else:
            rows.append(cells)
            found.append(line)
    return replace(table, frame=_text_frame(rows, layout, columns), lines=np.array(found, int))


def _text_frame(rows: list[list[str]], layout: Layout, columns: Columns) -> pl.DataFrame:
    wanted = [(i, name) for i, name in enumerate(layout.names) if name in columns]
    return pl.DataFrame(
        [pl.Series(name, [row[i] or None for row in rows], pl.String) for i, name in wanted]
    )


def _broken_quote(where: str, record: Record) -> DataError:
    if record.closed:
        return DataError(
            f"{where}: a quoted cell runs over a line break. If cells do hold line breaks, pass "
            "--multiline."
        )
    return DataError(
        f"{where}: a quote opens here, and does not close at the end of a cell. Close it. If "
        "quotes are plain characters here, pass --no-quotes; if cells hold line breaks, "
        "--multiline."
    )


def _wrong_width(cells: list[str], layout: Layout) -> str:
    cause = f"the table has {len(layout.names):,} columns, but this row has {len(cells):,}"
    if any(cell.endswith("\\") for cell in cells) and not layout.dialect.escape:
        return f"{cause} (if a backslash protects the next character, pass --escape)"
    return cause
