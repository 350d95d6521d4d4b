"""Draw a random hidden layer that suits the sample, and round it to integers."""

from dataclasses import replace

import numpy as np

from mr_elm.elm.activations import tabulate
from mr_elm.elm.hidden import COARSE, Layer
from mr_elm.elm.options import Network


def draw_layer(sample: np.ndarray, groups: np.ndarray, network: Network) -> Layer:
    """A wide layer. `sample` is (slots, n) in scale units; `groups` gives each slot's column."""
    radial = np.resize([kind == "rbf" for kind in network.kinds], network.hidden)
    members = [
        _draw_member(np.random.default_rng([network.seed, member]), sample, groups, radial)
        for member in range(network.members)
    ]
    weights, biases, shifts = (np.stack(arrays) for arrays in zip(*members, strict=True))
    blank = Layer(network.kinds, "", (), np.empty(0), weights, biases, shifts)
    return with_precision(blank, "wide")


def with_precision(layer: Layer, precision: str) -> Layer:
    tables, units = zip(*(tabulate(kind, precision) for kind in layer.kinds), strict=True)
    return replace(layer, precision=precision, tables=np.stack(tables), units=units)


def _draw_member(
    rng: np.random.Generator, sample: np.ndarray, groups: np.ndarray, radial: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    anchors = sample.T[rng.integers(sample.shape[1], size=len(radial))]
    anchors += rng.normal(0, 0.1, anchors.shape) * sample.any(axis=1)
    real = np.zeros((len(radial), len(groups) + 1))
    real[~radial, :-1] = _additive(rng, sample, groups, int((~radial).sum()))
    real[radial] = _radial(rng, sample, anchors[radial])

    # Seven bits a weight are plenty, since any draw is as good as its neighbour.
    shifts = np.floor(np.log2(127 / np.abs(real).max(axis=1))).clip(0, 20).astype(np.int8)
    weights = np.rint(np.ldexp(real, shifts[:, None])).clip(-127, 127)
    weights[radial, -1] = np.minimum(weights[radial, -1], -1)
    biases = -(weights[:, :-1] * anchors).sum(axis=1)  # the node turns at its anchor
    biases[radial] = np.square(weights[radial, :-1]).sum(axis=1) / (4 * weights[radial, -1])
    return weights.astype(np.int8), np.rint(biases * COARSE).astype(np.int64), shifts


def _additive(
    rng: np.random.Generator, sample: np.ndarray, groups: np.ndarray, count: int
) -> np.ndarray:
    """Each node reads a log-uniform number of columns, and has a log-uniform spread."""
    columns = groups.max() + 1
    fan_in = np.floor((columns + 1.0) ** rng.random(count))
    chosen = rng.random((count, columns)).argsort(axis=1) < fan_in[:, None]
    weights = rng.normal(size=(count, len(groups))) * chosen[:, groups]
    spread = (weights @ sample[:, :512].clip(-8, 8)).std(axis=1)
    spread = np.maximum(spread, np.abs(weights).max(axis=1) / 8)
    spread[spread < np.abs(weights).max(axis=1) / 7.9] *= 8
    return weights * (2 ** rng.uniform(-1, 1, count) / spread)[:, None]


def _radial(rng: np.random.Generator, sample: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The weights of −‖x−a‖²/b, with b near the mean squared distance between two rows."""
    distance = max(2 * float(sample.clip(-8, 8).var(axis=1).sum()), 1.0)
    widths = distance * 2 ** rng.uniform(-3, 1, (len(centres), 1))
    return np.hstack([2 * centres, -np.ones_like(widths)]) / widths
