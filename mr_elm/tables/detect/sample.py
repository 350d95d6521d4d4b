"""A bounded sample of the input, from places spread over all of it: real tables are sorted."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import polars as pl

from mr_elm import fs
from mr_elm.elm.rows import Rows
from mr_elm.elm.schema import Schema
from mr_elm.errors import DataError
from mr_elm.tables.read.chunks import count_lines
from mr_elm.tables.read.reader import Reader, tables
from mr_elm.tables.read.splits import Piece, Split, joined, pieces, splits
from mr_elm.tables.source import Chunk, Layout, Source, View
from mr_elm.tables.table import Columns, Table

WHOLE_BYTES = 8 * 2**20  # input up to this size is sampled whole
WHOLE_CELLS = 2**22  # the same for Parquet and LIBSVM, whose bytes say little
PLACES, PLACE_ROWS, PLACE_BYTES = 128, 64, 2**16
PIECE_BYTES = 2**19
WHOLE_MEMORY = 2**26  # of the parsed cells, since a small Parquet file may repeat a long text
STREAMS = 8  # among this many compressed files or row groups, their beginnings are spread enough
SPARSE = 4  # a sample is taken again if --where has made it this many times smaller
BLANK = b" \t\r\n,;|"  # not counted, so that empty lines cannot crowd the rows out of a sample
Wanted = Callable[[Layout], Columns]


def sample(sources: Sequence[Source], unused: Collection[str] = ()) -> tuple[list[Table], bool]:
    """Tables of cells, and whether they are all. Malformed rows are left for the job to report."""

    def columns(layout: Layout) -> Columns:
        return {name: False for name in layout.names if name not in unused} or _all_columns(layout)

    if _is_small(sources):
        found = _whole(sources, columns)
        if found is not None:
            return found, True
    chosen = _from_all_over(sources, columns, PLACE_ROWS)
    return [table for piece in chosen for table in _parse(piece, columns)], False


def check_start(sources: Sequence[Source], max_bad_rows: int) -> None:
    """Refuse malformed rows at the top of the first file, before an archive is unpacked whole."""
    texts = [source for source in sources[:1] if not source.columnar]
    for piece in islice(pieces(splits(texts), _all_columns, PIECE_BYTES // 4), 1):
        next(tables(piece, _all_columns(piece.layout))).bad.check(max_bad_rows)


def large_sample(sources: Sequence[Source], schema: Schema, wanted: int) -> list[Rows]:
    """At least about `wanted` good rows. A table of up to twice as many is read whole."""
    reader = Reader(schema)

    def typed(stream: Iterable[Piece]) -> Iterator[Rows]:
        read = (blocks for piece in stream for _, blocks in reader.read(piece))
        return (block.rows for blocks in read for block in blocks if len(block.rows))

    at_least = sum(sum(s.groups) or s.size // max(s.row_bytes, 1) for s in sources)
    if at_least <= 2 * wanted:
        found = []
        for rows in typed(pieces(splits(sources), reader.columns)):
            found.append(rows)
            if sum(map(len, found)) > 2 * wanted:  # it was compressed
                break
        else:
            return found
    return list(typed(_from_all_over(sources, reader.columns, -(-wanted // PLACES))))


def _from_all_over(sources: Sequence[Source], columns: Wanted, place_rows: int) -> list[Piece]:
    chosen = _spread(sources, place_rows)
    skim = sum(not split.source.splittable for split, _ in chosen) < STREAMS
    with ThreadPoolExecutor(2 if fs.is_local(sources[0].uri) else 8) as pool:
        taken = pool.map(lambda job: _take(job[0], job[1], place_rows, columns, skim), chosen)
        spread = list(joined(piece for found in taken for piece in found))
    if not any(source.live or (source.layout.view or View()).tested for source in sources):
        return spread
    parsed = [table for piece in spread for table in tables(piece, columns(piece.layout))]
    if SPARSE * sum(table.frame.height for table in parsed) < PLACES * place_rows:
        parsed = _from_every_row(sources, columns, PLACES * place_rows)
    return list(parsed)


def _from_every_row(sources: Sequence[Source], columns: Wanted, wanted: int) -> list[Table]:
    """Only a whole pass finds the rows of a condition that few meet. It keeps every n-th."""
    kept: list[Table] = []
    step, seen = 1, 0
    for piece in pieces(splits(sources), columns):
        for table in tables(piece, columns(piece.layout)):
            if -seen % step < table.frame.height:
                kept.append(_every(table, step, -seen % step))
            seen += table.frame.height
            while seen > 2 * wanted * step:
                kept, step = [_every(one, 2) for one in kept], 2 * step
    return kept


def _all_columns(layout: Layout) -> Columns:
    return dict.fromkeys(layout.names, False)


def _parse(piece: Piece, columns: Wanted) -> list[Table]:
    try:
        return list(tables(piece, columns(piece.layout)))
    except DataError:
        if isinstance(piece, Table) or not piece.parts:
            raise
        return [table for part in piece.parts for table in _parse(part, columns)]


def _is_small(sources: Sequence[Source]) -> bool:
    cells = sum(sum(source.groups) * len(source.layout.names) for source in sources)
    return sum(s.size for s in sources if not s.groups) <= WHOLE_BYTES and cells <= WHOLE_CELLS


def _whole(sources: Sequence[Source], columns: Wanted) -> list[Table] | None:
    """None if the input turns out to be large once it is unpacked."""
    found, size, cells, memory = [], 0, 0, 0
    for piece in pieces(splits(sources), columns, WHOLE_BYTES + PIECE_BYTES):
        size += len(piece.data.translate(None, BLANK)) if isinstance(piece, Chunk) else 0
        for table in _parse(piece, columns) if size <= WHOLE_BYTES else ():
            found.append(table)
            cells += table.frame.height * table.frame.width
            memory += int(table.frame.estimated_size())
        if size > WHOLE_BYTES or cells > WHOLE_CELLS or memory > WHOLE_MEMORY:
            return None
    return found


def _spread(sources: Sequence[Source], place_rows: int) -> list[tuple[Split, int]]:
    """Splits at even steps through the bytes, and how many of the places fall in each."""
    ends = np.cumsum([source.size for source in sources])
    places: dict[tuple[int, int, int], int] = {}
    for position in np.linspace(0, ends[-1], PLACES, endpoint=False).astype(np.int64).tolist():
        index = int(np.searchsorted(ends, position, "right"))
        source = sources[index]
        offset, start, end = position - int(ends[index]) + source.size, 0, source.size
        if source.columnar:
            start = offset * len(source.groups) // source.size
            end = min(start + 1, len(source.groups))
        elif source.splittable:
            length = source.row_bytes * _affordable(place_rows, source.row_bytes)
            start = max(min(offset, source.size - length), source.skip_bytes)
            end = min(start + length, source.size)
        places[index, start, end] = places.get((index, start, end), 0) + 1
    return [(Split(sources[i], start, end), count) for (i, start, end), count in places.items()]


def _affordable(place_rows: int, row_bytes: int) -> int:
    """The rows to take from one place: fewer, if they are long."""
    most = PLACE_BYTES * (16 if place_rows > PLACE_ROWS else 1)
    return max(min(place_rows, most // max(row_bytes, 1)), 1)


def _take(split: Split, places: int, place_rows: int, columns: Wanted, skim: bool) -> list[Piece]:
    """A stream cannot be entered halfway, so it is skimmed: a little is kept of every piece."""
    large = place_rows > PLACE_ROWS
    stream = pieces([split], columns, 8 * PIECE_BYTES if skim or large else PIECE_BYTES)
    if split.source.splittable:
        return list(stream)
    if not skim:
        return [_thinned(piece, places, place_rows, columns) for piece in islice(stream, 1)]
    kept: list[Piece] = []
    stride, share = 1, max(places // 4, 1)
    for index, piece in enumerate(stream):
        if index % stride == 0:
            kept.append(piece if large else _thinned(piece, share, place_rows, columns))
        memory = sum(one.frame.estimated_size() for one in kept if isinstance(one, Table))
        if len(kept) > max(places // 8 if large else places, 4) or memory > WHOLE_MEMORY:
            kept, stride = kept[::2], stride * 2
    return [_thinned(piece, max(places // len(kept), 1), place_rows, columns) for piece in kept]


def _thinned(piece: Piece, places: int, place_rows: int, columns: Wanted) -> Piece:
    """The rows of so many places, from all over the piece."""
    if isinstance(piece, Chunk) and not piece.layout.multiline:
        data = piece.data
        rows = places * _affordable(place_rows, len(data) // max(count_lines(data), 1))
        starts = np.linspace(0, len(data) - 1, min(rows, len(data))).astype(int).tolist()
        lines = dict.fromkeys(data.rfind(b"\n", 0, start) + 1 for start in starts)
        return piece._replace(data=b"".join(data[i : data.index(b"\n", i) + 1] for i in lines))
    table = next(tables(piece, columns(piece.layout)))
    height = max(table.frame.height, 1)
    rows = places * _affordable(place_rows, int(table.frame.estimated_size()) // height)
    return _every(table, max(height // rows, 1))


def _every(table: Table, step: int, first: int = 0) -> Table:
    """Text is copied, since a cell would otherwise keep the text of all its neighbours alive."""
    frame = table.frame.gather_every(step, first).with_columns(pl.col(pl.String) + "")
    return Table(table.layout, frame, table.start)
