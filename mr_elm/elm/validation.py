"""Choose ridges by the error on held-out rows, which follows from their sums for any β.

    ‖Hβ − T‖² = βᵀUβ − 2βᵀV + TᵀT

One row in eight is held out, by its fingerprint, so all copies of a row fall on one side.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

HELD_OUT = 8
# How far, in logarithms, the best ridges are thought to lie from where their search starts: each
# group's by itself, and all together. This keeps a few held-out rows from choosing wildly.
APART, TOGETHER = 1.5, 2.0
LONGEST_STEP, SHORTEST_STEP = 2.0, 0.4  # in logarithms too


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
    offsets: np.ndarray  # the same for the targets
    lift: np.ndarray  # by how much the offsets alone lower each output's held-out squared error
    total: float  # TᵀT of the held-out rows, over all outputs
    held_out: float  # their number

    @classmethod
    def of(cls, gram: np.ndarray, cross: np.ndarray, total: float, held_out: float) -> Self:
        """From sums that still have the constant node."""
        from scipy.linalg import blas

        means = gram[0, 0, 1:] / gram[0, 0, 0]
        centred = np.ascontiguousarray(gram[:, 1:, 1:])
        for side, whole in zip(centred, gram, strict=True):
            shift = whole[0, 1:] - whole[0, 0] / 2 * means
            blas.dsyr2(-1.0, shift, means, a=side.T, lower=True, overwrite_a=True)
        offsets = cross[0, 0] / gram[0, 0, 0]
        lift = offsets * (2 * cross[1, 0] - gram[1, 0, 0] * offsets)
        cross = cross - gram[:, 0, :, None] * offsets
        cross = cross[:, 1:] - means[:, None] * cross[:, :1]
        return cls(centred, cross, means, offsets, lift, total, held_out)

    def gain(self, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By how much β lowers each output's held-out squared error, and that error's gradient."""
        from scipy.linalg import blas

        slope = blas.dsymm(1.0, self.gram[1].T, beta, lower=True) - self.cross[1]
        return self.lift + (beta * (self.cross[1] - slope)).sum(axis=0), 2 * slope

    def search(
        self, start: np.ndarray, groups: np.ndarray, trials: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The best ridge for each node among some trials, and its β. A group's move together.

        It takes Gauss–Newton steps in the logarithms of the ridges.
        """
        from scipy.linalg import blas

        members = groups == np.arange(groups.max() + 1)[:, None]
        pull = np.linalg.inv(APART**2 * np.eye(len(members)) + TOGETHER**2)
        moves, found = np.zeros(len(members)), []
        for trial in range(trials):
            ridges = start * np.exp(moves)[groups]
            solve = ridge_solver(self.gram[0], ridges)
            beta = solve(self.cross[0])
            gain, slope = self.gain(beta)
            noise = max(self.total - gain.sum(), self.total * 1e-4, 1e-9) / self.held_out
            found.append((self.held_out * np.log(noise) + moves @ pull @ moves, ridges, beta))
            changes = -solve(np.hstack([beta * (ridges * mask)[:, None] for mask in members]))
            pushed = blas.dsymm(1.0, self.gram[1].T, changes, lower=True)
            changes, pushed = (a.reshape(len(beta), len(members), -1) for a in (changes, pushed))
            gradient = np.einsum("lgk,lk->g", changes, slope) / (2 * noise) + pull @ moves
            curvature = np.einsum("lgk,lhk->gh", changes, pushed) / noise + pull
            curvature[np.diag_indices_from(curvature)] *= 1 + 0.15 * trial  # against overshooting
            step = np.linalg.solve(curvature, gradient).clip(-LONGEST_STEP, LONGEST_STEP)
            if np.abs(step).max() < SHORTEST_STEP:
                break
            moves = moves - step
        return min(found, key=lambda trial: trial[0])[1:]
