"""Choose learned nodes: train a small ReLU network on the sample, and drop its output layer."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mr_elm.elm.fitted import TOP, Dense
from mr_elm.elm.hidden import COARSE

BATCH, EPOCHS, MOST_STEPS, RATE = 256, 20, 1500, 0.008
MOST_WORK = 2**35  # multiplications in the forward passes, which bounds the time
MANY_OUTPUTS = 8
CHECKS = 12  # times that the held-out error is measured; the best weights are kept
CHECK_ROWS = 4096
# The weights' decay and the noise on the inputs for 10,000 rows. Fewer rows get more of both,
# which keeps the network from memorising them.
DECAY, NOISE = 0.1, 0.08
Tell = Callable[[str], None]  # is told the stage that the work has reached


class Trained(NamedTuple):
    weights: list[np.ndarray]  # for each layer (inputs + 1, nodes); the last row is the bias
    held_outputs: np.ndarray  # (outputs, held-out rows)


def train(
    x: np.ndarray,
    t: np.ndarray,
    held_x: np.ndarray,
    held_t: np.ndarray,
    sizes: tuple[int, ...],
    seed: int,
    tell: Tell,
) -> Trained:
    """AdamW on the squared error, with a rate that falls to zero. x is (inputs, n) integers."""
    rng = np.random.default_rng([seed, 1])
    shapes = [(inputs + 1, nodes) for inputs, nodes in pairwise([len(x), *sizes, len(t)])]
    flat, gradient, mean, square = np.zeros((4, sum(a * b for a, b in shapes)), np.float32)
    weights, gradients = _views(flat, shapes), _views(gradient, shapes)
    for layer in weights[:-1]:
        layer[:-1] = rng.normal(0, 0.6 / np.sqrt(len(layer)), layer[:-1].shape)
    rows, targets, held = _in_units(x), np.ascontiguousarray(t.T, np.float32), _in_units(held_x)
    batch = int(np.clip(len(rows) // 16, 32, BATCH))
    wanted = int(EPOCHS * len(t) ** 0.3) * len(rows) // batch  # more outputs take longer to learn
    most = MOST_STEPS * (2 if len(t) >= MANY_OUTPUTS else 1)
    steps = min(wanted, most, MOST_WORK // (batch * len(flat)))
    epochs = (rng.permutation(len(rows)) for _ in range(steps * batch // len(rows) + 1))
    order = np.concatenate(list(epochs))
    scarcity = min((10_000 / len(rows)) ** 0.5, 4)
    noises = rng.standard_normal((16 * batch, len(x)), np.float32) * np.float32(NOISE * scarcity)
    best, least = weights, np.inf
    for step in range(1, steps + 1):
        chosen = order[(step - 1) * batch : step * batch]
        top = rng.integers(len(noises) - batch)
        *layers, outputs = _forward(weights, rows[chosen] + noises[top : top + batch])
        error = (outputs - targets[chosen]) / batch
        for depth in reversed(range(len(weights))):
            np.matmul(layers[depth].T, error, out=gradients[depth][:-1])
            error.sum(axis=0, out=gradients[depth][-1])
            if depth:
                error = error @ weights[depth][:-1].T
                error *= layers[depth] > 0
        rate = RATE * min(step / 20, 1) * (1 - (step - 1) / steps)
        mean += np.float32(0.1) * (gradient - mean)
        gradient *= gradient
        square += np.float32(max(0.01, 1 / step)) * (gradient + np.float32(1e-20) - square)
        flat *= np.float32(1 - rate * DECAY * scarcity)
        flat -= np.float32(rate) * mean / (np.sqrt(square) + np.float32(1e-7))
        if step % 64 == 0:  # an idle weight decays towards subnormal numbers, which are slow
            mean[np.abs(mean) < 1e-20] = flat[np.abs(flat) < 1e-12] = 0
        if step * CHECKS // steps > (step - 1) * CHECKS // steps:
            tell(f"training the nodes ({step / steps:.0%})")
            outputs = _forward(weights, held[:CHECK_ROWS])[-1].T
            if (loss := np.square(outputs - held_t[:, :CHECK_ROWS]).mean()) < least:
                best, least = [layer.copy() for layer in weights], loss
    return Trained(best, _forward(best, held)[-1].T)


def _views(flat: np.ndarray, shapes: list[tuple[int, int]]) -> list[np.ndarray]:
    parts = np.split(flat, np.cumsum([a * b for a, b in shapes])[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def _in_units(x: np.ndarray) -> np.ndarray:
    return np.multiply(x.T, np.float32(1 / COARSE), order="C")


def _forward(weights: list[np.ndarray], rows: np.ndarray) -> list[np.ndarray]:
    """The values of every layer, from the inputs to the outputs."""
    layers = [rows]
    for layer in weights:
        values = layers[-1] @ layer[:-1]
        values += layer[-1]
        layers.append(values if layer is weights[-1] else np.maximum(values, 0, out=values))
    return layers


def as_integers(trained: Trained, x: np.ndarray) -> tuple[Dense, Dense]:
    """Both hidden layers. Each node is scaled to fill its range on x, and idle ones are dropped."""
    _, *hidden, _ = _forward(trained.weights, _in_units(x))
    dense, kept, steps = [], np.arange(len(x)), np.full(len(x), 1 / COARSE)
    for layer, values in zip(trained.weights, hidden, strict=False):
        peaks = values.max(axis=0)
        alive = np.flatnonzero(peaks > 1e-3 * peaks.max())
        weights = layer[kept][:, alive].T * steps
        kept, steps = alive, peaks[alive].astype(float) / TOP
        dense.append(rounded(weights / steps[:, None], layer[-1, alive] / steps))
    return dense[0], dense[1]


def rounded(weights: np.ndarray, biases: np.ndarray) -> Dense:
    """The nodes whose values are nearest to weights · x + biases."""
    room = 127 / np.maximum(np.abs(weights).max(axis=1, initial=0), 1e-9)
    shifts = np.floor(np.log2(room)).clip(0, 14).astype(np.int8)
    whole = np.rint(np.ldexp(weights, shifts[:, None])).clip(-127, 127).astype(np.int8)
    return Dense(whole, np.rint(np.ldexp(biases + 0.5, shifts)).astype(np.int64), shifts)
