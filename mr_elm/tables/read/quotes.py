"""Where quoted rows end, and how they write a quote inside quotes.

The standard doubles it, and Spark puts a backslash before it. Each row is judged by itself, the
standard first, so that its meaning does not depend on the rows that are read with it.
"""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mr_elm.tables.source import WHITESPACE, Dialect

LF, CR, QUOTE = b'\n\r"'


class _Patterns(NamedTuple):
    one_row: re.Pattern[bytes]  # its group is a row in Spark's way
    whole_rows: re.Pattern[bytes]


@lru_cache
def _patterns(separator: str, multiline: bool) -> _Patterns:
    marks, pad = re.escape(separator), " *+"
    if separator == WHITESPACE:
        marks, pad = r" \t", ""
    breaks = "" if multiline else r"\n"

    def row(cell: str, end: str = r"\r?\n") -> str:
        return rf"(?:(?:{cell})[{marks}])*+(?:{cell}){end}"

    opened = rf'{pad}"(?:[^"{breaks}]++|"")*+'
    spark_opened = rf'{pad}"(?:[^"\\{breaks}]++|\\[^{breaks}"]|\\"|"")*+'
    bare = rf'(?!{pad}")[^{marks}\n]*+'
    spark_cell = rf'{spark_opened}"{pad}|{bare}'
    standard = row(rf'{opened}"{pad}|[^"{marks}\n]*+')
    spark = row(spark_cell)
    loose = row(rf'{opened}"[^{marks}\n]*+|{bare}')
    cut_short = rf"(?:(?:{spark_cell})[{marks}])*+{spark_opened}\\?\Z"
    return _Patterns(
        re.compile(rf"{standard}|({spark})|{loose}|[^\n]*+\n".encode()),
        re.compile(rf"(?:{standard}|{spark}|(?!{cut_short}){loose})*+".encode()),
    )


def doubled(data: bytes, dialect: Dialect, multiline: bool) -> bytes:
    """The lines, with Spark's rows rewritten in the standard way."""

    def rewritten(row: re.Match[bytes]) -> bytes:
        if not row[1]:
            return row[0]
        return b"\\\\".join(part.replace(b'\\"', b'""') for part in row[1].split(b"\\\\"))

    if not (dialect.quoting and b"\\" in data and b'\\"' in data):
        return data
    return _patterns(dialect.separator, multiline).one_row.sub(rewritten, data)


def last_row_end(data: bytes, dialect: Dialect) -> int:
    """The length of the whole rows with which `data` starts, if cells may hold line breaks."""
    text = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(text == QUOTE)
    opening = quotes[::2][quotes[::2] > 0]
    starts_cell = np.isin(text[opening - 1], (ord(dialect.separator), LF, QUOTE))
    if starts_cell.all() and not (b"\\" in data and b'\\"' in data):  # then counting is enough
        ends = np.flatnonzero(text == LF)
        return int(ends[np.searchsorted(quotes, ends) % 2 == 0].max(initial=-1)) + 1
    rows = _patterns(dialect.separator, True).whole_rows.match(data)
    return rows.end() if rows else 0


def well_quoted(data: bytes, dialect: Dialect) -> bool:
    """Whether every quote that starts a cell closes at the end of that cell."""
    edge = re.escape(dialect.separator).encode() + rb"\r\n"
    cell = rb'(?<![^%b]) *"[^"]*+(?:""[^"]*+)*+" *(?![^%b])' % (edge, edge)
    return not re.search(rb'(?<![^%b]) *"' % edge, re.sub(cell, b"", data))
