"""Find where a delimited table starts, and whether its first line names the columns.

Titles and comments above the table are passed over. Then the first rule that applies decides:

1. A line that has the names of the model's columns, or of the first file's, is the header.
2. A line that has a number or a known category where the model has one is a row.
3. A line that numbers the columns evenly (0, 1, 2 or 400, 410, 420) is the header.
4. A line that has words above columns of numbers, and has no number itself, is the header.
5. A line is a row if one of its words comes again in the same column, or if it has more numbers
   than it has words above columns of numbers.
6. Any other line is the header, unless other names were expected and every column is text.

In a table of text alone, a first line may pass rule 6 and still be written just as the rows are.
Then the user must say what it is.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, Self

from mr_elm.elm.spec import Spec
from mr_elm.tables.read.records import Record
from mr_elm.tables.source import Notation
from mr_elm.tables.words import NO_NUMBER, fold, is_number, name_key, read_label, read_number

TITLE_ROWS = 30  # the most that may stand above a table
COMMENTS = ("#", "%", ";;", "//")

_FIGURES = re.compile(r"\d[-/.]\w+[-/.]\d|\d:\d\d|\d,? \d{4}|\d \w+ \d|^[\[{][-\d .]")


@dataclass(frozen=True)
class Expected:
    """What a model expects of a file. `shapes` has each width that a headerless row may have.

    For each cell it holds None if the model reads numbers from it, or else the values that the
    model knows, folded.
    """

    keys: Collection[str] = ()  # of the column names
    input_keys: Collection[str] = ()
    shapes: Mapping[int, list[Collection[str] | None]] = field(default_factory=dict)
    decimal: str = "."

    @classmethod
    def of(cls, spec: Spec, classes: Collection[str]) -> Self:
        schema = spec.schema
        known = {category.name: set(category.known) for category in spec.encoding.categories}
        if schema.task == "classify":
            known[schema.targets[0]] = {*classes, *schema.spellings.values()}
        holds: dict[str, Collection[str] | None] = dict.fromkeys(schema.features + schema.targets)
        holds |= {name: set(map(fold, values)) for name, values in known.items()}
        shapes = {
            len(names): [holds.get(n, ()) for n in names]
            for names in (schema.inputs, schema.columns)
        }
        keys, input_keys = (set(map(name_key, names)) for names in (schema.columns, schema.inputs))
        return cls(keys, input_keys, shapes, schema.decimal)

    def is_header(self, cells: list[str]) -> bool:
        """Whether the row names the model's columns."""
        keys = {name_key(cell) for cell in cells if cell} if self.keys else set()
        known = keys.intersection(self.keys)
        if keys and keys in (self.keys, self.input_keys):
            return True
        words = not all(map(is_number, known)) and not any(map(is_number, keys - known))
        most = 2 * len(known) > min(len(keys), len(self.keys))
        return words and most and 2 * len(keys) >= min(len(self.keys), 4)

    def is_row(self, cells: list[str]) -> bool:
        """For a line of an expected width: whether any cell of it is as a row's is."""
        return any(
            _gives_numbers(cell) if holds is None else fold(read_label(cell)) in holds
            for cell, holds in zip(cells, self.shapes[len(cells)], strict=True)
            if cell
        )


def _gives_numbers(cell: str) -> bool:
    """Whether it is a number, or looks like a date, a time or a vector."""
    return read_number(cell, Notation(declared=True)) is not None or bool(_FIGURES.search(cell))


class Start(NamedTuple):
    row: int
    named: bool
    width: int  # of most rows


def usual_width(rows: list[Record]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width))


def find_start(rows: list[Record], expected: Expected, header: bool | None) -> Start:
    table, width = [[cell.strip() for cell in row.cells] for row in rows], usual_width(rows)
    for i, cells in enumerate(table[:TITLE_ROWS]):
        if header is not False and expected.is_header(cells):
            return Start(i, True, usual_width(rows[i + 1 :] or rows[i:]))
        if len(cells) == len(table[-1]) and _is_full(cells) and any(map(is_number, cells)):
            break
    start = _guess(table, width, bool(expected.keys), header)
    if width not in expected.shapes or header:
        return start
    # The model knows a row when it sees one, wherever the guess would have put the start.
    for i, cells in enumerate(table[: start.row + 1]):
        if len(cells) == width and (
            header is False or expected.is_row(cells) or not any(cells[:2])
        ):
            return Start(i, header is None and cells[0] == "0" and _is_numbered(table[i:]), width)
    all_text = None not in expected.shapes[width] and len(table[start.row]) == width
    return (
        start._replace(named=True)
        if all_text and len(table) > start.row + 1 and header is None
        else start
    )


