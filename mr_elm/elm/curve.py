"""The validation error at each number of nodes, from the sums alone. `tune` chooses from it."""

from typing import NamedTuple

import numpy as np

from mr_elm.elm.moments import Moments
from mr_elm.elm.ridge import RIDGES, Spectrum, best
from mr_elm.elm.solve import blas_threads, fit_moments
from mr_elm.elm.spec import Spec
from mr_elm.elm.sums import Sums

STEP = 2**-0.5  # from one size to the next, so that all cost little more than the largest
SIZES = 16
TRIALS = 8  # of a fitted layer's ridge, at each size


class Point(NamedTuple):
    hidden: int
    ridge: float  # the best for this size
    error: float  # as a share of the targets' standard deviation; infinite if rows are too few


def curve(spec: Spec, sums: Sums, hidden: int | None, ridge: float | None) -> list[Point]:
    """A point for each size, smallest first. A given `hidden` or `ridge` is the only candidate."""
    moments, layer = Moments.of(spec, sums), spec.layer
    sizes = {hidden} if hidden else {max(round(layer.size * STEP**k), 1) for k in range(SIZES)}
    variance = moments.totals.sum() / moments.rows or 1.0
    points = []
    for size in sorted(sizes):
        with blas_threads(spec, size):
            chosen, squared = (_random if layer.name == "random" else _fitted)(moments, size, ridge)
        points.append(Point(size, chosen, float(np.sqrt(squared / variance))))
    return points


def _random(moments: Moments, size: int, ridge: float | None) -> tuple[float, float]:
    ridges = RIDGES * moments.rows if ridge is None else np.array([ridge / moments.usual_weight])
    members = (moments.member(index, size) for index in range(moments.spec.layer.members))
    scores = np.mean([Spectrum(member).gcv(moments, ridges) for member in members], axis=0)
    chosen = float(ridges[best(scores)]) * moments.usual_weight if ridge is None else ridge
    return chosen, float(scores[best(scores)])


def _fitted(moments: Moments, size: int, ridge: float | None) -> tuple[float, float]:
    solution = fit_moments(moments, "auto" if ridge is None else ridge, size, TRIALS)
    return solution.ridge, float((1 - solution.skills) @ moments.totals) / moments.rows


def choose(points: list[Point]) -> Point:
    """The least error; of equals, the fewest nodes."""
    return min(points, key=lambda point: point.error)
