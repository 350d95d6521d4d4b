"""Find where a delimited table starts, and whether its first row names the columns."""

from collections import Counter
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

from mr_elm.tables.records import Record
from mr_elm.tables.words import NO_NUMBER, is_number, name_key

TITLE_ROWS = 30  # the most that may stand above a table
COMMENTS = ("#", "%", ";;", "//")


class Start(NamedTuple):
    row: int
    named: bool
    width: int  # of most rows


def usual_width(rows: list[Record]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width))


def find_start(rows: list[Record], known: Collection[str], header: bool | None) -> Start:
    """`known` holds the keys of the names that a header is expected to have, if any."""
    table = [[cell.strip() for cell in row.cells] for row in rows]
    if header is not False:
        for i, cells in enumerate(table[:TITLE_ROWS]):
            if has_names(cells, known):
                return Start(i, True, usual_width(rows[i + 1 :] or rows[i:]))
            if len(cells) == len(table[-1]) and _is_full(cells) and any(map(is_number, cells)):
                break
    width = usual_width(rows)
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


def has_names(cells: list[str], known: Collection[str]) -> bool:
    if not known:
        return False
    keys = {name_key(cell) for cell in cells if cell}
    hits = sum(key in known for key in keys)
    unknown_numbers = any(is_number(key) and key not in known for key in keys)
    words = any(key in known and not is_number(key) for key in keys)
    enough = 2 * hits > min(len(keys), len(known)) and 2 * len(keys) >= min(len(known), 4)
    return hits == len(known) or (enough and words and not unknown_numbers)


def _is_full(cells: list[str]) -> bool:
    return 2 * sum(map(bool, cells)) > len(cells)


def _is_header(table: list[list[str]], known: Collection[str]) -> bool:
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
    if numbers and words >= 0 and not known and _counts_up(first):
        fractions = any(is_number(cell) and not cell.isdigit() for row in body for cell in row)
        if not any(map(_counts_up, body)) and (words or fractions or numbers <= -5):
            return True  # columns named by position or by year
    if numbers + words:
        return numbers + words > 0
    return bool(numbers) or not known


def _counts_up(cells: list[str]) -> bool:
    values = [cell for cell in cells if is_number(cell)]
    return (
        len(values) > 2
        and all(value.isdigit() and len(value) < 10 for value in values)
        and all(int(b) == int(a) + 1 for a, b in pairwise(values))
    )
