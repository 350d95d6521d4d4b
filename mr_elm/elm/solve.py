"""The output weights, from the sums alone.

Each member minimises Σ w · ‖hβ + b − t‖² + ridge · ‖β‖², where w is a row's weight, or 1. The
intercept b is not penalised, so it drops out when U and V are centred, which leaves
β = (ridge · I + U)⁻¹ V.
"""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Self

import numpy as np

from mr_elm.elm.fitted import FittedLayer
from mr_elm.elm.hidden import PIECE_CELLS
from mr_elm.elm.moments import Moments
from mr_elm.elm.network import Ridge
from mr_elm.elm.packing import Buffers, pack, unpack
from mr_elm.elm.ridge import RIDGES, Fit, Spectrum, best, fit_ridge
from mr_elm.elm.rows import Rows
from mr_elm.elm.side import target_limits
from mr_elm.elm.spec import Spec
from mr_elm.elm.sums import Sums
from mr_elm.elm.threads import one_thread
from mr_elm.elm.unnamed import held_buckets
from mr_elm.elm.watch import profiles

# The spectrum of more nodes than this takes minutes. So a larger layer takes the ridge of its
# first nodes, grown in proportion: H·Hᵀ grows with the nodes, and the fit follows their ratio.
GCV_NODES = 3000
THREADED_NODES = 1500  # a smaller solve gains little from threads, and may lose much
MOST_LEVERAGE = 0.9  # nearer to interpolation, the residual says nothing about new rows
FEW_HELD_OUT = 64  # fewer held-out rows than this cannot judge a model
TRIALS = 3  # a fitted layer's ridge is sought in so many steps at most
WILD = 20  # standard deviations: the limit of a prediction where the targets' range is not known
FEW_OUTPUTS = 16  # so many lie column by column, since NumPy is quick only along a long axis
ARRAYS = ("beta", "offsets", "scales", "skills", "limits", "profile", "unnamed")


