"""A sample of weighted rows → plain rows, each drawn as often as its weight warrants.

So a fitted layer and the link respect the weights, though the code that fits them sees none.
"""

from dataclasses import replace

import numpy as np

from mr_elm.elm.rows import Index, Rows
from mr_elm.elm.schema import Schema
from mr_elm.elm.side import MOST_COPIES, variety
from mr_elm.elm.weights import row_weights
from mr_elm.errors import DataError

HEAVIEST = 16  # so many rows count as no heavier than the next: a wild weight must steer nothing
LEAST_WEIGHT = 1e-10  # a weight below this keeps under five digits


def weighed(schema: Schema, sample: Rows) -> Rows:
    """The rows that weigh something, with their whole weights. If none does, all are plain rows."""
    weights = row_weights(schema, sample)
    if weights is None or not weights.any():
        return replace(sample, weights=None)
    if weights.max() < LEAST_WEIGHT:
        raise DataError(
            f"The weights are all below {LEAST_WEIGHT:g}, which is too small to be summed "
            "accurately. Multiply them all by one large number."
        )
    return replace(sample, weights=weights).take(weights > 0)


def are_counts(schema: Schema, sample: Rows, few: int) -> bool:
    """Whether each row stands for so many equal rows, rather than for one that matters more.

    It does in a table that lists much of what its columns' values allow, as GROUP BY makes one.
    Small whole weights are taken so too, if they add up to no more than `few`.
    """
    weights, targets = sample.weights, sample.targets
    if weights is None or (weights != np.rint(weights)).any():
        return False
    if weights.max() <= MOST_COPIES and weights.sum() <= few:
        return True
    real = targets if schema.task == "regress" and isinstance(targets, np.ndarray) else ()
    bits = variety([*real, *sample.numbers, *(column.codes for column in sample.categories)])
    return bool(np.ptp(weights)) and 2**bits < 4 * len(weights)


def copied(sample: Rows, most: int) -> tuple[Rows, np.ndarray]:
    """A sample of the rows that the counts stand for, and the place of each one's first copy."""
    assert sample.weights is not None
    index = _systematic(sample.weights, min(int(sample.weights.sum()), most))
    return replace(sample, weights=None).take(index), np.unique(index, return_index=True)[1]


def tamed(sample: Rows) -> tuple[Rows, float]:
    """The sample without wild weights, and the weight that is worth one row of evidence.

    The total weight divided by that is Kish's effective sample size.
    """
    if sample.weights is None:
        return sample, 1.0
    ceiling = np.sort(sample.weights)[-1 - min(HEAVIEST, len(sample) // 64)]
    weights = np.minimum(sample.weights, ceiling)
    return replace(sample, weights=weights), float(np.square(weights).sum() / weights.sum())


def draws(sample: Rows) -> Index:
    """As many places as it has rows. Each row comes as often as its weight warrants."""
    return slice(None) if sample.weights is None else _systematic(sample.weights, len(sample))


def weight_of_draw(sample: Rows) -> float:
    return 1.0 if sample.weights is None else float(sample.weights.mean())


def _systematic(weights: np.ndarray, count: int) -> np.ndarray:
    """Whole weights that add up to the count give just that many copies of each row."""
    ends = weights.cumsum()
    return np.searchsorted(ends, (np.arange(count) + 0.5) * (ends[-1] / count))
