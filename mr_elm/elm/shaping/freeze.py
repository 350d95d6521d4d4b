"""Make the frozen spec from a sample: the columns' encoding, the hidden layer and the link."""

from dataclasses import replace

import numpy as np

from mr_elm import limits
from mr_elm.elm.encoding import Encoding
from mr_elm.elm.fitted import FittedLayer
from mr_elm.elm.hashing import unweighted_fingerprints
from mr_elm.elm.hidden import Layer
from mr_elm.elm.network import Network
from mr_elm.elm.rows import Index, Rows
from mr_elm.elm.schema import Schema
from mr_elm.elm.shaping import columns, resample
from mr_elm.elm.shaping.calibrate import calibrate
from mr_elm.elm.shaping.fit import fit_layer
from mr_elm.elm.shaping.outputs import Outputs
from mr_elm.elm.shaping.random import leave_one_out, random_layer
from mr_elm.elm.side import PLENTY, variety
from mr_elm.elm.spec import Spec
from mr_elm.elm.tally import Counts, net
from mr_elm.elm.validation import HELD_OUT, is_held_out
from mr_elm.errors import DataError

FITTED_ROWS = 1000  # with fewer rows, a fitted layer would mostly memorise them
MOST_ROWS, MOST_CELLS = 2**17, 2**24  # of the sample that a layer is fitted on
RANDOM_ROWS = 2048  # enough to shape a random layer


def wanted_rows(some: Rows) -> int:
    """How large a sample of such rows a fitted layer can use. A very wide table gets fewer."""
    return _rows_within(len(some.numbers) + len(some.categories), MOST_CELLS // 2)


def _rows_within(width: int, cells: int) -> int:
    return max(min(MOST_ROWS, cells // width), RANDOM_ROWS)


def freeze(schema: Schema, sample: Rows, network: Network) -> Spec:
    """The spec depends on the sample's cells, not on the order or names of its columns."""
    sample = resample.weighed(schema, sample)
    fitted = network.kind == "fitted" or (network.kind == "auto" and len(sample) >= FITTED_ROWS)
    originals: Index = slice(None)
    if resample.are_counts(schema, sample, 0 if fitted else RANDOM_ROWS):
        sample, originals = resample.copied(sample, wanted_rows(sample) if fitted else RANDOM_ROWS)
    schema, encoding, sample = _encoded(schema, sample, fitted, unskew=network.kind != "random")
    _check_size(encoding, network)
    keys = _fingerprints(encoding, sample)
    most = min(RANDOM_ROWS, MOST_CELLS // encoding.width)
    if fitted:
        most = _rows_within(encoding.width, MOST_CELLS)
    order = np.argsort(keys)[:most]
    chosen = sample.take(order)
    bits = _variety(schema, encoding, chosen.take(slice(RANDOM_ROWS)))
    chosen, usual = resample.tamed(chosen)
    drawn = resample.draws(chosen)
    shaping = net([Counts.each(keys[originals])])
    outputs = Outputs.of(schema.task, chosen.take(drawn))
    layer: Layer | FittedLayer
    if fitted:
        by_chance = _repeats_by_chance(encoding, chosen, keys[order], bits)
        held = np.arange(len(chosen)) % HELD_OUT == 0 if by_chance else is_held_out(keys[order])
        layer, trial = fit_layer(encoding, chosen.take(drawn), held[drawn], outputs, network)
        ridge = layer.ridge * resample.weight_of_draw(chosen) / usual
        layer = replace(layer, ridge=ridge, holds_out=not by_chance)
    else:
        layer = random_layer(schema, encoding, chosen, network)
        distinct = chosen.take(np.unique(keys[order], return_index=True)[1])
        trial = leave_one_out(layer, encoding, distinct if bits == PLENTY else chosen, outputs)
    schema = replace(schema, usual_weight=usual)
    return Spec(schema, encoding, layer, bits, calibrate(schema.task, outputs, trial), shaping)


def _encoded(
    schema: Schema, sample: Rows, fitted: bool, unskew: bool
) -> tuple[Schema, Encoding, Rows]:
    """The encoding, and the schema and sample with their columns in its order."""
    numbers = sorted(
        (
            (columns.number(name, x, unskew), x)
            for name, x in zip(schema.numbers, sample.numbers, strict=True)
        ),
        key=lambda pair: (pair[0].centre, pair[0].scale, (pair[1][:256] + 0.0).tobytes()),
    )
    categories = sorted(
        (
            (columns.category(name, x, fitted), x)
            for name, x in zip(schema.categories, sample.categories, strict=True)
        ),
        key=lambda pair: (pair[0].values, [pair[1].names[i] for i in pair[1].codes[:256]]),
    )
    encoding = Encoding(tuple(n for n, _ in numbers), tuple(c for c, _ in categories))
    schema = replace(
        schema,
        numbers=tuple(number.name for number in encoding.numbers),
        categories=tuple(category.name for category in encoding.categories),
    )
    values = np.array([x for _, x in numbers], np.float64).reshape(-1, len(sample))
    return schema, encoding, replace(sample, numbers=values, categories=[x for _, x in categories])


def _check_size(encoding: Encoding, network: Network) -> None:
    width = encoding.width
    if width > limits.INPUTS or width * network.size * network.networks > limits.CELLS:
        raise DataError(
            f"The columns expand to {width:,} inputs. The limits are {limits.INPUTS:,} inputs, and "
            f"{limits.CELLS:,} for inputs × nodes × members. Leave columns out, or use fewer nodes."
        )


def _fingerprints(encoding: Encoding, rows: Rows) -> np.ndarray:
    blocks = rows.blocks(RANDOM_ROWS)
    keys = [unweighted_fingerprints(encoding.encode(part).grid, part) for part in blocks]
    return np.concatenate(keys)


def _variety(schema: Schema, encoding: Encoding, rows: Rows) -> float:
    real = schema.task == "regress"
    targets = rows.targets if real and isinstance(rows.targets, np.ndarray) else ()
    codes = (column.codes for column in rows.categories)
    return variety([*targets, *encoding.encode(rows).grid, *codes])


def _repeats_by_chance(encoding: Encoding, rows: Rows, keys: np.ndarray, bits: float) -> bool:
    """Whether equal rows are separate events, as in a table of a few categories, and not copies.

    Holding out all the equals of a row would then hide its inputs' usual target from the fit.
    """
    distinct = len(np.unique(keys))
    if distinct > 0.9 * len(keys):
        return False
    inputs = len(np.unique(_fingerprints(encoding, replace(rows, targets=None))))
    return inputs < 0.9 * distinct or 2**bits < 4 * len(keys)
