"""Text → chunks of whole rows, from a range of a plain file or from a stream."""

from collections.abc import Callable, Iterator

import numpy as np

from mr_elm import fs, limits
from mr_elm.tables.faults import too_long
from mr_elm.tables.read.changes import changed
from mr_elm.tables.read.quotes import LF, last_row_end
from mr_elm.tables.read.streams import open_text
from mr_elm.tables.source import Chunk, Layout, Place, Source

CHUNK_BYTES = 12 * 2**20  # smaller ones leave cores idle while polars hands work between threads
CHUNK_LINES = 2**17  # parsing takes memory for each line, however short it is


def lines_between(source: Source, start: int, end: int) -> Iterator[Chunk]:
    """The lines that start in [start, end). One ranged read is enough unless a line is long."""
    first = start <= source.skip_bytes
    origin = start if first else start - 1
    for margin in (4 * source.row_bytes + 1024, limits.LINE_BYTES + 1):
        length = min(end + margin, source.size) - origin
        data = fs.read(source.uri, origin, length)
        if len(data) < length:
            raise changed(source.uri)
        top = 0 if first else data.find(b"\n", 0, end - 1 - origin) + 1
        if not (first or top):
            return
        place = Place(source.uri, origin + top)
        cut = data.find(b"\n", end - 1 - origin) + 1
        if cut or origin + length == source.size:
            yield Chunk(source.layout, data[top:cut] if cut else data[top:] + b"\n", place)
            return
    raise too_long(place.after(data.count(b"\n", top)))


def whole(source: Source, size: int = CHUNK_BYTES) -> Iterator[Chunk]:
    """All of a text file, from its first row."""
    with open_text(source) as read:
        left, head = source.skip_bytes, b""
        while left > 0 and (data := read(min(left, CHUNK_BYTES))):
            left, head = left - len(data), data[left:]  # a recoded read may give more bytes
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
        if cut := _cut(rest, more, layout):
            data, rest = b"".join([rest, memoryview(more)[:cut]]), more[cut:]
            yield Chunk(layout, data, place)
            place = place.after(count_lines(data))
        elif len(rest := rest + more) > 2 * limits.LINE_BYTES:
            raise too_long(place)
    if rest:
        yield Chunk(layout, rest if rest.endswith(b"\n") else rest + b"\n", place)


def _cut(rest: bytes, more: bytes, layout: Layout) -> int:
    """Where in `more` its last row ends, or 0. The parser reports a quote that never closes."""
    if layout.multiline and len(rest) <= limits.LINE_BYTES:
        return max(last_row_end(rest + more, layout.dialect) - len(rest), 0)
    return more.rfind(b"\n") + 1


def count_lines(data: bytes) -> int:
    text, step = np.frombuffer(data, np.uint8), 2**18  # a step stays in the processor's cache
    return sum(int(np.count_nonzero(text[i : i + step] == LF)) for i in range(0, len(text), step))


def about_lines(data: bytes) -> int:
    """An estimate that costs next to nothing. No result may depend on it."""
    step = 509
    return step * int(np.count_nonzero(np.frombuffer(data, np.uint8)[::step] == LF))


def shortened(chunk: Chunk) -> Iterator[Chunk]:
    """The chunk, or else parts of it that have no more than about CHUNK_LINES lines."""
    data = chunk.data
    if 2 * about_lines(data) <= CHUNK_LINES or (lines := count_lines(data)) <= CHUNK_LINES:
        yield chunk
        return
    size, top = len(data) // (lines // CHUNK_LINES + 1), 0

    def read(_: int) -> bytes:
        nonlocal top
        part = data[top : top + size]
        if count_lines(part) > CHUNK_LINES:
            part = part[:CHUNK_LINES]
        top += len(part)
        return part

    yield from chunks(read, chunk.layout, chunk.place)
