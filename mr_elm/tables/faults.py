"""Rows that cannot be used, and the words that say where they are."""

from dataclasses import dataclass, field
from typing import Self

from mr_elm import fs, limits
from mr_elm.errors import DataError, StorageError
from mr_elm.tables.source import Place

EXAMPLES = 5
COUNTED_BYTES = 2**30  # a place further into a file than this is given by its byte


def describe(place: Place) -> str:
    """The file and line, counted from 1."""
    uri, offset, line, unit = place
    before = _lines_before(uri, offset)
    if before is None:
        return f"{uri}, {unit} {line + 1:,} after byte {offset:,}"
    return f"{uri}, {unit} {before + line + 1}"


def _lines_before(uri: str, offset: int) -> int | None:
    if offset > COUNTED_BYTES:
        return None
    try:
        ranges = ((start, min(2**23, offset - start)) for start in range(0, offset, 2**23))
        return sum(fs.read(uri, start, length).count(b"\n") for start, length in ranges)
    except StorageError:  # a task may be given rows from a file that it cannot open itself
        return None


def quote(value: object) -> str:
    """A user's text for a message: short, and with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def too_long(place: Place) -> DataError:
    return DataError(
        f"{describe(place)}: the line is longer than the limit of {limits.LINE_BYTES:,} bytes. "
        "Check that the file is a table with one row a line, and that its quotes are closed."
    )


def undecodable(where: str, encoding: str = "utf-8") -> DataError:
    return DataError(
        f"{where}: the bytes are not {encoding.upper()} text. Name the file's encoding with "
        "--encoding, such as --encoding cp1252 or --encoding utf-16."
    )


@dataclass
class BadRows:
    """How many rows were left out, and the first few with their causes."""

    count: int = 0
    examples: list[tuple[Place, str]] = field(default_factory=list)
    has_words: bool = False  # some of them have a word in a column of numbers

    def note(self, place: Place, cause: str) -> None:
        self.count += 1
        if len(self.examples) < EXAMPLES:
            self.examples.append((place, cause))

    def __iadd__(self, other: "BadRows") -> Self:
        self.count += other.count
        self.has_words |= other.has_words
        self.examples = sorted(self.examples + other.examples)[:EXAMPLES]
        return self

    def lines(self) -> list[str]:
        return [f"{describe(place)}: {cause}" for place, cause in self.examples]

    def check(self, allowed: int, inferred: bool = False) -> None:
        """`inferred` is whether the user could still change the kinds of the columns."""
        if self.count <= allowed:
            return
        if allowed:
            first = f"There are more than {allowed:,} bad rows, which is all that --max-bad-rows"
            message = "\n  ".join([f"{first} allows:", *self.lines()])
        else:
            place, cause = min(self.examples)
            remedy = "Mend the row, or skip up to N with --max-bad-rows N."
            message = f"{describe(place)}: {cause}. {remedy}"
        if self.has_words:
            message += " If the cell means missing, pass its text to --null."
        if inferred and self.has_words:
            message += " If the column is misjudged, pass it to --categorical or --ignore."
        elif self.has_words:
            message += " If the column now holds another kind of value, run refresh."
        raise DataError(message)
