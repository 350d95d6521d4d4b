"""evaluate's measures, against scikit-learn's and against known probabilities."""

from functools import reduce
from operator import iadd

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.dummy import DummyClassifier, DummyRegressor

import mr_elm
from mr_elm.errors import UsageError
from mr_elm.report import curves
from mr_elm.tasks import ranks
from mr_elm.tasks.ranks import Ranks
from tests.support import command, command_json, shared

TARGETS = {
    "rare": lambda score, other: {"y": np.where(score > 2.8, "fraud", "ok")},
    "classes": lambda score, other: {"y": np.digitize(score, [-1, 0, 1.5]).astype(str)},
    "labels": lambda score, other: {"y": (score > 1) * 1, "z": (other > -0.5) * 1},
    "numbers": lambda score, other: {"y": 100 + 10 * score, "z": other},
}


def frame(kind, count, seed):
    """`strong` matters most, then `colour`, and `noise` not at all. The rows are sorted."""
    rng = np.random.default_rng(seed)
    strong, noise, error, other = rng.normal(size=(4, count)).round(2)
    colour = rng.choice(["red", "blue"], count)
    score = strong + (colour == "red") + error / 2
    columns = {"noise": noise, "strong": strong, "colour": colour}
    return pl.DataFrame(columns | TARGETS[kind](score, other + strong)).sort("strong")


def trained(kind, tmp_path, rows=4000):
    train, test = frame(kind, 3000, 0), frame(kind, rows, 1)
    train.write_csv(tmp_path / "train.csv")
    test.write_csv(tmp_path / "test.csv")
    model = mr_elm.train(
        tmp_path / "train.csv", tmp_path / "m", target=train.columns[3:], hidden=40
    )
    return model, train, test


def evaluated(tmp_path, **options):
    return mr_elm.evaluate(tmp_path / "test.csv", tmp_path / "m", **options)


@pytest.mark.parametrize("runner", ["embedded", "inline"])
@pytest.mark.parametrize("kind", ["rare", "classes"])
def test_class_measures_and_baseline_equal_scikit_learns(kind, runner, tmp_path):
    model, train, test = trained(kind, tmp_path)
    result, truth = evaluated(tmp_path, runner=runner, threads=3), test["y"].to_numpy()
    hits = truth[:, None] == np.array(model.classes)
    judged = slice(0, 1) if kind == "rare" else slice(None)
    assert result["positive"] == ("fraud" if kind == "rare" else None)
    constant = DummyClassifier().fit(train, train["y"].to_numpy())
    for found, rival in ((result, model), (result["baseline"], constant)):
        guesses, chances = rival.predict(test), rival.predict_proba(test)
        expected = {
            "accuracy": metrics.accuracy_score(truth, guesses),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, guesses),
            "log_loss": metrics.log_loss(truth, chances),
            "roc_auc": metrics.roc_auc_score(hits[:, judged], chances[:, judged]),
            "pr_auc": metrics.average_precision_score(hits[:, judged], chances[:, judged]),
        }
        assert {key: found[key] for key in expected} == pytest.approx(expected)


def test_label_measures_and_baseline_equal_scikit_learns(tmp_path):
    model, train, test = trained("labels", tmp_path)
    result, truth = evaluated(tmp_path), test["y", "z"].to_numpy()
    shares = np.broadcast_to(train["y", "z"].to_numpy().mean(axis=0), truth.shape)
    for found, chances in ((result, model.predict_proba(test)), (result["baseline"], shares)):
        expected = {
            "accuracy": metrics.accuracy_score(truth, chances > 0.5),
            "label_accuracy": 1 - metrics.hamming_loss(truth, chances > 0.5),
            "log_loss": metrics.log_loss(truth.ravel(), chances.ravel()),
            "roc_auc": metrics.roc_auc_score(truth, chances),
            "pr_auc": metrics.average_precision_score(truth, chances),
        }
        assert {key: found[key] for key in expected} == pytest.approx(expected)


