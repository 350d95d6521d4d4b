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
    """The lines that start in [start, end)."""
    margin = 4 * source.row_bytes + 1024
    read = _reader(source, max(start - 1, 0), end + margin)
    top = start
    if start > source.skip_bytes:
        top = _line_start(read, start, (min(margin, end - start), end - start)) or end
    if top >= end:
        return
    place = Place(source.uri, top)
    cut = _line_start(read, end, (margin, limits.LINE_BYTES + 2))
    if cut:
        yield Chunk(source.layout, read(top, cut), place)
    elif source.size <= end + limits.LINE_BYTES + 1:
        yield Chunk(source.layout, read(top, source.size) + b"\n", place)
    else:
        raise too_long(place.after(read(top, end).count(b"\n")))


def _reader(source: Source, low: int, high: int) -> Callable[[int, int], bytes]:
    """Gives the bytes between two offsets, which will mostly lie between `low` and `high`.

    One request fetches all of those, unless that would only add a copy of much of a local file.
    """

    def fetch(start: int, end: int) -> bytes:
        length = min(end, source.size) - start
        data = fs.read(source.uri, start, length)
        if len(data) < length:
            raise changed(source.uri)
        return data

    if high - low > 2**20 and fs.is_local(source.uri):
        return fetch
    held = fetch(low, high)
    return lambda start, end: held[start - low : end - low] if end <= high else fetch(start, end)


def _line_start(read: Callable[[int, int], bytes], at: int, reaches: tuple[int, int]) -> int:
    """Where the first line from this offset on starts, or 0 if that is beyond both reaches."""
    for reach in reaches:
        if (found := read(at - 1, at - 1 + reach).find(b"\n")) >= 0:
            return at + found
    return 0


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
