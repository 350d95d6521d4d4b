"""The output weights, from the sums alone.

Each member minimises ‖Hβ + b − T‖² + ridge · ‖β‖². The intercept b is not penalised, so it
drops out when U and V are centred, which leaves β = (ridge · I + U)⁻¹ V.
"""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from mr_elm.elm.hashing import mix
from mr_elm.elm.hidden import PIECE_CELLS, SMOOTH_NODES
from mr_elm.elm.moments import Member, Moments
from mr_elm.elm.network import Ridge
from mr_elm.elm.packing import Buffers, pack, unpack
from mr_elm.elm.rows import Rows
from mr_elm.elm.spec import Spec
from mr_elm.elm.sums import Sums
from mr_elm.elm.threads import one_thread

RIDGES = 10 ** np.arange(-16, 3.01, 0.25)  # the candidates of "auto", for each row
CAUTION = 1.2  # plain GCV is drawn to interpolation when rows are few, so a parameter costs more
# GCV cannot see that about one new row in N lies beyond all the others, where large weights no
# longer cancel. That row's squared error is taken to be STRAY · n² · ‖β‖² times the usual one,
# with n the nodes past the smooth ones. The rule is measured: small layers need large weights.
STRAY = 1e-7
PROBES = 16  # random vectors that estimate the degrees of freedom where there is no spectrum
FOCUS_CLASSES = 1024  # the commonest classes stand for all, which bounds the memory
# The spectrum of more nodes than this takes minutes. So a larger layer takes the ridge of its
# first nodes, grown in proportion: H·Hᵀ grows with the nodes, and the fit follows their ratio.
GCV_NODES = 3000
THREADED_NODES = 1500  # a smaller solve gains little from threads, and may lose much
STEP = 2**-0.5  # from one size to the next, so that all cost little more than the largest
SIZES = 16
MOST_LEVERAGE = 0.9  # nearer to interpolation, the residual says nothing about new rows


