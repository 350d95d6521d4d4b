"""Choose a fitted layer's nodes: learned, linear and random ones, value nodes and rules.

The rules and the learned nodes come from two models that are trained side by side. The held-out
rows show which of the two suits the table, and the other's nodes are cut down to save time.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from threading import Event
from typing import NamedTuple

import numpy as np

from mr_elm.elm.encoding import SPARE, Encoding, Inputs
from mr_elm.elm.fitted import TOP, Dense, FittedLayer, Rules, Transform
from mr_elm.elm.hidden import COARSE
from mr_elm.elm.network import Network
from mr_elm.elm.rows import Rows
from mr_elm.elm.shaping import columns, neurons, trees
from mr_elm.elm.shaping.draw import draw_layer
from mr_elm.elm.threads import one_thread

PROBE_ROWS = 2048  # enough to see the range and spread of a node
BUCKETS = 16  # values that get no node of their own share one of these, by their targets
ROWS_PER_RULE = 4
ROWS_PER_INPUT = 20  # with fewer, a network would memorise its rows, so it is not trained
SMALL_TABLE = 20_000  # rows, up to which larger groups cost little time
SMALL_NETWORK = 8000  # rows, past which one output gets a smaller network, to save time
FEWEST_RULES = 64
RULES_ARE_IDLE = 0.04  # the trees' share of the best blend, up to which they are not finished
RULES_SUFFICE = 0.7  # and that from which no learned node is kept


class Sizes(NamedTuple):
    """The most nodes in each group, in the layer's order."""

    second: int = 128
    first: int = 256
    linear: int = 512
    random: int = 256
    values: int = 3000
    rules: int = 2000

    def capped(self, nodes: int) -> "Sizes":
        share = min(nodes / sum(self), 1)
        sizes = Sizes(*(int(size * share) for size in self))
        return sizes if sizes.random else sizes._replace(random=1)


class Sample(NamedTuple):
    """Rows, and their targets as (outputs, n) centred numbers."""

    rows: Rows
    targets: np.ndarray


@one_thread
def choose_nodes(
    encoding: Encoding, fitting: Sample, held: Sample, network: Network, tell: neurons.Tell
) -> tuple[FittedLayer, Sizes]:
    """The layer, and how many nodes each group has."""
    tell("scaling the columns")
    inputs, t = encoding.encode(fitting.rows), fitting.targets
    places = zip(inputs.places, encoding.categories, strict=True)
    scores = [columns.scores(found, category.size, t) for found, category in places]
    curves = columns.curves(inputs.grid[: len(encoding.numbers)])
    transform = Transform(encoding.width, curves, scores)
    x, held_x = transform.apply(inputs), transform.apply(encoding.encode(held.rows))
    seen = _learnable(encoding, x)
    sizes = _sizes(encoding, len(seen), *t.shape)
    sizes = sizes.capped(network.hidden) if network.hidden else sizes

    sides = x[seen], t, held_x[seen], held.targets
    learned, second, rules = _trained(*sides, sizes, network.seed, tell)
    groups = [
        _widened(learned, seen, len(x)),
        _widened(_linear(x[seen, :PROBE_ROWS], sizes.linear, network.seed), seen, len(x)),
        _random(encoding, x[:, :PROBE_ROWS], sizes.random, network.seed),
    ]
    first = Dense(*(np.concatenate([getattr(g, f.name) for g in groups]) for f in fields(Dense)))
    value_nodes, tied = _value_nodes(encoding, inputs, t, sizes.values)
    units = np.r_[np.full(len(second) + len(first), 1 / TOP), tied**-0.5, np.ones(len(rules))]
    rules = replace(rules, inputs=seen[rules.inputs])
    layer = FittedLayer(transform, first, second, value_nodes, rules, units, 1.0)
    return layer, Sizes._make([len(second), *map(len, groups), len(tied), len(rules)])


