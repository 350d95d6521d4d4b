"""Cut files into splits that can be read apart, and read a split as pieces of bounded size."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from mr_elm.tables.read import orc, parquet, totals, views
from mr_elm.tables.read.changes import watching
from mr_elm.tables.read.chunks import CHUNK_BYTES as CHUNK_BYTES, lines_between, whole
from mr_elm.tables.source import Chunk, Layout, Source
from mr_elm.tables.table import Columns, Table

Piece = Chunk | Table


class Split(NamedTuple):
    """The lines that start in bytes [start, end), or the row groups or stripes [start, end).

    Text that is not splittable has one split, which stands for all of it.
    """

    source: Source
    start: int
    end: int

    @property
    def size(self) -> int:
        """Its share of the file's bytes."""
        if self.source.groups:
            return self.source.size * (self.end - self.start) // len(self.source.groups)
        return self.end - self.start

    @property
    def extent(self) -> int:
        """A measure that adds up to the same total for a file however it is split."""
        return self.end - (0 if self.start == self.source.skip_bytes else self.start)


def splits(sources: Iterable[Source], size: int = CHUNK_BYTES) -> Iterator[Split]:
    for source in sources:
        if source.columnar:
            count = len(source.groups)
            step = max(size * count // source.size, 1)
            yield from (Split(source, i, min(i + step, count)) for i in range(0, count, step))
        elif source.splittable:
            starts = range(source.skip_bytes, source.size, size)
            yield from (Split(source, i, min(i + size, source.size)) for i in starts)
        else:
            yield Split(source, 0, source.size)


def batches(
    all_splits: Iterable[Split], size: int = CHUNK_BYTES, most: int = 256
) -> Iterator[list[Split]]:
    """Runs of splits of about `size` bytes together, so that small files share a worker."""
    batch: list[Split] = []
    total = 0
    for split in all_splits:
        if batch and (total + split.size > size or len(batch) == most):
            yield batch
            batch, total = [], 0
        batch.append(split)
        total += split.size
    if batch:
        yield batch


def pieces(
    batch: Iterable[Split], columns: Callable[[Layout], Columns], size: int = CHUNK_BYTES
) -> Iterator[Piece]:
    """The batch's rows in order, about `size` bytes at a time."""
    return joined((piece for split in batch for piece in _read(split, columns, size)), size // 2)


def joined(stream: Iterable[Piece], enough: int = CHUNK_BYTES // 2) -> Iterator[Piece]:
    """Join small chunks of one layout, so that they are parsed at once."""
    waiting: list[Chunk] = []
    size = 0
    for piece in stream:
        layout = piece.layout
        alone = layout.format == "libsvm" or layout.multiline or isinstance(piece, Table)
        alone = alone or layout.operation == "changes"  # commits are counted by file
        if waiting and (alone or layout != waiting[0].layout):
            yield _join(waiting)
            waiting, size = [], 0
        if isinstance(piece, Table) or alone:
            yield piece
            continue
        waiting.append(piece)
        size += len(piece.data)
        if size > enough:
            yield _join(waiting)
            waiting, size = [], 0
    if waiting:
        yield _join(waiting)


def _join(chunks: list[Chunk]) -> Chunk:
    if len(chunks) == 1:
        return chunks[0]
    return chunks[0]._replace(data=b"".join(chunk.data for chunk in chunks), parts=tuple(chunks))


def _read(split: Split, columns: Callable[[Layout], Columns], size: int) -> Iterator[Piece]:
    source, start, end = split
    with watching(source):
        if source.columnar:
            yield from _tables(source, range(start, end), columns(source.layout), size // 8)
        elif source.splittable:
            for top in range(start, end, size):
                yield from totals.set_apart(
                    source, lines_between(source, top, min(top + size, end))
                )
        else:
            yield from totals.set_apart(source, whole(source, size))


def _tables(source: Source, groups: range, columns: Columns, cells: int) -> Iterator[Table]:
    read = orc.tables if source.layout.format == "orc" else parquet.tables
    if source.layout.view:
        return views.columnar_tables(read, source, groups, columns, cells)
    return read(source, groups, columns, cells)
