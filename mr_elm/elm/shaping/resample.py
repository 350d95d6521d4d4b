"""A sample of weighted rows → plain rows, each drawn as often as its weight warrants.

So a layer and its link respect the weights, though the code that shapes them never sees one.
"""

from dataclasses import replace

import numpy as np

from mr_elm.elm.rows import Rows
from mr_elm.elm.schema import Schema
from mr_elm.elm.side import MOST_COPIES
from mr_elm.elm.weights import row_weights
from mr_elm.errors import DataError

HEAVIEST = 16  # so many rows count as the lightest of them, so that a wild weight steers nothing
LEAST_USUAL = 1e-10  # a weight below this keeps under five digits


def weighed(schema: Schema, sample: Rows) -> Rows:
    """The rows that weigh something, with their whole weights. If none does, all are plain rows."""
    weights = row_weights(schema, sample)
    if weights is None or not weights.any():
        return replace(sample, weights=None)
    if weights.max() < LEAST_USUAL:
        raise DataError(
            f"The weights are all below {LEAST_USUAL:g}, which is too small to be summed "
            "accurately. Multiply them all by one large number."
        )
    return replace(sample, weights=weights).take(weights > 0)


def are_counts(weights: np.ndarray, bits: float, most: int) -> bool:
    """Whether each row stands for so many equal rows, rather than for one that matters more.

    It does in a table that lists nearly every row that its variety of `bits` allows, as GROUP BY
    makes one. Small whole weights are also taken so, if they come to at `most` so many rows.
    """
    if (weights != np.rint(weights)).any() or weights.min() == weights.max() > MOST_COPIES:
        return False
    return 2**bits < 4 * len(weights) or (weights.max() <= MOST_COPIES and weights.sum() <= most)


def tamed(weights: np.ndarray) -> np.ndarray:
    return np.minimum(weights, np.sort(weights)[-1 - min(HEAVIEST, len(weights) // 64)])


def usual_weight(weights: np.ndarray) -> float:
    """The weight that is worth one row of evidence: the total over it is Kish's effective size."""
    return float(np.square(weights).sum() / weights.sum())


def draws(weights: np.ndarray, count: int) -> np.ndarray:
    """The places of so many rows, by systematic sampling. Whole weights that add up to the count
    give just that many copies of each.
    """
    ends = weights.cumsum()
    return np.searchsorted(ends, (np.arange(count) + 0.5) * (ends[-1] / count))
