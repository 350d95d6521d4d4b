"""The output weights, from the sums alone.

Each member minimises ‖Hβ + b − T‖² + ridge · ‖β‖². The intercept b is not penalised, so it
drops out when U and V are centred, which leaves β = (ridge · I + U)⁻¹ V.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mr_elm.elm.accumulator import block_rows
from mr_elm.elm.moments import Member, Moments
from mr_elm.elm.options import Ridge
from mr_elm.elm.packing import Buffers, pack, unpack
from mr_elm.elm.rows import Rows
from mr_elm.elm.spec import Spec
from mr_elm.elm.sums import Sums

RIDGES = 10 ** np.arange(-16, 3.01, 0.25)  # the candidates of "auto", for each row
CAUTION = 1.2  # plain GCV is drawn to interpolation when rows are few, so a parameter costs more


@dataclass(frozen=True, eq=False)
class Solution:
    """Outputs are offsets + scales · (the members' mean of h·β), with h the integer hidden row."""

    beta: np.ndarray  # (members, 1 + nodes in use, outputs)
    offsets: np.ndarray  # for classes, their shares of the rows
    scales: np.ndarray
    classes: list[str]
    ridge: float
    error: float  # the root mean square residual on the rows learned, over outputs and members

    @property
    def nodes(self) -> int:
        return self.beta.shape[1] - 1

    def outputs(self, spec: Spec, rows: Rows) -> np.ndarray:
        """(n, outputs): predicted targets, or a score near 0 or 1 for each class."""
        total, top = np.zeros((len(rows), len(self.offsets))), 0
        for block in rows.blocks(min(block_rows(spec), 2048)):
            hidden = spec.layer.hidden(spec.encoding.encode(block), self.nodes)
            for beta, h in zip(self.beta, hidden, strict=True):
                part = total[top : top + len(block)]
                for start in range(0, len(block), 256):
                    piece = h[:, start : start + 256].astype(np.float64, copy=False)
                    part[start : start + 256] += piece.T @ beta
            top += len(block)
        with np.errstate(over="ignore"):
            return total / len(self.beta) * self.scales + self.offsets

    def pack(self) -> Buffers:
        header = {"classes": self.classes, "ridge": self.ridge, "error": self.error}
        return pack(header, {"beta": self.beta, "offsets": self.offsets, "scales": self.scales})

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        header, arrays = unpack(data)
        return cls(**header, **arrays)


def solve(spec: Spec, sums: Sums, ridge: Ridge = "auto", nodes: int | None = None) -> Solution:
    """Solve for the first `nodes` nodes of each member. The sums must hold at least one row."""
    moments, nodes = Moments.of(spec, sums), nodes or spec.layer.size
    members = (moments.member(index, nodes) for index in range(spec.layer.members))
    if isinstance(ridge, str):
        spectra = [Spectrum(member) for member in members]
        ridges = RIDGES * sums.rows
        ridge = float(ridges[best(np.mean([s.gcv(moments, ridges) for s in spectra], axis=0))])
        fits = [spectrum.fit(ridge) for spectrum in spectra]
    else:
        fits = [_fit(member, ridge) for member in members]
    units = spec.layer.node_units[:nodes, None]
    beta = np.stack([np.vstack([-fit.means @ fit.beta, fit.beta * units]) for fit in fits])
    residuals = np.maximum(moments.totals - np.mean([fit.explained for fit in fits], axis=0), 0)
    errors = np.sqrt(residuals / sums.rows / len(residuals)) * moments.scales
    error = float(np.hypot.reduce(errors))
    return Solution(beta, moments.offsets, moments.scales, moments.classes, ridge, error)


def best(scores: np.ndarray) -> int:
    """The place of the lowest score; of equals, the last, which has the largest ridge."""
    return len(scores) - 1 - int(np.argmin(scores[::-1]))


@dataclass(frozen=True, eq=False)
class Fit:
    beta: np.ndarray  # (nodes, outputs), in units of the activations
    means: np.ndarray
    explained: np.ndarray  # by how much each output's sum of squares falls

    @classmethod
    def of(cls, beta: np.ndarray, cross: np.ndarray, means: np.ndarray, ridge: float) -> Self:
        return cls(beta, means, (beta * (cross + ridge * beta)).sum(axis=0))


def _fit(member: Member, ridge: float) -> Fit:
    ridge = max(ridge, member.floor)
    member.gram[np.diag_indices_from(member.gram)] += ridge
    beta = np.linalg.solve(member.gram.T, member.cross)  # symmetric; LAPACK reads by columns
    return Fit.of(beta, member.cross, member.means, ridge)


class Spectrum:
    """A member's U in its eigenvectors, where every ridge costs O(L)."""

    def __init__(self, member: Member) -> None:
        values, self._vectors = np.linalg.eigh(member.gram.T)
        self._values = np.maximum(values, 0)
        self._cross, self._means, self._floor = member.cross, member.means, member.floor
        self._projected = self._vectors.T @ member.cross

    def gcv(self, moments: Moments, ridges: np.ndarray) -> np.ndarray:
        """For each ridge, the estimated squared error on new rows, summed over the outputs."""
        rows, total = moments.sums.rows, moments.totals.sum()
        inverse = 1 / (self._values + ridges[:, None])
        explained = ((self._values + 2 * ridges[:, None]) * inverse**2) @ np.square(
            self._projected
        ).sum(axis=1)
        free = 1 - (1 + CAUTION * (inverse @ self._values)) / rows
        usable = (free > 0) & (ridges >= self._floor)
        residual = np.maximum(total - explained, total * 1e-13) / rows
        return np.where(usable, residual / np.where(usable, free, 1) ** 2, np.inf)

    def fit(self, ridge: float) -> Fit:
        beta = self._vectors @ (self._projected / (self._values + ridge)[:, None])
        return Fit.of(beta, self._cross, self._means, ridge)
