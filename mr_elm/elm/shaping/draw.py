"""Draw a random hidden layer that suits the sample, and round it to integers.

The sample only shapes the odds of the draw. Nothing is fitted to it, so its rows are as good as
new to the solver, and GCV stays honest.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mr_elm.elm.activations import KINDS, tabulate
from mr_elm.elm.encoding import SPARE
from mr_elm.elm.hidden import COARSE, SMOOTH_NODES, Layer
from mr_elm.elm.network import Network
from mr_elm.elm.rows import Labels

REACH = 8  # scale units: a sample value further out shapes the layer as if it lay here
BATCH = 256  # nodes drawn at a time, which bounds the memory
SPREAD_ROWS = 256  # enough to measure a node's spread within about 5%
TARGET_BINS = 6  # a real target counts by its rank, so that wild values do not matter
MOST_TARGETS = 8  # relevance is judged on so many targets at most, which bounds the time
BASE_ODDS = 0.04  # of a column that says nothing by itself: it may matter with others, or later
FAN_IN_POWER = 0.75  # 1 would make the number of columns log-uniform; less leans to more
GAIN_OCTAVES = (-0.25, 2.0)  # a node's pre-activation has a spread of 2 to such a power
STEEP_OCTAVES = 1.5  # added to that, divided by the columns read: thresholds need steep nodes
WIDTH_OCTAVES = (-3.0, 1.0)  # an RBF node's b, from the mean squared distance between two rows
JITTER = 0.25  # in spreads: nodes must also be steep between the values of a discrete column
UNSEEN = 0.125  # the slots of unknown categories weigh less, so that one reads as the average
STRETCH = 3  # an RBF centre lies at most this many times as far out as its row, to stay in reach
MOST_SHIFT = {False: 10, True: 20}  # additive, RBF; the first keeps narrow products in float32
WEIGHT_BUDGET = 4096  # so does this bound on the sum of an additive node's integer weights


class Slots(NamedTuple):
    """Those of one category column."""

    seen: np.ndarray
    unseen: np.ndarray
    shares: np.ndarray  # of the rows, for each slot that is seen


def draw_layer(
    sample: np.ndarray, groups: np.ndarray, targets: Labels | np.ndarray | None, network: Network
) -> Layer:
    """A wide layer. `sample` is (slots, n) in scale units; `groups` gives each slot's column."""
    sample = sample.clip(-REACH, REACH)
    odds = _column_odds(sample, groups, targets)
    categories = _categories(sample, groups)
    distance = max(2 * float(sample.var(axis=1).sum()), 1.0)
    radial = np.resize([kind == "rbf" for kind in network.kinds], network.size)
    gains = np.resize([KINDS[kind].gain for kind in network.kinds], network.size)
    detail = np.sqrt(np.minimum(np.arange(network.size) / SMOOTH_NODES, 1))
    shape = (network.networks, network.size)
    weights = np.zeros((*shape, len(groups) + 1), np.int8)
    biases, shifts = np.zeros(shape, np.int64), np.zeros(shape, np.int8)
    for member in range(network.networks):
        rng = np.random.default_rng([network.seed, member])
        for top in range(0, network.size, BATCH):
            nodes = np.arange(top, min(top + BATCH, network.size))
            if len(part := nodes[~radial[nodes]]):
                drawn = _additive(rng, sample, groups, odds, categories, gains[part], detail[part])
                weights[member, part, :-1], biases[member, part], shifts[member, part] = drawn
            if len(part := nodes[radial[nodes]]):
                drawn = _radial(rng, sample, odds[groups], distance, detail[part])
                weights[member, part], biases[member, part], shifts[member, part] = drawn
    blank = Layer(network.kinds, "", (), np.empty(0), weights, biases, shifts)
    return with_precision(blank, "wide")


def with_precision(layer: Layer, precision: str) -> Layer:
    tables, units = zip(*(tabulate(kind, precision) for kind in layer.kinds), strict=True)
    return replace(layer, precision=precision, tables=np.stack(tables), units=units)


def _categories(sample: np.ndarray, groups: np.ndarray) -> list[Slots]:
    columns = (np.flatnonzero(groups == g) for g in np.flatnonzero(np.bincount(groups) >= SPARE))
    used, shares = np.count_nonzero(sample, axis=1) > 0, sample.mean(axis=1)
    return [Slots(s[used[s]], s[~used[s]], shares[s[used[s]]]) for s in columns]


def _column_odds(
    sample: np.ndarray, groups: np.ndarray, targets: Labels | np.ndarray | None
) -> np.ndarray:
    """How much the nodes favour each column: by its correlation with the targets, at most 1."""
    if isinstance(targets, np.ndarray):
        cuts = np.arange(1, TARGET_BINS) * sample.shape[1] // TARGET_BINS
        splits = [_rank_bins(target, cuts) for target in targets[:MOST_TARGETS]]
    else:
        splits = [targets.codes] if targets else []
    shares = np.zeros(len(sample))
    for values in (sample, np.abs(sample)):  # the second sees a U shape
        centred = values - values.mean(axis=1, keepdims=True)
        for codes in splits:
            shares = np.maximum(shares, _explained(centred, codes))
    odds = BASE_ODDS + np.sqrt(np.bincount(groups, shares).clip(0, 1))
    varies = np.bincount(groups, np.ptp(sample, axis=1)) > 0
    odds[~varies] = odds.mean()  # nothing is known against it
    return odds / odds.max()


