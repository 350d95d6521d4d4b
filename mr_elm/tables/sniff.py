"""Work out a text file's layout from its first lines."""

import codecs
import io
import re
from collections.abc import Collection
from dataclasses import replace
from itertools import islice

from mr_elm import limits
from mr_elm.errors import DataError
from mr_elm.tables import libsvm
from mr_elm.tables.faults import describe, too_long, undecodable
from mr_elm.tables.header import find_start, has_names, usual_width
from mr_elm.tables.records import HIVE, Record, records, tidy
from mr_elm.tables.source import WHITESPACE, Layout, Notation, Place, Reading, Source
from mr_elm.tables.streams import open_text
from mr_elm.tables.words import is_ambiguous, is_number

HEAD_BYTES, HEAD_LINES = 2**17, 100
CANDIDATES = (HIVE, "\t", ";", ",", "|", WHITESPACE)  # of equally good ones, the first wins

_MARKED = re.compile(r"([-+]?(?:\d{1,3}(?:[., ]\d{3})+|\d*)([.,])\d+)(?:[eE][-+]?\d+)?")


class Sniffer:
    """Describes files one after another. Part files are alike, so the last one is tried first."""

    def __init__(self, reading: Reading, known: Collection[str]) -> None:
        self._reading = reading
        self.known = known
        self._last: tuple[Source, str, list[list[bool]]] | None = None

    def describe(self, source: Source, head: str) -> Source | None:
        """The source with its layout, or None if the file holds nothing."""
        if not head.strip("\ufeff \t\r\n"):
            return None
        if self._last and _starts_alike(*self._last, head):
            last = self._last[0]
            source = replace(
                source, layout=last.layout, skip_bytes=last.skip_bytes, skip_lines=last.skip_lines
            )
        else:
            lines = list(islice(io.StringIO(head, newline=""), HEAD_LINES))
            if not self._reading.separator and libsvm.is_libsvm(
                [s.lstrip("\ufeff") for s in lines]
            ):
                source = replace(source, layout=Layout("libsvm", ()))
            elif described := self._delimited(source, lines):
                source = described
                header = "".join(lines[: source.skip_lines])
                self._last = source, header, _shape(lines[0], source.layout.separator)
            else:
                return None
        layout, reading = source.layout, self._reading
        if layout.format == "delimited":
            multiline = reading.multiline or _has_line_breaks(head, layout)
            notation = Notation(
                reading.decimal or _decimal(head[: 2**14], layout.separator), bool(reading.decimal)
            )
            layout = replace(
                layout, multiline=multiline and layout.separator != HIVE, notation=notation
            )
        return replace(source, layout=layout, row_bytes=len(head) // max(head.count("\n"), 1) + 1)

    def _delimited(self, source: Source, lines: list[str]) -> Source | None:
        text = "".join(lines)
        separator = self._reading.separator or max(
            [candidate for candidate in CANDIDATES if candidate in text] + [","],
            key=lambda candidate: self._merit(text, candidate),
        )
        rows = _rows(text, separator)
        if not rows:
            return None
        start = find_start(rows, self.known, self._reading.header)
        first, names, header = rows[start.row], [""] * start.width, ""
        if start.named:
            names = _names(source.uri, first, rows[start.row + 1 :], start.width)
            if not all(map(is_number, filter(None, names))):
                header = _tidy("".join(lines[first.line : first.end]), separator).rstrip("\r\n")
        skipped = first.end if start.named else first.line
        layout = Layout("delimited", tuple(names), start.named, separator=separator, header=header)
        size = len("".join(lines[:skipped]).encode())
        return replace(source, layout=layout, skip_bytes=size, skip_lines=skipped)

    def _merit(self, text: str, separator: str) -> tuple[int, ...]:
        """A separator is good if it uncovers known names and numbers, and cuts rows evenly."""
        rows = _rows(text, separator)
        width = usual_width(rows) if rows else 0
        even = [row.cells for row in rows if len(row.cells) == width]
        numbers = sum(is_number(cell) for cells in even[-5:] for cell in cells[:200])
        named = any(has_names([c.strip() for c in row.cells], self.known) for row in rows[:5])
        if width < 2 or (separator == WHITESPACE and not (numbers or named)):
            return named, False, False, separator == ",", 0, 0
        # Any text has spaces, so they count as separators only among mostly numbers.
        enough = min(width, 200) * len(even[-5:]) / 2 if separator == WHITESPACE else 1
        regular = 2 * len(even) >= len(rows)
        return named, regular, numbers >= enough, separator != WHITESPACE, len(even), numbers


def read_head(source: Source, reading: Reading, start: bytes) -> tuple[Source, str]:
    """The first whole lines as text, and the source marked for recoding if it needs that.

    `start` is the first HEAD_BYTES of the file as it is stored.
    """
    uri, data = source.uri, start
    if reading.encoding != "utf-8" and not start.startswith(codecs.BOM_UTF8):
        source = replace(source, recode=source.recode or reading.encoding)
    more = len(start) < source.size
    if source.compression or source.recode or (more and start.count(b"\n") < 10):
        with open_text(uri, source.compression, source.recode) as read:
            data = b""
            while (more := bool(piece := read(HEAD_BYTES))) and data.count(b"\n") < 10:
                data += piece
                if len(data) - data.rfind(b"\n") > limits.LINE_BYTES and b"\r" not in piece:
                    raise too_long(Place(uri, 0, data.count(b"\n")))
                if b"\r" in data[:-1] and b"\n" not in data:
                    break
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or 4 * data.count(
        0, 0, 4096
    ) > len(data[:4096]):
        raise undecodable(uri)
    if not source.recode and b"\r" in data and re.search(rb"\r[^\n]", data):
        return read_head(replace(source, recode="utf-8"), reading, start)
    data = data[: data.rfind(b"\n") + 1] if more else data
    try:
        return source, data.decode()
    except UnicodeDecodeError as error:
        raise undecodable(describe(Place(uri, 0, data.count(b"\n", 0, error.start)))) from None


def _tidy(text: str, separator: str) -> str:
    return tidy(text.encode(), separator).decode()


def _rows(text: str, separator: str) -> list[Record]:
    return list(records(_tidy(text, separator), separator))


def _names(uri: str, header: Record, body: list[Record], width: int) -> list[str]:
    """The header's names. A trailing separator, on it or on the rows, makes no column."""
    names = [cell.strip() for cell in header.cells]
    names[0] = names[0].removeprefix("# ")
    while len(names) > width and not names[-1]:
        names.pop()
    longer = [row for row in body if any(cell.strip() for cell in row.cells[len(names) :])]
    if 2 * len(longer) > len(body) > 1:
        raise DataError(
            f"{describe(Place(uri, 0, header.line))}: the header has {len(names):,} names, but the "
            f"rows have {width:,} cells. Add the missing name, or pass the right --separator."
        )
    if not longer and all(len(row.cells) == width for row in body):
        names += [""] * (width - len(names))  # so that the rows count as regular
    return names


def _starts_alike(last: Source, header: str, shape: list[list[bool]], head: str) -> bool:
    """Whether `head` has the last file's header, or else a first row of the same shape."""
    if last.layout.named:
        return header.endswith("\n") and head.startswith(header)
    first = _shape(head[: head.find("\n") + 1], last.layout.separator)
    return not header and first == shape and any(shape[0])


def _shape(line: str, separator: str) -> list[list[bool]]:
    return [list(map(is_number, row.cells)) for row in _rows(line, separator)]


def _has_line_breaks(head: str, layout: Layout) -> bool:
    if '"' not in head or not any(line.count('"') % 2 for line in head.split("\n")):
        return False
    rows = _rows(head, layout.separator)
    broken = [row for row in rows if row.end > row.line + 1 and row.closed]
    return bool(broken) and all(len(row.cells) == len(layout.names) for row in broken)


def _decimal(lines: str, separator: str) -> str:
    """A comma, if commas stand in numbers and nothing shows that points are the decimal mark."""
    if ('"' if separator == "," else ",") not in lines:
        return "."
    cells = (cell.strip() for row in _rows(lines, separator) for cell in row.cells)
    found = [(match[1], match[2]) for match in map(_MARKED.fullmatch, cells) if match]
    certain = {mark for text, mark in found if text.count(mark) == 1 and not is_ambiguous(text)}
    likely = separator == ";" and {mark for _, mark in found} == {","}
    return "," if certain == {","} or likely else "."
