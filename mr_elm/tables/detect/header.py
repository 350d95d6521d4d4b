"""Find where a delimited table starts, and whether its first row names the columns."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from mr_elm.tables.detect.expected import Expected
from mr_elm.tables.read.records import Record
from mr_elm.tables.words import NO_NUMBER, is_number

TITLE_ROWS = 30  # the most that may stand above a table
COMMENTS = ("#", "%", ";;", "//")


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
    return Start(first, False, width)


def _is_full(cells: list[str]) -> bool:
    return 2 * sum(map(bool, cells)) > len(cells)


def _is_header(table: list[list[str]], known: bool) -> bool:
    """Each column votes on whether its first cell is of a kind with the cells below it."""
    first, body = table[0], table[1:]
    numbers = words = 0.0
    for j, cell in enumerate(first[:200]):
        below = [row[j] for row in body if j < len(row) and row[j].lower() not in NO_NUMBER]
        if is_number(cell):
            numbers -= 1
        elif cell.lower() in NO_NUMBER or not below:
            continue
        elif 2 * sum(map(is_number, below)) > len(below):
            words += 1
        elif below.count(cell) > 1 or (cell in below and first not in body):
            words -= 1
        elif 4 * len(set(below)) <= len(below):
            words += 0.5
    if numbers and words >= 0 and not known and _is_numbered(table, odd_word=words > 0):
        return True
    if numbers + words:
        return numbers + words > 0
    return bool(numbers) or not known


def _is_numbered(table: list[list[str]], odd_word: bool = False) -> bool:
    """Whether the first row names columns by position, year or wavelength, unlike the others."""
    first, *body = ([cell for cell in row if is_number(cell)] for row in table)
    fractions = any(not cell.isdigit() for row in body for cell in row)
    if not (step := _step(first)) or any(map(_step, body)):
        return False
    return odd_word or (step == 1 and (fractions or len(first) > 4))


def _step(values: list[str]) -> int:
    """The step of three or more whole numbers that rise evenly, or 0."""
    if len(values) < 3 or not all(value.isdigit() and len(value) < 10 for value in values):
        return 0
    steps = {int(b) - int(a) for a, b in pairwise(values)}
    return max(steps.pop(), 0) if len(steps) == 1 else 0
