"""An estimator's state stays right under threads, forks, small first chunks and saves."""

import copy
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mr_elm
from mr_elm import ELMClassifier, ELMRegressor, OSELMClassifier
from mr_elm.errors import DataError, WrongDeltaError
from mr_elm.estimators import learner
from tests.support import HEADER, table, write

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1200, 4))
Y = (X[:, 0] + X[:, 1] > 0).astype(int)
CLASSIFIERS = pytest.mark.parametrize("kind", [ELMClassifier, OSELMClassifier])


@CLASSIFIERS
def test_threads_lose_no_rows(kind):
    shared = kind(hidden=100).fit(X[:400], Y[:400])
    alone = copy.deepcopy(shared).partial_fit(X[400:], Y[400:]).forget(X[:80], Y[:80])

    def work(step):
        shared.partial_fit(X[400 + step :: 80], Y[400 + step :: 80]).forget(X[[step]], Y[[step]])
        return pickle.loads(pickle.dumps(shared)).predict_proba(X[:1]).sum()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(80))) == pytest.approx([1] * 80)
    assert shared.digest_ == alone.digest_


def test_a_prediction_under_way_leaves_no_stale_solution(monkeypatch):
    model = ELMClassifier(hidden=20).partial_fit(X[:600], Y[:600])
    learning = threading.Thread(target=model.partial_fit, args=(X[600:], np.full(600, 7)))
    solve = learner.solve

    def interrupted(*arguments):
        monkeypatch.undo()
        solution = solve(*arguments)
        learning.start()
        learning.join(0.3)  # it must wait for this prediction
        return solution

    monkeypatch.setattr(learner, "solve", interrupted)
    assert 7 not in model.predict(X)
    learning.join()
    assert model.classes_.tolist() == [0, 1, 7]


@pytest.mark.parametrize("features", [X, pd.DataFrame(X, columns=list("abcd"))], ids=type)
def test_the_columns_of_y_go_by_name(features, tmp_path):
    y = pl.DataFrame({"u": X[:, 0], "v": 100 + X[:, 1]})
    ELMRegressor(hidden=20).fit(features[:600], y[:600]).save(tmp_path / "model")
    digests = {
        ELMRegressor.load(tmp_path / "model").partial_fit(features[600:], given).digest_
        for given in (y[600:], y[600:].select("v", "u"), y[600:].to_numpy())
    }
    assert len(digests) == 1
    with pytest.raises(DataError, match="targets are 'u', 'v'"):
        ELMRegressor.load(tmp_path / "model").partial_fit(features, y.rename({"u": "w"}))


def test_booleans_after_integers_are_the_same_classes():
    model = ELMClassifier(hidden=20).fit(X[:600], Y[:600])
    assert model.partial_fit(X[600:], Y[600:].astype(bool)).classes_.tolist() == [0, 1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", ["f2", "f4", "i1", "u1", "?"])
def test_narrow_types_raise_no_warning(dtype):
    narrow = (np.abs(X + 3) * 20).clip(0, 127).astype(dtype) if dtype != "?" else X > 0
    assert ELMClassifier(hidden=20).fit(narrow, Y).score(narrow, Y) > 0.7


STATES = RNG.integers(50, size=4000)
FRAME = pl.DataFrame({"state": [f"s{n:02}" for n in STATES], "x": RNG.normal(size=4000)})


@CLASSIFIERS
@pytest.mark.parametrize(("first", "step"), [(1, 3000), (32, 3000), (64, 40), (100, 3000)])
def test_a_column_of_fifty_values_is_learned_whatever_the_first_chunk(kind, first, step):
    model = kind(hidden=200).partial_fit(FRAME[:first], STATES[:first] % 2)
    for top in range(first, 3000, step):
        rows = slice(top, min(top + step, 3000))
        model.partial_fit(FRAME[rows].select("x", "state"), STATES[rows] % 2)
    assert model.score(FRAME[3000:], STATES[3000:] % 2) > 0.99
    assert model.forget(FRAME[:3000], STATES[:3000] % 2)._learner.settled().rows == 0


def test_a_column_that_starts_empty_gets_its_kind_later():
    frame = pd.DataFrame({"late": X[:, 0], "x": X[:, 1]})
    first = frame[:50].assign(late=None)
    model = ELMRegressor(hidden=20).partial_fit(first, X[:50, 0]).partial_fit(frame[50:], X[50:, 0])
    assert model.score(frame[50:], X[50:, 0]) > 0.9


def test_a_column_that_is_left_out_is_told_once_and_changes_no_digest(caplog):
    frame = pd.DataFrame({"who": [f"user{n}" for n in range(1200)], "x": X[:, 0]})
    model = ELMClassifier(hidden=20).fit(frame[:100], Y[:100])
    digest = model.digest_
    model.partial_fit(frame[100:600], Y[100:600]).partial_fit(frame[600:][["x"]], Y[600:])
    assert model.forget(frame[100:], Y[100:]).digest_ == digest
    assert caplog.text.count("Left out the column 'who' of X: identifier") == 1
    assert b"user7" not in pickle.dumps(model)


@pytest.mark.parametrize("ledger", [False, True])
def test_rows_that_an_estimator_forgot_can_be_inserted_again(ledger, tmp_path):
    rows, model = table(130), tmp_path / "model"
    mr_elm.train(write(tmp_path / "d.csv", rows[:100]), model, hidden=6, ledger=ledger)
    new, frame = write(tmp_path / "new.csv", rows[100:]), pd.DataFrame(rows[100:], columns=HEADER)
    mr_elm.update(model, insert=new)
    ELMClassifier.load(model).forget(frame, frame["label"]).save(model)
    assert mr_elm.history(model)[-1]["expire"] == 30
    assert mr_elm.update(model, insert=new).rows == 130
    ELMClassifier.load(model).forget(frame[:9], frame["label"][:9]).save(model)
    with pytest.raises(WrongDeltaError, match="--id"):
        mr_elm.update(model, insert=new)
    assert mr_elm.verify(write(tmp_path / "now.csv", rows[:100] + rows[109:]), model)


FORKING = """
import multiprocessing, numpy, pandas, mr_elm
from mr_elm import ELMRegressor

X = numpy.random.default_rng(0).normal(size=(1500, 2))
TASKS = [
    lambda: mr_elm.evaluate("d.csv", "model")["rows"],
    lambda: ELMRegressor(hidden=5).fit(pandas.DataFrame(X), X[:, 0]).n_features_in_,
    lambda: ELMRegressor().fit(X, X[:, 0]).n_features_in_,
]

def attempt(number):
    try:
        return TASKS[number]()
    except mr_elm.MrElmError as error:
        return "spawn" in str(error) and "refused"

def in_a_fork():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(*pool.map_async(attempt, range(3)).get(120))

in_a_fork()
[task() for task in TASKS]
in_a_fork()
"""


def test_a_forked_child_works_or_fails_at_once(tmp_path):
    mr_elm.train(write(tmp_path / "d.csv", table(50)), tmp_path / "model", hidden=4)
    done = subprocess.run([sys.executable, "-c", FORKING], cwd=tmp_path, capture_output=True)
    assert done.stdout.decode().splitlines() == ["50 2 2", "refused refused 2"], done.stderr
