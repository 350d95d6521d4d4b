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
    bins: Counts = field(default_factory=lambda: net([]))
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
        return cls(bins)

    def __iadd__(self, other: "Ranks") -> Self:
        if len(other.bins.keys):
            self.dropped = max(self.dropped, other.dropped)
            self.bins = net([self._coarse(self.bins), net([self._coarse(other.bins)])])
            classes = 1 + np.count_nonzero(np.diff(self.bins.keys >> POSITION_BITS + 1))
            while len(self.bins.keys) > MOST_BINS + MORE_FOR_A_CLASS * classes:
                self.dropped += 1
                self.bins = net([self._coarse(self.bins)])
        return self

    def _coarse(self, bins: Counts) -> Counts:
        return bins._replace(keys=bins.keys & ~np.uint64(2 ** (self.dropped + 1) - 2))

    def rankings(self) -> dict[int, Ranking]:
        """By the class's place in the model."""
        keys, counts = self.bins
        bins, starts = np.unique(keys >> 1, return_index=True)
        misses, hits = (np.add.reduceat(counts * (keys & 1 == bit), starts) for bit in (0, 1))
        positions = (bins % 2**POSITION_BITS + 2.0 ** (self.dropped - 1)) / UNIT - SPAN
        chances = np.exp(-np.logaddexp(0, -np.sinh(positions)))
        places, firsts = np.unique(bins >> POSITION_BITS, return_index=True)
        parts = np.split(np.array([chances, hits, misses]), firsts[1:], axis=1)
        return {int(p): Ranking(*part[:, ::-1]) for p, part in zip(places, parts, strict=True)}

    def dump(self) -> list[int | str]:
        data = self.bins.keys.astype("<u8").tobytes() + self.bins.counts.astype("<f8").tobytes()
        return [self.dropped, b64encode(data).decode()]

    @classmethod
    def parse(cls, dropped: int, text: str) -> Self:
        keys, counts = np.frombuffer(b64decode(text), "<u8").reshape(2, -1)
        return cls(Counts(keys, counts.view("<f8")), dropped)


def ranked_places(shares: np.ndarray) -> np.ndarray:
    """The places of the classes or labels that get a histogram."""
    return np.argsort(-shares, kind="stable")[:MOST_CLASSES]
