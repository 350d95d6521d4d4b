"""Side sums: named counts of the rows, which are kept beside U and V and outside the digest.

They add and subtract as exactly as U does.

- "buckets" counts the fingerprints in each of a few buckets. The share of buckets left empty tells
  how many rows are distinct (linear counting). A copy is no evidence against overfitting.
- "shaping" counts the copies held of each row that shaped the spec, and "values" the rows that
  have each category value that the spec names. They tell what an erasure has left behind.
- "unnamed" counts the rows that have other category values, by a hash of the value.
- "targets" counts each real target in bins, which bound the predictions.
- "rows" counts weighted rows, and "rows c:LABEL" those of a class, since U and V then hold weights.
- "profile" has a histogram of each column, with which new rows are compared.
- Those that start with "sketch" add up an ensemble's hidden rows and targets in buckets. A bucket's
  residual is then the sum of its rows' residuals, which gives the error of the members' mean.
"""

import math

import numpy as np

from mr_elm.elm import unnamed
from mr_elm.elm.encoding import Inputs
from mr_elm.elm.rows import Index, Labels, Rows
from mr_elm.elm.spec import Spec
from mr_elm.elm.sums import ROWS
from mr_elm.elm.validation import is_held_out
from mr_elm.elm.watch import profiles
from mr_elm.elm.weights import row_weights

BUCKETS = 8192  # good to a few percent up to 50,000 distinct rows; past that, copies matter little
MOST_COPIES = 20.0
PLENTY = 60.0  # bits of variety at which no two rows are equal by chance
BINS = 4096  # of a target: a float32's sign, exponent and first three bits
SKETCH = 512  # buckets, which give an ensemble's error within a few percent
SKETCH_ALL = 4096  # of a table with more sample rows than this, only one row in eight is sketched
SKETCH_STEP, SKETCH_MOST = 2**-8, 2**20  # a sketch counts weight in so many steps of the usual one


def side_sums(spec: Spec, rows: Rows, x: Inputs, keys: np.ndarray) -> dict[str, np.ndarray]:
    """A block's share of each side sum, as a flat array of integers.

    `keys` are the fingerprints without weights. A row of weight 0 moves no sum that is solved.
    """
    weights = row_weights(spec.schema, rows)
    weighing: Index = slice(None) if weights is None else weights > 0
    buckets = keys[weighing].view(np.int64) & (BUCKETS - 1)
    side = {"buckets": np.bincount(buckets, minlength=BUCKETS)}
    if weights is not None:
        side |= _row_counts(rows)
    if not (spec.calibration and spec.shaping):
        return side
    side |= profiles.side_sum(spec, rows, keys)
    side["shaping"] = spec.shaping_copies(keys)
    if x.places:
        columns = zip(x.places, spec.encoding.categories, strict=True)
        side["values"] = np.concatenate([np.bincount(p, minlength=c.size) for p, c in columns])
        side |= unnamed.side_sum(spec, rows)
    if spec.schema.task == "regress" and isinstance(rows.targets, np.ndarray):
        values = rows.targets[:, weighing]
        targets = zip(values, spec.calibration.centres, spec.calibration.scales, strict=True)
        side["targets"] = np.concatenate([_target_bins(*target) for target in targets])
    return side


def _row_counts(rows: Rows) -> dict[str, np.ndarray]:
    counts = {ROWS: np.array([len(rows)])}
    if isinstance(labels := rows.targets, Labels):
        by_class = zip(labels.names, np.bincount(labels.codes)[:, None], strict=False)
        counts |= {f"{ROWS} c:{label}": count for label, count in by_class}
    return counts


def _target_bins(values: np.ndarray, centre: float, scale: float) -> np.ndarray:
    """Eight bins for each doubling of the distance from the centre; then the negative values."""
    with np.errstate(over="ignore", under="ignore"):
        bits = ((values - centre) / scale).clip(-1e38, 1e38).astype(np.float32).view(np.uint32)
    return np.r_[np.bincount(bits >> 20, minlength=BINS), np.count_nonzero(values < 0)]


def target_limits(spec: Spec, counts: np.ndarray) -> np.ndarray:
    """(2, targets): the range of the targets held, and a quarter more on either side.

    The margin stops at zero if no target is negative.
    """
    assert spec.calibration
    limits = []
    for row, centre, scale in zip(
        counts.reshape(-1, BINS + 1), spec.calibration.centres, spec.calibration.scales, strict=True
    ):
        filled = np.flatnonzero(row[:BINS]).astype(np.uint32)
        edges = (np.r_[filled, filled + 1] << 20).view(np.float32).astype(float)
        with np.errstate(over="ignore"):
            margin = np.array([-1, 1]) * np.ptp(edges) / 4
            low, high = centre + scale * (np.array([edges.min(), edges.max()]) + margin)
        limits.append((low if row[BINS] else max(low, 0), high))
    return np.array(limits).T


def sketch(
    spec: Spec, columns: np.ndarray, keys: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """(vectors, n) whole numbers → their (vectors, SKETCH) sums over the rows of each bucket."""
    assert spec.shaping
    rows = np.flatnonzero(is_held_out(keys) | (len(spec.shaping.keys) <= SKETCH_ALL))
    values = columns.take(rows, axis=1).astype(np.int64)
    if weights is not None:  # the step is a power of two, so that a weight of 3 is three of 1
        step = math.ldexp(SKETCH_STEP, math.frexp(spec.schema.usual_weight)[1] - 1)
        values *= np.rint(weights[rows] / step).clip(0, SKETCH_MOST).astype(np.int64)
    sums = np.zeros(len(columns) * SKETCH, np.int64)
    buckets = (keys[rows] >> 32).view(np.int64) % SKETCH
    np.add.at(sums, (np.arange(0, len(sums), SKETCH)[:, None] + buckets).ravel(), values.ravel())
    return sums.reshape(-1, SKETCH)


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


def copies_per_row(buckets: np.ndarray, rows: float, bits: float) -> float:
    """Rows that a table of this variety would repeat by chance are not copies.

    It is below 1 only for rows that weigh far less than the usual weight.
    """
    empty = BUCKETS - np.count_nonzero(buckets)
    if empty < 16:
        return min(rows / BUCKETS, 1.0)
    distinct = -BUCKETS * math.log(empty / BUCKETS)
    by_chance = -(2**bits) * math.expm1(-rows / 2**bits)
    ratio = by_chance / max(distinct, 1)
    return min(ratio, MOST_COPIES) if ratio > 1.1 else min(ratio * MOST_COPIES, 1.0)
