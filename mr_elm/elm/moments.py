"""Exact sums → the centred floating-point moments that a solver needs."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from mr_elm.elm.side import copies_per_row
from mr_elm.elm.spec import Spec
from mr_elm.elm.sums import Sums, to_floats, to_integers
from mr_elm.elm.targets import POINT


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
    cross: np.ndarray  # (members, L, outputs), in integer steps of H

    @classmethod
    def of(cls, spec: Spec, sums: Sums) -> Self:
        """The sums must hold at least one row."""
        if spec.schema.task != "classify":
            outputs = [_real_output(sums, j) for j in range(len(spec.schema.targets))]
            offsets, scales, totals, cross = (np.array(a) for a in zip(*outputs, strict=True))
            return cls(spec, sums, [], offsets, scales, totals, cross.transpose(1, 2, 0))
        classes = sorted(sums.class_counts, key=class_order)
        v = to_floats(np.stack([sums.v[f"c:{label}"] for label in classes], axis=-1))
        shares = v[0, 0] / sums.rows
        cross = v[:, 1:] - to_floats(sums.u[:, :, 1 : sums.order])[:, :, None] * shares
        return cls(spec, sums, classes, shares, np.ones_like(shares), v[0, 0] * (1 - shares), cross)

    @cached_property
    def copies(self) -> float:
        """How many rows it takes to make one that is independent of the others."""
        return copies_per_row(self.sums.side["buckets"], self.sums.rows, self.spec.variety)

    def member(self, index: int, nodes: int) -> Member:
        """The moments of the first `nodes` nodes."""
        side, rows = self.sums.order, self.sums.rows
        units = self.spec.layer.node_units[:nodes]
        cells = to_floats(self.sums.u[:, index])
        means, gram, start = cells[1 : nodes + 1] * units / rows, np.zeros((nodes, nodes)), side
        for i, row in enumerate(gram):
            row[i:] = cells[start : start + nodes - i] * units[i:] * units[i]
            row[i:] -= means[i:] * (means[i] * rows)
            start += side - 1 - i
        floor = np.finfo(float).eps * max(float(np.trace(gram) + rows * means @ means), 1.0)
        return Member(gram, self.cross[index, :nodes] * units[:, None], means, floor)


def class_order(label: str) -> tuple[float, str]:
    """Numbers by value, then text."""
    try:
        value = float(label)
    except ValueError:
        return math.inf, label
    return value if math.isfinite(value) else math.inf, label


def _real_output(sums: Sums, j: int) -> tuple[float, float, float, np.ndarray]:
    """Target j's mean, spread, sum of squares and column of V, centred before any rounding."""
    rows, prefix = sums.rows, f"t:{j}:"
    limbs = {int(k.removeprefix(prefix)): c for k, c in sums.v.items() if k.startswith(prefix)}
    lowest = min(limbs, default=0)
    v = np.zeros((sums.u.shape[1], sums.order), object)
    for exponent, column in limbs.items():
        v += to_integers(column) << (exponent - lowest)
    step = Fraction(2) ** lowest
    mean = v[0, 0] * step / rows
    variance = Fraction(sums.squares.get(j, 0), 4**POINT * rows) - mean**2
    if variance <= 0:
        return float(mean), 1.0, 0.0, np.zeros(v[:, 1:].shape)
    root = math.isqrt(int(variance * 4 ** (POINT + 64)))
    scale = max(float(Fraction(root, 2 ** (POINT + 64))), 5e-324)
    factor = step / (rows * Fraction(scale))
    centred = v[:, 1:] * rows - to_integers(sums.u[:, :, 1 : sums.order]) * v[0, 0]
    cross = (centred * factor.numerator / factor.denominator).astype(np.float64)
    return float(mean), scale, float(rows * variance / Fraction(scale) ** 2), cross
