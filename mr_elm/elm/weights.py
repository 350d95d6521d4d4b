"""Row weights: which are legal, how they are rounded, and what a class's weight adds to them.

A row of weight w adds w·hᵀh to U and w·hᵀt to V. So that these stay exact, a weight is rounded
to a float32, and then to a multiple of 2^−FRACTION_BITS.
"""

import numpy as np

from mr_elm import limits
from mr_elm.elm.rows import Labels, Rows
from mr_elm.elm.schema import Schema
from mr_elm.errors import DataError

FRACTION_BITS = 48  # one digit of the sums
RULE = f"a number from 0 to {limits.WEIGHT:g}"


def are_legal(weights: np.ndarray) -> np.ndarray:
    return (weights >= 0) & (weights <= limits.WEIGHT)


def rounded(weights: np.ndarray) -> np.ndarray:
    """Legal weights, as they are summed."""
    with np.errstate(under="ignore"):
        short = np.abs(weights).astype(np.float32).astype(np.float64)
    return np.ldexp(np.rint(np.ldexp(short, FRACTION_BITS)), -FRACTION_BITS)


def row_weights(schema: Schema, rows: Rows) -> np.ndarray | None:
    """Each row's own weight times that of its class, or None if the model has neither kind."""
    if not schema.weighted:
        return None
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    if not (schema.class_weights and isinstance(rows.targets, Labels)):
        return weights
    factors = np.array([schema.class_weights.get(name, 1.0) for name in rows.targets.names])
    weights = weights * factors[rows.targets.codes]
    if not are_legal(weights).all():
        raise DataError(f"A row's weight times that of its class must be {RULE}. Scale them down.")
    return rounded(weights)
