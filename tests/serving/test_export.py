"""The command: what it writes and where, what it reports, and what it refuses."""

import json
import subprocess
import sys

import numpy as np
import onnxruntime
import polars as pl
import pytest

import mr_elm
from mr_elm import fs
from mr_elm.errors import UsageError
from tests.serving.helpers import assert_agrees, run, session, trained
from tests.support import HEADER, ROOT, command, command_json, files_of, table

FRAME = pl.DataFrame(table(300), HEADER, orient="row")


@pytest.fixture
def model(tmp_path):
    return trained(FRAME, tmp_path, hidden=20)


def test_the_command_describes_the_graph(model, tmp_path):
    result = command_json("export", "--model", "model", "--output", "m.onnx", cwd=tmp_path)
    assert result["inputs"] == {
        "x": "double [N, 1]",
        "y": "double [N, 1]",
        "colour": "string [N, 1]",
    }
    assert result["outputs"] == {"prediction": "string [N]", "probabilities": "double [N, 3]"}
    assert (result["rows_at_risk"], result["warnings"]) == ({}, [])
    graph = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    about = {k: json.loads(v) for k, v in graph.get_modelmeta().custom_metadata_map.items()}
    assert (about["classes"], about["digest"]) == (["a", "b", "c"], model.digest)
    assert_agrees(graph, model, FRAME)
    shown = command("export", "--model", "model", "--output", "again.onnx", cwd=tmp_path).stdout
    assert "colour" in shown
    assert (tmp_path / "again.onnx").read_bytes() == (tmp_path / "m.onnx").read_bytes()


def test_an_earlier_version_goes_to_any_store(model, store_root, tmp_path):
    mr_elm.tune(tmp_path / "model", hidden=5)
    mr_elm.export(tmp_path / "model", f"{store_root}/new/m.onnx", version=1)
    assert fs.names(f"{store_root}/new") == ["m.onnx"]
    assert_agrees(onnxruntime.InferenceSession(fs.read(f"{store_root}/new/m.onnx")), model, FRAME)


@pytest.mark.parametrize("targets", [["rare"], ["rare", "other"]])
def test_a_threshold_is_built_in(targets, tmp_path):
    marks = {"rare": pl.col("x") > 1, "other": pl.col("y") > 0}
    frame = FRAME.with_columns(marks[name].cast(int).alias(name) for name in targets)
    model = trained(frame, tmp_path, target=targets, hidden=10)
    found = run(session(model, tmp_path, threshold=0.1), frame)[0].tolist()
    assert found == model.predict(frame, threshold=0.1).tolist() != model.predict(frame).tolist()


def test_the_weight_is_no_input(tmp_path):
    model = trained(FRAME.with_columns(w=pl.col("x").abs()), tmp_path, target="label", weight="w")
    assert_agrees(session(model, tmp_path), model, FRAME)


def test_a_saved_estimator(tmp_path):
    fitted = mr_elm.OSELMClassifier(hidden=20).fit(FRAME.drop("label"), FRAME["label"])
    fitted.save(tmp_path / "model")
    _, p = run(session(mr_elm.load(tmp_path / "model"), tmp_path), FRAME)
    np.testing.assert_allclose(p, fitted.predict_proba(FRAME.drop("label")), rtol=0, atol=1e-5)


def test_held_rows_that_may_go_unread_are_counted(model, tmp_path):
    """The count is a bound: the graph reads purple, but not the emoji."""
    new = FRAME.head(7).with_columns(colour=pl.Series(["purple"] * 5 + ["🙂"] * 2))
    new.write_csv(tmp_path / "new.csv")
    mr_elm.update(tmp_path / "model", insert=tmp_path / "new.csv")
    result = command_json("export", "--model", "model", "--output", "m.onnx", cwd=tmp_path)
    assert result["rows_at_risk"] == {"colour": 7}
    assert "at most 7 rows in 'colour'" in result["warnings"][0]
    graph = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    assert (run(graph, new)[0] == "").tolist() == [False] * 5 + [True] * 2
    assert_agrees(graph, mr_elm.load(tmp_path / "model"), new.head(5))


def test_a_value_that_was_erased_is_not_in_the_file(tmp_path):
    frame = FRAME.with_columns(pl.col("colour").replace("red", "secret"))
    trained(frame, tmp_path, hidden=20)
    frame.filter(colour="secret").write_csv(tmp_path / "gone.csv")
    mr_elm.update(tmp_path / "model", expire=tmp_path / "gone.csv")
    mr_elm.prune(tmp_path / "model")
    pruned = mr_elm.load(tmp_path / "model")
    assert_agrees(session(pruned, tmp_path), pruned, frame)
    assert b"secret" not in (tmp_path / "model.onnx").read_bytes()


def test_a_model_of_format_1_says_that_it_cannot_count(tmp_path, caplog):
    old = ROOT / "tests" / "store" / "format-1" / "classes"
    assert mr_elm.export(old, tmp_path / "m.onnx")["rows_at_risk"] == {"colour": 44}
    assert "does not count its rows by value" in caplog.text


def test_several_labels_are_minus_one_in_an_unread_row(tmp_path):
    frame = FRAME.with_columns(a=(pl.col("x") > 0).cast(int), b=(pl.col("y") > 0).cast(int))
    graph = session(trained(frame, tmp_path, target=["a", "b"], hidden=10), tmp_path)
    labels, p = run(graph, frame.head(1).with_columns(colour=pl.lit("🙂")))
    assert labels.tolist() == [[-1, -1]]
    assert np.isnan(p).all()


def test_columns_may_have_any_other_name(tmp_path):
    frame = FRAME.rename({"x": "_1", "y": "__2", "colour": "größe / m²"})
    model = trained(frame, tmp_path, hidden=10)
    assert_agrees(session(model, tmp_path), model, frame)


def test_refusals_write_nothing(tmp_path):
    model = trained(FRAME.rename({"x": "prediction"}), tmp_path, hidden=10)
    (tmp_path / "m.onnx").write_text("the last export")
    before = files_of(tmp_path)
    done = command("export", "--model", "model", "--output", "m.onnx", cwd=tmp_path, code=1)
    assert "column 'prediction' cannot be an input" in done.stderr
    with pytest.raises(UsageError, match="two classes"):
        mr_elm.export(tmp_path / "model", tmp_path / "m.onnx", threshold=0.2)
    with pytest.raises(UsageError, match="model's own files"):
        mr_elm.export(tmp_path / "model", model.folder.path("versions/00000001.json"))
    assert files_of(tmp_path) == before


def test_without_the_extra(model, tmp_path):
    code = "import sys; sys.modules['onnx'] = None; from mr_elm.cli import main; sys.exit(main())"
    line = [sys.executable, "-c", code, "export", "--model", "model", "--output", "m.onnx"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "`onnx` extra" in done.stderr) == (1, True)