def test_a_regressions_baseline_equals_scikit_learns(tmp_path):
    _, train, test = trained("numbers", tmp_path)
    truth, guesses = test["y", "z"], DummyRegressor().fit(train, train["y", "z"]).predict(test)
    assert evaluated(tmp_path)["baseline"] == pytest.approx(
        {
            "rmse": metrics.mean_squared_error(truth, guesses) ** 0.5,
            "mae": metrics.mean_absolute_error(truth, guesses),
            "r2": metrics.r2_score(truth, guesses),
        }
    )


def test_rows_of_one_class_have_no_curves(tmp_path):
    trained("rare", tmp_path)[2].filter(y="ok").write_csv(tmp_path / "test.csv")
    arguments = ("evaluate", "test.csv", "--model", "m", "--report", "r.html")
    result = command_json(*arguments, cwd=tmp_path)
    assert (result["roc_auc"], result["pr_auc"], result["baseline"]["accuracy"]) == (None, None, 1)


def ranked(chances, truth, parts=1):
    pairs = zip(*(np.array_split(a[:, None], parts) for a in (chances, truth)), strict=True)
    return reduce(iadd, (Ranks.of(np.arange(1), *pair) for pair in pairs), Ranks())


def rare_rows(count):
    rng = np.random.default_rng(0)
    chances = 1 / (1 + np.exp(5.6 - 1.5 * rng.normal(size=count)))
    return chances, rng.random(count) < chances


def test_many_rows_take_flat_memory_in_any_order(monkeypatch):
    monkeypatch.setattr(ranks, "MOST_WAITING", 100_000)
    chances, truth = rare_rows(400_000)
    whole, backwards = ranked(chances, truth), ranked(chances[::-1], truth[::-1], parts=7)
    [bins] = whole.parts
    assert 1 / 2 < len(bins.keys) / (ranks.MOST_BINS + ranks.MORE_FOR_A_CLASS) <= 1
    assert whole.dump() == backwards.dump()
    expected = (
        metrics.roc_auc_score(truth, chances),
        metrics.average_precision_score(truth, chances),
    )
    assert tuple(curves.areas(whole.rankings()[0]).values()) == pytest.approx(expected, abs=2e-5)


def test_the_reports_thresholds_equal_scikit_learns():
    chances, truth = rare_rows(20_000)
    lines = curves.thresholds(ranked(chances, truth).rankings()[0])
    assert len(lines) >= 8
    for threshold, *found in lines:
        chosen = chances >= threshold
        scores = metrics.precision_score(truth, chosen), metrics.recall_score(truth, chosen)
        assert found == pytest.approx([chosen.sum(), *scores])


def test_calibration_shows_a_fault_when_one_row_in_a_hundred_is_positive():
    chances, truth = rare_rows(50_000)
    assert 0.009 < truth.mean() < 0.012

    def error(chances):
        return curves.calibration_error(ranked(chances, truth).rankings()[0])

    assert error(chances) < 0.03
    ruled_out = np.where(chances < 0.01, 1e-300, chances)
    assert min(map(error, (chances / 2, np.minimum(chances * 2, 1), ruled_out))) > 0.15


@pytest.mark.parametrize("kind", ["classes", "labels", "numbers"])
def test_importance_is_the_rise_in_loss_on_every_runner(kind, tmp_path):
    trained(kind, tmp_path, rows=6000)
    result = evaluated(tmp_path, importance=True, threads=3)
    found, loss = result["importance"], "rmse" if kind == "numbers" else "log_loss"
    assert list(found) == ["strong", "colour", "noise"]
    assert abs(found["noise"]) < found["strong"] / 50
    assert evaluated(tmp_path, importance=True, runner="inline")["importance"] == found
    test = pl.read_csv(tmp_path / "test.csv")
    test.with_columns(pl.col("strong").shuffle(1)).write_csv(tmp_path / "test.csv")
    assert found["strong"] == pytest.approx(evaluated(tmp_path)[loss] - result[loss], rel=0.06)