def _sizes(encoding: Encoding, inputs: int, outputs: int, rows: int) -> Sizes:
    sizes = Sizes()
    if rows < ROWS_PER_INPUT * inputs:
        linear = inputs if inputs <= 2 * sizes.linear else sizes.linear
        sizes = sizes._replace(first=0, second=0, linear=linear, random=640)
    elif rows <= SMALL_TABLE and outputs > 1:  # most of all, new classes may come
        sizes = sizes._replace(random=768)
    elif rows > SMALL_NETWORK and outputs == 1:
        sizes = sizes._replace(first=128, second=64, random=128)
    rare = sum(len(category.rare) for category in encoding.categories)
    return sizes._replace(
        rules=min(sizes.rules, rows // ROWS_PER_RULE),
        linear=min(sizes.linear, inputs),
        values=min(sizes.values, rare),
    )


def _trained(
    x: np.ndarray,
    t: np.ndarray,
    held_x: np.ndarray,
    held_t: np.ndarray,
    sizes: Sizes,
    seed: int,
    tell: neurons.Tell,
) -> tuple[Dense, Dense, Rules]:
    """The network's two layers, and the rules."""
    none = [neurons.rounded(np.zeros((0, inputs)), np.zeros(0)) for inputs in (len(x), 0)]
    stop = Event()
    stages = trees.grow(x, t, held_x, held_t, sizes.rules, seed, stop)
    widths = (sizes.first, sizes.second) if sizes.second else ()  # or else the rival is linear
    with ThreadPoolExecutor(1) as pool:
        early, whole = (pool.submit(next, stages) for _ in range(2))
        try:
            trained = neurons.train(x, t, held_x, held_t, widths, seed, tell)
            tell("growing the rules")
            grown = early.result()
            share = _share_of_trees(grown.held_outputs, trained.held_outputs, held_t)
            if share > RULES_ARE_IDLE or x.shape[1] <= SMALL_TABLE:
                grown = whole.result()
        finally:
            stop.set()
    share = _share_of_trees(grown.held_outputs, trained.held_outputs, held_t)
    count = max(int(len(grown.rules) * min(4 * share, 1) ** 2), FEWEST_RULES)
    first, second = none
    if widths and (share < RULES_SUFFICE or x.shape[1] <= SMALL_TABLE):
        first, second = neurons.as_integers(trained, x[:, : 4 * PROBE_ROWS])
    return first, second, _first_rules(grown.rules, count)


def _learnable(encoding: Encoding, x: np.ndarray) -> np.ndarray:
    """The inputs that vary in the sample, without the slots of unknown values, which are noise."""
    usable = x.max(axis=1) > x.min(axis=1)
    end = encoding.width
    for category in reversed(encoding.categories):
        usable[end - SPARE : end] = False
        end -= len(category.values) + SPARE
    return np.flatnonzero(usable) if usable.any() else np.zeros(1, int)


def _share_of_trees(by_trees: np.ndarray, by_network: np.ndarray, truth: np.ndarray) -> float:
    """The trees' weight in the best blend of the two."""
    apart = by_trees - by_network
    share = (apart * (truth - by_network)).sum() / (np.square(apart).sum() + 1e-9)
    return float(np.clip(share, 0, 1))


def _first_rules(rules: Rules, count: int) -> Rules:
    return Rules(*(getattr(rules, item.name)[:count] for item in fields(Rules)))


def _widened(nodes: Dense, seen: np.ndarray, width: int) -> Dense:
    weights = np.zeros((len(nodes), width), np.int8)
    weights[:, seen] = nodes.weights
    return replace(nodes, weights=weights)


def _linear(x: np.ndarray, count: int, seed: int) -> Dense:
    """The inputs themselves or, if they are too many, their main directions."""
    centred = x - x.mean(axis=1, keepdims=True, dtype=np.float32)
    if len(x) <= count:
        directions = np.eye(len(x), dtype=np.float32)
    else:
        directions = np.random.default_rng([seed, 2]).standard_normal((len(x), count), np.float32)
        for _ in range(3):  # subspace iteration
            directions = np.linalg.qr(centred @ (centred.T @ directions))[0]
    reach = np.maximum(np.abs(directions.T @ centred).max(axis=1), COARSE)
    weights = directions.T * (TOP / 2 / reach)[:, None]
    return neurons.rounded(weights, TOP / 2 - weights @ x.mean(axis=1))


def _random(encoding: Encoding, x: np.ndarray, count: int, seed: int) -> Dense:
    """Straight-sided sigmoids that are blind to the targets, for what the sample did not show."""
    network = Network(hidden=count, seed=seed)
    drawn = draw_layer(x[: encoding.width] / COARSE, encoding.groups, None, network)
    shifts = drawn.shifts[0] + 4  # a node then saturates at a pre-activation of ±4
    weights = np.zeros((count, len(x)), np.int8)
    weights[:, : encoding.width] = drawn.weights[0, :, :-1]
    return Dense(weights, drawn.biases[0] + (64 << shifts.astype(np.int64)), shifts)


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
