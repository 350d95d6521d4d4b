"""Rows → the integer inputs of the hidden layer, by frozen statistics.

The inputs are numbered *slots*: one for each number column, one for each flag of a missing
number, and for each category column one for each known value and SPARE for all others.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

import numpy as np

from mr_elm.elm.hashing import text_hash
from mr_elm.elm.rows import Labels, Rows

GRID = 2**16  # grid points in one scale unit
CLIP = 2**10  # scale units on either side of the centre
KNOWN_VALUES = 128  # the most frequent values of a category column get a slot each
SPARE = 16  # slots that hold the bits of an unknown value's hash, so that it can still be learned


@dataclass(frozen=True)
class Number:
    name: str
    centre: float
    scale: float  # 0 if the sample showed no spread: see `root`
    flagged: bool  # whether a missing cell sets a slot of its own, besides reading as the centre
    root: tuple[float, ...] = ()  # if it is skewed: an origin, and the centre and scale of the root


@dataclass(frozen=True)
class Category:
    name: str
    values: tuple[str | None, ...]  # each has a slot. None stands where a value was erased.
    rare: tuple[str | None, ...] = ()  # further values that a fitted layer knows

    @property
    def size(self) -> int:
        """Its places: one for each value, one for each rare value, and the last for all others."""
        return len(self.values) + len(self.rare) + 1

    @cached_property
    def known(self) -> dict[str, int]:
        places = enumerate(self.values + self.rare)
        return {value: place for place, value in places if value is not None}

    def encode(self, column: Labels) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The slots that the column uses, counted from its first; their values; and its places."""
        table = np.zeros((len(self.values) + SPARE, len(column.names)), np.float32)
        unknown = repeat(self.size - 1)
        places = np.array(list(map(self.known.get, column.names, unknown)), np.intp)
        known = places < len(self.values)
        table[places[known], known] = GRID
        if len(new := np.flatnonzero(places == self.size - 1)):
            words = [text_hash(column.names[i]) % 2**SPARE for i in new]
            bits = np.array(words) >> np.arange(SPARE)[:, None] & 1
            table[-SPARE:, new] = (bits - 0.5) * (GRID / 2)  # as long as a one-hot code
        used = np.flatnonzero(table.any(axis=1))
        return used, table[used].take(column.codes, axis=1), places[column.codes]


class Inputs(NamedTuple):
    """A block's inputs in grid points. Slots that are not listed are zero in every row."""

    slots: np.ndarray  # ascending
    grid: np.ndarray  # (number columns + flags, n) float64: the first slots
    codes: list[np.ndarray]  # for each category column, (its listed slots, n)
    places: list[np.ndarray]  # for each category column, each row's place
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
        return np.concatenate([np.arange(count), self.flagged, categories])

    @property
    def width(self) -> int:
        return len(self.groups)

    @cached_property
    def centres_and_scales(self) -> np.ndarray:
        """(2, numbers, 1)"""
        return np.array([(n.centre, n.scale) for n in self.numbers]).reshape(-1, 2).T[:, :, None]

    @cached_property
    def flagged(self) -> np.ndarray:
        return np.flatnonzero([number.flagged for number in self.numbers])

    @cached_property
    def rooted(self) -> np.ndarray:
        return np.flatnonzero([not number.scale or bool(number.root) for number in self.numbers])

    @cached_property
    def statistics(self) -> np.ndarray:
        """Each number's origin, the centre of its root, and the size of a grid step."""
        triples = [
            number.root or (number.centre, 0.0, number.scale or 1) for number in self.numbers
        ]
        origins, centres, scales = np.array(triples).reshape(-1, 3).T
        return np.array([origins, centres, np.maximum(scales / GRID, 5e-324)])[:, :, None]

    def encode(self, rows: Rows) -> Inputs:
        """Only − ÷ √ and rounding touch a number, so every machine gets the same integers."""
        count, edge, clipped = len(self.numbers), GRID * CLIP, 0
        grid = np.empty((count + len(self.flagged), len(rows)))
        values, flags = grid[:count], grid[count:]
        origins, centres, steps = self.statistics
        with np.errstate(over="ignore", under="ignore"):
            np.subtract(rows.numbers, origins, out=values)
            if len(rooted := self.rooted):
                values[rooted] = root(values[rooted]) - centres[rooted]
            values /= steps
        np.rint(values, out=values)
        flags[:] = 0
        if not (values.max(initial=0) <= edge and values.min(initial=0) >= -edge):  # or a NaN
            missing = np.isnan(values)
            flags[:] = missing[self.flagged] * GRID
            values[missing] = 0
            clipped = int(np.count_nonzero(np.abs(values) > edge))
            values.clip(-edge, edge, out=values)
        slots, codes, places, start = [np.arange(len(grid))], [], [], len(grid)
        for category, column in zip(self.categories, rows.categories, strict=True):
            used, code, place = category.encode(column)
            slots.append(start + used)
            codes.append(code)
            places.append(place)
            start += len(category.values) + SPARE
        return Inputs(np.concatenate(slots), grid, codes, places, clipped)


def root(deviations: np.ndarray) -> np.ndarray:
    """Tames a long tail or an unknown scale: 0.001, 1 and 1,000 become 0.09, 0.5 and 2.8."""
    return np.copysign(np.sqrt(np.sqrt(np.abs(deviations))), deviations) / 2
