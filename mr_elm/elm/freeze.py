"""Make the frozen spec from a sample: column statistics, hidden layer and precision."""

from dataclasses import replace

import numpy as np

from mr_elm import limits
from mr_elm.elm.activations import PEAK
from mr_elm.elm.draw import draw_layer, with_precision
from mr_elm.elm.encoding import Category, Encoding, Inputs, Number
from mr_elm.elm.hashing import fingerprints
from mr_elm.elm.hidden import Layer
from mr_elm.elm.options import Network
from mr_elm.elm.rows import Labels, Rows
from mr_elm.elm.spec import Schema, Spec
from mr_elm.errors import DataError

KNOWN_VALUES = 128  # the most frequent values of a category column get a slot each
LAYER_ROWS = 2048  # sample rows that shape the hidden layer
WILD = 100  # a value this many typical deviations from the median moves no statistic
DROWNED = 0.01  # narrow precision is chosen when rounding drowns a smaller share of directions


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
    inputs = encoding.encode(sample.take(np.argsort(np.concatenate(keys))[:LAYER_ROWS]))
    layer = draw_layer(inputs.dense(encoding.width), encoding.groups, network)
    if not layer.is_exact():
        raise DataError("The table has too many columns for exact sums. Leave some out.")
    precision = network.precision
    if precision == "auto":
        precision = "narrow" if _drowned_share(layer, inputs) < DROWNED else "wide"
    return Spec(schema, encoding, with_precision(layer, precision))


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
    if not len(values):
        return Number(name, 0.0, 1.0, flagged)
    median = float(values[len(values) // 2])
    deviations = values - median
    sizes = np.sort(np.abs(deviations[deviations != 0]))
    if not len(sizes):
        return Number(name, median, abs(median) or 1.0, flagged)
    typical = float(sizes[(len(sizes) - 1) // 2])
    tame = deviations[np.abs(deviations) / WILD <= typical] / typical
    spread = 1.0 if sizes[0] == sizes[-1] else float(tame.std())  # two values: a one-hot column
    return Number(name, median + float(tame.mean()) * typical, spread * typical, flagged)


def _category(name: str, column: Labels) -> Category:
    counts = np.bincount(column.codes, minlength=len(column.names))
    ranked = sorted(zip(-counts, column.names, strict=True))[:KNOWN_VALUES]
    return Category(name, tuple(sorted(value for count, value in ranked if count)))


def _drowned_share(layer: Layer, inputs: Inputs) -> float:
    """The mean of ν/(s+ν) over the eigenvalues s of HᵀH/N, with ν the noise of narrow rounding.

    It is estimated on the first nodes of the first member, far fewer than the rows.
    """
    rows = inputs.grid.shape[1]
    h = next(layer.hidden(inputs, min(layer.size, 512, max(rows // 4, 1))))[1:] / PEAK["wide"]
    noise = 1 / (12 * PEAK["narrow"] ** 2)
    return float(np.mean(noise / (np.linalg.eigvalsh(h @ h.T / rows) + noise)))
