"""Side sums: named counts of the rows, which are kept beside U and V and outside the digest.

They add and subtract as exactly as U does. "buckets" counts the fingerprints in each of a few
buckets. The share of buckets left empty tells how many rows are distinct (linear counting), which
matters because a copy of a row is no evidence against overfitting.
"""

import math

import numpy as np

BUCKETS = 8192  # good to a few percent up to 50,000 distinct rows; past that, copies matter little
MOST_COPIES = 20.0
PLENTY = 60.0  # bits of variety at which no two rows are equal by chance


def side_sums(fingerprints: np.ndarray) -> dict[str, np.ndarray]:
    """A block's share of each side sum, as a flat array of integers."""
    return {"buckets": np.bincount((fingerprints % BUCKETS).astype(np.intp), minlength=BUCKETS)}


def variety(columns: list[np.ndarray]) -> float:
    """The sum of the columns' entropies in a sample, in bits."""
    bits = 0.0
    for column in columns:
        counts = np.unique(column, return_counts=True)[1]
        unbounded = len(counts) > max(len(column) // 4, 16)
        bits += (
            PLENTY if unbounded else -float(counts @ np.log2(counts / len(column))) / len(column)
        )
        if bits >= PLENTY:
            return PLENTY
    return round(bits, 1)


def copies_per_row(buckets: np.ndarray, rows: int, bits: float) -> float:
    """At least 1. Rows that a table of this variety would repeat by chance are not copies."""
    empty = BUCKETS - np.count_nonzero(buckets)
    if empty < 16:
        return 1.0
    distinct = -BUCKETS * math.log(empty / BUCKETS)
    by_chance = -(2**bits) * math.expm1(-rows / 2**bits)
    ratio = by_chance / max(distinct, 1)
    return min(ratio, MOST_COPIES) if ratio > 1.1 else 1.0
