"""The first lines of a text file, from which its layout is told."""

import codecs
import re
from dataclasses import replace

from mr_elm import limits
from mr_elm.tables.faults import describe, too_long, undecodable
from mr_elm.tables.read.streams import open_text
from mr_elm.tables.source import Place, Source

HEAD_BYTES = 2**17
LEAST_LINES = 10


def read_head(source: Source, encoding: str, start: bytes) -> tuple[Source, str]:
    """The first whole lines as text, and the source marked for recoding if it needs that.

    `start` is the first HEAD_BYTES of the file as it is stored.
    """
    if encoding != "utf-8" and not start.startswith(codecs.BOM_UTF8):
        source = replace(source, recode=encoding)
    data, more = start, len(start) < source.size
    if source.compression or source.recode or (more and start.count(b"\n") < LEAST_LINES):
        data, more = _first_lines(source)
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if utf16 or 4 * data[:4096].count(0) > len(data[:4096]):
        raise undecodable(source.uri)
    if not source.recode and b"\r" in data and re.search(rb"\r[^\n]", data):
        return read_head(replace(source, recode="utf-8"), encoding, start)
    data = data[: data.rfind(b"\n") + 1] if more else data
    try:
        return source, data.decode()
    except UnicodeDecodeError as error:
        place = Place(source.uri, 0, data.count(b"\n", 0, error.start))
        raise undecodable(describe(place)) from None


def _first_lines(source: Source) -> tuple[bytes, bool]:
    """Some lines' bytes, and whether the file has more."""
    with open_text(source.uri, source.compression, source.recode) as read:
        data = b""
        while piece := read(HEAD_BYTES):
            if data.count(b"\n") + data.count(b"\r") >= 2 * LEAST_LINES:
                return data, True
            data += piece
            if len(data) - max(data.rfind(b"\n"), data.rfind(b"\r")) > limits.LINE_BYTES:
                raise too_long(Place(source.uri, 0, data.count(b"\n")))
    return data, False
