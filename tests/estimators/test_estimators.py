"""The estimators, and the faults that other ELM packages have had."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import mr_elm
from mr_elm import ELMClassifier, ELMRegressor, OSELMClassifier, OSELMRegressor
from mr_elm.elm.activations import KINDS
from mr_elm.errors import MrElmError, WrongDeltaError
from tests.support import HEADER, read, table, write

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1200, 4))
Y = (X[:, 0] + X[:, 1] > 0).astype(int) + (X[:, 2] > 1) * 2
FRAME = pd.DataFrame(table(600), columns=HEADER)
CLASSIFIERS = pytest.mark.parametrize("kind", [ELMClassifier, OSELMClassifier])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [ELMClassifier, ELMRegressor, OSELMClassifier, OSELMRegressor])
def test_scikit_learns_own_checks(kind):
    results = check_estimator(kind(hidden=60), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
    assert len(results) > 40


def test_in_a_pipeline_and_a_grid_search():
    pipeline = make_pipeline(StandardScaler(), ELMClassifier())
    search = GridSearchCV(pipeline, {"elmclassifier__hidden": [2, 80]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"elmclassifier__hidden": 80}
    assert search.score(X, Y) > 0.9


def test_every_container_gives_one_digest():
    forms = [
        X,
        X.tolist(),
        np.asfortranarray(X),
        X.astype(object),
        scipy.sparse.csc_array(X),
        pd.DataFrame(X),
        pl.DataFrame(X),
    ]
    assert len({ELMClassifier(hidden=9).fit(form, Y).digest_ for form in forms}) == 1


def test_frames_with_categories_and_missing_cells_equal_their_csv(tmp_path):
    frame = FRAME.copy()
    frame.loc[::9, "x"], frame.loc[::11, "colour"] = np.nan, None
    frame.to_csv(tmp_path / "d.csv", index=False)
    digest = mr_elm.train(tmp_path / "d.csv", tmp_path / "model", hidden=40).digest
    features = frame[HEADER[:3]]
    forms = [
        features,
        features.astype({"colour": "category"}),
        features.convert_dtypes(),
        pl.from_pandas(features),
        features.to_numpy(),
    ]
    assert {ELMClassifier(hidden=40).fit(form, frame["label"]).digest_ for form in forms} == {
        digest
    }
    model = ELMClassifier.load(tmp_path / "model")
    assert np.array_equal(model.predict(frame[HEADER[::-1]]), model.predict(features))
    with pytest.raises(ValueError, match="no column 'y'"):
        model.predict(frame[["x", "colour"]])
    with pytest.raises(ValueError, match="row 2: column 'x': 'big'"):
        model.predict([[1, 2, "red"], ["big", 2, "red"]])


@CLASSIFIERS
@pytest.mark.parametrize("keeper", ["store", "pickle"])
def test_training_survives_save_load_and_partial_fit(kind, keeper, tmp_path):
    first = (
        kind(hidden=30, ridge=0.1, members=2)
        .fit(X[:600], Y[:600])
        .partial_fit(X[600:605], Y[600:605])
    )
    if keeper == "store":
        first.save(tmp_path / "model")
    second = (
        kind.load(tmp_path / "model") if keeper == "store" else pickle.loads(pickle.dumps(first))
    )
    for model in (first, second):
        model.partial_fit(X[605:700], Y[605:700]).forget(X[:50], Y[:50]).partial_fit(
            X[700:], Y[700:]
        )
    assert second.digest_ == first.digest_
    assert np.array_equal(second.predict(X), first.predict(X))
    assert second.predict(X).dtype == Y.dtype


def test_python_and_the_commands_share_models(tmp_path):
    model, features, rows = tmp_path / "model", FRAME[HEADER[:3]], table(600)
    estimator = ELMClassifier(hidden=30).fit(features[:400], FRAME["label"][:400])
    estimator.save(model)
    mr_elm.update(model, expire=write(tmp_path / "e.csv", rows[:100]))
    with pytest.raises(MrElmError, match="has changed"):
        estimator.save(model)
    with pytest.raises(MrElmError, match="never overwritten"):
        ELMClassifier(hidden=3).fit(X, Y).save(model)
    estimator = ELMClassifier.load(model).partial_fit(features[400:], FRAME["label"][400:])
    assert estimator.save(model).version == 3
    data = write(tmp_path / "now.csv", rows[100:])
    assert mr_elm.verify(data, model)
    mr_elm.predict(data, model, tmp_path / "out.csv")
    assert [r["prediction"] for r in read(tmp_path / "out.csv")] == estimator.predict(
        features[100:]
    ).tolist()
    with pytest.raises(MrElmError, match="cannot load"):
        ELMRegressor.load(model)


def test_a_model_of_arrays_reads_files_by_position(tmp_path):
    ELMRegressor(hidden=9).fit(X[:, :3], X[:, 3]).save(tmp_path / "model")
    assert mr_elm.verify(write(tmp_path / "d.csv", X, list("abcd")), tmp_path / "model")


@pytest.mark.parametrize(
    "labels",
    [["1", "2"], [10, 9], [True, False], ["b", "NA"], ["-1", "+1"], [" a", "2.0"]],
    ids=str,
)
def test_labels_come_back_as_they_went_in(labels, tmp_path):
    y = np.array(labels)[Y % 2]
    ELMClassifier(hidden=30).fit(X, y).save(tmp_path / "model")
    model = ELMClassifier.load(tmp_path / "model")
    assert model.classes_.tolist() == sorted(labels)
    assert np.array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], model.predict(X))
    assert model.score(X, y) > 0.9


@CLASSIFIERS
def test_forget_is_exact_and_guarded(kind):
    model = kind(hidden=30).fit(X[:600], Y[:600])
    digest, chances = model.digest_, model.predict_proba(X)
    model.partial_fit(X[600:], Y[600:] + 7)
    for rows, labels in ((X[:3], Y[:3] + 1), (X[[0, 0]], Y[[0, 0]])):
        with pytest.raises(WrongDeltaError):
            model.forget(rows, labels)
    model.forget(X[600:], Y[600:] + 7)
    assert (model.digest_, model.classes_.tolist()) == (digest, [0, 1, 2, 3])
    assert np.array_equal(model.predict_proba(X), chances)  # an expired class keeps nothing
    np.testing.assert_allclose(chances.sum(axis=1), 1)


def test_declared_classes_have_a_column_before_they_have_rows():
    model = ELMClassifier(hidden=9).partial_fit(X, Y, classes=[0, 1, 2, 3, -1])
    assert model.classes_.tolist() == [-1, 0, 1, 2, 3]
    assert not model.predict_proba(X)[:, 0].any()


def test_a_second_classifier_leaves_the_first_alone():
    first = ELMClassifier(hidden=20).fit(X, Y)
    before = first.predict(X)
    ELMClassifier(hidden=20).fit(X, np.array(list("wxyz"))[Y])
    first.classes_[:] = 9
    assert np.array_equal(first.predict(X), before)


def test_no_seed_draws_the_layer_once():
    first, second = (ELMRegressor(hidden=20, random_state=None).fit(X, X[:, 0] ** 2) for _ in "12")
    assert np.array_equal(first.predict(X), first.predict(X))
    assert first.digest_ != second.digest_


def test_a_square_is_learned():
    x = RNG.uniform(-3, 3, (500, 1))
    assert ELMRegressor(hidden=50).fit(x, x[:, 0] ** 2).score(x * 0.9, x[:, 0] ** 2 * 0.81) > 0.9999


def test_an_unscaled_column_costs_nothing():
    scaled = X * [1e-9, 1, 1, 1e12] + [0, 1e9, 0, 0]
    scores = [
        ELMClassifier(hidden=100).fit(x[:800], Y[:800]).score(x[800:], Y[800:]) for x in (X, scaled)
    ]
    assert scores[1] > scores[0] - 0.03 > 0.85


def test_rbf_nodes_on_784_inputs():
    labels = RNG.integers(10, size=1500)
    images = (RNG.random((10, 784))[labels] * 100 + RNG.normal(0, 80, (1500, 784))).clip(0, 255)
    model = ELMClassifier(hidden=200, nodes="rbf").fit(images[:1000], labels[:1000])
    assert model.score(images[1000:], labels[1000:]) > 0.9


def test_every_node_kind_loads_in_a_new_process(tmp_path):
    expected = []
    for kind in KINDS:
        model = ELMRegressor(hidden=12, nodes=kind).fit(X, X[:, 0])
        model.save(tmp_path / kind)
        expected.append(model.predict([[1, 2, 0, -1]])[0])
    code = "import sys, mr_elm\nfor m in sys.argv[1:]:\n"
    code += "    print(mr_elm.load(m).predict([[1, 2, 0, -1]])[0])"
    done = subprocess.run(
        [sys.executable, "-c", code, *KINDS], cwd=tmp_path, capture_output=True, check=True
    )
    assert list(map(float, done.stdout.split())) == pytest.approx(expected)


def test_large_arrays_equal_their_pieces():
    x = RNG.normal(size=(30_000, 3))
    model = ELMRegressor(hidden=10).fit(x, x[:, 0])
    whole = model.predict(x)
    np.testing.assert_allclose(whole[-5:], model.predict(x[-5:]))
    assert model.forget(x[::-1], x[::-1, 0])._learner.sums.rows == 0


def test_labels_that_would_merge_are_refused():
    with pytest.raises(ValueError, match="one value or two"):
        ELMClassifier().fit(X, np.array(["1.1", "1.10"])[Y % 2])


def test_float32_frames_equal_their_parquet(tmp_path):
    frame = pd.DataFrame(X.astype(np.float32), columns=list("abct"))
    frame.to_parquet(tmp_path / "d.parquet")
    mr_elm.train(tmp_path / "d.parquet", tmp_path / "model", hidden=4)
    assert (
        ELMRegressor.load(tmp_path / "model")
        .forget(frame, frame["t"])
        .save(tmp_path / "model")
        .rows
        == 0
    )


def test_rarer_containers_and_masks():
    holes = np.where(X > 1, np.nan, X)
    frame = pd.DataFrame(holes, columns=list("abcd"))
    forms = [
        holes,
        np.ma.masked_greater(X, 1),
        frame.astype(pd.SparseDtype(float)),
        pl.LazyFrame(frame),
        pl.DataFrame(frame).to_arrow(),
    ]
    assert len({ELMClassifier(hidden=4).fit(form, Y).digest_ for form in forms}) == 1


@pytest.mark.parametrize("copies", ["each thrice", "bootstrap"])
def test_copies_of_rows_do_not_talk_the_ridge_down(copies):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2400, 8))
    y = x[:, 0] + np.sin(x[:, 1]) + rng.normal(size=2400)
    chosen = np.arange(1200) % 400 if copies == "each thrice" else rng.integers(400, size=400)
    plain, copied = (
        ELMRegressor(hidden=500).fit(x[i], y[i]).score(x[400:], y[400:])
        for i in (np.unique(chosen), chosen)
    )
    assert copied > plain - 0.05 > 0.4


def test_rows_that_repeat_by_chance_are_all_evidence():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=(300, 3))
    y = np.where(rng.random(300) < 0.9, x.sum(axis=1) % 2, rng.integers(2, size=300))
    model = ELMClassifier(hidden=100).fit(x, y)
    assert model.predict_proba(x)[np.arange(300), x.sum(axis=1) % 2].min() > 0.75
