"""One network's ridge regression, and the ridge that generalised cross-validation (GCV) chooses.

GCV estimates the error on new rows from the training error and the effective number of weights.
It is honest for random nodes, which have not been fitted to the rows.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mr_elm.elm.hashing import mix
from mr_elm.elm.hidden import SMOOTH_NODES
from mr_elm.elm.moments import Member, Moments
from mr_elm.elm.validation import ridge_solver

RIDGES = 10 ** np.arange(-16, 3.01, 0.25)  # the candidates of "auto", for each row
CAUTION = 1.2  # plain GCV is drawn to interpolation when rows are few, so a parameter costs more
# GCV cannot see that about one new row in N lies beyond all the others, where large weights no
# longer cancel. That row's squared error is taken to be STRAY · n² · ‖β‖² times the usual one,
# with n the nodes past the smooth ones. The rule is measured: small layers need large weights.
STRAY = 1e-7
BAND = 64  # lines of U that are mirrored at a time
PROBES = 16  # random vectors that estimate the degrees of freedom where there is no spectrum


def best(scores: np.ndarray) -> int:
    """The place of the lowest score; of equals, the last, which has the largest ridge."""
    return len(scores) - 1 - int(np.argmin(scores[::-1]))


@dataclass(frozen=True, eq=False)
class Fit:
    beta: np.ndarray  # (nodes, outputs), in units of the activations
    means: np.ndarray
    explained: np.ndarray  # by how much each output's sum of squares falls
    freedom: float  # the effective number of weights

    @classmethod
    def of(
        cls, beta: np.ndarray, cross: np.ndarray, means: np.ndarray, ridge: float, freedom: float
    ) -> Self:
        return cls(beta, means, (beta * (cross + ridge * beta)).sum(axis=0), freedom)


def fit_ridge(member: Member, ridge: float, cholesky: bool) -> Fit:
    """Cholesky halves the work, which repays the loading of SciPy only for a large matrix."""
    ridge, upper = max(ridge, member.floor), member.gram
    words = mix(np.arange(1, len(upper) * PROBES + 1, dtype=np.uint64))
    probes = np.where(words >> 63, 1.0, -1.0).reshape(-1, PROBES)
    sides = np.hstack([probes, member.cross])
    if cholesky:
        solved = ridge_solver(upper, ridge)(sides)
    else:
        upper[np.diag_indices_from(upper)] += ridge
        solved = np.linalg.solve(_mirrored(upper).T, sides)
    shrunk = ridge * float((probes * solved[:, :PROBES]).sum()) / PROBES  # Hutchinson's trace
    freedom = max(len(probes) - shrunk, 0)
    return Fit.of(solved[:, PROBES:], member.cross, member.means, ridge, freedom)


def _mirrored(upper: np.ndarray) -> np.ndarray:
    """Fills in the lower triangle, in bands that stay in the cache."""
    for top in range(0, len(upper), BAND):
        upper[top:, top : top + BAND] += np.triu(upper[top : top + BAND, top:], 1).T
    return upper


class Spectrum:
    """A member's U in its eigenvectors, where every ridge costs O(L)."""

    def __init__(self, member: Member) -> None:
        values, self._vectors = np.linalg.eigh(member.gram.T)
        self._values = np.maximum(values, 0)
        self._cross, self._means, self._floor = member.cross, member.means, member.floor
        self._projected = self._vectors.T @ member.cross

    def gcv(self, moments: Moments, ridges: np.ndarray) -> np.ndarray:
        """For each ridge, the estimated squared error on new rows, summed over the outputs."""
        rows, total = moments.rows, moments.totals.sum()
        ridges = np.maximum(ridges, self._floor)
        inverse = 1 / (self._values + ridges[:, None])
        energy = np.square(self._projected).sum(axis=1)
        explained = ((self._values + 2 * ridges[:, None]) * inverse**2) @ energy
        free = 1 - (1 + CAUTION * (inverse @ self._values)) * moments.copies / rows
        usable = free > 0
        residual = np.maximum(total - explained, total * 1e-13) / rows
        steep = max(len(self._values) - SMOOTH_NODES, 0)
        strays = 1 + STRAY * steep**2 * (inverse**2 @ energy) / rows
        return np.where(usable, residual / np.where(usable, free, 1) ** 2 * strays, np.inf)

    def fit(self, ridge: float) -> Fit:
        beta = self._vectors @ (self._projected / (self._values + ridge)[:, None])
        freedom = float((self._values / (self._values + ridge)).sum())
        return Fit.of(beta, self._cross, self._means, ridge, freedom)
