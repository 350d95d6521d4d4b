"""Delimited text → lists of cells, by the careful and slow route: Python's `csv`."""

import csv
import io
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from mr_elm import limits
from mr_elm.tables.source import WHITESPACE

HIVE = "\x01"  # Hive's text has no quoting

csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.LINE_BYTES))


class Record(NamedTuple):
    cells: list[str]
    line: int
    end: int  # the line after its last
    closed: bool  # False if the text ends inside its quotes


def records(text: str, separator: str) -> Iterator[Record]:
    """The rows that are not blank. Lines end in \\n, \\r\\n or \\r, as they do for Hadoop."""
    lines = io.StringIO(text, newline="").readlines()
    reader = csv.reader(
        chain(lines, [""]),  # an open quote takes this extra line too, which gives it away
        delimiter=separator,
        quoting=csv.QUOTE_NONE if separator == HIVE else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
    )
    line = 0
    for cells in reader:
        if any(cell.strip() for cell in cells):
            yield Record(cells, line, reader.line_num, reader.line_num <= len(lines))
        line = reader.line_num


def tidy(data: bytes, separator: str) -> bytes:
    """Drop byte-order marks that start lines, and make each run of white space one separator."""
    if b"\xef" in data:
        data = data.replace(b"\n\xef\xbb\xbf", b"\n").removeprefix(b"\xef\xbb\xbf")
    if separator != WHITESPACE:
        return data
    text = np.frombuffer(data, np.uint8).copy()
    blank = (text == ord(" ")) | (text == ord("\t"))
    if b'"' in data:
        blank &= ~np.logical_xor.accumulate(text == ord('"'))
    np.putmask(text, blank, ord(" "))
    repeated = blank & np.r_[False, blank[:-1]]
    if repeated.any():
        text, blank = text[~repeated], blank[~repeated]
    edge = (text == ord("\n")) | (text == ord("\r"))
    outer = blank & (np.r_[True, edge[:-1]] | np.r_[edge[1:], True])
    return (text[~outer] if outer.any() else text).tobytes()