def _rank_bins(target: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """A value that lies on an edge has a bin of its own, so that a rare 0 or 1 stands apart."""
    edges = np.sort(target)[cuts]
    return np.searchsorted(edges, target, "left") + np.searchsorted(edges, target, "right")


def _explained(centred: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The share of each slot's variance that lies between the codes, less what chance gives."""
    members = codes == np.flatnonzero(np.bincount(codes))[:, None]
    between = np.square(centred @ members.T.astype(np.float64)) @ (1 / members.sum(axis=1))
    free, tries = len(members) - 1, np.log(len(centred) + 1)
    chance = free + 2 * np.sqrt(free * tries) + 2 * tries  # Laurent and Massart's bound on χ²
    return between / (np.einsum("sn,sn->s", centred, centred) + 1e-9) - chance / len(codes)


def _additive(
    rng: np.random.Generator,
    sample: np.ndarray,
    groups: np.ndarray,
    odds: np.ndarray,
    categories: list[Slots],
    gains: np.ndarray,
    detail: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each node reads between one column and all. Its steep part lies near a sample row."""
    count = len(gains)
    fan_in = ((len(odds) + 1.0) ** rng.random(count) ** FAN_IN_POWER).astype(int).clip(1, len(odds))
    arrivals = rng.standard_exponential((count, len(odds))) / odds
    chosen = arrivals <= np.sort(arrivals)[np.arange(count), fan_in - 1, None]
    real = rng.standard_normal((count, len(groups))) * (chosen * np.sqrt(odds))[:, groups]
    for seen, unseen, shares in categories:
        real[:, seen] -= (real[:, seen] @ shares)[:, None]
        real[:, unseen] *= UNSEEN
    real /= np.abs(real).max(axis=1, keepdims=True)

    spreads = (real @ sample[:, :SPREAD_ROWS]).std(axis=1)
    idle = spreads < 1e-6  # such a node waits for later rows, which may lie anywhere
    octaves = rng.uniform(GAIN_OCTAVES[0], GAIN_OCTAVES[1] + STEEP_OCTAVES / fan_in)
    gains = gains * 2 ** (octaves * detail)
    real *= (gains / np.where(idle, 1, np.maximum(spreads, 1 / REACH)))[:, None]

    sizes = np.abs(real)
    room = np.minimum(127 / sizes.max(axis=1), WEIGHT_BUDGET / sizes.sum(axis=1))
    weights, shifts = _round(real, np.maximum(room, 4 / sizes.max(axis=1)), radial=False)
    anchors = sample[:, rng.integers(sample.shape[1], size=count)]
    offsets = rng.standard_normal(count) * gains * np.where(idle, REACH * JITTER, JITTER)
    biases = np.ldexp(offsets, shifts) - np.einsum("ls,sl->l", weights, anchors)
    return weights, np.rint(biases * COARSE), shifts


def _radial(
    rng: np.random.Generator,
    sample: np.ndarray,
    odds: np.ndarray,
    distance: float,
    detail: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The expansion of −‖x−a‖²/b, with a near a row of the sample.

    Centres differ least in the columns of least odds, whose effect then cancels between nodes.
    """
    middle = sample[:, :SPREAD_ROWS].mean(axis=1)
    centres = sample.T[rng.integers(sample.shape[1], size=len(detail))] - middle
    centres += rng.normal(0, JITTER, centres.shape)
    centres = middle + centres * np.sqrt(odds / odds.mean()).clip(0, STRETCH)
    narrowest, widest = WIDTH_OCTAVES
    widths = distance * 2 ** (widest - (widest - narrowest) * rng.random(len(detail)) * detail)
    real = np.hstack([2 * centres, -np.ones((len(detail), 1))]) / widths[:, None]
    weights, shifts = _round(real, 127 / np.abs(real).max(axis=1), radial=True)
    weights[:, -1] = np.minimum(weights[:, -1], -1)
    biases = np.square(weights[:, :-1]).sum(axis=1) / (4 * weights[:, -1])
    return weights, np.rint(biases * COARSE), shifts


def _round(real: np.ndarray, room: np.ndarray, radial: bool) -> tuple[np.ndarray, np.ndarray]:
    """Seven bits a weight are plenty, since any draw is as good as its neighbour."""
    shifts = np.floor(np.log2(room)).clip(0, MOST_SHIFT[radial]).astype(np.int8)
    return np.rint(real * np.ldexp(1.0, shifts)[:, None]).clip(-127, 127), shifts
