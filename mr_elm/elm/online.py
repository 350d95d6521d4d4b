"""OS-ELM's sequential phase: equations 7 and 8 of Lan, Soh and Huang, "Ensemble of online
sequential extreme learning machine", Neurocomputing, 2009.

    P ← P − P Hᵀ (I + H P Hᵀ)⁻¹ H P        β ← β + P Hᵀ (T − H β)

P = (ridge · I + U)⁻¹ is often too ill-conditioned to hold in float64. So the recursion runs in
a basis of the hidden space in which P starts as the identity, which changes no result.
A row of weight w enters with its h and its t multiplied by √w.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import blas, lapack

from mr_elm.elm.moments import Moments
from mr_elm.elm.rows import Labels, Rows
from mr_elm.elm.solve import Solution
from mr_elm.elm.spec import Spec
from mr_elm.elm.sums import Sums
from mr_elm.elm.threads import one_thread
from mr_elm.elm.weights import row_weights

CHUNK = 128  # rows in one step; a longer chunk is the same as several steps
SHOCK = 1e8  # a row with more leverage than this leaves too few digits in P


class Recursion:
    """Starts from the initial phase's sums and their solution, whose ridge and classes it keeps."""

    @one_thread
    def __init__(self, spec: Spec, sums: Sums, start: Solution) -> None:
        self._spec = spec
        self.solution = replace(start, beta=start.beta.copy())
        self.sound = (
            True  # False once rounding may have spoiled P, or targets of a new kind have come
        )
        self._places = {label: place for place, label in enumerate(start.classes)}
        moments = Moments.of(spec, sums)
        self._bases = [self._basis(moments, member) for member in range(spec.layer.members)]
        self._p = [np.eye(1 + start.nodes, order="F") for _ in self._bases]

    def _basis(self, moments: Moments, index: int) -> np.ndarray:
        """The matrix that takes an integer hidden row to the basis in which P is the identity."""
        nodes = self.solution.nodes
        member = moments.member(index, nodes)
        values, vectors = np.linalg.eigh(member.gram.T)
        ridge = max(self.solution.ridge / moments.usual_weight, member.floor)
        whiten = (vectors / np.sqrt(np.maximum(values, 0) + ridge)).T
        basis = np.zeros((1 + nodes, 1 + nodes), order="F")
        basis[0, 0] = moments.rows**-0.5
        basis[1:, 0] = -whiten @ member.means
        basis[1:, 1:] = whiten * self._spec.layer.node_units[:nodes]
        return basis

    def learn(self, rows: Rows) -> None:
        """O(L²) for each row. If `sound` is False afterwards, start again from the sums."""
        for block in rows.blocks(CHUNK):
            targets = self._targets(block)
            if targets is None:
                self.sound = False
                return
            hidden = self._spec.layer.hidden(self._spec.encoding.encode(block), self.solution.nodes)
            if (weights := row_weights(self._spec.schema, block)) is not None:
                roots = np.sqrt(weights / self._spec.schema.usual_weight)
                hidden, targets = iter([h * roots for h in hidden]), targets * roots[:, None]
            step = self._row if len(block) == 1 else self._chunk
            for member, h in enumerate(hidden):
                if not step(member, h.astype(np.float64, copy=False), targets) < SHOCK:
                    self.sound = False
                    return

    def _targets(self, rows: Rows) -> np.ndarray | None:
        """(n, outputs) in the solution's units, or None if the solution has no place for them."""
        solution, targets = self.solution, rows.targets
        if not isinstance(targets, Labels):
            assert targets is not None
            if (solution.limits[0] > targets.T).any() or (solution.limits[1] < targets.T).any():
                return None
            with np.errstate(over="ignore"):
                scaled = (targets.T - solution.offsets) / solution.scales
            return scaled if np.abs(scaled).max() < SHOCK else None
        if any(name not in self._places for name in targets.names):
            return None
        hot = np.zeros((len(targets.names), len(self._places)))
        for row, name in zip(hot, targets.names, strict=True):
            row[self._places[name]] = 1
        return (hot - solution.offsets)[targets.codes]

    def _row(self, member: int, h: np.ndarray, targets: np.ndarray) -> float:
        """One row, for which the inverse in equation 7 is a division. Gives its leverage."""
        basis, p, beta = self._bases[member], self._p[member], self.solution.beta[member]
        g = blas.dgemv(1.0, basis, h[:, 0])
        pg = blas.dgemv(1.0, p, g)
        leverage = blas.ddot(g, pg)
        # The symmetric routines wake BLAS's threads even for a small P, and so are slower.
        blas.dgemm(-1 / (1 + leverage), pg[:, None], pg[None], 1.0, p, overwrite_c=True)
        gain = blas.dgemv(1 / (1 + leverage), basis, pg, trans=1)
        beta += gain[:, None] * (targets - h.T @ beta)
        return float(leverage) if leverage >= 0 else np.inf

    def _chunk(self, member: int, h: np.ndarray, targets: np.ndarray) -> float:
        basis, p, beta = self._bases[member], self._p[member], self.solution.beta[member]
        g = blas.dgemm(1.0, basis, h)
        pg = blas.dgemm(1.0, p, g)
        leverages = blas.dgemm(1.0, g, pg, trans_a=1)
        root, failed = lapack.dpotrf(np.eye(len(targets)) + leverages)
        if failed:
            return np.inf
        half = blas.dtrsm(1.0, root, pg, side=1)  # half · halfᵀ is what equation 7 subtracts
        blas.dgemm(-1.0, half, half, 1.0, p, trans_b=1, overwrite_c=True)
        errors = blas.dtrsm(1.0, root, targets - blas.dgemm(1.0, h, beta, trans_a=1), trans_a=1)
        beta += blas.dgemm(1.0, basis, blas.dgemm(1.0, half, errors), trans_a=1)
        return float(leverages.max())
