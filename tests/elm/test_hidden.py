"""The integer layer follows the textbook formulas, and no block can change a row's values."""

import numpy as np
import pytest

from mr_elm.elm.activations import KINDS
from mr_elm.elm.hashing import fingerprints, mix
from mr_elm.elm.hidden import COARSE
from mr_elm.elm.rows import Labels, Rows
from tests.support import spec_for

RNG = np.random.default_rng(0)
ROWS = Rows(
    RNG.normal(size=(4, 700)), [Labels.of(RNG.choice(list("pqr"), 700))], np.zeros((1, 700))
)
TEXTBOOK = {
    "sigmoid": lambda p: 1 / (1 + np.exp(-p)),
    "tanh": np.tanh,
    "sine": np.sin,
    "hardlim": lambda p: (p >= 0) * 1.0,
    "relu": lambda p: np.maximum(p, 0),
    "linear": lambda p: p,
    "rbf": np.exp,
}


def hidden(spec, rows):
    return next(spec.layer.hidden(spec.encoding.encode(rows)))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("precision", "tolerance"), [("narrow", 0.04), ("wide", 1e-4)])
def test_nodes_follow_their_formulas(kind, precision, tolerance):
    spec = spec_for(ROWS, hidden=30, nodes=kind, precision=precision)
    layer, x = spec.layer, spec.encoding.encode(ROWS).dense(spec.encoding.width)
    x = np.vstack([x, np.square(x).sum(axis=0)])
    p = (layer.weights[0] @ x + layer.biases[0][:, None] / COARSE) / 2.0 ** layer.shifts[0][:, None]
    ratio = hidden(spec, ROWS)[1:] * layer.node_units[:, None] - TEXTBOOK[kind](p)
    assert np.quantile(np.abs(ratio - np.median(ratio)), 0.95) < tolerance
    assert kind != "rbf" or p.max() < 1e-3


@pytest.mark.parametrize("precision", ["narrow", "wide"])
def test_a_row_has_the_same_values_in_any_company(precision):
    spec = spec_for(ROWS, hidden=300, nodes=",".join(KINDS), precision=precision)
    wild = Rows(
        np.array([[1e300], [-1e300], [np.nan], [np.inf]]), [Labels.of(["new"])], np.zeros((1, 1))
    )
    together = hidden(spec, ROWS)
    assert np.array_equal(hidden(spec, Rows.join([ROWS, wild]))[:, :-1], together)
    assert np.array_equal(hidden(spec, ROWS.take(slice(5, 6))), together[:, 5:6])


def test_fingerprints_tell_rows_apart():
    spec = spec_for(ROWS, hidden=2)

    def prints(numbers, category, target):
        rows = Rows(
            np.array(numbers, float)[:, None], [Labels.of([category])], np.array([[target]])
        )
        return int(fingerprints(spec.encoding.encode(rows).grid, rows)[0])

    base = prints([1, 2, 3, 4], "p", 0.0)
    assert prints([1, 2, 3, 4], "p", -0.0) == base
    others = [
        prints([2, 1, 3, 4], "p", 0.0),
        prints([1.001, 2, 3, 4], "p", 0.0),
        prints([1, 2, 3, 4], "q", 0.0),
        prints([1, 2, 3, 4], "p", 5e-324),
    ]
    assert len({base, *others}) == 5


@pytest.mark.parametrize("columns", [1, 50, 5000])
def test_fingerprints_equal_those_of_plain_integers(columns):
    grid = np.random.default_rng(0).integers(-(2**26), 2**26, (columns, 4))
    grid[:, :2] = 2**26, 2**26 - 1
    multipliers = mix(np.arange(1, columns + 1, dtype=np.uint64)) | 1
    totals = multipliers.astype(object) @ grid.astype(object) % 2**64
    found = fingerprints(grid.astype(np.float64), Rows(grid))
    assert found.tolist() == mix(totals.astype(np.uint64)).tolist()
