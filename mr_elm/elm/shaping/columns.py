"""A sample's columns → the frozen encoding, and the fitted layer's curves and scores."""

from dataclasses import replace

import numpy as np

from mr_elm.elm.encoding import GRID, KNOWN_VALUES, Category, Number, root
from mr_elm.elm.fitted import REACH
from mr_elm.elm.hidden import COARSE
from mr_elm.elm.rows import Labels

WILD = 100  # a value this many typical deviations from the median moves no statistic
HUGE = 1e18  # from here on, a column's only one or two such values are taken for fill values
SKEWED = 6  # scale units: a column with a thousandth of its values further out gets a root
SLOT_VALUES = 32  # in a fitted layer, the values of a category column that get a slot each
RARE_VALUES = 50_000  # and the further values that it may know
CURVE_CELLS, ALL_CURVE_CELLS = 4096, 2**22  # a very wide table has coarser curves
BEYOND = 0.15  # past the sample's range, a curve's slope is this share of the usual one
CROWDED = (0.93, 0.965)  # correlations of value and rank: the rank counts by half, and not at all
SCORED_ROWS = 30  # a value with fewer rows has no score, which would only repeat their targets
MOST_SCORES = 3


def number(name: str, column: np.ndarray, unskew: bool) -> Number:
    """With `unskew`, a column that has a long tail is encoded by its fourth root."""
    values = np.sort(column[np.abs(column) < np.float64(1e307)]).astype(np.float64) + 0.0
    huge = np.abs(values) >= HUGE
    if huge.any() and not huge.all() and len(np.unique(values[huge])) <= 2:
        values = values[~huge]
    found = Number(name, *centre_and_scale(values), bool(np.isnan(column).any()))
    if not (unskew and found.scale):
        return found
    cut = len(values) // 1000
    low, median, high = values[[cut, len(values) // 2, -1 - cut]].tolist()
    if max(high - found.centre, found.centre - low) <= SKEWED * found.scale:
        return found
    origin = median  # the root is steepest here, so it goes where the values are densest
    if 4 * min(median - low, high - median) < max(median - low, high - median):
        origin = low if median - low < high - median else high
    roots = root(values[cut : len(values) - cut] - origin)
    spread = max(float(roots.std()), float(np.ptp(roots)) / SKEWED)
    return replace(found, root=(origin, float(roots.mean()), spread))


def centre_and_scale(values: np.ndarray) -> tuple[float, float]:
    """Of sorted values, without the wild ones that corrections exist to remove."""
    if not len(values):
        return 0.0, 0.0
    median = float(values[len(values) // 2])
    deviations = values - median
    sizes = np.sort(np.abs(deviations[deviations != 0]))
    if not len(sizes):
        return median, 0.0
    typical = float(sizes[(len(sizes) - 1) // 2])
    tame = deviations[np.abs(deviations) / WILD <= typical] / typical
    spread = max(float(tame.std()), 1.0)  # a sparse or 0/1 column is not blown up
    return median + float(tame.mean()) * typical, spread * typical


def category(name: str, column: Labels, fitted: bool) -> Category:
    counts = np.bincount(column.codes, minlength=len(column.names)).tolist()
    ranked = sorted((-n, value) for n, value in zip(counts, column.names, strict=True) if n)
    if not fitted:
        return Category(name, tuple(sorted(value for _, value in ranked[:KNOWN_VALUES])))
    repeated = sum(count < -1 for count, _ in ranked)
    values = [value for _, value in ranked[: min(max(repeated, KNOWN_VALUES), RARE_VALUES)]]
    return Category(name, tuple(sorted(values[:SLOT_VALUES])), tuple(sorted(values[SLOT_VALUES:])))


def curves(grid: np.ndarray) -> np.ndarray:
    """For each number column, a value's z-score, mixed with its rank if the values are uneven.

    The rank spreads out values that crowd together. The z-score keeps distances and tails.
    """
    cells = min(CURVE_CELLS, 2 ** (ALL_CURVE_CELLS // max(len(grid), 1)).bit_length() // 2)
    middles = (np.arange(cells) + 0.5) * (2 * REACH / cells) - REACH
    result = np.empty((len(grid), cells), np.int16)
    for curve, column in zip(result, grid, strict=True):
        index = (column * (cells / (2 * REACH * GRID)) + cells / 2).clip(0, cells - 1).astype(int)
        shares = np.bincount(index, minlength=cells) / len(index)
        seen = np.flatnonzero(shares)
        if len(seen) == 1:  # nothing is known of the values that may come
            curve[:] = np.rint((middles - middles[seen]) * COARSE / 2)
            continue
        ranks = np.interp(middles, middles[seen], (shares.cumsum() - shares / 2)[seen])
        inside = middles.clip(middles[seen[0]], middles[seen[-1]])
        smooth = np.convolve(np.pad(ranks, cells // 128, "edge"), _box(cells // 128), "valid")
        ranks = (ranks + smooth) / 2
        values, ranks = _standard(inside, shares), _standard(ranks, shares)
        values += np.interp(shares @ (values * ranks), CROWDED, [0.5, 0]) * (ranks - values)
        values += BEYOND * (middles - inside)
        curve[:] = np.rint(values.clip(-REACH, REACH) * COARSE)
    return result


def _box(radius: int) -> np.ndarray:
    return np.full(2 * radius + 1, 1 / (2 * radius + 1))


def _standard(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """A rare 0/1 column is not blown up: its two values stay within four units."""
    centred = values - shares @ values
    return centred / max(np.sqrt(shares @ centred**2), np.ptp(values) / (2 * REACH))


def value_means(places: np.ndarray, size: int, targets: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each value's rows, and its mean of (outputs, n) centred targets, drawn towards zero."""
    counts = np.bincount(places, minlength=size)
    totals = np.array([np.bincount(places, target, size) for target in targets])
    return counts, totals / (counts + SCORED_ROWS / 3)


def scores(places: np.ndarray, size: int, targets: np.ndarray) -> np.ndarray:
    """Numbers that order a column's values by their targets, so that a rule can take many."""
    counts, means = value_means(places, size, targets)
    scored = counts >= SCORED_ROWS
    scored[-1] = False  # the place of unknown values
    if scored.sum() < 4:
        return np.zeros((0, size), np.int16)
    means *= scored
    _, strengths, directions = np.linalg.svd(means * np.sqrt(counts), full_matrices=False)
    kept = directions[strengths > strengths[0] / 3][:MOST_SCORES] / np.sqrt(np.maximum(counts, 1))
    return np.rint((kept * np.sqrt(len(places))).clip(-4, 4) * COARSE).astype(np.int16)