@dataclass(frozen=True, eq=False)
class Solution:
    """Outputs are offsets + scales · (the members' mean of h·β), with h the integer hidden row."""

    beta: np.ndarray  # (members, 1 + nodes in use, outputs)
    offsets: np.ndarray  # for classes, their shares of the rows
    scales: np.ndarray
    classes: list[str]
    ridge: float
    error: float  # the root mean square residual on the rows learned, over outputs and members
    skills: np.ndarray  # for each output, the R² that GCV expects on new rows
    leverage: float  # the effective number of weights for each row
    focus: float  # 1 if all contrasts of the classes are learned alike; more if only a few are

    @property
    def nodes(self) -> int:
        return self.beta.shape[1] - 1

    def outputs(self, spec: Spec, rows: Rows) -> np.ndarray:
        """(n, outputs): predicted targets, or a score near 0 or 1 for each class."""
        total, top = np.zeros((len(rows), len(self.offsets))), 0
        step = max(PIECE_CELLS // self.nodes, 64)
        for block in rows.blocks(min(spec.block_rows, 2048)):
            hidden = spec.layer.hidden(spec.encoding.encode(block), self.nodes)
            for beta, h in zip(self.beta, hidden, strict=True):
                part = total[top : top + len(block)]
                for start in range(0, len(block), step):
                    piece = h[:, start : start + step].astype(np.float64, copy=False)
                    part[start : start + step] += piece.T @ beta
            top += len(block)
        with np.errstate(over="ignore"):
            total *= self.scales / len(self.beta)
            total += self.offsets
        return total

    def pack(self) -> Buffers:
        header = {
            key: getattr(self, key) for key in ("classes", "ridge", "error", "leverage", "focus")
        }
        arrays = {key: getattr(self, key) for key in ("beta", "offsets", "scales", "skills")}
        return pack(header, arrays)

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        header, arrays = unpack(data)
        return cls(**{**header, **arrays})


def solve(spec: Spec, sums: Sums, ridge: Ridge = "auto", nodes: int | None = None) -> Solution:
    """Solve for the first `nodes` nodes of each member. The sums must hold at least one row."""
    nodes = nodes or spec.layer.size
    with one_thread if nodes < THREADED_NODES else nullcontext():
        return _solve(Moments.of(spec, sums), ridge, nodes)


def _solve(moments: Moments, ridge: Ridge, nodes: int) -> Solution:
    spec, sums = moments.spec, moments.sums
    indexes, spectra = range(spec.layer.members), []
    if isinstance(ridge, str):
        tried, ridges = min(nodes, GCV_NODES), RIDGES * sums.rows
        spectra = [Spectrum(moments.member(index, tried)) for index in indexes]
        scores = np.mean([spectrum.gcv(moments, ridges) for spectrum in spectra], axis=0)
        ridge = float(ridges[best(scores)]) * (nodes / tried)
    if spectra and nodes <= GCV_NODES:
        fits = [spectrum.fit(ridge) for spectrum in spectra]
    else:
        fits = [_fit(moments.member(index, nodes), ridge) for index in indexes]
    units = spec.layer.node_units[:nodes, None]
    beta = np.stack([np.vstack([-fit.means @ fit.beta, fit.beta * units]) for fit in fits])
    residuals = np.maximum(moments.totals - np.mean([fit.explained for fit in fits], axis=0), 0)
    errors = np.sqrt(residuals / sums.rows / len(residuals)) * moments.scales
    error = float(np.hypot.reduce(errors))
    freedom = float(np.mean([1 + fit.freedom for fit in fits]))
    leverage = min(freedom * moments.copies / sums.rows, MOST_LEVERAGE)
    skills = 1 - residuals / np.maximum(moments.totals, 1e-9) / (1 - leverage) ** 2
    focus = _focus(moments, beta[:, 1:], leverage) if moments.classes else 1.0
    offsets, scales = moments.offsets, moments.scales
    return Solution(beta, offsets, scales, moments.classes, ridge, error, skills, leverage, focus)


def _focus(moments: Moments, beta: np.ndarray, leverage: float) -> float:
    """mean(ρ²) / mean(ρ)², over the squared canonical correlations ρ of scores and classes."""
    common = np.argsort(-moments.offsets, kind="stable")[:FOCUS_CLASSES]
    roots = np.sqrt(moments.offsets[common])
    cross = moments.cross[:, : beta.shape[1], common]
    fitted = np.tensordot(cross / roots, beta[..., common] / roots, ([0, 1], [0, 1]))
    fitted /= len(beta) * moments.sums.rows
    fitted -= leverage * (np.eye(len(roots)) - np.outer(roots, roots))  # what each row gave itself
    trace, contrasts = float(np.trace(fitted)), max(len(roots) - 1, 1)
    if trace <= 0:
        return 1.0
    return float(np.clip(contrasts * np.square(fitted).sum() / trace**2, 1, contrasts))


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


def _fit(member: Member, ridge: float) -> Fit:
    ridge = max(ridge, member.floor)
    words = mix(np.arange(1, len(member.gram) * PROBES + 1, dtype=np.uint64))
    probes = np.where(words >> 63, 1.0, -1.0).reshape(-1, PROBES)
    member.gram[np.diag_indices_from(member.gram)] += ridge
    solved = _solve_upper(member.gram, np.hstack([probes, member.cross]))
    shrunk = ridge * float((probes * solved[:, :PROBES]).sum()) / PROBES  # Hutchinson's trace
    freedom = max(len(probes) - shrunk, 0)
    return Fit.of(solved[:, PROBES:], member.cross, member.means, ridge, freedom)


def _solve_upper(upper: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Cholesky halves the work, which repays the loading of SciPy only for a large matrix."""
    if len(upper) > GCV_NODES:
        from scipy.linalg import lapack

        _, solved, failed = lapack.dposv(upper.T, sides, lower=True)
        if not failed:  # a ridge near its floor can leave the matrix barely indefinite
            return np.asarray(solved)
    return np.linalg.solve((upper + np.triu(upper, 1).T).T, sides)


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
        energy = np.square(self._projected).sum(axis=1)
        explained = ((self._values + 2 * ridges[:, None]) * inverse**2) @ energy
        free = 1 - (1 + CAUTION * (inverse @ self._values)) * moments.copies / rows
        usable = (free > 0) & (ridges >= self._floor)
        residual = np.maximum(total - explained, total * 1e-13) / rows
        steep = max(len(self._values) - SMOOTH_NODES, 0)
        strays = 1 + STRAY * steep**2 * (inverse**2 @ energy) / rows
        return np.where(usable, residual / np.where(usable, free, 1) ** 2 * strays, np.inf)

    def fit(self, ridge: float) -> Fit:
        beta = self._vectors @ (self._projected / (self._values + ridge)[:, None])
        freedom = float((self._values / (self._values + ridge)).sum())
        return Fit.of(beta, self._cross, self._means, ridge, freedom)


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
