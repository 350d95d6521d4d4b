"""A spreadsheet's closing row of totals, which is a bad row rather than data.

A file has one if its last row is called a total, and a number in it is the sum of the column above.
The whole file decides, so no cut between chunks matters. A file with subtotals too is refused.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from mr_elm import fs
from mr_elm.errors import DataError
from mr_elm.tables.faults import describe
from mr_elm.tables.read import cells, delimited, views
from mr_elm.tables.read.chunks import count_lines, shortened, whole
from mr_elm.tables.source import Chunk, Place, Source
from mr_elm.tables.table import Table

TAIL_BYTES = 2**16
MOST_CALLED = 1000
ROUNDING = 0.005  # a spreadsheet adds up more digits than it saves
_FILLER = b' \t\r\n",;|\x01'
_WORDS = r"(?i)^(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt\w*|average|mean)\b"
_LABEL = re.compile(_WORDS.encode())


class _Called(NamedTuple):
    """A row that is called a total, with the sums and counts of the other numbers above it."""

    place: Place
    label: str
    values: np.ndarray
    sums: np.ndarray
    seen: np.ndarray

    def adds_up(self, since: "_Called | None" = None) -> np.ndarray:
        """For each column, whether it holds the total of the rows from the top, or `since`."""
        sums = self.sums - since.sums if since else self.sums
        counts = self.seen - since.seen if since else self.seen
        if self.label.lower() in ("average", "mean"):
            sums = sums / np.maximum(counts, 1)
        return (counts > 1) & (np.abs(sums - self.values) < ROUNDING * np.abs(self.values))


def set_apart(source: Source, chunks: Iterable[Chunk]) -> Iterator[Chunk | Table]:
    """The chunks of a file. Its row of totals, if it has one, comes as a table of one bad row."""
    for chunk in chunks:
        layout, data = chunk.layout, chunk.data
        top, line = _last_line(data)
        if not (layout.format == "delimited" and _LABEL.match(line) and line == _totals(source)):
            yield chunk
            continue
        place, end = _last_place(chunk), data.index(b"\n", top) + 1
        table = Table.without_rows(layout, place)
        table.bad.note(place, "this is a spreadsheet's row of totals")
        table.dropped.append(0)
        yield from [chunk._replace(data=data[:top])] if top else ()
        yield table
        yield from [Chunk(layout, data[end:], place.after(1))] if data[end:] else ()


def _last_line(data: bytes) -> tuple[int, bytes]:
    """Where the last line that holds anything starts, and that line from its first filled cell."""
    skipped = max(len(data) - TAIL_BYTES, 0)
    tail = data[skipped:].rstrip(_FILLER)  # this spares copying the whole chunk
    end = skipped + len(tail) if tail else len(data.rstrip(_FILLER))
    top = data.rfind(b"\n", 0, end) + 1
    return top, data[top:end].lstrip(_FILLER)


@lru_cache(maxsize=64)
def _totals(source: Source) -> bytes:
    """The file's last line if it holds totals, and else nothing."""
    if source.splittable:
        top, line = _last_line(fs.read(source.uri, max(source.size - TAIL_BYTES, 0)))
        if top and not _LABEL.match(line):
            return b""
    if source.layout.view:
        source = replace(source, layout=views.stored_layout(source.layout))
    line, names = b"", list(dict.fromkeys(source.layout.names))
    called: list[_Called] = []
    sums, counts = np.zeros((2, len(names), 1))
    is_last = False
    for chunk in chain.from_iterable(map(shortened, whole(source))):
        table = delimited.parse(chunk, dict.fromkeys(names, False))
        if found := _last_line(chunk.data)[1]:
            line, is_last = found, False
        if not table.frame.height:
            continue
        filled = pl.coalesce(pl.all().str.strip_chars().replace("", None))
        labels = table.frame.select(filled.fill_null("")).to_series()
        marked = labels.str.contains(_WORDS).to_numpy()
        values, _ = cells.numbers(table.frame, names, source.layout.notation)
        known = np.isfinite(values)
        sums = sums[:, -1:] + np.where(known & ~marked, values, 0).cumsum(axis=1)
        counts = counts[:, -1:] + (known & ~marked).cumsum(axis=1)
        for row in np.flatnonzero(marked).tolist():
            numbers = np.array([values[:, row], sums[:, row], counts[:, row]])
            called.append(_Called(table.place(row), labels[row], *numbers))
        if len(called) > MOST_CALLED:  # then it is the name of a category
            return b""
        is_last = bool(marked[-1]) and table.place(len(marked) - 1) >= _last_place(chunk)
    return line if is_last and _closes(called) else b""


def _last_place(chunk: Chunk) -> Place:
    return chunk.place.after(count_lines(chunk.data[: _last_line(chunk.data)[0]]))


def _closes(called: list[_Called]) -> bool:
    """Whether the last of these rows, and no other, holds totals."""
    last = called[-1]
    proofs = [called[0].adds_up(), *(b.adds_up() | b.adds_up(a) for a, b in pairwise(called))]
    if len(called) > 1 and np.all(proofs, axis=0).any():
        raise DataError(
            f"{describe(called[0].place)}: this row and {len(called) - 1:,} more hold a "
            "spreadsheet's totals. Remove them."
        )
    # Companies may be called Total too. A sum of everything else then includes them.
    others = np.nansum([row.values for row in called], axis=0) - last.values
    proved = last.adds_up() | last._replace(sums=last.sums + others).adds_up()
    proved |= last._replace(sums=last.sums / 2).adds_up()  # above it are subtotals by other names
    return bool(proved.any()) and [row.label for row in called].count(last.label) == 1
