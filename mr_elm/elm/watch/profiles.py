"""A profile: a histogram of each column of some rows. Profiles add and subtract as U does.

A number is counted by its sign and size, in four bins for each doubling, so that a change of
units moves the whole histogram along. A category or class is counted in one of a few buckets, by
its hash, so a profile holds no text.
"""

from collections.abc import Callable, Container, Mapping

import numpy as np

from mr_elm.elm.hashing import mix, text_hash
from mr_elm.elm.rows import Index, Labels, Rows
from mr_elm.elm.spec import Spec

MOST_COLUMNS = 1000  # of numbers, and of categories
SMALL, SHARE = 2000, 8  # of a table that is not small, one held row in eight is counted
GLANCE = 1024  # rows that stand for a block that is only predicted
BAND_CELLS = 2**15  # numbers at a time, so that they stay in the cache
BUCKETS = 64
STRANGE_SCALES = 4  # a number this far from its centre is beyond what the layer was shaped for
REACH = 0.003, 4096  # the distances from its one value at which a constant column can be learned

# A column's cells are its negative numbers, zero and its positive numbers, in order. Then come the
# counts of its empty cells, whole numbers, strange values, and values that are out of reach.
STEPS, LEAST_POWER, MOST_POWER = 4, -32, 64
ZERO = STEPS * (MOST_POWER - LEAST_POWER)
EMPTY, WHOLE, STRANGE, UNREACHED, CELLS = range(2 * ZERO + 1, 2 * ZERO + 6)
_BINS = np.arange(ZERO + 1)
EDGES = np.ldexp(1 + _BINS % STEPS / STEPS, _BINS // STEPS + LEAST_POWER)  # of the bins of sizes


def _cell_table() -> np.ndarray:
    """The cell of a float64, by its first 14 bits: the sign, the exponent and two more."""
    sizes = np.clip(np.arange(2**13) - STEPS * (1023 + LEAST_POWER) + 1, 1, ZERO)
    sizes[0] = 0
    table = np.stack([ZERO + sizes, ZERO - sizes])
    table[:, 1 - STEPS :] = EMPTY  # NaN
    return table.ravel()


_CELL = _cell_table()


def column_names(spec: Spec) -> list[str]:
    """The columns of a profile, in its order."""
    schema = spec.schema
    return [*schema.numbers[:MOST_COLUMNS], *schema.categories[:MOST_COLUMNS], *schema.targets]


def profile(spec: Spec, rows: Rows) -> np.ndarray:
    """(columns, CELLS) counts. Those of the targets are zero if the rows have none."""
    values, height = rows.numbers[:MOST_COLUMNS], max(BAND_CELLS // max(len(rows), 1), 1)
    centres, scales = spec.encoding.centres_and_scales[:, :MOST_COLUMNS]
    bands = (slice(top, top + height) for top in range(0, len(values), height))
    parts = [_numbers(values[band], centres[band], scales[band]) for band in bands]
    categories = zip(rows.categories, spec.encoding.categories[:MOST_COLUMNS], strict=False)
    parts += [_buckets(column, category.known) for column, category in categories]
    if isinstance(rows.targets, Labels):
        parts.append(_buckets(rows.targets, set(rows.targets.names)))
    elif rows.targets is not None:
        parts.append(sizes(np.ascontiguousarray(rows.targets, np.float64)))
    else:
        parts.append(np.zeros((len(spec.schema.targets), CELLS), np.int64))
    return np.vstack(parts)


def glance(
    spec: Spec, height: int, read: Callable[[Index], Rows], most: int = GLANCE
) -> np.ndarray:
    """An estimate of the profile of `height` rows, of which it reads some.

    Its steps are uneven, or it would miss alternating rows.
    """
    step = -(-height // most)
    starts = np.arange(height // step, dtype=np.uint64) * step
    return step * profile(spec, read((starts + mix(starts + 1) % step).view(np.int64)))


def _numbers(values: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    values = np.ascontiguousarray(values, np.float64)
    counts = sizes(values)
    with np.errstate(over="ignore"):
        distances = np.abs(values - centres)
        counts[:, STRANGE] = _count(distances > STRANGE_SCALES * scales)
    if len(constant := np.flatnonzero(scales == 0)):
        moved = distances[constant]
        counts[constant, UNREACHED] = _count((moved > REACH[1]) | (moved > 0) & (moved < REACH[0]))
    return counts


def _count(mask: np.ndarray) -> np.ndarray:
    """Of what is true in each line. Counting packed bits is several times quicker."""
    return np.asarray(np.bitwise_count(np.packbits(mask, axis=1)).sum(axis=1))


def sizes(values: np.ndarray) -> np.ndarray:
    """The histograms of (columns, n) numbers."""
    cells = _CELL.take((values.view(np.uint64) >> 50).view(np.int64))
    cells += np.arange(len(values))[:, None] * CELLS
    counts = np.bincount(cells.ravel(), minlength=len(values) * CELLS).reshape(-1, CELLS)
    counts[:, WHOLE] = _count(values == np.rint(values))
    return counts


def _buckets(column: Labels, known: Container[str | None]) -> np.ndarray:
    counts, cells = np.bincount(column.codes, minlength=len(column.names)), np.zeros(CELLS, int)
    np.add.at(
        cells, [text_hash(name) % BUCKETS if name else EMPTY for name in column.names], counts
    )
    cells[STRANGE] = counts[[name != "" and name not in known for name in column.names]].sum()
    return cells


def rows_for_one(spec: Spec) -> int:
    """The rows held that one counted row stands for. Counting all would slow training."""
    return SHARE if spec.shaping and len(spec.shaping.keys) >= SMALL else 1


def side_sum(spec: Spec, rows: Rows, fingerprints: np.ndarray) -> dict[str, np.ndarray]:
    """A block's share of the profile of the rows held. Fingerprints choose the rows to count."""
    if (share := rows_for_one(spec)) > 1:
        rows = rows.take(np.flatnonzero((fingerprints >> 40) & (share - 1) == 0))
    return {"profile": profile(spec, rows).ravel()} if len(rows) else {}


def held(side: Mapping[str, np.ndarray]) -> np.ndarray:
    """The profile of the rows held. A model of format 1 has none, so that has no columns.

    A row that is removed with other last digits than it had may leave a count below zero.
    """
    return np.maximum(side.get("profile", np.zeros(0, np.int64)), 0).reshape(-1, CELLS)
