"""Work out a text file's layout from its first lines."""

import re
from collections import Counter
from dataclasses import replace

from mr_elm.errors import DataError
from mr_elm.tables.detect.formats import is_json_lines, refuse_foreign_text
from mr_elm.tables.detect.head import FILLER, leading_lines
from mr_elm.tables.detect.header import (
    TITLE_ROWS,
    Expected,
    find_start,
    looks_like_a_row,
    usual_width,
)
from mr_elm.tables.detect.notation import date_order, marks
from mr_elm.tables.faults import describe
from mr_elm.tables.read.escapes import mask, unmask_text
from mr_elm.tables.read.records import Record, records, tidy
from mr_elm.tables.source import HIVE, WHITESPACE, Dialect, Layout, Notation, Place, Reading, Source
from mr_elm.tables.words import is_number

CANDIDATES = (HIVE, "\t", ";", ",", "|", WHITESPACE)  # of equally good ones, the first wins

_PROVING_POINT = re.compile(r"(?m)(?:^|[;|\t])-?(?:0\.\d+|\d+\.(?:\d\d?|\d{4,}))(?:[;|\t]|\r?$)")
_LIBSVM_LINE = re.compile(r"[-+.\d][-+.\w]*(?:[ \t]+(?:\d+|qid):[-+.\w]+)*[ \t]*(?:#.*)?")
_TIME = re.compile(r"\s\d\d:\d\d\s*$")