def test_the_text_leads_with_the_baseline(tmp_path):
    _, _, test = trained("classes", tmp_path)
    arguments = ("evaluate", "test.csv", "--model", "m", "--importance")
    text = command(*arguments, cwd=tmp_path).stdout
    assert text.startswith("On 4,000 rows, the model beats the baseline")
    assert "rise in log loss" in text
    test.with_columns(pl.col("y").shuffle(0)).write_csv(tmp_path / "test.csv")
    assert "does not beat the baseline" in command(*arguments, cwd=tmp_path).stdout


@pytest.mark.parametrize("kind", ["rare", "labels"])
def test_a_threshold_decides_in_predict_and_evaluate(kind, tmp_path):
    model, _, test = trained(kind, tmp_path)
    chosen = model.predict_proba(test)[:, 0] >= 0.1
    arguments = ("test.csv", "--model", "m", "--threshold", 0.1)
    command("predict", *arguments, "--output", "out.csv", "-r", "inline", cwd=tmp_path)
    written, yes = pl.read_csv(tmp_path / "out.csv"), "fraud" if kind == "rare" else 1
    assert (written[:, 0] == yes).to_list() == chosen.tolist()
    assert (model.predict(test, threshold=0.1).reshape(written.shape) == written.to_numpy()).all()
    found = command_json("evaluate", *arguments, cwd=tmp_path)["per_class"]
    recall = next(iter(found.values()))["recall"]
    assert recall == pytest.approx(metrics.recall_score(test["y"] == yes, chosen))
    assert recall > next(iter(evaluated(tmp_path)["per_class"].values()))["recall"]


@pytest.mark.parametrize(
    ("kind", "options", "words"),
    [
        ("classes", {"threshold": 0.5}, "this model has 4"),
        ("numbers", {"threshold": 0.5}, "regression"),
        ("rare", {"threshold": 50}, "from 0 to 1"),
        ("rare", {"threshold": float("nan")}, "from 0 to 1"),
        ("rare", {"interval": 0.9}, "for a regression"),
        ("numbers", {"interval": 90}, "such as 0.9"),
    ],
)
def test_an_unsuitable_threshold_or_interval_is_refused(kind, options, words, tmp_path):
    trained(kind, tmp_path, rows=10)
    with pytest.raises(UsageError, match=words):
        mr_elm.predict(tmp_path / "test.csv", tmp_path / "m", **options)


def test_each_target_gets_its_interval(tmp_path):
    model, _, test = trained("numbers", tmp_path)
    mr_elm.predict(tmp_path / "test.csv", tmp_path / "m", tmp_path / "out.csv", interval=0.5)
    written = pl.read_csv(tmp_path / "out.csv")
    lower, upper = model.predict_interval(test, 0.5)
    np.testing.assert_allclose(
        written["lower_y", "lower_z", "upper_y", "upper_z"], np.c_[lower, upper]
    )
    truth = test["y", "z"].to_numpy()
    assert ((lower <= truth) & (truth <= upper)).mean(axis=0) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("name", ["ames", "california", "diamonds", "movies", "wages"])
def test_intervals_cover_their_share_of_real_tables(name, tmp_path):
    test = shared(f"quality/{name}.test.csv.gz")
    mr_elm.train(shared(f"quality/{name}.train.csv.gz"), tmp_path / "m")
    mr_elm.predict(test, tmp_path / "m", tmp_path / "out.parquet", interval=0.9)
    out, truth = pl.read_parquet(tmp_path / "out.parquet"), pl.read_csv(test, infer_schema=False)
    assert out.columns == ["prediction", "lower", "upper"]
    assert out["prediction"].is_between(out["lower"], out["upper"]).all()
    covered = truth[:, -1].cast(float).is_between(out["lower"], out["upper"]).mean()
    print(f"{name}: {covered:.1%}")
    assert 0.87 <= covered <= 0.93
