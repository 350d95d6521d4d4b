"""The fitted layer: its arithmetic, its validation, and what it learns with no options."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import log_loss, roc_auc_score
from threadpoolctl import threadpool_limits

from mr_elm import ELMClassifier, ELMRegressor, OSELMRegressor
from mr_elm.elm import kernels
from mr_elm.elm.hashing import fingerprints
from mr_elm.elm.rows import Labels, Rows
from mr_elm.elm.solve import solve
from mr_elm.elm.spec import Spec
from mr_elm.elm.validation import is_held_out
from tests.support import spec_for, sums_of


def mixed(count, seed=0):
    """A smooth part, a threshold, a category of 60 values and some missing cells."""
    rng = np.random.default_rng(seed)
    x, codes = rng.normal(size=(4, count)), rng.integers(60, size=count)
    y = x[0] * x[1] + 2 * (x[2] > 0.7) + np.sin(codes) + rng.normal(0, 0.3, count)
    x[3, ::17] = np.nan
    return Rows(x, [Labels.of([f"v{code}" for code in codes])], y[None])


def ordered(spec, rows):
    order = [int(name[1:]) for name in spec.schema.numbers]
    return Rows(rows.numbers[order], rows.categories, rows.targets)


@pytest.fixture(scope="module")
def spec():
    return spec_for(mixed(3000))


def hidden(spec, rows):
    return next(spec.layer.hidden(spec.encoding.encode(rows)))


def rmse(guesses, truth):
    return float(np.sqrt(np.mean((guesses - truth) ** 2)))


def test_the_nodes_equal_their_definition_in_plain_integers(spec):
    rows, layer = ordered(spec, mixed(200, seed=1)), spec.layer
    rows.numbers[:, :3] = [1e300, -1e300, 40]
    inputs = spec.encoding.encode(rows)
    x = layer.transform.apply(inputs).astype(np.int64)

    def dense(nodes, values):
        total = nodes.weights.astype(np.int64) @ values + nodes.biases[:, None]
        return (total >> nodes.shifts[:, None]).clip(0, 127)

    first = dense(layer.first, x)
    second = dense(layer.second, first[: layer.second.weights.shape[1]])
    branches, rules = [np.ones(len(rows), bool)], layer.rules
    for parent, column, threshold, above in zip(
        rules.parents, rules.inputs, rules.thresholds, rules.above, strict=True
    ):
        taken = (x[column] > threshold) == above
        branches += [branches[parent] & taken, branches[parent] & ~taken]
    nodes = layer.value_nodes[0][inputs.places[0]]
    values = nodes == np.arange(layer.binary - len(rules))[:, None]
    assert min(map(len, (first, second, values, rules))) > 20
    expected = np.vstack([branches[0], second, first, values, *branches[1::2]])
    assert np.array_equal(hidden(spec, rows), expected)
    assert np.array_equal(hidden(spec, rows.take(slice(5, 6))), expected[:, 5:6])


@pytest.mark.parametrize("usable", [True, False])
def test_the_sums_are_the_same_on_any_kernel_and_in_any_blocks(spec, monkeypatch, usable):
    rows = ordered(spec, mixed(5000, seed=2))
    h = hidden(spec, rows).astype(np.float64)
    if not usable:
        monkeypatch.setattr(kernels, "_int8_is_usable", lambda: False)
        monkeypatch.setattr(kernels, "_bits_are_usable", lambda: False)
    whole = sums_of(spec, rows)
    assert np.array_equal(whole.u[0, 0], (h @ h.T)[np.triu_indices(len(h))])
    other = ordered(spec, mixed(70, seed=3))
    parts = sums_of(spec, rows.take(slice(1234)), other) + sums_of(spec, other, sign=-1)
    parts += sums_of(spec, rows.take(slice(1234, None)))
    assert b"".join(parts.pack()) == b"".join(whole.pack())


def test_a_kernel_that_miscounts_is_found_out():
    class Saturating(kernels.Float32):
        def cross(self, a, b):
            return super().cross(a, b).clip(-(2**15), 2**15 - 1)

    assert kernels._is_right(kernels.Float32())
    assert kernels._is_right(kernels.WithBits(kernels.Float32(), 19))
    assert not kernels._is_right(Saturating())


def test_the_spec_depends_on_neither_the_order_of_rows_nor_the_threads(spec):
    shuffled = mixed(3000).take(np.random.default_rng(0).permutation(3000))
    with threadpool_limits(1):
        again = spec_for(shuffled)
    assert again.digest == spec.digest
    assert Spec.unpack(b"".join(spec.pack())).digest == spec.digest
    assert spec_for(mixed(3000), seed=1).digest != spec.digest


def test_the_validation_error_is_that_of_a_fit_on_the_other_rows(spec):
    rows = ordered(spec, mixed(4000, seed=4))
    held = is_held_out(fingerprints(spec.encoding.encode(rows).grid, rows))
    h, y = hidden(spec, rows)[1:].T * spec.layer.node_units, rows.targets[0]
    solution = solve(spec, sums_of(spec, rows), ridge=30.0)
    other = Ridge(30.0).fit(h[~held], y[~held])
    assert solution.validation_error == pytest.approx(rmse(other.predict(h[held]), y[held]), 1e-3)
    expected = Ridge(30.0).fit(h, y).predict(h)
    np.testing.assert_allclose(solution.outputs(spec, rows)[:, 0], expected, atol=1e-8)


@pytest.mark.parametrize(
    ("count", "options", "name"),
    [
        (999, {}, "random"),
        (1000, {}, "fitted"),
        (1000, {"hidden": 50}, "random"),
        (1000, {"members": 1}, "random"),
        (1000, {"precision": "wide"}, "random"),
        (1, {"layer": "fitted"}, "fitted"),
        (30, {"layer": "fitted", "hidden": 1}, "fitted"),
        (1000, {"layer": "fitted", "hidden": 100}, "fitted"),
    ],
)
def test_the_options_and_the_rows_choose_the_layer(count, options, name):
    spec = spec_for(rows := mixed(count), **options)
    assert spec.layer.name == name
    assert spec.layer.size <= options.get("hidden", 5000)
    rows = ordered(spec, rows)
    assert np.isfinite(solve(spec, sums_of(spec, rows)).outputs(spec, rows)).all()


def test_skewed_numbers_cost_no_accuracy():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(6000, 4))
    y = np.sin(2 * z[:, 0]) + z[:, 1] * (z[:, 2] > 0) + rng.normal(0, 0.3, len(z))
    plain, skewed, boosted = (
        rmse(model.fit(x[:4000], y[:4000]).predict(x[4000:]), y[4000:])
        for model, x in (
            (ELMRegressor(), z),
            (ELMRegressor(), np.exp(3 * z)),
            (HistGradientBoostingRegressor(random_state=0), z),
        )
    )
    assert skewed < 1.05 * min(plain, boosted)


@pytest.mark.parametrize("numbers", [0, 2])
def test_a_thousand_categories_do_as_well_as_a_logistic_regression(numbers):
    """With no numbers, equal rows are separate events, and may not be held out together."""
    rng = np.random.default_rng(0)
    codes, x = rng.integers(1000, size=30_000), rng.normal(size=(30_000, numbers))
    y = rng.normal(0, 1.3, 1000)[codes] + x.sum(axis=1) / 2 + rng.logistic(size=len(x)) > 0
    table = pd.DataFrame(x).add_prefix("x").assign(shop=[f"shop {code}" for code in codes])
    hot = pd.get_dummies(table, sparse=True).astype(pd.SparseDtype(float, 0)).sparse.to_coo()
    ours, theirs = (
        model.fit(data[:24_000], y[:24_000]).predict_proba(data[24_000:])[:, 1]
        for model, data in ((ELMClassifier(), table), (LogisticRegression(), hot.tocsr()))
    )
    assert roc_auc_score(y[24_000:], ours) > roc_auc_score(y[24_000:], theirs) - 0.01
    assert log_loss(y[24_000:], ours) < 1.03 * log_loss(y[24_000:], theirs)


@pytest.mark.parametrize("options", [{}, {"hidden": 200}])
def test_a_rare_class_gets_safe_probabilities(options):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(24_000, 5))
    y = 1.5 * x[:, 0] + (x[:, 1] > 1) + rng.logistic(size=len(x)) > 5.7
    ours, theirs = (
        model.fit(x[:12_000], y[:12_000]).predict_proba(x[12_000:])
        for model in (ELMClassifier(**options), HistGradientBoostingClassifier(random_state=0))
    )
    assert 0.005 < y.mean() < 0.02
    assert ours.min() > 1e-5
    assert log_loss(y[12_000:], ours) < 1.05 * log_loss(y[12_000:], theirs)


def test_classes_that_arrive_later_are_learned_with_sane_probabilities():
    rng = np.random.default_rng(0)
    y = rng.integers(8, size=6000)
    x = rng.normal(size=(8, 6))[y] + rng.normal(0, 0.6, (len(y), 6))
    first, later = (np.flatnonzero(side[:4000]) for side in (y < 4, y >= 4))
    model = ELMClassifier().fit(x[first], y[first]).partial_fit(x[later], y[later])
    best = LogisticRegression().fit(x[:4000], y[:4000])
    ours, theirs = (log_loss(y[4000:], m.predict_proba(x[4000:])) for m in (model, best))
    assert ours < 1.3 * theirs


@pytest.mark.filterwarnings("ignore:These rows differ")
@pytest.mark.parametrize("options", [{}, {"hidden": 300}])
def test_a_positive_heavy_tailed_target_gets_no_negative_amounts(options):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 3))
    y = np.exp(1.5 * x[:, 0] + rng.normal(size=len(x)))
    model = ELMRegressor(**options).fit(x[:2000], y[:2000])
    assert model.predict(x[2000:]).min() >= 0
    assert model.partial_fit(x[2000:], -y[2000:] - 50).predict(x).min() < 0


@pytest.mark.filterwarnings("ignore:These rows differ")
@pytest.mark.parametrize("model", [ELMRegressor(), OSELMRegressor(hidden=100, nodes="relu")])
def test_inputs_far_outside_the_sample_give_outputs_near_the_targets(model):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 3))
    y = 110 + 8 * x[:, 0] + rng.normal(size=len(x))
    guesses = model.fit(x, y).predict(rng.normal(size=(200, 3)) * 10.0 ** rng.integers(9, size=3))
    margin = np.ptp(y) / 2
    assert y.min() - margin < guesses.min() < guesses.max() < y.max() + margin


def test_a_wide_linear_table_is_level_with_a_linear_model():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6000, 300))
    y = x @ rng.normal(size=300) / 5 + rng.logistic(size=len(x)) / 2 > 0
    ours, theirs = (
        model.fit(x[:4000], y[:4000]).score(x[4000:], y[4000:])
        for model in (ELMClassifier(), RidgeClassifier(100))
    )
    assert ours > theirs - 0.015