@dataclass(frozen=True, eq=False)
class Solution:
    """Outputs are offsets + scales · (the members' mean of h·β), with h the integer hidden row."""

    beta: np.ndarray  # (members, 1 + nodes in use, outputs)
    offsets: np.ndarray  # for classes, their shares of the rows
    scales: np.ndarray
    classes: list[str]
    ridge: float
    error: float  # the root mean square residual on the rows learned, over the outputs
    skills: np.ndarray  # for each output, the share of its variance that is explained on new rows
    limits: np.ndarray  # (2, outputs): the least and the greatest prediction of a real target
    profile: np.ndarray  # of the rows learned: see `watch.profiles`
    unnamed: np.ndarray  # the buckets of the category values learned that the spec does not name

    @property
    def nodes(self) -> int:
        return self.beta.shape[1] - 1

    @property
    def validation_errors(self) -> np.ndarray:
        """For each output, the root mean square error that is expected on new rows."""
        return np.sqrt(np.maximum(1 - self.skills, 0)) * self._spreads

    @property
    def _spreads(self) -> np.ndarray:
        return np.sqrt(self.offsets * (1 - self.offsets)) if self.classes else self.scales

    @property
    def spread(self) -> float:
        """The error of predicting the mean."""
        return _overall(self._spreads)

    @property
    def validation_error(self) -> float:
        """As `error`, but for new rows."""
        return _overall(self.validation_errors)

    def outputs(self, spec: Spec, rows: Rows) -> np.ndarray:
        """(n, outputs): predicted targets, or a score near 0 or 1 for each class."""
        parts = [
            self.outputs_of(spec.layer.hidden(spec.encoding.encode(block), self.nodes))
            for block in rows.blocks(min(spec.block_rows, 2048))
        ]
        if not parts:
            return np.empty((0, len(self.scales)))
        return parts[0] if len(parts) == 1 else np.vstack(parts)

    def outputs_of(self, hidden: Iterable[np.ndarray]) -> np.ndarray:
        """The same from each member's Hᵀ, which may have more nodes than are in use."""
        total, step = None, max(PIECE_CELLS // self.nodes, 64)
        for beta, h in zip(self.beta, hidden, strict=True):
            order: Any = "F" if len(self.scales) <= FEW_OUTPUTS else "C"
            outputs = np.empty((h.shape[1], len(self.scales)), order=order)
            for top in range(0, len(outputs), step):
                piece = h[: len(beta), top : top + step].astype(np.float64, copy=False)
                # Straight into columns, a row's last digits would depend on its place in the piece.
                outputs[top : top + step] = piece.T @ beta
            total = outputs if total is None else total + outputs
        assert total is not None
        with np.errstate(over="ignore"):
            total *= self.scales / len(self.beta)
            total += self.offsets
        return total

    def pack(self) -> Buffers:
        header = {key: getattr(self, key) for key in ("classes", "ridge", "error")}
        return pack(header, {key: getattr(self, key) for key in ARRAYS})

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        header, arrays = unpack(data)
        arrays.setdefault("limits", _wide_limits(arrays["offsets"], arrays["scales"]))  # format 1
        arrays.setdefault("profile", profiles.held({}))
        arrays.setdefault("unnamed", held_buckets(None))
        return cls(
            classes=header["classes"], ridge=header["ridge"], error=header["error"], **arrays
        )


def solve(spec: Spec, sums: Sums, ridge: Ridge = "auto", nodes: int | None = None) -> Solution:
    """Solve for the first `nodes` nodes of each member. The sums must have some weight."""
    nodes = nodes or spec.layer.size
    with blas_threads(spec, nodes):
        return fit_moments(Moments.of(spec, sums), ridge, nodes)


def blas_threads(spec: Spec, nodes: int) -> AbstractContextManager[None]:
    """A fitted layer is always solved on one thread, so that no bit depends on their number."""
    if spec.layer.name == "fitted":
        import_module("scipy.linalg")
        return one_thread
    return one_thread if nodes < THREADED_NODES else nullcontext()


def fit_moments(moments: Moments, ridge: Ridge, nodes: int, trials: int = TRIALS) -> Solution:
    spec, sums, skills = moments.spec, moments.sums, None
    given, ridge = ridge, ridge if isinstance(ridge, str) else ridge / moments.usual_weight
    if isinstance(spec.layer, FittedLayer):
        ridge, skills = _validate(moments, spec.layer, ridge, nodes, trials)
        fits = [fit_ridge(moments.member(0, nodes), ridge, cholesky=True)]
    else:
        ridge, fits = _fit_random(moments, ridge, nodes)
    units = spec.layer.node_units[:nodes, None]
    beta = np.stack([np.vstack([-fit.means @ fit.beta, fit.beta * units]) for fit in fits])
    residuals = np.maximum(moments.totals - np.mean([fit.explained for fit in fits], axis=0), 0)
    if len(fits) > 1:
        residuals *= moments.ensemble_share(beta)
    if skills is None:
        freedom = float(np.mean([1 + fit.freedom for fit in fits]))
        leverage = min(freedom * moments.copies / moments.rows, MOST_LEVERAGE)
        skills = 1 - residuals / np.maximum(moments.totals, 1e-9) / (1 - leverage) ** 2
    offsets, scales = moments.offsets, moments.scales
    error, limits = (
        _overall(np.sqrt(residuals / moments.rows) * scales),
        _wide_limits(offsets, scales),
    )
    if "targets" in sums.side:
        limits = target_limits(spec, sums.side["targets"])
    held = profiles.held(sums.side), held_buckets(sums.side.get("unnamed"))
    ridge = ridge * moments.usual_weight if isinstance(given, str) else given
    return Solution(beta, offsets, scales, moments.classes, ridge, error, skills, limits, *held)


def _validate(
    moments: Moments, layer: FittedLayer, ridge: Ridge, nodes: int, trials: int
) -> tuple[float, np.ndarray | None]:
    """The ridge, and the outputs' skills on the held-out rows if there are enough of those."""
    start, trials = (layer.ridge, trials) if isinstance(ridge, str) else (ridge, 1)
    if min(moments.held_out, moments.rows - moments.held_out) < FEW_HELD_OUT:
        return start, None
    problem = moments.problem(nodes)
    ridges, beta = problem.search(np.full(nodes, start), np.zeros(nodes, int), trials)
    squares = np.maximum(moments.held_totals - problem.gain(beta)[0], 0) / moments.held_out
    return float(ridges[0]), 1 - squares / np.maximum(moments.totals / moments.rows, 1e-15)


def _fit_random(moments: Moments, ridge: Ridge, nodes: int) -> tuple[float, list[Fit]]:
    indexes = range(moments.spec.layer.members)
    if isinstance(ridge, str):
        tried, ridges = min(nodes, GCV_NODES), RIDGES * moments.rows
        spectra = [Spectrum(moments.member(index, tried)) for index in indexes]
        scores = np.mean([spectrum.gcv(moments, ridges) for spectrum in spectra], axis=0)
        ridge = float(ridges[best(scores)]) * (nodes / tried)
        if nodes == tried:
            return ridge, [spectrum.fit(ridge) for spectrum in spectra]
    return ridge, [fit_ridge(moments.member(i, nodes), ridge, nodes > GCV_NODES) for i in indexes]


def _overall(errors: np.ndarray) -> float:
    return float(np.hypot.reduce(errors / np.sqrt(len(errors))))


def _wide_limits(offsets: np.ndarray, scales: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return offsets + scales * np.array([[-WILD], [WILD]])
