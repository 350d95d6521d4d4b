"""Cut files into splits that can be read apart, and read a split as pieces of bounded size."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from mr_elm import fs, limits
from mr_elm.errors import DataError
from mr_elm.tables.faults import too_long
from mr_elm.tables.read import parquet, views
from mr_elm.tables.read.delimited import ends_in_total
from mr_elm.tables.read.streams import open_text
from mr_elm.tables.source import Chunk, Layout, Place, Source
from mr_elm.tables.table import Columns, Table

CHUNK_BYTES = 12 * 2**20  # smaller ones leave cores idle while polars hands work between threads
Piece = Chunk | Table


class Split(NamedTuple):
    """The lines that start in bytes [start, end), or Parquet's row groups [start, end).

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
        if source.layout.format == "parquet":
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
        alone = layout.format != "delimited" or layout.multiline
        alone = alone or isinstance(piece, Table) or ends_in_total(piece)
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
    if source.layout.format == "parquet":
        read = views.parquet_tables if source.layout.view else parquet.tables
        yield from read(source, range(start, end), columns(source.layout), size // 8)
    elif source.splittable:
        for top in range(start, end, size):
            yield from _range(source, top, min(top + size, end))
    else:
        yield from whole(source, size)
    if end == (len(source.groups) or source.size):
        entry = fs.stat(source.uri)
        if entry is None or entry.size != source.size:
            raise changed(source)


def whole(source: Source, size: int = CHUNK_BYTES) -> Iterator[Chunk]:
    """All of a text file, from its first row."""
    with open_text(source.uri, source.compression, source.recode) as read:
        head = read(source.skip_bytes)[source.skip_bytes :]  # a recoded read counts characters
        yield from chunks(read, source.layout, Place(source.uri, 0, source.skip_lines), head, size)


def chunks(
    read: Callable[[int], bytes],
    layout: Layout,
    place: Place,
    rest: bytes = b"",
    size: int = CHUNK_BYTES,
) -> Iterator[Chunk]:
    """Cut a stream at the ends of rows. `rest` is what has been read of it already."""
    while more := read(size):
        cut = more.rfind(b"\n") + 1
        if layout.multiline:
            odd = (rest.count(b'"') + more.count(b'"', 0, cut)) % 2
            while cut and odd:
                cut, end = more.rfind(b"\n", 0, cut - 1) + 1, cut
                odd ^= more.count(b'"', cut, end) % 2
            if not cut and len(rest) > size:  # a lone quote inside a cell spoils the count
                cut = more.rfind(b"\n") + 1
        if cut:
            data, rest = b"".join([rest, memoryview(more)[:cut]]), more[cut:]
            yield Chunk(layout, data, place)
            place = place.after(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        elif len(rest := rest + more) > 2 * limits.LINE_BYTES:
            raise too_long(place)
    if rest:
        yield Chunk(layout, rest if rest.endswith(b"\n") else rest + b"\n", place)


def _range(source: Source, start: int, end: int) -> Iterator[Chunk]:
    """The lines that start in [start, end). One ranged read is enough unless a line is long."""
    first = start <= source.skip_bytes
    origin = start if first else start - 1
    for margin in (4 * source.row_bytes + 1024, limits.LINE_BYTES + 1):
        length = min(end + margin, source.size) - origin
        data = fs.read(source.uri, origin, length)
        if len(data) < length:
            raise changed(source)
        top = 0 if first else data.find(b"\n", 0, end - 1 - origin) + 1
        if not (first or top):
            return
        place = Place(source.uri, origin + top)
        cut = data.find(b"\n", end - 1 - origin) + 1
        if cut or origin + length == source.size:
            yield Chunk(source.layout, data[top:cut] if cut else data[top:] + b"\n", place)
            return
    raise too_long(place.after(data.count(b"\n", top)))


def changed(source: Source) -> DataError:
    return DataError(f"{source.uri} changed while it was being read. Run again once it is whole.")
