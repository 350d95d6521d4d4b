"""Estimate, from the sums alone, the error on new rows of each prefix of the nodes."""

from typing import NamedTuple

import numpy as np

from mr_elm.elm.moments import Moments
from mr_elm.elm.solve import RIDGES, Spectrum, best
from mr_elm.elm.spec import Spec
from mr_elm.elm.sums import Sums

STEP = 2**-0.5  # from one size to the next, so that all cost little more than the largest
SIZES = 16


class Point(NamedTuple):
    hidden: int
    ridge: float  # the best for this size
    error: float  # by GCV, as a share of the targets' standard deviation


def curve(spec: Spec, sums: Sums, hidden: int | None, ridge: float | None) -> list[Point]:
    """A point for each size, smallest first. A given `hidden` or `ridge` is the only candidate."""
    moments, layer = Moments.of(spec, sums), spec.layer
    sizes = {hidden} if hidden else {max(round(layer.size * STEP**k), 1) for k in range(SIZES)}
    ridges = RIDGES * sums.rows if ridge is None else np.array([ridge])
    variance = moments.totals.sum() / sums.rows or 1.0
    points = []
    for size in sorted(sizes):
        members = (moments.member(index, size) for index in range(layer.members))
        scores = np.mean([Spectrum(member).gcv(moments, ridges) for member in members], axis=0)
        place = best(scores)
        points.append(Point(size, float(ridges[place]), float(np.sqrt(scores[place] / variance))))
    return points


def choose(points: list[Point]) -> Point:
    """The least error; of equals, the fewest nodes."""
    return min(points, key=lambda point: point.error)
