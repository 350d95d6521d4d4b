"""Weighted sums, against Python's integers and scikit-learn's ridge regression."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from mr_elm.elm import kernels, weighted
from mr_elm.elm.network import Network
from mr_elm.elm.predictions import probabilities
from mr_elm.elm.rows import Labels, Rows
from mr_elm.elm.schema import Schema
from mr_elm.elm.shaping.freeze import freeze
from mr_elm.elm.solve import solve
from mr_elm.elm.sums import to_integers
from mr_elm.elm.weights import rounded
from tests.support import spec_for, sums_of

NETWORKS = [
    {"hidden": 30, "precision": "narrow"},
    {"hidden": 30, "precision": "wide"},
    {"hidden": 20, "members": 3},
    {"hidden": 300, "layer": "fitted"},
]
EVERY_NETWORK = pytest.mark.parametrize("network", NETWORKS, ids=str)
BOTH_TASKS = pytest.mark.parametrize("task", ["regress", "classify"])


def made(count, task, weights=None, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(4, count))
    y = np.sin(2 * x[0]) + x[1] * x[2] + rng.normal(size=count) / 2
    targets = y[None] if task == "regress" else Labels(["a", "b", "c"], np.digitize(y, [-0.5, 1]))
    return Rows(x, [], targets, None if weights is None else rounded(weights))


def weighted_spec(rows, task, network):
    numbers = ("x0", "x1", "x2", "x3")
    schema = Schema((*numbers, "t"), numbers, (), ("t",), task).with_weight("w")
    return freeze(schema, rows, Network(**network))


def answers(spec, solution, rows):
    outputs = solution.outputs(spec, rows)
    return outputs if not solution.classes else probabilities(spec, solution, outputs)


@pytest.mark.parametrize("peak", [127, 2**20])
@pytest.mark.parametrize("distinct", [3, 200])
def test_products_are_those_of_whole_numbers(peak, distinct, monkeypatch):
    monkeypatch.setattr(weighted, "BAND", 4)
    rng = np.random.default_rng(0)
    h = rng.integers(-peak, peak + 1, (10, 500)).astype(np.int8 if peak == 127 else float)
    choices = np.r_[0, 1e12, 10 ** rng.uniform(-15, 12, distinct)]
    weights = rounded(rng.choice(choices, 500))
    whole = np.array([int(Fraction(w) * 2**48) for w in weights], object)
    plain = (h.astype(int).astype(object) * whole) @ h.astype(int).astype(object).T
    gram = weighted.gram(kernels.fastest(peak == 127), h, weights)
    assert to_integers(gram).tolist() == plain[np.triu_indices(10)].tolist()
    assert to_integers(weighted.cross(h[:3], h, weights)).tolist() == plain[:3].tolist()


@pytest.mark.parametrize("peak", [127, 2**20])
def test_the_longest_block_of_the_largest_values_is_exact(peak):
    count, factor = kernels.LONG_BLOCK - 1, (2**24 - 1) * 4
    h = np.full((2, count), peak - (peak > 127), np.int8 if peak == 127 else float)
    weights = np.full(count, factor / 2**24)
    expected = int(h[0, 0]) ** 2 * count * factor << 24
    assert to_integers(weighted.cross(h, h, weights))[0, 1] == expected


@EVERY_NETWORK
@BOTH_TASKS
def test_a_weight_of_three_predicts_as_three_copies_and_zero_as_none(network, task):
    counts = np.random.default_rng(1).integers(4, size=1500)
    rows = made(1500, task, counts.astype(float))
    copies = replace(rows, weights=None).take(np.repeat(np.arange(1500), counts))
    spec = weighted_spec(rows, task, network)
    once, repeated = sums_of(spec, rows), sums_of(spec, copies)
    assert (once.rows, repeated.rows) == (1500, counts.sum())
    assert once.digest(spec) == repeated.digest(spec)
    for ridge in ("auto", 0.3):
        found = [answers(spec, solve(spec, sums, ridge), rows) for sums in (once, repeated)]
        assert np.array_equal(*found)


@EVERY_NETWORK
@BOTH_TASKS
def test_rows_come_and_go_exactly_in_any_order(network, task):
    rows = made(1200, task, np.random.default_rng(2).lognormal(0, 4, 1200))
    spec = weighted_spec(rows, task, network)
    first, second = rows.take(slice(701)), rows.take(slice(None, 700, -1))
    whole = sums_of(spec, rows)
    assert b"".join(whole.pack()) == b"".join((sums_of(spec, second) + sums_of(spec, first)).pack())
    left = whole + sums_of(spec, second, sign=-1)
    assert b"".join(left.pack()) == b"".join(sums_of(spec, first).pack())


@EVERY_NETWORK
def test_the_solution_is_scikit_learns(network):
    rows = made(1200, "regress", np.random.default_rng(3).lognormal(-3, 1, 1200))
    spec = weighted_spec(rows, "regress", network)
    solution = solve(spec, sums_of(spec, rows), 0.2)
    expected = []
    for h in spec.layer.hidden(spec.encoding.encode(rows)):
        nodes = h[1:].T * spec.layer.node_units
        expected.append(Ridge(0.2).fit(nodes, rows.targets[0], rows.weights).predict(nodes))
    errors = np.mean(expected, axis=0) - rows.targets[0]
    assert solution.outputs(spec, rows)[:, 0] == pytest.approx(np.mean(expected, axis=0), abs=1e-7)
    error = np.sqrt(np.average(errors**2, weights=rows.weights))
    assert solution.error == pytest.approx(error, rel=0.03 if "members" in network else 1e-7)


@EVERY_NETWORK
@BOTH_TASKS
def test_the_overall_scale_of_the_weights_does_not_matter(network, task):
    weights, found = np.random.default_rng(4).integers(50, 150, 1500) / 128, []
    for scale in (1, 2**-20, 2**20):
        rows = made(1500, task, weights * scale)
        spec = weighted_spec(rows, task, network)
        found.append(answers(spec, solve(spec, sums_of(spec, rows)), rows))
    assert found[1] == pytest.approx(found[0], abs=1e-6)
    assert found[2] == pytest.approx(found[0], abs=1e-6)


@EVERY_NETWORK
@BOTH_TASKS
def test_plain_sums_become_those_of_rows_that_weigh_one(network, task):
    rows = made(1100, task)
    plain = spec_for(rows, task, **network)
    spec = replace(plain, schema=plain.schema.with_weight("w"))
    widened = weighted.as_weighted(sums_of(plain, rows))
    assert b"".join(widened.pack()) == b"".join(sums_of(spec, rows).pack())
    before, after = solve(plain, sums_of(plain, rows)), solve(spec, widened)
    assert answers(spec, after, rows) == pytest.approx(answers(plain, before, rows), abs=1e-9)


def test_a_fitted_layer_is_shaped_for_the_rows_that_weigh():
    """Nine rows in ten weigh next to nothing, and follow another rule with larger targets."""
    rng = np.random.default_rng(5)
    x = rng.normal(size=(4, 9000))
    heavy = np.arange(9000) % 10 == 0
    y = np.where(heavy, np.sign(x[0]) * np.sign(x[1] - 0.5), 9 * np.sin(3 * x[2]) * x[3])
    rows = Rows(x, [], y[None], rounded(np.where(heavy, 1, 1e-4)))
    errors = []
    for sample in (rows, replace(rows, weights=None)):
        sample, test = sample.take(slice(6000)), rows.take(slice(6000, None, 10))
        spec = weighted_spec(sample, "regress", {"hidden": 600, "layer": "fitted"})
        order = [int(name[1]) for name in spec.schema.numbers]
        train, test = (replace(r, numbers=r.numbers[order]) for r in (rows.take(slice(6000)), test))
        outputs = solve(spec, sums_of(spec, train)).outputs(spec, test)
        errors.append(np.square(outputs.T - test.targets).mean())
    assert errors[0] < errors[1] / 2
