"""β against an independent dense float64 ridge fit."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from mr_elm.elm.curve import choose, curve
from mr_elm.elm.moments import Moments
from mr_elm.elm.ridge import CAUTION, Spectrum
from mr_elm.elm.rows import Labels, Rows
from mr_elm.elm.solve import solve
from tests.support import spec_for, sums_of


def regression(count, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(3, count))
    noise = rng.normal(0, 0.1, (2, count))
    return Rows(x, [], np.array([np.sin(x[0]) + x[1], 1e3 * x[2] ** 2 + 5e6]) + noise)


def activations(spec, rows):
    members = spec.layer.hidden(spec.encoding.encode(rows))
    return [h[1:].T * spec.layer.node_units for h in members]


@pytest.mark.parametrize("precision", ["narrow", "wide"])
@pytest.mark.parametrize("count", [15, 600])
def test_regression_equals_a_dense_ridge_fit(precision, count):
    rows = regression(count)
    spec = spec_for(rows, hidden=40, members=2, nodes="sigmoid,relu", precision=precision)
    solution = solve(spec, sums_of(spec, rows), ridge=0.3)
    fits = [Ridge(0.3, solver="svd").fit(h, rows.targets.T) for h in activations(spec, rows)]
    for beta, fit in zip(solution.beta, fits, strict=True):
        ours = beta[1:] / spec.layer.node_units[:, None] * solution.scales
        assert np.abs(ours - fit.coef_.T).max() < 1e-8 * np.abs(fit.coef_).max()
    each = np.array([fit.predict(h) for fit, h in zip(fits, activations(spec, rows), strict=True)])
    np.testing.assert_allclose(
        solution.outputs(spec, rows), each.mean(axis=0), rtol=1e-9, atol=1e-9
    )
    own = np.sqrt(np.mean((each.mean(axis=0) - rows.targets.T) ** 2))
    assert solution.error == pytest.approx(own, rel=0.02)  # the members' mean is a tenth more
    single = spec_for(rows, hidden=40, precision=precision)
    solution = solve(single, sums_of(single, rows), ridge=0.3)
    residuals = solution.outputs(single, rows) - rows.targets.T
    assert solution.error == pytest.approx(np.sqrt(np.mean(residuals**2)))


def test_classification_equals_a_dense_fit_of_one_hot_columns():
    x = regression(500).numbers
    rows = Rows(x, [], Labels(["10", "9", "z"], x.argmax(axis=0)))
    spec = spec_for(rows, "classify", hidden=30)
    solution, [h] = solve(spec, sums_of(spec, rows), ridge=2.0), activations(spec, rows)
    assert solution.classes == ["9", "10", "z"]
    expected = Ridge(2.0).fit(h, np.eye(3)[rows.targets.codes][:, [1, 0, 2]]).predict(h)
    np.testing.assert_allclose(solution.outputs(spec, rows), expected, atol=1e-9)


def test_gcv_equals_its_definition():
    rows = regression(200)
    rows = Rows(rows.numbers, [], rows.targets[:1])
    spec = spec_for(rows, hidden=25)
    [h], t = activations(spec, rows), rows.targets[0]
    h, t = h - h.mean(axis=0), (t - t.mean()) / t.std()
    hat = h @ np.linalg.solve(h.T @ h + 0.5 * np.eye(25), h.T)
    expected = np.mean((t - hat @ t) ** 2) / (1 - (1 + CAUTION * np.trace(hat)) / 200) ** 2
    moments = Moments.of(spec, sums_of(spec, rows))
    assert Spectrum(moments.member(0, 25)).gcv(moments, np.array([0.5]))[0] == pytest.approx(
        expected
    )


@pytest.mark.parametrize("ridge", ["auto", 0.0])
@pytest.mark.parametrize("count", [1, 2, 300])
def test_rank_deficient_sums_solve(ridge, count):
    x = np.arange(count)[None] % 3 * np.ones((2, 1))
    rows = Rows(x, [], 2 * x[:1] + 1)
    spec = spec_for(rows, hidden=50, precision="wide")
    outputs = solve(spec, sums_of(spec, rows), ridge).outputs(spec, rows)
    assert np.isfinite(outputs).all()
    assert (count == 2 and ridge == "auto") or np.allclose(outputs.T, rows.targets, atol=1e-3)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_targets_of_any_size(scale):
    rows = regression(400)
    spec = spec_for(rows, hidden=60)
    scaled = Rows(rows.numbers, [], rows.targets[:1].repeat(2, axis=0) * [[scale], [1]])
    outputs = solve(spec, sums_of(spec, scaled)).outputs(spec, rows)
    np.testing.assert_allclose(outputs[:, 0] / scale, outputs[:, 1], atol=1e-6)


def test_the_curve_estimates_the_error_on_new_rows():
    rows, fresh = (
        Rows(r.numbers, [], r.targets[:1]) for r in (regression(3000), regression(3000, 1))
    )
    spec = spec_for(rows, hidden=64)
    sums = sums_of(spec, rows)
    points = curve(spec, sums, None, None)
    assert choose(points).hidden > 16
    for point in points[::3]:
        outputs = solve(spec, sums, point.ridge, point.hidden).outputs(spec, fresh)
        measured = np.sqrt(np.mean((outputs.T - fresh.targets) ** 2)) / rows.targets.std()
        assert point.error == pytest.approx(measured, rel=0.2)


def test_a_layer_too_large_for_a_spectrum(monkeypatch):
    rows, fresh = regression(3000), regression(1000, 1)
    spec = spec_for(rows, hidden=240)
    sums = sums_of(spec, rows)
    whole = solve(spec, sums)
    monkeypatch.setattr("mr_elm.elm.solve.GCV_NODES", 80)
    np.testing.assert_allclose(
        solve(spec, sums, whole.ridge).beta, whole.beta, rtol=1e-2, atol=1e-8
    )
    errors = [
        np.std(s.outputs(spec, fresh)[:, 0] - fresh.targets[0]) for s in (whole, solve(spec, sums))
    ]
    assert errors[1] < 1.1 * errors[0]