def _guess(table: list[list[str]], width: int, known: bool, header: bool | None) -> Start:
    """By the look of the rows alone. `known` is whether other names were expected."""
    filled = sorted(sum(map(bool, cells)) for cells in table)[len(table) // 2]
    full = [
        i
        for i, cells in enumerate(table[:TITLE_ROWS])
        if 2 * sum(map(bool, cells)) > filled and len(cells) >= min(width, filled)
    ]
    while len(full) > 1 and table[full[0]][0].startswith(COMMENTS):
        if len(table[full[0]]) == width and not _is_header(table[full[1] :], known):
            break
        del full[0]
    first = full[0] if full else 0
    if header or (header is None and _is_header(table[first:], known)):
        return Start(first, True, width)
    # The table has rows by now, so only what cannot be a row or a header is passed over.
    for i, cells in enumerate(table[:first]):
        words = [cell for cell in cells if cell]
        numeric = any(map(is_number, words))
        if not cells[0].startswith(COMMENTS) and (len(words) > 1 or numeric):
            return Start(i, header is None and not numeric, width)
        if len(cells) == width and not cells[0] and cells[-1]:  # a target, and no title
            return Start(i, False, width)
    return Start(first, False, width)


def looks_like_a_row(first: list[str], body: list[list[str]]) -> bool:
    """Whether a line above text alone has a mix of cases, each as in the column below it.

    A header's names are written in one style, so `Zurich,gold` above `Paris,silver` is doubtful.
    """
    columns = list(zip(*(row for row in body if len(row) == len(first)), strict=True))
    if not columns or any(2 * sum(map(is_number, c)) > len(c) for c in columns):
        return False
    alike = (_style(cell) in map(_style, below) for cell, below in zip(first, columns, strict=True))
    return len(set(map(_style, first))) > 1 and all(alike)


def _style(cell: str) -> tuple[bool, bool, bool]:
    return cell.islower(), cell.isupper(), any(map(str.isdigit, cell))


def _is_full(cells: list[str]) -> bool:
    return 2 * sum(map(bool, cells)) > len(cells)


def _is_header(table: list[list[str]], known: bool) -> bool:
    """Rules 3 to 6, for the first line of `table`."""
    first = table[0]
    body = [row for row in table[1:] if row == first or sorted(row) != sorted(first)]
    numbers, above_numbers, comes_again = 0, 0, False
    only_words = not any(map(is_number, first[:200]))
    for j, cell in enumerate(first[:200]):
        below = [row[j] for row in body if j < len(row) and row[j].lower() not in NO_NUMBER]
        if is_number(cell):
            numbers += 1
        elif cell.lower() not in NO_NUMBER:
            above_numbers += 2 * sum(map(is_number, below)) > len(below)
            comes_again |= below.count(cell) > (first in body)  # a header may be repeated
            if above_numbers and only_words:
                return True
    if not (known or comes_again) and _is_numbered(table, numbers < len(first)):
        return True
    return not comes_again and numbers <= above_numbers and (above_numbers > 0 or not known)


def _is_numbered(table: list[list[str]], has_word: bool = False) -> bool:
    """Whether the first row names columns by position, year or wavelength, unlike the others."""
    first, *body = ([cell for cell in row if is_number(cell)] for row in table)
    fractions = any(not cell.isdigit() for row in body for cell in row)
    if not (step := _step(first)) or any(map(_step, body)):
        return False
    return (has_word and len(body) > 1) or (step == 1 and (fractions or len(first) > 4))


def _step(values: list[str]) -> int:
    """The step of three or more whole numbers that rise evenly, or 0."""
    if len(values) < 3 or not all(value.isdigit() and len(value) < 10 for value in values):
        return 0
    steps = {int(b) - int(a) for a, b in pairwise(values)}
    return max(steps.pop(), 0) if len(steps) == 1 else 0
