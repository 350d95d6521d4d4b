"""Make the papers' random layer for a sample: draw it, choose its precision, and try it out."""

from dataclasses import replace

import numpy as np

from mr_elm.elm.activations import PEAK
from mr_elm.elm.encoding import Encoding, Inputs
from mr_elm.elm.hidden import SMOOTH_NODES, Layer
from mr_elm.elm.network import Network
from mr_elm.elm.rows import Labels, Rows
from mr_elm.elm.schema import Schema
from mr_elm.elm.shaping import resample
from mr_elm.elm.shaping.calibrate import Trial
from mr_elm.elm.shaping.draw import draw_layer, with_precision
from mr_elm.elm.shaping.outputs import Outputs
from mr_elm.elm.threads import one_thread
from mr_elm.errors import DataError

PROBE_NODES, PROBE_ROWS = 128, 512  # the trial that chooses the precision: about a millisecond
DROWNED = 0.25  # narrow precision may drown this share of the trial's directions
CLEAN = 0.01  # a real target is smooth if the trial leaves less than this share of its variance
RIDGES = 10 ** np.arange(-10, 1.1, 0.5)  # that the trial tries, for each row


@one_thread
def random_layer(schema: Schema, encoding: Encoding, sample: Rows, network: Network) -> Layer:
    inputs = encoding.encode(sample).dense(encoding.width)
    layer = draw_layer(inputs, encoding.groups, sample.targets, network)
    if not layer.is_exact():
        raise DataError("The table has too many columns for exact sums. Leave some out.")
    precision = network.precision
    if precision == "auto":
        trial = sample.take(slice(PROBE_ROWS))
        real = trial.targets if schema.task == "regress" else None
        precision = "wide" if _needs_wide(layer, encoding.encode(trial), real) else "narrow"
    return with_precision(layer, precision)


@one_thread
def leave_one_out(layer: Layer, encoding: Encoding, sample: Rows, outputs: Outputs) -> Trial:
    """Each row's outputs from weights that were solved on the others, for the first nodes.

    A row's residual, divided by one less its leverage, is what it would be without that row.
    """
    nodes, t = min(layer.size, SMOOTH_NODES), outputs.values(sample)
    h = next(layer.hidden(encoding.encode(sample), nodes))[1:] * layer.node_units[:nodes, None]
    w = np.ones(len(sample)) if sample.weights is None else sample.weights / sample.weights.mean()
    h -= np.average(h, axis=1, weights=w, keepdims=True)
    values, vectors = np.linalg.eigh((h * w) @ h.T)
    h, centred = vectors.T @ h, t - np.average(t, axis=1, weights=w, keepdims=True)
    shrink = 1 / (np.maximum(values, 0) + RIDGES[:, None] * len(sample))
    free = np.maximum(1 - w * (1 / len(sample) + shrink @ np.square(h)), 1e-6)
    cross = (centred * w) @ h.T
    trials = ((centred - (cross * s) @ h) / f for s, f in zip(shrink, free, strict=True))
    errors, drawn = min(trials, key=lambda e: np.square(e).sum(axis=0) @ w), resample.draws(sample)
    return Trial(t[:, drawn], (t - errors)[:, drawn])


def _needs_wide(layer: Layer, inputs: Inputs, targets: Labels | np.ndarray | None) -> bool:
    """Whether narrow rounding would cost accuracy, by a trial of the first member's first nodes.

    It would if it drowns directions that wide precision keeps, as it does with few inputs, or
    if a real target is so smooth that the rounding would be much of the error.
    """
    rows = inputs.grid.shape[1]
    nodes = min(layer.size, PROBE_NODES, rows // 2)
    if nodes < min(layer.size, PROBE_NODES // 8):
        return True  # too few rows to tell, and wide is never the less accurate
    first = replace(
        layer,
        weights=layer.weights[:1, :nodes],
        biases=layer.biases[:1, :nodes],
        shifts=layer.shifts[:1, :nodes],
    )
    h = next(first.hidden(inputs))[1:] / PEAK["wide"]
    h -= h.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(h @ h.T / rows)
    values = np.maximum(values, 0)
    narrow, wide = (values + 1 / (12 * PEAK[precision] ** 2) for precision in ("narrow", "wide"))
    if np.mean(values / wide - values / narrow) > DROWNED:
        return True
    if not isinstance(targets, np.ndarray):
        return False
    t = targets / np.maximum(np.abs(targets).max(axis=1, keepdims=True), 1e-300)
    t -= t.mean(axis=1, keepdims=True)
    explained = np.square(t @ h.T @ vectors / rows) @ (1 / wide)
    return bool((explained > (1 - CLEAN) * t.var(axis=1)).any())
