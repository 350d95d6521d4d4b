"""A block of typed rows, stored column by column: the last axis is always the row."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

Index = slice | np.ndarray


@dataclass(frozen=True)
class Labels:
    """A text column: row i holds `names[codes[i]]`. Names are distinct; "" is a missing cell."""

    names: list[str]
    codes: np.ndarray

    @classmethod
    def of(cls, names: Sequence[str], codes: np.ndarray | None = None) -> Self:
        """Build from names that may repeat. Without codes there is one name a row."""
        places: dict[str, int] = {}
        merged = np.array([places.setdefault(name, len(places)) for name in names], np.intp)
        return cls(list(places), merged if codes is None else merged[codes])

    def take(self, index: Index) -> "Labels":
        """The chosen rows, with only the names that they use."""
        codes = self.codes[index]
        used = np.bincount(codes, minlength=len(self.names)) > 0
        if used.all():
            return Labels(self.names, codes)
        return Labels([self.names[i] for i in np.flatnonzero(used)], (used.cumsum() - 1)[codes])

    @classmethod
    def join(cls, parts: Sequence["Labels"]) -> Self:
        starts = np.cumsum([0] + [len(part.names) for part in parts])
        codes = [part.codes + start for part, start in zip(parts, starts, strict=False)]
        return cls.of([name for part in parts for name in part.names], np.concatenate(codes))


@dataclass(frozen=True)
class Rows:
    """`numbers` is (columns, n) with NaN for missing cells.

    `targets` is the class of each row, or (targets, n) finite numbers, or None when predicting.
    `weights` are as `weights.rounded` gives them. Without them, each row weighs 1.
    """

    numbers: np.ndarray
    categories: Sequence[Labels] = ()
    targets: Labels | np.ndarray | None = None
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return self.numbers.shape[1]

    def take(self, index: Index) -> "Rows":
        targets = self.targets
        if targets is not None:
            targets = targets.take(index) if isinstance(targets, Labels) else targets[:, index]
        categories = [column.take(index) for column in self.categories]
        weights = None if self.weights is None else self.weights[index]
        return Rows(_columns(self.numbers, index), categories, targets, weights)

    def blocks(self, most: int) -> Iterator["Rows"]:
        """The rows in order, in equal blocks of at most `most`."""
        if len(self) > most:
            size = -(-len(self) // -(-len(self) // most))
            yield from (self.take(slice(i, i + size)) for i in range(0, len(self), size))
        elif len(self):
            yield self

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        labels = [part.targets for part in parts if isinstance(part.targets, Labels)]
        values = [part.targets for part in parts if isinstance(part.targets, np.ndarray)]
        return Rows(
            np.hstack([part.numbers for part in parts]),
            [Labels.join(c) for c in zip(*(part.categories for part in parts), strict=True)],
            Labels.join(labels) if labels else np.hstack(values) if values else None,
            joined_weights([(part.weights, len(part)) for part in parts]),
        )


def joined_weights(parts: Sequence[tuple[np.ndarray | None, int]]) -> np.ndarray | None:
    """From each part's weights, if it has any, and its number of rows."""
    if all(weights is None for weights, _ in parts):
        return None
    return np.hstack([np.ones(count) if weights is None else weights for weights, count in parts])


def _columns(values: np.ndarray, index: Index) -> np.ndarray:
    """`take` is several times faster than indexing, and keeps the last axis contiguous."""
    if isinstance(index, slice):
        return values[:, index]
    return values.take(np.flatnonzero(index) if index.dtype == bool else index, axis=1)


def regrouped(signed: Iterable[tuple[int, Rows]], most: int) -> Iterator[tuple[int, Rows]]:
    """Blocks of one sign. Small ones wait for more: a product costs L² however short it is."""
    waiting: dict[int, list[Rows]] = {1: [], -1: []}
    counts = {1: 0, -1: 0}
    for sign, rows in signed:
        waiting[sign].append(rows)
        counts[sign] += len(rows)
        if counts[sign] >= most // 2 or len(waiting[sign]) >= 1024:
            yield from ((sign, block) for block in Rows.join(waiting[sign]).blocks(most))
            waiting[sign], counts[sign] = [], 0
    for sign, parts in waiting.items():
        if parts:
            yield from ((sign, block) for block in Rows.join(parts).blocks(most))
