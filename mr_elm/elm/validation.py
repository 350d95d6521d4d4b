"""Choose ridges by the error on held-out rows, which follows from their sums for any β.

    ‖Hβ − T‖² = βᵀUβ − 2βᵀV + TᵀT

One row in eight is held out, by its fingerprint, so all copies of a row fall on one side.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

HELD_OUT = 8


def is_held_out(fingerprints: np.ndarray) -> np.ndarray:
    return fingerprints % HELD_OUT == 0


def ridge_solver(
    upper: np.ndarray, ridges: np.ndarray | float
) -> Callable[[np.ndarray], np.ndarray]:
    """A function that solves (ridges · I + U) x = b, for U given by its upper triangle."""
    from scipy.linalg import lapack

    matrix = upper.copy()
    matrix[np.diag_indices_from(matrix)] += ridges
    factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True, clean=False)
    if failed:  # a ridge that is lost in the rounding of U can leave it barely indefinite
        return ridge_solver(upper, 10 * ridges + 1e-15 * float(np.trace(upper)) + 1e-300)
    return lambda sides: lapack.dpotrs(factor, sides, lower=True)[0]


@dataclass(frozen=True, eq=False)
class Problem:
    """U's upper triangle and V, about the same means: of the rows to fit, and of those held out."""

    gram: np.ndarray  # (2, L, L)
    cross: np.ndarray  # (2, L, outputs)
    means: np.ndarray  # of the nodes, over the rows to fit

    @classmethod
    def of(cls, gram: np.ndarray, cross: np.ndarray) -> Self:
        """From sums that still have the constant node, and whose targets are centred already."""
        from scipy.linalg import blas

        means = gram[0, 0, 1:] / gram[0, 0, 0]
        centred = np.ascontiguousarray(gram[:, 1:, 1:])
        for side, whole in zip(centred, gram, strict=True):
            shift = whole[0, 1:] - whole[0, 0] / 2 * means
            blas.dsyr2(-1.0, shift, means, a=side.T, lower=True, overwrite_a=True)
        return cls(centred, cross[:, 1:] - means[:, None] * cross[:, :1], means)

    def gain(self, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By how much β lowers each output's held-out squared error, and that error's gradient."""
        from scipy.linalg import blas

        slope = blas.dsymm(1.0, self.gram[1].T, beta, lower=True) - self.cross[1]
        return (beta * (self.cross[1] - slope)).sum(axis=0), 2 * slope

    def search(
        self, ridges: np.ndarray, groups: np.ndarray, trials: int, stride: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The best ridge for each node among some trials, and its β. A group's move together.

        Each group's ridge moves downhill by a factor, which shrinks whenever it has overshot.
        """
        steps, last = np.full(groups.max() + 1, np.log(stride)), np.zeros(groups.max() + 1)
        found = []
        for _ in range(trials):
            solve = ridge_solver(self.gram[0], ridges)
            beta = solve(self.cross[0])
            gain, slope = self.gain(beta)
            found.append((gain.sum(), ridges, beta))
            downhill = np.sign(np.bincount(groups, ridges * (solve(slope) * beta).sum(axis=1)))
            steps[downhill * last < 0] /= 2
            ridges, last = ridges * np.exp(steps * downhill)[groups], downhill
        return max(found, key=lambda trial: trial[0])[1:]
