"""Rows → the integer inputs of the hidden layer, by frozen statistics.

The inputs are numbered *slots*: one for each number column, one for each flag of a missing
number, and for each category column one for each known value and SPARE for all others.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mr_elm.elm.hashing import text_hash
from mr_elm.elm.rows import Labels, Rows

GRID = 2**16  # grid points in one scale unit
CLIP = 2**10  # scale units on either side of the centre
KNOWN_VALUES = 128  # the most frequent values of a category column get a slot each
SPARE = 16  # slots that spell an unknown category's hash, so that it can still be learned


@dataclass(frozen=True)
class Number:
    name: str
    centre: float
    scale: float  # 0 if the sample showed no spread: see `_root`
    flagged: bool  # whether a missing cell sets a slot of its own, besides reading as the centre


@dataclass(frozen=True)
class Category:
    name: str
    values: tuple[str, ...]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {value: place for place, value in enumerate(self.values)}

    def encode(self, column: Labels) -> tuple[np.ndarray, np.ndarray]:
        """The slots that the column uses, counted from its first, and their values."""
        table = np.zeros((len(self.values) + SPARE, len(column.names)), np.float32)
        places = np.array([self._places.get(name, -1) for name in column.names], np.intp)
        known = places >= 0
        table[places[known], known] = GRID
        if not known.all():
            words = [text_hash(column.names[i]) % 2**SPARE for i in np.flatnonzero(~known)]
            bits = np.array(words) >> np.arange(SPARE)[:, None] & 1
            table[-SPARE:, ~known] = (bits - 0.5) * (GRID / 2)  # as long as a one-hot code
        used = np.flatnonzero(table.any(axis=1))
        return used, table[used].take(column.codes, axis=1)


class Inputs(NamedTuple):
    """A block's inputs in grid points. Slots that are not listed are zero in every row."""

    slots: np.ndarray  # ascending
    grid: np.ndarray  # (number columns + flags, n) float64: the first slots
    codes: list[np.ndarray]  # for each category column, (its listed slots, n)
    clipped: int

    def dense(self, width: int) -> np.ndarray:
        """Every slot, in scale units: (width, n)."""
        values = np.zeros((width, self.grid.shape[1]))
        values[self.slots] = np.vstack([self.grid, *self.codes]) / GRID
        return values


@dataclass(frozen=True)
class Encoding:
    numbers: tuple[Number, ...]
    categories: tuple[Category, ...]

    @cached_property
    def groups(self) -> np.ndarray:
        """The column that each slot comes from."""
        count = len(self.numbers)
        sizes = [len(category.values) + SPARE for category in self.categories]
        categories = np.repeat(np.arange(count, count + len(sizes)), sizes)
        return np.concatenate([np.arange(count), self._flagged, categories])

    @property
    def width(self) -> int:
        return len(self.groups)

    @cached_property
    def _flagged(self) -> np.ndarray:
        return np.flatnonzero([number.flagged for number in self.numbers])

    @cached_property
    def _unscaled(self) -> np.ndarray:
        return np.flatnonzero([number.scale == 0 for number in self.numbers])

    @cached_property
    def _centres_and_steps(self) -> np.ndarray:
        pairs = [(n.centre, max((n.scale or 1) / GRID, 5e-324)) for n in self.numbers]
        return np.array(pairs).reshape(-1, 2).T[:, :, None]

    def encode(self, rows: Rows) -> Inputs:
        """Only − ÷ √ and rounding touch a number, so every machine gets the same integers."""
        count, edge, clipped = len(self.numbers), GRID * CLIP, 0
        grid = np.empty((count + len(self._flagged), len(rows)))
        values, flags = grid[:count], grid[count:]
        centres, steps = self._centres_and_steps
        with np.errstate(over="ignore", under="ignore"):
            np.subtract(rows.numbers, centres, out=values)
            if len(self._unscaled):
                values[self._unscaled] = _root(values[self._unscaled])
            values /= steps
        np.rint(values, out=values)
        flags[:] = 0
        if not (values.max(initial=0) <= edge and values.min(initial=0) >= -edge):  # or a NaN
            missing = np.isnan(values)
            flags[:] = missing[self._flagged] * GRID
            values[missing] = 0
            clipped = int(np.count_nonzero(np.abs(values) > edge))
            values.clip(-edge, edge, out=values)
        slots, codes, start = [np.arange(len(grid))], [], len(grid)
        for category, column in zip(self.categories, rows.categories, strict=True):
            used, code = category.encode(column)
            slots.append(start + used)
            codes.append(code)
            start += len(category.values) + SPARE
        return Inputs(np.concatenate(slots), grid, codes, clipped)


def _root(deviations: np.ndarray) -> np.ndarray:
    """Scale units for a column of unknown scale: 0.001, 1 and 1,000 become 0.09, 0.5 and 2.8."""
    return np.copysign(np.sqrt(np.sqrt(np.abs(deviations))), deviations) / 2
