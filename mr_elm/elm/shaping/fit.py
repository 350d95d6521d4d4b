"""Fit a layer to a sample: choose its nodes, and then the penalty of each group of them."""

from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module

import numpy as np

from mr_elm.elm import kernels
from mr_elm.elm.encoding import Encoding
from mr_elm.elm.fitted import PIECE, FittedLayer
from mr_elm.elm.network import Network
from mr_elm.elm.progress import Progress
from mr_elm.elm.rows import Rows
from mr_elm.elm.shaping.calibrate import Trial
from mr_elm.elm.shaping.nodes import PROBE_ROWS, Sample, Sizes, choose_nodes
from mr_elm.elm.shaping.outputs import Outputs
from mr_elm.elm.threads import in_order, one_thread
from mr_elm.elm.validation import Problem

RIDGE_ROWS = 2**15  # enough to compare the groups' penalties
TRIALS = 5
# A typical ridge of each group, for each unit of its nodes' total variance. Learned nodes need
# the most, since they already reflect the noise of the rows that they were trained on.
TYPICAL = Sizes(second=20, first=20, linear=1, random=3, values=10, rules=2)


def fit_layer(
    encoding: Encoding, sample: Rows, is_held: np.ndarray, outputs: Outputs, network: Network
) -> tuple[FittedLayer, Trial]:
    """The layer, and how its weights from the other rows predict those that are held out."""
    both = is_held.any() and not is_held.all()  # or else the table is tiny, and each row does both
    sides = [sample.take(side) if both else sample for side in (~is_held, is_held)]
    goals = [outputs.goals(rows, network.seed) for rows in sides]
    centre = goals[0].mean(axis=1, keepdims=True)
    spread = max(float(np.sqrt(np.square(goals[0] - centre).mean())), 1e-9)
    fitting, held = (Sample(r, (t - centre) / spread) for r, t in zip(sides, goals, strict=True))
    with Progress() as progress:

        def tell(stage: str) -> None:
            progress.show(f"Fitting the layer to {len(sample):,} rows: {stage}")

        layer, sizes = choose_nodes(encoding, fitting, held, network, tell)
        tell("choosing the penalties")
        sides[0] = sides[0].take(slice(None, None, -(-len(sides[0]) // RIDGE_ROWS)))
        fitting, held = (Sample(rows, outputs.values(rows)) for rows in sides)
        import_module("scipy.linalg")  # before the limit on threads, so that it holds there too
        with one_thread:
            return _penalised(layer, encoding, sizes, fitting, held)


def _penalised(
    layer: FittedLayer, encoding: Encoding, sizes: Sizes, fitting: Sample, held: Sample
) -> tuple[FittedLayer, Trial]:
    """Give each group the penalty that is best on the held-out rows, by setting its unit."""
    units = np.r_[1, layer.node_units]
    gram = np.empty((2, len(units), len(units)), np.float32)
    # float32 would lose a node's spread beside its mean, so that is left to the intercept.
    dense = slice(1, len(units) - layer.binary)
    probe = next(layer.hidden(encoding.encode(fitting.rows.take(slice(PROBE_ROWS)))))
    centres = np.rint(probe[dense].mean(axis=1, keepdims=True)).astype(np.int8)

    def add_up(side: int) -> tuple[np.ndarray, np.ndarray]:
        """Fills in that side's U, and gives its Hᵀ and V."""
        rows, t = (fitting, held)[side]
        h = next(layer.hidden(encoding.encode(rows)))
        h[dense] -= centres
        np.multiply(kernels.fastest(True, layer.binary).gram(h), units, out=gram[side])
        gram[side] *= units[:, None].astype(np.float32)
        return h, np.sum([piece @ t[:, columns].T for columns, piece in _as_floats(h)], axis=0)

    (_, h), cross = zip(*in_order(add_up, range(2), 2), strict=True)
    total, count = float(np.square(held.targets).sum()), len(held.rows)
    problem = Problem(gram, np.array(cross) * units[:, None], total, count)

    groups = np.repeat(np.arange(len(sizes)), sizes)
    squares, means = np.array([np.diagonal(gram[0]), gram[0, 0]])[:, 1:] / len(fitting.rows)
    variances = np.bincount(groups, squares - means**2, len(sizes))
    ridges, beta = problem.search((TYPICAL * (variances + 1e-3))[groups], groups, TRIALS)
    weights = beta.T * units
    predicted = np.hstack([weights.astype(np.float32) @ piece for _, piece in _as_floats(h)])
    ridge = float(ridges[-1])
    layer = replace(layer, node_units=layer.node_units * np.sqrt(ridge / ridges), ridge=ridge)
    return layer, Trial(held.targets, predicted)


def _as_floats(h: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """A few rows at a time, so that they stay in the cache."""
    for start in range(0, h.shape[1], PIECE):
        yield slice(start, start + PIECE), h[:, start : start + PIECE].astype(np.float32)
