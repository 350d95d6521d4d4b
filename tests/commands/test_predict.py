"""predict, evaluate and the report."""

import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import mr_elm
from mr_elm.errors import MrElmError
from tests.support import HEADER, command, read, table, write

ROWS = table(3000)


@pytest.fixture
def model(tmp_path):
    mr_elm.train(write(tmp_path / "train.csv", table(500, seed=1)), tmp_path / "model", hidden=30)
    return tmp_path / "model"


@pytest.mark.parametrize(
    "running", [{"threads": 4}, {"runner": "inline"}, {"runner": "local"}], ids=str
)
def test_predictions_keep_their_order_and_kept_text(model, tmp_path, running):
    data = write(
        tmp_path / "d.csv", [[f"{i:05}", *row] for i, row in enumerate(ROWS)], ["id", *HEADER]
    )
    for name in ("out.csv", "out.parquet"):
        assert (
            mr_elm.predict(data, model, tmp_path / name, keep=["ID", "x"], proba=True, **running)
            == 3000
        )
    frame = pl.read_parquet(tmp_path / "out.parquet")
    assert frame.equals(pl.read_csv(tmp_path / "out.csv", schema=frame.schema))
    assert frame["ID"].to_list() == [f"{i:05}" for i in range(3000)]
    assert frame["x"].to_list() == [str(row[0]) for row in ROWS]
    assert frame["prediction"].to_list() == mr_elm.load(model).predict(pl.read_csv(data)).tolist()
    np.testing.assert_allclose(frame[:, 3:].to_numpy().sum(axis=1), 1)


@pytest.mark.parametrize("runner", ["embedded", "inline"])
def test_class_measures_equal_scikit_learns(model, tmp_path, runner):
    data, truth = write(tmp_path / "d.csv", ROWS), [row[3] for row in ROWS]
    result, stored = mr_elm.evaluate(data, model, runner=runner, threads=3), mr_elm.load(model)
    guesses, chances = stored.predict(pl.read_csv(data)), stored.predict_proba(pl.read_csv(data))
    assert result["confusion"] == metrics.confusion_matrix(truth, guesses).tolist()
    assert result["accuracy"] == pytest.approx(metrics.accuracy_score(truth, guesses))
    assert result["log_loss"] == pytest.approx(metrics.log_loss(truth, chances))
    for name, measure in (("precision", metrics.precision_score), ("recall", metrics.recall_score)):
        assert [c[name] for c in result["per_class"].values()] == pytest.approx(
            measure(truth, guesses, average=None)
        )


@pytest.mark.parametrize("runner", ["embedded", "inline"])
def test_regression_measures_equal_scikit_learns(tmp_path, runner):
    data, model = write(tmp_path / "d.csv", ROWS), tmp_path / "model"
    stored = mr_elm.train(data, model, target=["x", "y"], hidden=30)
    result = mr_elm.evaluate(data, model, runner=runner, report=tmp_path / "r.html")
    truth, guesses = np.array([row[:2] for row in ROWS]), stored.predict(pl.read_csv(data))
    assert result["rmse"] == pytest.approx(metrics.mean_squared_error(truth, guesses) ** 0.5)
    assert result["mae"] == pytest.approx(metrics.mean_absolute_error(truth, guesses))
    assert result["r2"] == pytest.approx(metrics.r2_score(truth, guesses))
    assert result["rmse"] == pytest.approx(stored.manifest.error)
    assert "Residuals" in (tmp_path / "r.html").read_text()
    assert "regression" in command("predict", data, "--model", model, "--proba", code=2).stderr


def test_users_text_stays_text(tmp_path):
    labels = {"a": "=1+1", "b": "<script>alert(1)</script>\x1b[2J", "c": "-1"}
    header = ["x", "@y", "<img src=x>", "<b>label"]
    data, model = (
        write(tmp_path / "d.csv", [[*r[:3], labels[r[3]]] for r in ROWS], header),
        tmp_path / "m",
    )
    mr_elm.train(data, model, hidden=30)
    mr_elm.predict(data, model, tmp_path / "out.csv", keep="@y")
    assert {row["prediction"] for row in read(tmp_path / "out.csv")} == {"'=1+1", labels["b"], "-1"}
    assert [row["'@y"] for row in read(tmp_path / "out.csv")] == [str(row[1]) for row in ROWS]
    assert "\n=1+1\n" in command("predict", data, "--model", model, "--raw").stdout
    assert (
        "\x1b"
        not in command("evaluate", data, "--model", model, "--report", tmp_path / "r.html").stdout
    )

    parser, tags, words = HTMLParser(), [], []
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = words.append
    parser.feed((tmp_path / "r.html").read_text())
    assert "script" not in dict(tags)
    assert {a["src"][:10] for _, a in tags if "src" in a} == {"data:image"}
    assert all(
        word in "".join(words)
        for word in ("<script>alert(1)", "<img src=x>", "History", "Calibration")
    )


def test_a_new_category_is_told(model, tmp_path, caplog):
    mr_elm.evaluate(write(tmp_path / "d.csv", [[1, 2, "pink", "a"]] * 3), model)
    assert "'pink' in 'colour' (3)" in caplog.text


def test_a_closed_pipe_ends_predict_quietly(model, tmp_path):
    data = write(tmp_path / "d.csv", ROWS * 20)
    line = [sys.executable, "-m", "mr_elm", "predict", data, "--model", model, "--proba"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"prediction,")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_failed_predict_destroys_nothing(model, tmp_path):
    data, output = write(tmp_path / "d.csv", [*ROWS, ["bad", 1, "red", "a"]]), tmp_path / "out.csv"
    output.write_text("yesterday's")
    for destination, words in ((output, "line 3002"), (data, "also an input")):
        with pytest.raises(MrElmError, match=words):
            mr_elm.predict(data, model, destination)
    assert (output.read_text(), len(read(data))) == ("yesterday's", 3001)
