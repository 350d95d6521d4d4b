"""Find, at memory speed, the rows of a chunk that a fast parser cannot misread."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mr_elm import limits
from mr_elm.tables.faults import too_long
from mr_elm.tables.read.quotes import CR, LF, QUOTE
from mr_elm.tables.read.records import BLANK, header_key
from mr_elm.tables.source import Chunk


class Structure(NamedTuple):
    """One entry for each row. A row that is neither regular nor blank needs the careful parser."""

    starts: np.ndarray
    ends: np.ndarray  # the place of its \n
    lines: np.ndarray
    regular: np.ndarray
    blank: np.ndarray  # to be passed over

    def joined(self, data: bytes, chosen: np.ndarray) -> bytes:
        """The bytes of the chosen rows."""
        edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False))
        runs = zip(
            self.starts[edges[::2]].tolist(), self.ends[edges[1::2] - 1].tolist(), strict=True
        )
        view = memoryview(data)
        return b"".join([view[start : end + 1] for start, end in runs])


def line_ends(chunk: Chunk) -> np.ndarray:
    ends = np.flatnonzero(np.frombuffer(chunk.data, np.uint8) == LF)
    lengths = np.diff(ends, prepend=-1)
    if lengths.max(initial=0) > limits.LINE_BYTES:
        raise too_long(chunk.place.after(int(lengths.argmax())))
    return ends


def structure(chunk: Chunk) -> Structure | None:
    """None if only the careful parser can tell where the rows end."""
    data, layout = chunk.data, chunk.layout
    text, separator = np.frombuffer(data, np.uint8), ord(layout.dialect.separator)
    ends = line_ends(chunk)
    lines, odd = np.arange(len(ends)), np.zeros(len(ends), bool)
    if b"\r" in data and np.count_nonzero(text == CR) != np.count_nonzero(text[ends - 1] == CR):
        return None
    separators_before = _counter(text == separator)
    cuts = separators_before(ends)
    if layout.dialect.quoting and b'"' in data:
        quotes = np.flatnonzero(text == QUOTE)
        if not layout.multiline:
            counts = np.diff(np.searchsorted(quotes, ends), prepend=0)
            odd = counts % 2 == 1
            quotes = quotes[np.repeat(~odd, counts)] if odd.any() else quotes
        opening, closing = quotes[::2], quotes[1::2]
        stray = np.r_[
            opening[~_among(text[opening - 1], (separator, LF, QUOTE))],
            closing[~_among(text[closing + 1], (separator, LF, CR, QUOTE))],
        ]
        if layout.multiline and (len(stray) or len(quotes) % 2):
            return None
        odd[np.searchsorted(ends, stray)] = True
        pairs, inside = np.divmod(np.searchsorted(quotes, ends), 2)
        quoted = np.r_[0, np.cumsum(separators_before(closing) - separators_before(opening))]
        last = inside == 0
        cuts, ends, odd = (cuts - quoted[pairs])[last], ends[last], odd[last]
        lines = np.r_[0, lines[last][:-1] + 1]
    starts, cuts = np.r_[0, ends[:-1] + 1], np.diff(cuts, prepend=0)
    firsts = _first_filled(chunk, starts, ends)
    blank = (firsts == ends) & ~odd
    if layout.operation == "predict":  # a row of empty cells is to have its prediction
        blank &= (cuts == 0) & (len(layout.names) > 1)
    regular = (cuts == len(layout.names) - 1) & ~odd & ~blank
    regular[_headers(chunk, starts, firsts, ends)] = False
    return Structure(starts, ends, lines, regular, blank)


def _counter(mask: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function that gives the number of true places before each given place."""
    packed = np.packbits(mask, bitorder="little")
    words = np.concatenate([packed, np.zeros(8 - len(packed) % 8, np.uint8)]).view("<u8")
    totals = np.cumsum(np.bitwise_count(words), dtype=np.int64)

    def count(places: np.ndarray) -> np.ndarray:
        word = places >> 6
        return totals[word] - np.bitwise_count(words[word] >> (places & 63).astype(np.uint64))

    return count


def _among(values: np.ndarray, allowed: tuple[int, ...] | bytes) -> np.ndarray:
    table = np.zeros(256, bool)
    table[list(allowed)] = True
    return table[values]


def _filler(chunk: Chunk) -> bytes:
    return (BLANK + chunk.layout.dialect.separator).encode()


def _first_filled(chunk: Chunk, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The place of the first byte in any cell of each row, or else the row's end."""
    text, filler = np.frombuffer(chunk.data, np.uint8), _filler(chunk)
    firsts, rows = starts.copy(), np.arange(len(starts))
    for _ in range(8):  # which settles nearly every row
        rows = rows[_among(text[firsts[rows]], filler) & (firsts[rows] < ends[rows])]
        firsts[rows] += 1
    run = re.compile(b"[%b]*" % re.escape(filler))
    spans = zip(firsts[rows].tolist(), ends[rows].tolist(), strict=True)
    firsts[rows] = [found.end() for span in spans if (found := run.match(chunk.data, *span))]
    return firsts


def _headers(chunk: Chunk, starts: np.ndarray, firsts: np.ndarray, ends: np.ndarray) -> list[int]:
    """The rows that repeat the header. Its first word rules out nearly all the others."""
    data, separator = chunk.data, chunk.layout.dialect.separator
    text, rows = np.frombuffer(data, np.uint8), np.arange(len(starts))
    if not (key := header_key(chunk.layout.header.encode(), separator)):
        return []
    filler = _filler(chunk)
    word = re.split(b"[%b]" % re.escape(filler), key.lstrip(filler))[0]
    for offset, byte in enumerate(word):
        rows = rows[text.take(firsts[rows] + offset, mode="clip") | 0x20 == byte | 0x20]
    rows = rows[_among(text.take(firsts[rows] + len(word), mode="clip"), filler)]
    spans = zip(rows.tolist(), starts[rows].tolist(), ends[rows].tolist(), strict=True)
    return [row for row, start, end in spans if header_key(data[start:end], separator) == key]
