"""Histograms of predicted probabilities beside the truth, from which ROC and PR curves follow.

They start with a bin for each distinct probability. Whenever there are too many, neighbouring
bins are joined. So memory is flat, a small table's curves are exact, and the result does not
depend on the order in which the parts are added.
"""

from base64 import b64decode, b64encode
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from mr_elm.elm.tally import Counts, net

MOST_CLASSES = 100  # of more classes than this, the commonest stand for all
MOST_BINS, MORE_FOR_A_CLASS = 2**16, 2**11
MOST_WAITING = 2**20  # keys
# A key holds the class, then the probability's position, then one bit for the truth. The position
# is asinh(log odds), which lies within ±SPAN and tells apart probabilities near 0 and near 1.
POSITION_BITS, SPAN = 40, 8
UNIT = 2**POSITION_BITS / (2 * SPAN)


class Ranking(NamedTuple):
    """One class's bins, from the most probable down."""

    chances: np.ndarray
    hits: np.ndarray  # rows of the class, or their weight
    misses: np.ndarray  # other rows

    def in_rows_of(self, weight: float) -> "Ranking":
        """Counted in rows of that weight, so that chance is judged alike at any scale."""
        return Ranking(self.chances, self.hits / weight, self.misses / weight)


@dataclass
class Ranks:
    parts: list[Counts] = field(default_factory=list)  # they wait, to be sorted together
    dropped: int = 0  # low bits of the positions that have been given up

    @classmethod
    def of(
        cls,
        places: np.ndarray,
        chances: np.ndarray,
        truth: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> Self:
        """`chances` and `truth` are (rows, classes), for the classes at `places` in the model."""
        odds = np.maximum(chances, 1e-300) / np.maximum(1 - chances, 1e-17)
        keys = ((np.arcsinh(np.log(odds)) + SPAN) * UNIT).astype(np.uint64)
        keys |= places.astype(np.uint64) << POSITION_BITS
        bins = Counts.each((keys << 1 | truth.astype(np.uint64)).ravel())
        if weights is not None:
            weights = weights.repeat(len(places))
            bins = bins._replace(counts=weights).take(weights > 0)
        return cls([bins])

    def __iadd__(self, other: "Ranks") -> Self:
        self.parts += other.parts
        self.dropped = max(self.dropped, other.dropped)
        if sum(len(part.keys) for part in self.parts) > MOST_WAITING or len(self.parts) > 1024:
            self.settle()
        return self

    def settle(self) -> Counts:
        """Make the parts one, with no more bins than are allowed."""
        single = [self._coarse(part) for part in self.parts if part.plain]  # these sort quickest
        bins = net([net(single), *(self._coarse(part) for part in self.parts if not part.plain)])
        if (needed := _bits_to_drop(bins.keys)) > self.dropped:
            self.dropped = needed
            bins = net([self._coarse(bins)])
        self.parts = [bins]
        return bins

    def _coarse(self, bins: Counts) -> Counts:
        return bins._replace(keys=bins.keys & ~np.uint64(2 ** (self.dropped + 1) - 2))

    def rankings(self) -> dict[int, Ranking]:
        """By the class's place in the model."""
        keys, counts = self.settle()
        bins, starts = np.unique(keys >> 1, return_index=True)
        misses, hits = (np.add.reduceat(counts * (keys & 1 == bit), starts) for bit in (0, 1))
        positions = (bins % 2**POSITION_BITS + 2.0 ** (self.dropped - 1)) / UNIT - SPAN
        chances = np.exp(-np.logaddexp(0, -np.sinh(positions)))
        places, firsts = np.unique(bins >> POSITION_BITS, return_index=True)
        parts = np.split(np.array([chances, hits, misses]), firsts[1:], axis=1)
        return {int(p): Ranking(*part[:, ::-1]) for p, part in zip(places, parts, strict=True)}

    def dump(self) -> list[int | str]:
        keys, counts = self.settle()
        data = keys.astype("<u8").tobytes() + counts.astype("<f8").tobytes()
        return [self.dropped, b64encode(data).decode()]

    @classmethod
    def parse(cls, dropped: int, text: str) -> Self:
        keys, counts = np.frombuffer(b64decode(text), "<u8").reshape(2, -1)
        return cls([Counts(keys, counts.view("<f8"))], dropped)


def _bits_to_drop(keys: np.ndarray) -> int:
    """The fewest that leave no more bins than are allowed. The keys are distinct and ascending."""
    classes = 1 + np.count_nonzero(np.diff(keys >> POSITION_BITS + 1))
    excess = len(keys) - MOST_BINS - MORE_FOR_A_CLASS * classes
    if excess <= 0:
        return 0
    # Two neighbours of one truth become one bin when the highest bit in which they differ goes.
    sides = (keys.compress(keys & 1 == truth) for truth in (0, 1))
    differences = np.concatenate([side[1:] ^ side[:-1] for side in sides])
    return int(np.partition(differences, excess - 1)[excess - 1]).bit_length() - 1


def ranked_places(shares: np.ndarray) -> np.ndarray:
    """The places of the classes or labels that get a histogram."""
    return np.argsort(-shares, kind="stable")[:MOST_CLASSES]
