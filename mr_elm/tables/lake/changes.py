"""Which rows to add and which to remove, to get from one state of a table to another.

Every file is counted: +1 if it has come, and −1 if it has gone. Rows that were only rewritten
cancel in the sums, so no change feed is needed. A whole snapshot is the change from nothing.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mr_elm.errors import MrElmError
from mr_elm.tables.lake.selection import Selection, left_to_test, partition_days
from mr_elm.tables.lake.shares import Share, Shares
from mr_elm.tables.lake.snapshot import Part, Snapshot
from mr_elm.tables.read.conditions import column_of
from mr_elm.tables.source import Days, View

ALWAYS = Days(1, date.max.toordinal())


class GoneError(MrElmError):
    """The rows that a model holds cannot be told from its table. The message says why."""


class Term(NamedTuple):
    """The rows of these parts that lie in a window, counted `sign` times."""

    sign: int
    parts: Sequence[Part]
    days: Days | None


@dataclass
class Changes:
    insert: Shares = field(default_factory=Shares)
    expire: Shares = field(default_factory=Shares)

    @property
    def size(self) -> int:
        """The bytes of the files to read."""
        return sum(share.part.entry.size for share in self.insert + self.expire)


def whole(snapshot: Snapshot, selection: Selection) -> Shares:
    return total(snapshot, selection, [Term(1, snapshot.parts, selection.days)]).insert


def since(
    table: Snapshot, selection: Selection, version: int | None, days: Days | None, keys: set[bytes]
) -> Changes:
    """From an earlier `version`, whose files with these `keys` were read for these `days`."""
    now = Term(1, table.parts, selection.days)

    def held(parts: Sequence[Part]) -> Term:
        return Term(-1, [part for part in parts if part.key in keys], days)

    before = held(table.parts)
    if len(before.parts) == len(keys):  # no file has gone, so the history is not needed
        return total(table, selection, [now, before])
    if version is None:
        raise GoneError("files that the model has read were changed or deleted")
    try:
        before = held(table.parts_at(version))
        # A compaction changes no rows, so what it did to the files can be taken from the change.
        undone = [
            Term(sign, table.parts_at(end), days)
            for ends in table.compactions(version)
            for sign, end in zip((1, -1), ends, strict=True)
        ]
    except MrElmError:
        before = held([])
    if len(before.parts) < len(keys):
        raise GoneError("its history no longer reaches back to the last sync")
    ways = [[now, before, *undone], [now, before]] if undone else [[now, before]]
    return min((total(table, selection, terms) for terms in ways), key=lambda way: way.size)


def total(snapshot: Snapshot, selection: Selection, terms: Sequence[Term]) -> Changes:
    """What is left of the terms, once all that cancels has been taken out."""
    edges = {day for _, _, days in terms for day in _edges(days or ALWAYS)}
    spans = [Days(first, end - 1) for first, end in pairwise(sorted(edges))]
    counts: dict[bytes, Counter[Days]] = {}
    parts: dict[bytes, Part] = {}
    for sign, listed, days in terms:
        inside = {span: sign for span in spans if _overlap(span, days or ALWAYS)}
        for part in listed:
            parts.setdefault(part.key, part)
            counts.setdefault(part.key, Counter()).update(inside)
    changed = [part for key, part in parts.items() if any(counts[key].values())]
    by_file: dict[str, list[tuple[Part, View]]] = {}
    for part, tests in _selected(snapshot, selection, changed, counts):
        by_file.setdefault(part.entry.uri, []).append((part, tests))
    changes = Changes()
    for states in by_file.values():
        part, tests = states[0]
        for count, live, chosen in _net([(p, counts[p.key]) for p, _ in states], spans):
            view = tests._replace(spans=chosen if tests.dated else (), learned=count < 0)
            share = Share(part, snapshot.columns, view, live)
            (changes.insert if count > 0 else changes.expire).extend([share] * abs(count))
    return changes


def _edges(days: Days) -> tuple[int, int]:
    return days.first, days.last + 1


def _overlap(one: Days, other: Days) -> bool:
    return one.first <= other.last and other.first <= one.last


def _selected(
    snapshot: Snapshot, selection: Selection, parts: list[Part], counts: dict[bytes, Counter[Days]]
) -> Iterator[tuple[Part, View]]:
    """The parts that may have rows to read, each with what its rows must still be tested for.

    A span in which a part is known to have no rows is taken out of its `counts`.
    """
    dated, names = selection.dated, [column.name for column in snapshot.columns]
    if dated and names:
        dated = column_of(dated, names, snapshot.address)
    known = partition_days(parts, dated) if dated else {}
    for number, left in enumerate(left_to_test(parts, selection.conditions)):
        part = parts[number]
        if left is None:
            continue
        if dated:
            days = Days(known[number], known[number]) if number in known else part.days(dated)
            for span in counts[part.key]:
                if not _overlap(span, days or ALWAYS):
                    counts[part.key][span] = 0
        if any(counts[part.key].values()):
            yield part, View(conditions=left, dated="" if number in known else dated)


def _net(
    states: Sequence[tuple[Part, Counter[Days]]], spans: Iterable[Days]
) -> Iterator[tuple[int, np.ndarray | None, tuple[Days, ...]]]:
    """How often to count which rows of one file, on which days. Its states differ in deletions."""
    alike: dict[tuple[int, ...], tuple[Days, ...]] = {}
    for span in spans:
        key = tuple(counts[span] for _, counts in states)
        alike[key] = (*alike.get(key, ()), span)
    deleted = [part.deleted() if part.deleted else np.empty(0, np.int64) for part, _ in states]
    length = max(int(positions.max(initial=0)) for positions in deleted) + 2
    for key, chosen in alike.items():
        weights = np.full(length, sum(key), np.int16)
        for count, positions in zip(key, deleted, strict=True):
            weights[positions] -= count
        found = {sum(key)}.union(*(weights[positions].tolist() for positions in deleted))
        for count in sorted(found - {0}):
            live = weights == count
            yield count, None if live.all() else live, chosen
