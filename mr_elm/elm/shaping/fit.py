"""Fit a layer to a sample: rules, learned nodes, linear and random nodes, and value nodes.

One row in eight is held out. It sizes the groups of nodes and sets the penalty of each.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from importlib import import_module
from typing import NamedTuple

import numpy as np

from mr_elm.elm import kernels
from mr_elm.elm.encoding import SPARE, Encoding, Inputs
from mr_elm.elm.fitted import TOP, Dense, FittedLayer, Rules, Transform
from mr_elm.elm.hidden import COARSE
from mr_elm.elm.network import Network
from mr_elm.elm.rows import Rows
from mr_elm.elm.shaping import columns, neurons, trees
from mr_elm.elm.shaping.calibrate import Trial
from mr_elm.elm.shaping.draw import draw_layer
from mr_elm.elm.shaping.outputs import Outputs
from mr_elm.elm.threads import one_thread
from mr_elm.elm.validation import Problem

RIDGE_ROWS = 2**15  # enough to compare the groups' penalties
PROBE_ROWS = 2048  # enough to see the range and spread of a node
BUCKETS = 16  # values that get no node of their own share one of these, by their targets


class Sizes(NamedTuple):
    """The most nodes in each group."""

    rules: int = 2000
    first: int = 256
    second: int = 128
    linear: int = 128
    random: int = 256
    values: int = 3000

    def capped(self, nodes: int) -> "Sizes":
        share = min(nodes / sum(self), 1)
        return Sizes(*(int(size * share) for size in self))


class Sample(NamedTuple):
    """Rows, and their targets as (outputs, n) centred numbers."""

    rows: Rows
    targets: np.ndarray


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
    with one_thread:
        layer, groups = _choose_nodes(encoding, fitting, held, network)
    sides[0] = sides[0].take(slice(None, None, -(-len(sides[0]) // RIDGE_ROWS)))
    import_module("scipy.linalg")
    with one_thread:
        return _penalised(layer, encoding, groups, *(Sample(r, outputs.values(r)) for r in sides))


def _choose_nodes(
    encoding: Encoding, fitting: Sample, held: Sample, network: Network
) -> tuple[FittedLayer, np.ndarray]:
    """The layer, and the group of each node."""
    rng, count = np.random.default_rng([network.seed, 2]), len(fitting.rows)
    t, held_t = fitting.targets, held.targets
    inputs = encoding.encode(fitting.rows)
    places = zip(inputs.places, encoding.categories, strict=True)
    scores = [columns.scores(found, category.size, t) for found, category in places]
    transform = Transform(
        encoding.width, columns.curves(inputs.grid[: len(encoding.numbers)]), scores
    )
    x, held_x = transform.apply(inputs), transform.apply(encoding.encode(held.rows))
    seen = _learnable(encoding, x)

    sizes = Sizes()
    rare = sum(len(category.rare) for category in encoding.categories)
    sizes = sizes._replace(
        rules=min(sizes.rules, count // 4),
        linear=min(sizes.linear, len(seen)),
        values=min(sizes.values, rare),
    )
    sizes = sizes.capped(network.hidden) if network.hidden else sizes
    data = x[seen], t, held_x[seen], held_t
    with ThreadPoolExecutor(1) as pool:
        growing = pool.submit(trees.grow, *data, sizes.rules, network.seed)
        trained = neurons.train(*data, (max(sizes.first, 1), max(sizes.second, 1)), network.seed)
        grown = growing.result()
    learned, second = neurons.as_integers(trained, x[seen, : 4 * PROBE_ROWS])
    share = _share_of_trees(grown.held_outputs, trained.held_outputs, held_t)
    rules = _first_rules(grown.rules, max(int(len(grown.rules) * min(share * 4, 1) ** 2), 64))
    probe = x[:, :PROBE_ROWS]
    groups = [
        _widened(learned, seen, len(x)),
        _widened(_linear(probe[seen], sizes.linear, rng), seen, len(x)),
        _random(encoding, probe, sizes.random, network.seed),
    ]
    first = Dense(*(np.concatenate([getattr(g, f.name) for g in groups]) for f in fields(Dense)))
    value_nodes, tied = _value_nodes(encoding, inputs, t, sizes.values)
    counts = [len(second), *map(len, groups), len(tied), len(rules)]
    units = np.r_[np.full(sum(counts[:4]), 1 / TOP), tied**-0.5, np.ones(len(rules))]
    rules = replace(rules, inputs=seen[rules.inputs])
    layer = FittedLayer(transform, first, second, value_nodes, rules, units, 1.0)
    return layer, np.repeat(np.arange(len(counts)), counts)


def _learnable(encoding: Encoding, x: np.ndarray) -> np.ndarray:
    """The inputs that vary in the sample, without the slots of unknown values, which are noise."""
    usable = x.max(axis=1) > x.min(axis=1)
    end = encoding.width
    for category in reversed(encoding.categories):
        usable[end - SPARE : end] = False
        end -= len(category.values) + SPARE
    return np.flatnonzero(usable) if usable.any() else np.zeros(1, int)


def _share_of_trees(by_trees: np.ndarray, by_network: np.ndarray, truth: np.ndarray) -> float:
    """The trees' weight in the best blend of the two. If it is small, few rules are needed."""
    apart = by_trees - by_network
    share = (apart * (truth - by_network)).sum() / (np.square(apart).sum() + 1e-9)
    return float(np.clip(share, 0, 1))


