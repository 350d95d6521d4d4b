"""The first lines of a text file, from which its layout is told."""

import codecs
import io
import re
from dataclasses import replace
from itertools import islice

from mr_elm import limits
from mr_elm.errors import DataError
from mr_elm.tables.detect.formats import refuse_foreign
from mr_elm.tables.faults import describe, too_long, undecodable
from mr_elm.tables.read.streams import open_text
from mr_elm.tables.source import Place, Reading, Source

HEAD_BYTES, HEAD_LINES, LEAST_LINES = 2**17, 100, 10
MOST_LINES = 2**16  # blank ones too
FILLER = ' \t\r\n",;|\x01\ufeff'  # a line of only these holds nothing, whatever separates cells
_CONTROL = re.compile(rb"[\x04-\x08\x0e-\x1a]")


def read_head(source: Source, reading: Reading, start: bytes) -> tuple[Source, str]:
    """The first whole lines as text, and the source marked for recoding if it needs that.

    `start` is the first HEAD_BYTES of the file as it is stored. The source skips any long run of
    empty lines that comes before the text.
    """
    if reading.encoding != "utf-8" and not start.startswith(codecs.BOM_UTF8):
        source = replace(source, recode=reading.encoding)
    filler = (FILLER + (reading.separator or "")).encode()
    found, data, more = source, start, len(start) < source.size
    if source.compression or source.recode or (more and _count_filled(start, filler) < LEAST_LINES):
        found, data, more = _first_lines(source, filler)
    if source.compression and not source.recode:
        refuse_foreign(source.uri, data)
    _refuse_binary(source.uri, data[:4096])
    if not source.recode and b"\r" in data and re.search(rb"\r[^\n]", data):
        return read_head(replace(source, recode="utf-8"), reading, start)
    data = data[: data.rfind(b"\n") + 1] if more else data
    try:
        return found, data.decode()
    except UnicodeDecodeError as error:
        place = Place(source.uri, 0, found.skip_lines + data.count(b"\n", 0, error.start))
        raise undecodable(describe(place)) from None


def leading_lines(head: str) -> list[str]:
    """The lines up to the HEAD_LINES-th that holds anything."""
    lines, filled = [], 0
    for line in io.StringIO(head, newline=""):
        lines.append(line)
        filled += bool(line.strip(FILLER))
        if filled == HEAD_LINES:
            break
    return lines


def _count_filled(data: bytes, filler: bytes) -> int:
    """How many lines that hold anything end in `data`, as far as that matters."""
    endings = re.finditer(rb"[^%b][^\r\n]*+([\r\n])?" % re.escape(filler), data)
    return sum(bool(found[1]) for found in islice(endings, 2 * LEAST_LINES))


def _first_lines(source: Source, filler: bytes) -> tuple[Source, bytes, bool]:
    """The source, some lines' bytes, and whether the file has more."""
    data, filled, lines, skipped_bytes, skipped_lines = bytearray(), 0, 0, 0, 0
    all_blank = True
    with open_text(source) as read:
        while (piece := read(HEAD_BYTES)) and filled < 2 * LEAST_LINES and lines < MOST_LINES:
            data += piece
            all_blank = all_blank and not piece.translate(None, filler)
            if all_blank and len(piece) >= HEAD_BYTES and b"\n" in piece:
                top = data.rfind(b"\n") + 1
                skipped_bytes, skipped_lines = skipped_bytes + top, skipped_lines + data.count(10)
                del data[:top]
                continue
            filled += _count_filled(piece, filler)
            lines += 0 if all_blank and b"\n" in piece else piece.count(10) + piece.count(13)
            if len(data) - max(data.rfind(b"\n"), data.rfind(b"\r")) > limits.LINE_BYTES:
                raise too_long(Place(source.uri, 0, skipped_lines + data.count(b"\n")))
    source = replace(source, skip_bytes=skipped_bytes, skip_lines=skipped_lines)
    return source, bytes(data), bool(piece)


def _refuse_binary(uri: str, start: bytes) -> None:
    utf16 = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if not utf16 and b"\0" in start and 50 * len(_CONTROL.findall(start)) > len(start):
        raise DataError(
            f"{uri} is neither text nor in a binary format that is read. Save the table as CSV, "
            "JSON Lines, Parquet or ORC."
        )
    if utf16 or 4 * start.count(0) > len(start):
        raise undecodable(uri)
