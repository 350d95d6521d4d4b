"""Check, at memory speed, that a chunk is so regular that a fast parser cannot misread it."""

from collections.abc import Callable

import numpy as np

from mr_elm import limits
from mr_elm.tables.faults import too_long
from mr_elm.tables.source import Chunk

LF, CR, QUOTE = b'\n\r"'


def line_ends(chunk: Chunk) -> np.ndarray:
    ends = np.flatnonzero(np.frombuffer(chunk.data, np.uint8) == LF)
    lengths = np.diff(ends, prepend=-1)
    if lengths.max(initial=0) > limits.LINE_BYTES:
        raise too_long(chunk.place.after(int(lengths.argmax())))
    return ends


def regular_rows(chunk: Chunk) -> np.ndarray | None:
    """Each row's line, or None if there is any blank, short or long row, header or odd quote."""
    data, layout = chunk.data, chunk.layout
    text, separator = np.frombuffer(data, np.uint8), ord(layout.dialect.separator)
    ends = line_ends(chunk)
    lines = np.arange(len(ends))
    if b"\r" in data and np.count_nonzero(text == CR) != np.count_nonzero(text[ends - 1] == CR):
        return None
    separators_before = _counter(text == separator)
    cuts = separators_before(ends)
    if layout.dialect.quoting and b'"' in data:
        quotes = np.flatnonzero(text == QUOTE)
        opening, closing = quotes[::2], quotes[1::2]
        if len(quotes) % 2 or not (
            _all_among(text[opening - 1], (separator, LF, QUOTE))
            and _all_among(text[closing + 1], (separator, LF, CR, QUOTE))
        ):
            return None
        pairs, inside = np.divmod(np.searchsorted(quotes, ends), 2)
        if inside.any() and not layout.multiline:
            return None
        quoted = np.r_[0, np.cumsum(separators_before(closing) - separators_before(opening))]
        last = inside == 0
        cuts, ends = (cuts - quoted[pairs])[last], ends[last]
        lines = np.r_[0, lines[last][:-1] + 1]
    starts, width = np.r_[0, ends[:-1] + 1], len(layout.names)
    if (np.diff(cuts, prepend=0) != width - 1).any() or _any_blank(chunk, starts, ends):
        return None
    bare = layout.header.replace('"', "").encode()
    spellings = {layout.header.encode(), bare, b'"%b"' % bare.partition(bytes([separator]))[0]}
    return None if bare and any(_starts_with(text, starts, s[:64]) for s in spellings) else lines


def _counter(mask: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function that gives the number of true places before each given place."""
    packed = np.packbits(mask, bitorder="little")
    words = np.concatenate([packed, np.zeros(8 - len(packed) % 8, np.uint8)]).view("<u8")
    totals = np.cumsum(np.bitwise_count(words), dtype=np.int64)

    def count(places: np.ndarray) -> np.ndarray:
        word = places >> 6
        return totals[word] - np.bitwise_count(words[word] >> (places & 63).astype(np.uint64))

    return count


def _all_among(values: np.ndarray, allowed: tuple[int, ...]) -> bool:
    return bool(np.logical_or.reduce([values == byte for byte in allowed]).all())


def _any_blank(chunk: Chunk, starts: np.ndarray, ends: np.ndarray) -> bool:
    """Whether a row may have only empty cells. Its first bytes clear nearly every row."""
    text = np.frombuffer(chunk.data, np.uint8)
    filler = b' \t\r\n"' + chunk.layout.dialect.separator.encode()
    is_filler = np.zeros(256, bool)
    is_filler[list(filler)] = True
    for offset in range(4):
        suspect = is_filler[text[np.minimum(starts + offset, ends)]]
        starts, ends = starts[suspect], ends[suspect]
    spans = zip(starts.tolist(), ends.tolist(), strict=True)
    return any(not chunk.data[start:end].strip(filler) for start, end in spans)


def _starts_with(text: np.ndarray, starts: np.ndarray, prefix: bytes) -> bool:
    for offset, byte in enumerate(prefix):
        starts = starts[text.take(starts + offset, mode="clip") == byte]
        if not len(starts):
            return False
    return True
