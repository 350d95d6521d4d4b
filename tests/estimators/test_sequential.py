"""OS-ELM equals the batch solution. EOS-ELM is the mean of its members."""

import numpy as np
import pytest

from mr_elm import ELMClassifier, ELMRegressor, OSELMClassifier, OSELMRegressor
from mr_elm.elm import online

RNG = np.random.default_rng(0)
X = RNG.normal(size=(100_000, 3))
T = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + RNG.normal(0, 0.1, len(X))
LABELS = np.array(list("abc"))[X.argmax(axis=1)]
TOLERANCE = 1e-6  # on β, relative to its largest element


def feed(model, x, y, first, chunk):
    model.partial_fit(x[:first], y[:first])
    for top in range(first, len(x), chunk):
        model.partial_fit(x[top : top + chunk], y[top : top + chunk])
    return model


def assert_equal_beta(sequential, batch):
    """The recursion keeps the units of its initial phase, so β is compared in the targets' own."""
    betas = []
    for model in (sequential, batch):
        solution = model._learner.solution
        betas.append(solution.beta * solution.scales)
        betas[-1][:, 0] += solution.offsets
    assert sequential._learner._recursion, "the last rows must have gone through the recursion"
    assert np.abs(betas[0] - betas[1])[:, 1:].max() <= TOLERANCE * np.abs(betas[1][:, 1:]).max()
    np.testing.assert_allclose(betas[0][:, 0], betas[1][:, 0], atol=1e-5)
    assert sequential.digest_ == batch.digest_


@pytest.mark.parametrize("nodes", ["sigmoid", "rbf"])
@pytest.mark.parametrize(("first", "chunk"), [(1, 1), (5, 7), (200, 1), (200, 300)])
def test_beta_equals_the_batch_solution(nodes, first, chunk):
    options = {"hidden": 40, "nodes": nodes, "ridge": 1e-3, "members": 2}
    sequential = feed(OSELMRegressor(**options), X[:1500], T[:1500], first, chunk)
    assert_equal_beta(sequential, feed(ELMRegressor(**options), X[:1500], T[:1500], first, 10**6))


def test_a_hundred_thousand_single_rows(monkeypatch):
    starts, start = [], online.Recursion.__init__
    monkeypatch.setattr(online.Recursion, "__init__", lambda *a: starts.append(1) or start(*a))
    sequential = feed(OSELMRegressor(hidden=30, ridge=1e-4), X, T, 50, 1)
    assert_equal_beta(sequential, feed(ELMRegressor(hidden=30, ridge=1e-4), X, T, 50, 10**6))
    assert len(starts) <= 12  # the O(L³) phase runs only when the rows have doubled


def test_rows_sorted_by_label_bring_new_classes():
    order = np.argsort(LABELS[:2500], kind="stable")
    x, y = X[order], LABELS[order]
    sequential = feed(OSELMClassifier(hidden=60, ridge=0.01), x, y, 40, 1)
    assert_equal_beta(sequential, feed(ELMClassifier(hidden=60, ridge=0.01), x, y, 40, 10**6))
    assert sequential.score(X[-2000:], LABELS[-2000:]) > 0.92


@pytest.mark.parametrize("ridge", ["auto", 0.0])
@pytest.mark.parametrize("start", ["one row", "equal rows"])
def test_a_poor_first_chunk_does_no_lasting_harm(start, ridge):
    x, t = X[:2500].copy(), T[:2500].copy()
    first = 1 if start == "one row" else 60
    x[:first], t[:first] = x[0], t[0]
    model = feed(OSELMRegressor(hidden=100, ridge=ridge), x, t, first, 1)
    assert model.score(X[-2000:].clip(-3, 3), T[-2000:]) > 0.9


def test_it_starts_from_a_stored_model_and_predicts_after_every_row(tmp_path):
    ELMClassifier(hidden=50, ridge=0.01).fit(X[:300], LABELS[:300]).save(tmp_path / "model")
    sequential, batch = (
        OSELMClassifier.load(tmp_path / "model"),
        ELMClassifier.load(tmp_path / "model"),
    )
    for i in range(300, 400):
        assert sequential.predict(X[i : i + 1]) == batch.predict(X[i : i + 1])
        for model in (sequential, batch):
            model.partial_fit(X[i : i + 1], LABELS[i : i + 1])
    assert_equal_beta(sequential, batch)


def test_a_wild_row_can_be_forgotten():
    model = feed(OSELMRegressor(hidden=30, ridge=0.01), X[:400], T[:400], 300, 1)
    before = model.predict(X[:50])
    model.partial_fit([[1e300, 0, 0]], [9.97e36]).forget([[1e300, 0, 0]], [9.97e36])
    np.testing.assert_allclose(model.predict(X[:50]), before, atol=1e-8)


def test_an_ensemble_varies_less_from_seed_to_seed():
    def spread(members):
        models = (
            OSELMRegressor(hidden=15, members=members, random_state=seed) for seed in range(8)
        )
        return np.std(
            [feed(m, X[:600], T[:600], 400, 50).predict(X[-200:]) for m in models], axis=0
        ).mean()

    assert spread(16) < spread(1) / 2.5
