"""Parsed cells that have not yet been checked against a model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from mr_elm.tables.faults import BadRows
from mr_elm.tables.source import Layout, Place

Columns = dict[str, bool]  # the columns to read, and whether each is wanted only as a number


@dataclass
class Table:
    """A column is text, or already numbers where the parser could tell."""

    layout: Layout
    frame: pl.DataFrame
    start: Place
    lines: np.ndarray | None = None  # each row's lines after `start`, unless they are 0, 1, 2, …
    bad: BadRows = field(default_factory=BadRows)
    empty: int = 0  # blank lines and repeated headers, which are not rows
    dropped: list[int] = field(default_factory=list)  # the lines of bad rows that `frame` lacks
    stored: dict[str, Any] = field(default_factory=dict)  # Arrow's columns, by `lines`, if any

    @classmethod
    def without_rows(cls, layout: Layout, start: Place) -> "Table":
        return cls(layout, pl.DataFrame(schema=dict.fromkeys(layout.names, pl.String)), start)

    @property
    def parsed(self) -> np.ndarray:
        """For each row in the file's order, whether it is in `frame` rather than `dropped`."""
        lines = np.arange(self.frame.height) if self.lines is None else self.lines
        return np.argsort(np.r_[lines, self.dropped], kind="stable") < len(lines)

    def place(self, row: int) -> Place:
        return self.start.after(row if self.lines is None else self.lines[row])
