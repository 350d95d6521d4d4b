"""The rows that a command is given: its DATA, as far as `--where` and `--window` keep it."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import polars as pl

from mr_elm.errors import UsageError
from mr_elm.tables.detect.files import Data
from mr_elm.tables.detect.header import Expected
from mr_elm.tables.detect.sample import sample
from mr_elm.tables.lake import changes, find, where
from mr_elm.tables.lake.selection import PARTITIONS, Selection, partition_values
from mr_elm.tables.lake.shares import Share, Shares, sources
from mr_elm.tables.lake.snapshot import Snapshot
from mr_elm.tables.read.cells import text
from mr_elm.tables.source import Condition, Reading, Source, as_told
from mr_elm.tables.table import Table
from mr_elm.tables.words import name_key

SAMPLED_FILES = 8  # they show the kinds of the columns that `--where` names


@dataclass(frozen=True)
class Chosen:
    snapshots: list[Snapshot]
    selection: Selection

    @classmethod
    def of(
        cls, data: Data, selection: Selection, reading: Reading, known: Collection[str] = ()
    ) -> Self:
        """Open the tables. `known` are a model's columns."""
        chosen = cls(find.snapshots(data, set(map(name_key, known))), selection)
        if not selection.where or selection.conditions:
            return chosen
        rest = []
        for sql in where.split(selection.where):
            if condition := chosen._on_partitions(sql):
                chosen = chosen._with([condition])
            else:
                rest.append(sql)
        return chosen._with(chosen._on_cells(rest, reading)) if rest else chosen

    @cached_property
    def shares(self) -> Shares:
        return Shares(s for table in self.snapshots for s in changes.whole(table, self.selection))

    @property
    def keys(self) -> set[bytes]:
        """Of the files that may have chosen rows."""
        return {share.part.key for share in self.shares}

    def _with(self, more: Sequence[Condition]) -> Self:
        conditions = (*self.selection.conditions, *more)
        return replace(self, selection=replace(self.selection, conditions=conditions))

    def _on_partitions(self, sql: str) -> Condition | None:
        """None unless it names only partition columns. No file is opened."""
        parts = [part for table in self.snapshots for part in table.parts]
        names = list({name for part in parts for name in part.values})
        _, frame = partition_values(parts, list(where.columns_in(sql, names)))
        with suppress(UsageError):
            return where.bound(sql, frame.to_dict(), PARTITIONS, names)
        return None

    def _on_cells(self, texts: list[str], reading: Reading) -> list[Condition]:
        """If no file has a row to show the columns, there is none to test either."""
        shares = self.shares
        some = shares[:: len(shares) // SAMPLED_FILES + 1]
        tables = _sample(some, reading) or _sample(shares, reading)
        if not tables:
            return []
        names, bound = tables[0].layout.names, []
        for sql in texts:
            cells = {
                spelling: pl.concat(text(t.frame[name]) for t in tables if name in t.frame)
                for spelling, name in where.columns_in(sql, names).items()
            }
            bound.append(where.bound(sql, cells, tables[0].layout, names))
        return bound


def _sample(shares: Sequence[Share], reading: Reading) -> list[Table]:
    found = as_told(sources(shares, reading, None), reading)
    return [table for table in sample(found)[0] if table.frame.height] if found else []


Given = Data | Shares  # paths, or rows that have been chosen already


def discover(data: Given, reading: Reading, expected: Expected | None = None) -> list[Source]:
    """The files that hold anything. `expected` is given if there is a model already."""
    if not isinstance(data, Shares):
        data = Chosen.of(data, Selection(), reading, expected.keys if expected else ()).shares
    return sources(data, reading, expected)
