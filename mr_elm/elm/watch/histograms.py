"""What the rules of `drift` ask of a profile. Each answer is an array with an entry a column."""

from functools import cached_property

import numpy as np

from mr_elm.elm.watch.profiles import EDGES, EMPTY, STRANGE, WHOLE, ZERO


class Histograms:
    """A number's *size* is its absolute value. Zero has none."""

    def __init__(self, counts: np.ndarray) -> None:
        self.counts = counts
        positive, negative = counts[:, ZERO + 1 : EMPTY], counts[:, ZERO - 1 :: -1]
        some = np.asarray(counts.any(axis=0))
        used = np.flatnonzero(some[ZERO + 1 : EMPTY] | some[ZERO - 1 :: -1])
        first, end = (used[0], used[-1] + 1) if len(used) else (0, 1)  # most bins hold nothing
        positive, negative = positive[:, first:end], negative[:, first:end]
        self.sizes, self._edges = positive + negative, EDGES[first : end + 1]
        self._up_to = self.sizes.cumsum(axis=1)
        self.nonzero = self._up_to[:, -1]
        self.filled = self.nonzero + counts[:, ZERO]
        self.rows = self.filled + counts[:, EMPTY]
        self.bins = np.count_nonzero(np.c_[negative, counts[:, ZERO], positive], axis=1)  # in use
        self.empty = counts[:, EMPTY] / np.maximum(self.rows, 1)
        # These are shares of the cells that are filled.
        filled = np.maximum(self.filled, 1)
        self.zero, self.strange = counts[:, ZERO] / filled, counts[:, STRANGE] / filled
        self.negative = negative.sum(axis=1) / filled

    def quantile(self, share: float) -> np.ndarray:
        """The size below which that share of the sizes lies. It is tiny if there are none."""
        wanted, columns = np.maximum(share * self.nonzero, 0.5), np.arange(len(self.sizes))
        bins = (self._up_to >= wanted[:, None]).argmax(axis=1)
        above = (self._up_to[columns, bins] - wanted) / np.maximum(self.sizes[columns, bins], 1)
        low, high = self._edges[bins], self._edges[bins + 1]
        return np.where(self.nonzero > 0, high - above * (high - low), EDGES[0])

    @cached_property
    def typical(self) -> np.ndarray:
        """(3, columns): a small, the median and a large size."""
        return np.stack([self.quantile(share) for share in (0.1, 0.5, 0.9)])

    @cached_property
    def least(self) -> np.ndarray:
        return self.quantile(0)

    @cached_property
    def most(self) -> np.ndarray:
        return self.quantile(1)

    @cached_property
    def usual_most(self) -> np.ndarray:
        return self.quantile(0.99)

    def counts_up_to(self, limit: int) -> np.ndarray:
        """Whether all the values are whole numbers from 0 to the limit."""
        whole = (self.counts[:, WHOLE] == self.filled) & (self.negative == 0)
        return np.asarray(whole & (self.most <= limit))

    def above(self, limits: np.ndarray) -> np.ndarray:
        """How many sizes are above each column's limit."""
        return np.asarray((self.sizes * (self._edges[:-1] > limits[:, None])).sum(axis=1))
