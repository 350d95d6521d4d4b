"""Delimited text → lists of cells, by the careful and slow route: Python's `csv`."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from mr_elm import limits
from mr_elm.tables.read.quotes import doubled, well_quoted
from mr_elm.tables.source import WHITESPACE, Dialect

BLANK = ' \t\r\n"'  # a cell of only these holds nothing

csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.LINE_BYTES))


class Record(NamedTuple):
    cells: list[str]
    line: int
    end: int  # the line after its last
    closed: bool  # False if it runs over line breaks, and its quotes do not close as a cell's do


def records(text: str, dialect: Dialect) -> Iterator[Record]:
    """The rows that are not blank."""
    return (record for record in all_records(text, dialect) if not is_blank(record.cells))


def all_records(text: str, dialect: Dialect) -> Iterator[Record]:
    """Lines end in \\n, \\r\\n or \\r, as they do for Hadoop."""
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
        if line < len(lines):
            closed = end == line + 1 or well_quoted("".join(lines[line:end]).encode(), dialect)
            yield Record(cells, line, end, closed)
        line = end


def is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip(BLANK)


def header_key(line: bytes, separator: str) -> bytes:
    """Equal for a header and its repeats, in whatever case, and with or without quotes."""
    bare = line.translate(None, BLANK.replace(separator, "").encode())
    return bare.lower().rstrip(separator.encode())


def without_marks(data: bytes) -> bytes:
    """Drop byte-order marks, which stand at the start of a line where files were joined."""
    if b"\xef" in data and b"\xef\xbb\xbf" in data:
        return re.sub(rb"(?m)^(?:\xef\xbb\xbf)+", b"", data)
    return data


def tidy(data: bytes, dialect: Dialect, multiline: bool = True) -> bytes:
    """Drop byte-order marks, double Spark's escaped quotes, and squeeze runs of white space."""
    data = doubled(without_marks(data), dialect, multiline)
    if dialect.separator != WHITESPACE:
        return data
    text = np.frombuffer(data, np.uint8).copy()
    blank = (text == ord(" ")) | (text == ord("\t"))
    if dialect.quoting and b'"' in data:
        quoted = np.logical_xor.accumulate(text == ord('"'))
        if not multiline:  # a lone quote has no effect on the lines after its own
            ends = np.flatnonzero(text == ord("\n"))
            quoted ^= np.repeat(np.r_[False, quoted[ends]], np.diff(np.r_[0, ends + 1, len(text)]))
        blank &= ~quoted
    np.putmask(text, blank, ord(" "))
    repeated = blank & np.r_[False, blank[:-1]]
    if repeated.any():
        text, blank = text[~repeated], blank[~repeated]
    edge = (text == ord("\n")) | (text == ord("\r"))
    outer = blank & (np.r_[True, edge[:-1]] | np.r_[edge[1:], True])
    return (text[~outer] if outer.any() else text).tobytes()
