"""Exact sums → the centred floating-point moments that a solver needs.

Weighted sums are divided by the schema's usual weight, so that a solver can count in rows.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from mr_elm import limits
from mr_elm.elm.side import SKETCH, copies_per_row
from mr_elm.elm.spec import Spec
from mr_elm.elm.sums import Sums, lowest_step, to_floats, to_integers
from mr_elm.elm.targets import POINT
from mr_elm.elm.validation import Problem
from mr_elm.errors import DataError


class Member(NamedTuple):
    """One network's moments about the means, in units of its activations."""

    gram: np.ndarray  # (L, L): the upper triangle, over zeros
    cross: np.ndarray  # (L, outputs)
    means: np.ndarray  # (L,)
    floor: float  # a smaller ridge than this is lost in the rounding of `gram`


@dataclass(frozen=True, eq=False)
class Moments:
    """Output j is modelled as (t − offsets[j]) / scales[j], which no finite target overflows."""

    spec: Spec
    sums: Sums
    classes: list[str]
    offsets: np.ndarray
    scales: np.ndarray
    totals: np.ndarray  # each output's sum of squares
    held_totals: np.ndarray  # the same over the held-out rows
    cross: np.ndarray  # (parts, 1 + L, outputs), in integer steps of H

    @classmethod
    def of(cls, spec: Spec, sums: Sums) -> Self:
        """The sums must hold at least one row."""
        if not sums.weight:
            raise DataError("Every row has a weight of zero, which leaves nothing to learn from.")
        if sums.weight > limits.TOTAL_WEIGHT:
            raise DataError(f"The weights total over {limits.TOTAL_WEIGHT:g}. Scale them down.")
        usual = spec.schema.usual_weight
        if spec.schema.task != "classify":
            outputs = [_real_output(sums, j, usual) for j in range(len(spec.schema.targets))]
            *statistics, cross = (np.array(a) for a in zip(*outputs, strict=True))
            offsets, scales, totals, held_totals = statistics
            return cls(
                spec, sums, [], offsets, scales, totals, held_totals, cross.transpose(1, 2, 0)
            )
        classes = sorted(sums.class_counts, key=class_order)
        v = to_floats(np.stack([sums.v[f"c:{label}"] for label in classes], axis=-1))
        shares, v = v[0, 0] / sums.weight, v / usual
        cross = v - to_floats(sums.u[:, :, : sums.order])[:, :, None] / usual * shares
        totals, held_totals = v[0, 0] * (1 - shares), v[-1, 0] * (1 - 2 * shares)
        held_totals += v[-1, 0].sum() * shares**2
        return cls(spec, sums, classes, shares, np.ones_like(shares), totals, held_totals, cross)

    @property
    def usual_weight(self) -> float:
        return self.spec.schema.usual_weight

    @cached_property
    def rows(self) -> float:
        """How many rows of the usual weight would weigh as much as these."""
        return self.sums.weight / self.usual_weight

    @property
    def held_out(self) -> float:
        """The same for the rows that are summed apart for validation."""
        weight = float(to_floats(self.sums.u[:, -1, :1])[0]) if self.spec.layer.holds_out else 0
        return weight / self.usual_weight

    @cached_property
    def copies(self) -> float:
        """How many rows it takes to make one that is independent of the others."""
        return copies_per_row(self.sums.side["buckets"], self.rows, self.spec.variety)

    def member(self, index: int, nodes: int) -> Member:
        """The moments of the first `nodes` nodes."""
        side, rows = self.sums.order, self.rows
        units = self.spec.layer.node_units[:nodes]
        cells = to_floats(self.sums.u[:, index])
        cells /= self.usual_weight
        means, gram, start = cells[1 : nodes + 1] * units / rows, np.zeros((nodes, nodes)), side
        for i, row in enumerate(gram):
            row[i:] = cells[start : start + nodes - i] * units[i:] * units[i]
            row[i:] -= means[i:] * (means[i] * rows)
            start += side - 1 - i
        floor = np.finfo(float).eps * max(float(np.trace(gram) + rows * means @ means), 1.0)
        return Member(gram, self.cross[index, 1 : nodes + 1] * units[:, None], means, floor)

    def problem(self, nodes: int) -> Problem:
        """Fit the first `nodes` nodes on the other rows, and judge them on those held out."""
        order, units = self.sums.order, np.r_[1, self.spec.layer.node_units[:nodes]]
        cells, gram, start = to_floats(self.sums.u), np.zeros((2, nodes + 1, nodes + 1)), 0
        cells[0] -= cells[1]
        cells /= self.usual_weight
        for i, unit in enumerate(units):
            np.multiply(
                cells[:, start : start + nodes + 1 - i], units[i:] * unit, out=gram[:, i, i:]
            )
            start += order - i
        whole, held = self.cross[:, : nodes + 1] * units[:, None]
        return Problem(gram, np.array([whole - held, held]), self.held_totals.sum(), self.held_out)

    def ensemble_share(self, beta: np.ndarray) -> np.ndarray | float:
        """For each output, the squared error of the members' mean over the mean of their own."""
        side = self.sums.side
        if "sketch 0" not in side:
            return 1.0
        hidden = [side[f"sketch {member}"].reshape(-1, SKETCH) for member in range(len(beta))]
        targets = np.zeros((len(self.offsets), SKETCH))
        for key in self.sums.v:
            kind, _, rest = key.partition(":")
            j, exponent = (
                (self.classes.index(rest), 0) if kind == "c" else map(int, rest.split(":"))
            )
            targets[j] += side.get(f"sketch {key}", 0) * (2.0**exponent / self.scales[j])
        targets -= (self.offsets / self.scales)[:, None] * hidden[0][0]
        residuals = (
            np.array([b.T @ h[: len(b)] for b, h in zip(beta, hidden, strict=True)]) - targets
        )
        own = np.square(residuals).sum(axis=2).mean(axis=0)
        return np.square(residuals.mean(axis=0)).sum(axis=1) / np.maximum(own, 1e-300)