def _first_rules(rules: Rules, count: int) -> Rules:
    return Rules(*(getattr(rules, item.name)[:count] for item in fields(Rules)))


def _widened(nodes: Dense, seen: np.ndarray, width: int) -> Dense:
    weights = np.zeros((len(nodes), width), np.int8)
    weights[:, seen] = nodes.weights
    return replace(nodes, weights=weights)


def _linear(x: np.ndarray, count: int, rng: np.random.Generator) -> Dense:
    """The inputs themselves or, if they are too many, their main directions."""
    centred = x - x.mean(axis=1, keepdims=True, dtype=np.float32)
    directions = (
        np.eye(len(x)) if len(x) <= count else rng.standard_normal((len(x), count), np.float32)
    )
    for _ in range(3 if len(x) > count > 0 else 0):  # subspace iteration
        directions = np.linalg.qr(centred @ (centred.T @ directions))[0]
    reach = np.maximum(np.abs(directions.T @ centred).max(axis=1), COARSE)
    weights = directions.T * (TOP / 2 / reach)[:, None]
    return neurons.rounded(weights, TOP / 2 - weights @ x.mean(axis=1))


def _random(encoding: Encoding, x: np.ndarray, count: int, seed: int) -> Dense:
    """Straight-sided sigmoids that are blind to the targets, for what the sample did not show."""
    network = Network(hidden=max(count, 1), seed=seed)
    drawn = draw_layer(x[: encoding.width] / COARSE, encoding.groups, None, network)
    shifts = drawn.shifts[0, :count] + 4  # a node then saturates at a pre-activation of ±4
    weights = np.zeros((count, len(x)), np.int8)
    weights[:, : encoding.width] = drawn.weights[0, :count, :-1]
    return Dense(weights, drawn.biases[0, :count] + (64 << shifts.astype(np.int64)), shifts)


def _value_nodes(
    encoding: Encoding, inputs: Inputs, t: np.ndarray, most: int
) -> tuple[list[np.ndarray], np.ndarray]:
    """A 0/1 node for each of the commonest values that have no slot, and shared ones for the rest.

    Also gives the number of values in each node.
    """
    tables = []
    tied: list[int] = []
    rare = sum(len(category.rare) for category in encoding.categories)
    for category, places in zip(encoding.categories, inputs.places, strict=True):
        nodes = np.full(category.size, -1, np.int32)
        tables.append(nodes)
        if not (room := most * len(category.rare) // max(rare, 1)):
            continue
        counts, means = columns.value_means(places, category.size, t)
        chosen = np.arange(len(category.values), category.size - 1)
        chosen = chosen[np.argsort(-counts[chosen], kind="stable")]
        buckets = min(BUCKETS, room) if len(chosen) > room else 0
        own, rest = np.split(chosen, [room - buckets])
        rest = rest[np.argsort(means[0, rest], kind="stable")]
        for members in [*own[:, None], *(np.array_split(rest, buckets) if buckets else ())]:
            nodes[members] = len(tied)
            tied.append(len(members))
    return tables, np.array(tied, float)


def _penalised(
    layer: FittedLayer, encoding: Encoding, groups: np.ndarray, fitting: Sample, held: Sample
) -> tuple[FittedLayer, Trial]:
    """Give each group the penalty that is best on the held-out rows, by setting its unit."""
    kernel, units = kernels.fastest(narrow=True), np.r_[1, layer.node_units]
    gram, cross, hidden = np.zeros((2, len(units), len(units))), [], []
    for side, sample in enumerate((fitting, held)):
        hidden = [
            next(layer.hidden(encoding.encode(rows))) for rows in sample.rows.blocks(kernels.BLOCK)
        ]
        for h in hidden:
            gram[side] += np.triu(kernel.gram(h))
        pieces = np.split(sample.targets, np.cumsum([h.shape[1] for h in hidden])[:-1], axis=1)
        cross.append(sum(h.astype(np.float32) @ t.T for h, t in zip(hidden, pieces, strict=True)))
    gram *= units * units[:, None]
    problem = Problem.of(gram, np.array(cross) * units[:, None])
    start = np.array([1, 1, 1, 3, 10, 30], float)[groups]
    ridges, beta = problem.search(start, groups, 6, 6)
    weights = (beta * layer.node_units[:, None]).astype(np.float32)
    outputs = (
        np.hstack([weights.T @ h[1:].astype(np.float32) for h in hidden])
        - (problem.means @ beta)[:, None]
    )
    ridge = float(ridges[-1])
    return replace(
        layer, node_units=layer.node_units * np.sqrt(ridge / ridges), ridge=ridge
    ), Trial(held.targets, outputs)