class Sniffer:
    """Describes files one after another. Part files are alike, so the last one is tried first."""

    def __init__(self, reading: Reading, expected: Expected, escaped: str = "") -> None:
        """Files with one of the `escaped` separators are known to have backslash escapes."""
        self._escaped = escaped
        self._reading, self.expected = reading, expected
        self._last: tuple[Source, str, list[list[bool]]] | None = None

    def describe(self, source: Source, head: str) -> Source | None:
        """The source with its layout, or None if the file holds nothing."""
        reading = self._reading
        source = replace(source, row_bytes=len(head) // max(head.count("\n"), 1) + 1)
        if not reading.separator and is_json_lines(head):
            return replace(source, layout=Layout("jsonl", ()))
        escape = self._has_escapes(head) if reading.escape is None else reading.escape
        head = _masked(head) if escape else head
        if not (self._last and _starts_alike(*self._last, head)):
            lines = leading_lines(head)
            if not reading.separator:
                refuse_foreign_text(source.uri, head)
            if not reading.separator and _is_libsvm(lines):
                return replace(source, layout=Layout("libsvm", ()))
            if not (found := self._delimited(source, lines)):
                return None
            self._last = (
                found,
                "".join(lines[: found.skip_lines]),
                _shape(lines[0], found.layout.dialect),
            )
        last, above, _ = self._last
        layout = self._with_own_ways(last.layout, head, escape)
        if not (layout.named or above.strip(FILLER)):  # empty rows may be rows to predict
            return replace(source, layout=layout, skip_bytes=0, skip_lines=0)
        size, count = source.skip_bytes + last.skip_bytes, source.skip_lines + last.skip_lines
        return replace(source, layout=layout, skip_bytes=size, skip_lines=count)

    def _with_own_ways(self, layout: Layout, head: str, escape: bool) -> Layout:
        """The layout with what may differ between two files that start alike."""
        reading, dialect = self._reading, layout.dialect
        notation = Notation(reading.decimal or ".", declared=True)
        if not reading.decimal:
            notation = _marks(head[: 2**14], dialect, self.expected.decimal)
        return replace(
            layout,
            dialect=dialect._replace(escape=escape),
            notation=notation._replace(date_order=date_order(head)),
            multiline=dialect.quoting and (reading.multiline or _has_line_breaks(head, layout)),
        )

    def _has_escapes(self, head: str) -> bool:
        """Whether more rows have the usual width if a backslash protects what follows it."""
        if not (self._escaped or ("\\" in head and re.search(r"\\[\x01\t\n ,;|]", head))):
            return False
        dialect = self._dialect("".join(leading_lines(_masked(head))))
        if dialect.separator in self._escaped:
            return True
        return _evenness(_masked(head), dialect) > _evenness(head, dialect)

    def _dialect(self, text: str) -> Dialect:
        reading = self._reading
        separators = reading.separator or [c for c in CANDIDATES if c in text or c == ","]
        dialects = [Dialect(s, reading.quotes and s != HIVE) for s in separators]
        return max(dialects, key=lambda dialect: self._merit(text, dialect))

    def _delimited(self, source: Source, lines: list[str]) -> Source | None:
        text, reading = "".join(lines), self._reading
        dialect = self._dialect(text)
        rows = _rows(text, dialect)
        if not rows:
            return None
        start = find_start(rows, self.expected, reading.header)
        first, names, header = rows[start.row], [""] * start.width, ""
        guessed = start.named and reading.header is None and not self.expected.keys
        if guessed and looks_like_a_row(first.cells, [row.cells for row in rows[start.row + 1 :]]):
            raise DataError(
                f"{describe(Place(source.uri, 0, source.skip_lines + first.line))} could be a "
                "header or a row, since every column is text. Pass --header or --no-header."
            )
        if start.named:
            names = _names(source.uri, first, rows[start.row + 1 :], start.width)
            names = list(map(unmask_text, names))
            if not all(map(is_number, filter(None, names))):
                header = _tidy("".join(lines[first.line : first.end]), dialect).rstrip("\r\n")
        skipped = first.end if start.named else first.line
        layout = Layout("delimited", tuple(names), start.named, dialect=dialect, header=header)
        size = len("".join(lines[:skipped]).encode())
        return replace(source, layout=layout, skip_bytes=size, skip_lines=skipped)

    def _merit(self, text: str, dialect: Dialect) -> tuple[int, ...]:
        """A separator is good if it uncovers known names and numbers, and cuts rows evenly."""
        rows, spaces = _rows(text, dialect), dialect.separator == WHITESPACE
        width = usual_width(rows) if rows else 0
        even = [row.cells for row in rows if len(row.cells) == width]
        numbers = sum(is_number(cell) for cells in even[-5:] for cell in cells[:200])
        named = any(self.expected.is_header([c.strip() for c in cells]) for cells in even[:5])
        if width < 2 or (spaces and not (numbers or named)):
            return named, False, False, dialect.separator == ",", 0, 0
        # Any text has spaces, so they count as separators only among mostly numbers.
        enough = min(width, 200) * len(even[-5:]) / 2 if spaces else 1
        return named, 2 * len(even) >= len(rows), numbers >= enough, not spaces, len(even), numbers


def _is_libsvm(lines: list[str]) -> bool:
    rows = [row for line in lines if (row := line.strip("\ufeff \t\r\n")) and row[0] != "#"]
    pairs = [row for row in rows if ":" in row]
    if all(row.count(":") == 1 and _TIME.search(row) for row in pairs):
        return False
    return 2 * sum(bool(_LIBSVM_LINE.fullmatch(row)) for row in rows) > len(rows)


def _masked(text: str) -> str:
    return mask(text.encode()).decode()


def _evenness(text: str, dialect: Dialect) -> tuple[int, int]:
    """More rows of one width are better, and then fewer of any other."""
    widths = Counter(len(row.cells) for row in _rows(text, dialect))
    return max(widths.values(), default=0), -widths.total()


def _tidy(text: str, dialect: Dialect) -> str:
    return tidy(text.encode(), dialect).decode()


def _rows(text: str, dialect: Dialect) -> list[Record]:
    return list(records(_tidy(text, dialect), dialect))


def _names(uri: str, header: Record, body: list[Record], width: int) -> list[str]:
    """The header's names. A trailing separator, on it or on the rows, makes no column."""
    names = [cell.strip() for cell in header.cells]
    names[0] = names[0].removeprefix("# ")
    while len(names) > width and not names[-1]:
        names.pop()
    longer = [row for row in body if any(cell.strip() for cell in row.cells[len(names) :])]
    if len(names) + 1 == width and len(longer) == len(body) > 1 and _has_row_names(body):
        return ["", *names]
    if 2 * len(longer) > len(body) > 1:
        raise DataError(
            f"{describe(Place(uri, 0, header.line))}: the header has {len(names):,} names, but the "
            f"rows have {width:,} cells. Add the missing name, or pass the right --separator. "
            f"If more than {TITLE_ROWS} lines stand above the table, remove them."
        )
    if not longer and all(len(row.cells) == width for row in body):
        names += [""] * (width - len(names))  # so that the rows count as regular
    return names


def _has_row_names(body: list[Record]) -> bool:
    """R's write.table starts each row with a name of its own, for which the header has no cell."""
    firsts = [row.cells[0].strip() for row in body]
    numbers = [first for first in firsts if is_number(first)]
    return len(set(firsts)) == len(firsts) and all(map(str.isdigit, numbers))


def _starts_alike(last: Source, header: str, shape: list[list[bool]], head: str) -> bool:
    """Whether `head` has the last file's header, or else a first row of the same shape."""
    if last.layout.named:
        return header.endswith("\n") and head.startswith(header)
    first = _shape(head[: head.find("\n") + 1], last.layout.dialect)
    return not header and first == shape and any(shape[0])


def _shape(line: str, dialect: Dialect) -> list[list[bool]]:
    return [list(map(is_number, row.cells)) for row in _rows(line, dialect)]


def _has_line_breaks(head: str, layout: Layout) -> bool:
    if '"' not in head or not any(line.count('"') % 2 for line in head.split("\n")):
        return False
    broken = [row for row in _rows(head, layout.dialect) if row.end > row.line + 1 and row.closed]
    return bool(broken) and all(len(row.cells) == len(layout.names) for row in broken)


def _marks(lines: str, dialect: Dialect, usual: str) -> Notation:
    if dialect.separator == "," and '"' not in lines:
        return Notation()
    if "," not in lines and usual == "." and _PROVING_POINT.search(lines):
        return Notation()
    cells = (cell.strip() for row in _rows(lines, dialect) for cell in row.cells)
    return marks(cells, dialect, usual)
