"""`--weight`, through every command."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import mr_elm
from mr_elm.errors import DataError, UsageError, WrongDeltaError
from tests.support import HEADER, command, command_json, read, table, write

NAMES = [*HEADER, "w"]
WEIGHTS = np.random.default_rng(0).lognormal(size=600).round(5) * (np.arange(600) % 9 > 0)
ROWS = [[*row, weight] for row, weight in zip(table(600), WEIGHTS.tolist(), strict=True)]


@pytest.fixture
def file(tmp_path):
    return lambda name, rows, names=NAMES: write(tmp_path / name, rows, names)


@pytest.fixture
def model(tmp_path, file):
    mr_elm.train(file("first.csv", ROWS[:400]), tmp_path / "model", weight="w", hidden=12)
    return tmp_path / "model"


def test_the_weight_is_no_feature_and_no_target_and_rows_are_counted(tmp_path, file):
    arguments = ("--model", tmp_path / "m", "--weight", "W", "--hidden", 12)
    info = command_json("train", file("a.csv", ROWS), *arguments)
    assert (info["weight"], info["target"], info["numbers"]) == ("w", ["label"], ["x", "y"])
    assert info["rows"] == sum(info["class_rows"]) == 600
    assert "weight " in command("info", "--model", tmp_path / "m").stdout


def test_updates_are_exact_and_a_correction_may_change_a_weight(model, file):
    changed = [[*row, 0.25] for row in ROWS[100:150]]
    mr_elm.update(
        model,
        insert=file("new.csv", ROWS[400:]),
        expire=file("old.csv", ROWS[:100]),
        correct=file("fix.csv", changed, [*NAMES, "new_w"]),
    )
    now = file("now.csv", [[*row[:4], 0.25] for row in changed] + ROWS[150:])
    assert mr_elm.verify(now, model)
    assert mr_elm.load(model).rows == 500
    narrow = pl.read_csv(now).cast({"w": pl.Float32})
    narrow.write_parquet(now.with_suffix(".parquet"))
    assert mr_elm.verify(now.with_suffix(".parquet"), model)


def test_a_row_must_leave_with_the_weight_that_it_came_with(model, file):
    with pytest.raises(WrongDeltaError, match="line 2"):
        mr_elm.update(model, expire=file("old.csv", [[*ROWS[1][:4], 1]]))
    with pytest.raises(DataError, match="each row's weight"):
        mr_elm.update(model, expire=file("bare.csv", [ROWS[1][:4]], HEADER))
    assert mr_elm.update(model, expire=file("zero.csv", ROWS[:1])).rows == 399


@pytest.mark.parametrize("weight", ["", "NA", "-1", "inf", "nan", "2e12", "heavy"])
def test_a_bad_weight_is_a_bad_row(model, file, weight):
    delta = file("new.csv", [ROWS[401], [*ROWS[402][:4], weight]])
    with pytest.raises(DataError, match=r"line 3: column 'w'.*from 0 to 1e\+12"):
        mr_elm.update(model, insert=delta)
    assert mr_elm.update(model, insert=delta, max_bad_rows=1).rows == 401


def test_weights_that_leave_nothing_to_learn_are_refused(tmp_path, file):
    for weight, cause in ((0, "weight of zero"), (1e-13, "too small")):
        data = file("a.csv", [[*row[:4], weight] for row in ROWS])
        with pytest.raises(DataError, match=cause):
            mr_elm.train(data, tmp_path / "m", weight="w", hidden=5)
    with pytest.raises(UsageError, match="no other role"):
        mr_elm.train(data, tmp_path / "m", weight="w", target="w")


@pytest.mark.parametrize("runner", [{"runner": "inline", "tile": 1}, {"runner": "local"}], ids=str)
def test_every_runner_gives_the_same_sums_and_measures(model, file, tmp_path, runner):
    data = file("first.csv", ROWS[:400])
    other = mr_elm.train(data, tmp_path / "other", like=model, **runner)
    assert b"".join(other.sums().pack()) == b"".join(mr_elm.load(model).sums().pack())
    found, expected = mr_elm.evaluate(data, model, **runner), mr_elm.evaluate(data, model)
    for name in ("accuracy", "roc_auc", "log_loss"):
        assert found[name] == pytest.approx(expected[name])


def test_under_a_plain_models_spec_a_weight_of_three_is_three_copies(tmp_path, file):
    counts, plain = np.arange(600) % 4, [row[:4] for row in ROWS]
    repeated = [row for row, count in zip(plain, counts, strict=True) for _ in range(count)]
    copies = mr_elm.train(file("copies.csv", repeated, HEADER), tmp_path / "copies", hidden=30)
    once = file("once.csv", [[*row, count] for row, count in zip(plain, counts, strict=True)])
    weighed = mr_elm.train(once, tmp_path / "once", like=tmp_path / "copies", weight="w")
    rows = pl.read_csv(once)
    assert weighed.predict_proba(rows) == pytest.approx(copies.predict_proba(rows), abs=1e-9)


def test_predict_needs_no_weight_and_ignores_one(model, file, tmp_path):
    files = [
        file("a.csv", [row[:3] for row in ROWS], HEADER[:3]),
        file("b.csv", [[*row[:4], "?"] for row in ROWS]),
        file("c.csv", [row[:3] for row in ROWS], None),
        file("d.csv", [row[:4] for row in ROWS], None),
    ]
    for data in files:
        mr_elm.predict(data, model, output=data.with_suffix(".out.csv"))
    first, *others = (read(data.with_suffix(".out.csv")) for data in files)
    assert len(first) == 600 and all(other == first for other in others)


def test_evaluate_weighs_rows_as_scikit_learn_does(tmp_path, file):
    rows = [[*row[:3], "yes" if row[3] == "c" else "no", row[4] / 1e6] for row in ROWS]
    model = mr_elm.train(file("a.csv", rows[:300]), tmp_path / "m", weight="w", hidden=3)
    data = file("b.csv", rows[300:])
    frame, found = pl.read_csv(data), mr_elm.evaluate(data, tmp_path / "m")
    truth = frame["label"].to_numpy() == found["positive"]
    p = model.predict_proba(frame)[:, model.classes.index(found["positive"])]
    guessed = model.predict(frame) == found["positive"]
    for name, measure, given in [
        ("accuracy", metrics.accuracy_score, guessed),
        ("balanced_accuracy", metrics.balanced_accuracy_score, guessed),
        ("roc_auc", metrics.roc_auc_score, p),
        ("pr_auc", metrics.average_precision_score, p),
        ("log_loss", metrics.log_loss, p),
    ]:
        assert found[name] == pytest.approx(measure(truth, given, sample_weight=frame["w"]), 1e-6)
    assert found["rows"] == np.sum(found["confusion"]) == 300
    bare = mr_elm.evaluate(file("c.csv", [row[:4] for row in rows[300:]], HEADER), tmp_path / "m")
    assert bare["accuracy"] == pytest.approx(np.mean(truth == guessed))


def test_a_regression_is_measured_by_weight(tmp_path, file):
    data = file("a.csv", ROWS)
    model = mr_elm.train(data, tmp_path / "m", target="x", weight=5, hidden=8)
    frame, found = pl.read_csv(data), mr_elm.evaluate(data, tmp_path / "m", importance=True)
    expected = metrics.r2_score(frame["x"], model.predict(frame), sample_weight=frame["w"])
    assert found["r2"] == pytest.approx(expected, 1e-6)
    assert set(found["importance"]) == {"y", "colour", "label"}


def test_sync_and_refresh_remember_the_weight(tmp_path, file):
    file("rows/a.csv", ROWS[:300])
    mr_elm.train(tmp_path / "rows", model := tmp_path / "m", weight="w", hidden=12)
    file("rows/b.csv", ROWS[300:])
    assert mr_elm.sync(model).rows == 600
    assert mr_elm.verify(file("all.csv", ROWS), model)
    assert mr_elm.refresh(model=model).info()["weight"] == "w"
    info = mr_elm.refresh(model=model, weight="").info()
    assert (info["weight"], info["numbers"]) == (None, ["x", "y"])
    assert mr_elm.refresh(model=model, weight="w").info()["weight"] == "w"


def test_weights_in_other_units_get_a_warning(model, file):
    delta = file("new.csv", [[*row[:4], row[4] * 1000] for row in ROWS[400:]])
    assert "weights in 'w'" in command("update", "--model", model, "--insert", delta).stderr
