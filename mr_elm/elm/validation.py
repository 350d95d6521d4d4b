"""Choose ridges by the error on held-out rows, which follows from their sums for any β.

    ‖Hβ − T‖² = βᵀUβ − 2βᵀV + TᵀT

One row in eight is held out, by its fingerprint, so all copies of a row fall on one side.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

HELD_OUT = 8
# How far, in logarithms, the best ridges are thought to lie from where their search starts: each
# group's by itself, and all together. This keeps a few held-out rows from choosing wildly.
APART, TOGETHER = 1.5, 2.0
LONGEST_STEP, SHORTEST_STEP = 2.0, 0.4  # in logarithms too


def is_held_out(fingerprints: np.ndarray) -> np.ndarray:
    return fingerprints & (HELD_OUT - 1) == 0  # as %, which is slow


def ridge_solver(
    upper: np.ndarray, ridges: np.ndarray | float, room: np.ndarray | None = None
) -> Callable[[np.ndarray], np.ndarray]:
    """A function that solves (ridges · I + U) x = b, for U given by its upper triangle.

    The factor is kept in `room`, if that is given, since fresh memory costs half as much again.
    """
    from scipy.linalg import get_lapack_funcs

    factorise, substitute = get_lapack_funcs(("potrf", "potrs"), [upper])
    matrix = np.positive(upper, out=room)
    matrix[np.diag_indices_from(matrix)] += ridges
    factor, failed = factorise(matrix.T, lower=True, overwrite_a=True, clean=False)
    if failed:  # a ridge that is lost in the rounding of U can leave it barely indefinite
        return ridge_solver(upper, 10 * ridges + 1e-15 * float(np.trace(upper)) + 1e-300, matrix)
    return lambda sides: substitute(factor, sides, lower=True)[0]


@dataclass(frozen=True, eq=False)
class Problem:
    """U's upper triangle and V: of the rows to fit, and of those held out. Node 0 is constant."""

    gram: np.ndarray  # (2, 1 + L, 1 + L). float32 halves the work, and suffices for few rows.
    cross: np.ndarray  # (2, 1 + L, outputs)
    total: float  # TᵀT of the held-out rows, over all outputs
    held_out: float  # their number

    def gain(self, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By how much β lowers each output's held-out squared error, and that error's gradient."""
        slope = self._times_held(beta) - self.cross[1]
        return (beta * (self.cross[1] - slope)).sum(axis=0), 2 * slope

    def _times_held(self, columns: np.ndarray) -> np.ndarray:
        from scipy.linalg import get_blas_funcs

        return np.asarray(get_blas_funcs("symm", [self.gram])(1, self.gram[1].T, columns, lower=1))

    def search(
        self, start: np.ndarray, groups: np.ndarray, trials: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The best ridge for each node among some trials, and its β, with the intercept first.

        It takes Gauss–Newton steps in the logarithms of the ridges. Those of a group move together.
        """
        members = np.r_[-1, groups] == np.arange(groups.max() + 1)[:, None]
        room = np.empty_like(self.gram[0])
        pull = np.linalg.inv(APART**2 * np.eye(len(members)) + TOGETHER**2)
        moves, found = np.zeros(len(members)), []
        for trial in range(trials):
            ridges = np.r_[0, start * np.exp(moves)[groups]]
            solve = ridge_solver(self.gram[0], ridges, room)
            beta = solve(self.cross[0])
            gain, slope = self.gain(beta)
            noise = max(self.total - gain.sum(), self.total * 1e-4, 1e-9) / self.held_out
            found.append((self.held_out * np.log(noise) + moves @ pull @ moves, ridges[1:], beta))
            changes = -solve(np.hstack([beta * (ridges * mask)[:, None] for mask in members]))
            pushed = self._times_held(changes)
            changes, pushed = (a.reshape(len(beta), len(members), -1) for a in (changes, pushed))
            gradient = np.einsum("lgk,lk->g", changes, slope) / (2 * noise) + pull @ moves
            curvature = np.einsum("lgk,lhk->gh", changes, pushed) / noise + pull
            curvature[np.diag_indices_from(curvature)] *= 1 + 0.15 * trial  # against overshooting
            step = np.linalg.solve(curvature, gradient).clip(-LONGEST_STEP, LONGEST_STEP)
            if np.abs(step).max() < SHORTEST_STEP:
                break
            moves = moves - step
        return min(found, key=lambda trial: trial[0])[1:]
