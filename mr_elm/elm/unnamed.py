"""Count the rows whose category value the spec does not name, in buckets by the value's hash.

The counts are a side sum. They hold no text, and tell a value that the model has learned since
its spec was frozen from one that it has never met.
"""

import numpy as np

from mr_elm.elm.encoding import KNOWN_VALUES, Category
from mr_elm.elm.hashing import text_hash
from mr_elm.elm.rows import Labels, Rows
from mr_elm.elm.spec import Spec

BUCKETS = 1024  # for each category column


def values_in(column: Labels, category: Category) -> set[str]:
    """Empty if the category has so many values that the sample cannot have shown them all."""
    if category.size > KNOWN_VALUES:
        return set()
    return set(column.names).difference(category.known, [""])


def bucket(place: int, value: str) -> int:
    """`place` is that of the value's column among the spec's categories."""
    return place * BUCKETS + text_hash(value) % BUCKETS


def side_sum(spec: Spec, rows: Rows) -> dict[str, np.ndarray]:
    """A block's share. Most blocks have none."""
    categories = spec.encoding.categories
    counts = np.zeros(len(categories) * BUCKETS, np.int64)
    for place, (column, category) in enumerate(zip(rows.categories, categories, strict=True)):
        if values := values_in(column, category):
            for name, count in zip(column.names, np.bincount(column.codes), strict=False):
                if name in values:
                    counts[bucket(place, name)] += count
    return {"unnamed": counts} if counts.any() else {}


def held_buckets(counts: np.ndarray | None) -> np.ndarray:
    """The buckets of the side sum that have rows."""
    return np.zeros(0, np.int64) if counts is None else np.flatnonzero(counts > 0)
