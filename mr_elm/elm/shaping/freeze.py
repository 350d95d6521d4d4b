"""Make the frozen spec from a sample: column statistics, hidden layer and precision."""

from dataclasses import replace

import numpy as np

from mr_elm import limits
from mr_elm.elm.activations import PEAK
from mr_elm.elm.encoding import KNOWN_VALUES, Category, Encoding, Inputs, Number
from mr_elm.elm.hashing import fingerprints
from mr_elm.elm.hidden import Layer
from mr_elm.elm.network import Network
from mr_elm.elm.rows import Labels, Rows
from mr_elm.elm.shaping.draw import draw_layer, with_precision
from mr_elm.elm.side import variety
from mr_elm.elm.spec import Schema, Spec
from mr_elm.elm.threads import one_thread
from mr_elm.errors import DataError

LAYER_ROWS = 2048  # sample rows that shape the hidden layer
LAYER_CELLS = 2**24  # fewer do in a very wide table, to bound the memory
WILD = 100  # a value this many typical deviations from the median moves no statistic
HUGE = 1e18  # from here on, a column's only one or two such values are taken for fill values
PROBE_NODES, PROBE_ROWS = 128, 512  # the trial that chooses the precision: about a millisecond
DROWNED = 0.25  # narrow precision may drown this share of the trial's directions
CLEAN = 0.01  # a real target is smooth if the trial leaves less than this share of its variance


@one_thread
def freeze(schema: Schema, sample: Rows, network: Network) -> Spec:
    """The spec depends on the sample's cells, not on the order or names of its columns."""
    numbers = sorted(
        ((_number(n, x), x) for n, x in zip(schema.numbers, sample.numbers, strict=True)),
        key=lambda pair: (pair[0].centre, pair[0].scale, (pair[1][:256] + 0.0).tobytes()),
    )
    categories = sorted(
        ((_category(n, x), x) for n, x in zip(schema.categories, sample.categories, strict=True)),
        key=lambda pair: (pair[0].values, [pair[1].names[i] for i in pair[1].codes[:256]]),
    )
    encoding = Encoding(tuple(n for n, _ in numbers), tuple(c for c, _ in categories))
    _check_size(encoding, network)
    schema = replace(
        schema,
        numbers=tuple(number.name for number in encoding.numbers),
        categories=tuple(category.name for category in encoding.categories),
    )
    values = np.array([x for _, x in numbers], np.float64).reshape(-1, len(sample))
    sample = Rows(values, [x for _, x in categories], sample.targets)
    keys = [fingerprints(encoding.encode(part).grid, part) for part in sample.blocks(LAYER_ROWS)]
    count = min(LAYER_ROWS, LAYER_CELLS // encoding.width)
    sample = sample.take(np.argsort(np.concatenate(keys))[:count])
    inputs = encoding.encode(sample)
    layer = draw_layer(inputs.dense(encoding.width), encoding.groups, sample.targets, network)
    if not layer.is_exact():
        raise DataError("The table has too many columns for exact sums. Leave some out.")
    precision = network.precision
    if precision == "auto":
        trial = sample.take(slice(PROBE_ROWS))
        real = trial.targets if schema.task == "regress" else None
        precision = "wide" if _needs_wide(layer, encoding.encode(trial), real) else "narrow"
    reals = (
        sample.targets
        if schema.task == "regress" and isinstance(sample.targets, np.ndarray)
        else ()
    )
    bits = variety([*reals, *inputs.grid, *(column.codes for column in sample.categories)])
    return Spec(schema, encoding, with_precision(layer, precision), bits)


def _check_size(encoding: Encoding, network: Network) -> None:
    width = encoding.width
    if width > limits.INPUTS or width * network.hidden * network.members > limits.CELLS:
        raise DataError(
            f"The columns expand to {width:,} inputs. The limits are {limits.INPUTS:,} inputs, and "
            f"{limits.CELLS:,} for inputs × nodes × members. Leave columns out, or use fewer nodes."
        )


def _number(name: str, column: np.ndarray) -> Number:
    """The mean and standard deviation, without the wild values that corrections exist to remove."""
    flagged = bool(np.isnan(column).any())
    values = np.sort(column[np.abs(column) < 1e307]).astype(np.float64) + 0.0
    huge = np.abs(values) >= HUGE
    if huge.any() and not huge.all() and len(np.unique(values[huge])) <= 2:
        values = values[~huge]
    if not len(values):
        return Number(name, 0.0, 0.0, flagged)
    median = float(values[len(values) // 2])
    deviations = values - median
    sizes = np.sort(np.abs(deviations[deviations != 0]))
    if not len(sizes):
        return Number(name, median, 0.0, flagged)
    typical = float(sizes[(len(sizes) - 1) // 2])
    tame = deviations[np.abs(deviations) / WILD <= typical] / typical
    spread = max(float(tame.std()), 1.0)  # a sparse or 0/1 column is not blown up
    return Number(name, median + float(tame.mean()) * typical, spread * typical, flagged)


def _category(name: str, column: Labels) -> Category:
    counts = np.bincount(column.codes, minlength=len(column.names))
    ranked = sorted(zip(-counts, column.names, strict=True))[:KNOWN_VALUES]
    return Category(name, tuple(sorted(value for count, value in ranked if count)))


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
