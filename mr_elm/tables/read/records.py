"""Delimited text → lists of cells, by the careful and slow route: Python's `csv`."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from mr_elm import limits
from mr_elm.tables.source import WHITESPACE, Dialect

csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.LINE_BYTES))


class Record(NamedTuple):
    cells: list[str]
    line: int
    end: int  # the line after its last
    closed: bool  # False if it runs over line breaks, and its quotes do not close as a cell's do


def records(text: str, dialect: Dialect) -> Iterator[Record]:
    """The rows that are not blank. Lines end in \\n, \\r\\n or \\r, as they do for Hadoop."""
    lines = io.StringIO(text, newline="").readlines()
    reader = csv.reader(
        chain(lines, [""]),  # an open quote takes this extra line too, which gives it away
        delimiter=dialect.separator,
        quoting=csv.QUOTE_MINIMAL if dialect.quoting else csv.QUOTE_NONE,
        skipinitialspace=True,
    )
    line = 0
    for cells in reader:
        end = reader.line_num
        if any(cell.strip() for cell in cells):
            closed = end == line + 1 or _well_quoted("".join(lines[line:end]).encode(), dialect)
            yield Record(cells, line, end, closed)
        line = end


def _well_quoted(data: bytes, dialect: Dialect) -> bool:
    """Whether every quote is part of a cell that is quoted whole."""
    edge = re.escape(dialect.separator).encode() + rb"\r\n"
    cell = rb'(?<![^%b]) *"[^"]*+(?:""[^"]*+)*+" *(?![^%b])' % (edge, edge)
    return b'"' not in re.sub(cell, b"", data)


def tidy(data: bytes, dialect: Dialect) -> bytes:
    """Drop byte-order marks, double Spark's escaped quotes, and squeeze runs of white space."""
    if b"\xef" in data and b"\xef\xbb\xbf" in data:
        data = re.sub(rb"(?m)^(?:\xef\xbb\xbf)+", b"", data)
    if dialect.quoting and b"\\" in data and b'\\"' in data and not _well_quoted(data, dialect):
        doubled = re.sub(
            rb'\\[\\"]', lambda escape: b'""' if b'"' in escape[0] else escape[0], data
        )
        data = doubled if _well_quoted(doubled, dialect) else data
    if dialect.separator != WHITESPACE:
        return data
    text = np.frombuffer(data, np.uint8).copy()
    blank = (text == ord(" ")) | (text == ord("\t"))
    if dialect.quoting and b'"' in data:
        blank &= ~np.logical_xor.accumulate(text == ord('"'))
    np.putmask(text, blank, ord(" "))
    repeated = blank & np.r_[False, blank[:-1]]
    if repeated.any():
        text, blank = text[~repeated], blank[~repeated]
    edge = (text == ord("\n")) | (text == ord("\r"))
    outer = blank & (np.r_[True, edge[:-1]] | np.r_[edge[1:], True])
    return (text[~outer] if outer.any() else text).tobytes()
