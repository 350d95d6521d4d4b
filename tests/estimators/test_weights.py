"""`sample_weight` and `class_weight`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.class_weight import compute_sample_weight

import mr_elm
from mr_elm import ELMClassifier, ELMRegressor, OSELMClassifier, OSELMRegressor
from mr_elm.errors import DataError, MrElmError, UsageError, WrongDeltaError
from tests.support import HEADER, table, write

RNG = np.random.default_rng(0)
X, W = RNG.normal(size=(600, 4)), RNG.lognormal(size=600)
T = X[:, 0] * X[:, 1] + X[:, 2] + RNG.normal(size=600) / 2
Y = (T > 1.5).astype(int)
FRAME = pd.DataFrame(table(600), columns=HEADER)


@pytest.mark.parametrize("kind", [ELMRegressor, OSELMRegressor])
def test_a_row_is_forgotten_with_the_weight_that_it_was_learned_with(kind):
    model = kind(hidden=30).fit(X[:400], T[:400], W[:400])
    before = model.digest_
    model.partial_fit(X[400:], T[400:], W[400:])
    for wrong in (None, W[400:] * 1.001):
        with pytest.raises(WrongDeltaError, match="same weights"):
            model.forget(X[400:], T[400:], wrong)
    assert model.forget(X[400:], T[400:], W[400:].astype(np.float32)).digest_ == before


@pytest.mark.parametrize("members", [1, 3])
@pytest.mark.parametrize("scale", [1, 1e-6])
def test_os_elm_follows_the_batch_solution(members, scale):
    weights = np.where(np.arange(600) % 7, W, 0) * scale
    settings = {"hidden": 30, "members": members, "ridge": scale / 10, "class_weight": {1: 2.5}}
    batch, online = (
        kind(**settings).fit(X[:400], Y[:400], weights[:400])
        for kind in (ELMClassifier, OSELMClassifier)
    )
    batch.partial_fit(X[400:], Y[400:], sample_weight=weights[400:])
    for chunk in [*np.arange(400, 430)[:, None], np.arange(430, 600)]:
        online.partial_fit(X[chunk], Y[chunk], sample_weight=weights[chunk])
    solutions = [model._learner.solution for model in (online, batch)]
    rows = mr_elm.tables.frames.Features(X).rows(batch._learner.spec.schema, slice(None))
    found, expected = (solution.outputs(batch._learner.spec, rows) for solution in solutions)
    assert online._learner._recursion
    assert found == pytest.approx(expected, abs=1e-7)
    assert online.digest_ == batch.digest_


@pytest.mark.parametrize("kind", [ELMRegressor, OSELMRegressor])
def test_weights_may_come_after_rows_without_them(kind):
    weighed, repeated = (kind(hidden=30, ridge=0.1).fit(X[:400], T[:400]) for _ in range(2))
    with pytest.raises(WrongDeltaError, match="without sample_weight"):
        weighed.forget(X[:5], T[:5], 2)
    weighed.partial_fit(X[400:], T[400:], 3).forget(X[:100], T[:100])
    repeated.partial_fit(X[400:].repeat(3, 0), T[400:].repeat(3)).forget(X[:100], T[:100])
    assert weighed.predict(X) == pytest.approx(repeated.predict(X), abs=1e-8)


def test_a_stream_may_start_with_single_rows_of_any_weight():
    inputs, labels, model = FRAME[HEADER[:3]], FRAME.label, OSELMClassifier(hidden=40)
    weights = np.r_[1, 1, 0, W[3:]]
    for i in range(70):
        model.partial_fit(inputs[i : i + 1], labels[i : i + 1], sample_weight=weights[i : i + 1])
    model.partial_fit(inputs[70:], labels[70:], sample_weight=weights[70:])
    assert model.score(inputs, labels) > 0.85
    assert model.forget(inputs, labels, weights)._learner.sums.rows == 0


def test_balanced_classes_have_scikit_learns_weights():
    by_class = ELMClassifier(hidden=40, class_weight="balanced").fit(X, Y)
    by_row = ELMClassifier(hidden=40).fit(X, Y, compute_sample_weight("balanced", Y))
    assert np.array_equal(by_class.predict_proba(X), by_row.predict_proba(X))
    plain = ELMClassifier(hidden=40).fit(X, Y)
    assert by_class.predict(X)[Y == 1].mean() > plain.predict(X)[Y == 1].mean() + 0.1
    before = by_class.digest_
    assert by_class.partial_fit(X[:9], Y[:9]).forget(X[:9], Y[:9]).digest_ == before


def test_a_saved_model_keeps_both_kinds_of_weight(tmp_path):
    inputs, labels = FRAME[HEADER[:3]], FRAME.label
    model = ELMClassifier(hidden=30, class_weight={"a": 4, "c": 0.3})
    model.fit(inputs[:400], labels[:400], W[:400]).save(tmp_path / "model")
    later = FRAME[400:].assign(sample_weight=W[400:])
    new = write(tmp_path / "new.csv", later.values.tolist(), list(later))
    stored = mr_elm.update(tmp_path / "model", insert=new)
    assert stored.digest == model.partial_fit(inputs[400:], labels[400:], None, W[400:]).digest_
    loaded = ELMClassifier.load(tmp_path / "model")
    assert loaded.class_weight == pytest.approx({"a": 4, "c": 0.3})
    assert list(loaded.feature_names_in_) == HEADER[:3]
    with pytest.raises(DataError, match="Pass them as sample_weight"):
        loaded.partial_fit(later.drop(columns="label"), later.label)


def test_a_stored_model_does_not_gain_a_weight_column(tmp_path):
    model = ELMRegressor(hidden=10).fit(X, T)
    model.save(tmp_path / "model")
    with pytest.raises(MrElmError, match="another place"):
        model.partial_fit(X, T, W).save(tmp_path / "model")
    assert model.save(tmp_path / "other").rows == 1200


def test_counts_of_a_grouped_table_are_taken_as_counts():
    """Each cell's rate is known to three digits, which 120 plain rows could never show."""
    cells = pd.DataFrame([(a, b) for a in "abcdef" for b in "klmnopqrst"], columns=["a", "b"])
    rates = RNG.uniform(0.2, 0.8, 60)
    counts = np.rint(np.r_[1 - rates, rates] * 50_000)
    model = ELMClassifier().fit(pd.concat([cells, cells]), np.repeat([0, 1], 60), counts)
    assert np.abs(model.predict_proba(cells)[:, 1] - rates).mean() < 0.03


@pytest.mark.parametrize("weights", [-W, W * np.nan, W * np.inf, W * 1e13, W[1:], ["a"] * 600])
def test_bad_weights_change_nothing(weights):
    model = ELMRegressor(hidden=10).fit(X, T)
    before = model.digest_
    with pytest.raises(DataError, match="sample_weight"):
        model.partial_fit(X, T, weights)
    assert model.digest_ == before


def test_class_weights_that_cannot_be_meant_are_refused():
    for wrong in ("even", {2: 3}):
        with pytest.raises(UsageError, match="class_weight"):
            ELMClassifier(class_weight=wrong).fit(X, Y)
    with pytest.raises(UsageError, match="needs all the rows"):
        ELMClassifier(class_weight="balanced").partial_fit(X, Y)
    with pytest.raises(UsageError, match="has changed"):
        ELMClassifier(hidden=5).fit(X, Y).set_params(class_weight={1: 2}).partial_fit(X, Y)
