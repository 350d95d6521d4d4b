"""A spreadsheet's closing row of totals, which is a bad row rather than data.

Only a file's last row can be one. It must be the only row that is called a total, and a number in
it must be the sum of the column above. The whole file decides, so no cut between chunks matters.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain

import numpy as np
import polars as pl

from mr_elm import fs
from mr_elm.tables.read import cells, delimited, views
from mr_elm.tables.read.chunks import count_lines, shortened, whole
from mr_elm.tables.source import Chunk, Source
from mr_elm.tables.table import Table

TAIL_BYTES = 2**16
ROUNDING = 0.005  # a spreadsheet adds up more digits than it saves
_FILLER = b' \t\r\n",;|\x01'
_WORDS = r"(?i)^(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt\w*)\b"
_LABEL = re.compile(_WORDS.encode())


def set_apart(source: Source, chunks: Iterable[Chunk]) -> Iterator[Chunk | Table]:
    """The chunks of a file. Its row of totals, if it has one, comes as a table of one bad row."""
    for chunk in chunks:
        layout, data = chunk.layout, chunk.data
        top, line = _last_line(data)
        if not (layout.format == "delimited" and _LABEL.match(line) and line == _totals(source)):
            yield chunk
            continue
        place, end = chunk.place.after(count_lines(data[:top])), data.index(b"\n", top) + 1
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
    sums, last, filled = np.zeros((3, len(names)))
    labels: list[str] = []
    for chunk in chain.from_iterable(map(shortened, whole(source))):
        frame = delimited.parse(chunk, dict.fromkeys(names, False)).frame
        if found := _last_line(chunk.data)[1]:
            line, last = found, np.zeros(len(names))
        if frame.height:
            values, _ = cells.numbers(frame, names, source.layout.notation)
            values = np.where(np.isfinite(values), values, 0)
            sums, filled = sums + values.sum(axis=1), filled + np.count_nonzero(values, axis=1)
            last = values[:, -1]
            labels = _with_labels(labels, frame)
    above = sums - last
    # A grand total is half of what stands above it, if that has subtotals.
    proofs = [np.abs(above - times * last) < ROUNDING * np.abs(last) for times in (1, 2)]
    proved = ((proofs[0] | proofs[1]) & (filled > 2)).any()
    return line if proved and labels.count(labels[-1]) == 1 else b""


def _with_labels(labels: list[str], frame: pl.DataFrame) -> list[str]:
    """The first filled cell of the last row, after those of the rows that may be totals."""
    first = frame.select(pl.coalesce(pl.all().str.strip_chars().replace("", None))).to_series()
    called = first[:-1].filter(first[:-1].str.contains(_WORDS))
    return [*dict.fromkeys([*labels, *called.unique()]), first[-1]]