def class_order(label: str) -> tuple[float, str]:
    """Numbers by value, then text."""
    try:
        value = float(label)
    except ValueError:
        return math.inf, label
    return value if math.isfinite(value) else math.inf, label


def _real_output(sums: Sums, j: int, usual: float) -> tuple[float, float, float, float, np.ndarray]:
    """Target j's mean, spread, two sums of squares and column of V, centred before any rounding."""
    counts, prefix = to_integers(sums.u[:, :, : sums.order]), f"t:{j}:"
    rows, row = counts[0, 0], Fraction(usual / lowest_step(sums.u))  # in the lowest digit's steps
    limbs = {int(k.removeprefix(prefix)): c for k, c in sums.v.items() if k.startswith(prefix)}
    lowest = min(limbs, default=0)
    v = np.zeros((sums.u.shape[1], sums.order), object)
    for exponent, column in limbs.items():
        v += to_integers(column) << (exponent - lowest)
    step = Fraction(2) ** lowest
    mean = v[0, 0] * step / rows
    variance = Fraction(sums.squares.get(j, 0), 4**POINT * rows) - mean**2
    if variance <= 0:
        return float(mean), 1.0, 0.0, 0.0, np.zeros(v.shape)
    root = math.isqrt(int(variance * 4 ** (POINT + 64)))
    scale = max(float(Fraction(root, 2 ** (POINT + 64))), 5e-324)
    factor = step / (rows * row * Fraction(scale))
    centred = v * rows - counts * v[0, 0]
    cross = (centred * factor.numerator / factor.denominator).astype(np.float64)
    held = Fraction(sums.squares.get(~j, 0), 4**POINT)
    held += mean * (mean * counts[-1, 0] - 2 * v[-1, 0] * step)
    total, held_total = (square / row / Fraction(scale) ** 2 for square in (rows * variance, held))
    return float(mean), scale, float(total), float(held_total), cross
