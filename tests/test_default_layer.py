"""A model with the default, fitted layer, through the commands that change it."""

import gzip
import shutil

import numpy as np
import pandas as pd
import pytest

import mr_elm
from mr_elm import driver
from mr_elm.elm.shaping import freeze
from mr_elm.tables.detect import sample
from tests.support import HEADER, command, command_json, files_of, table, write

ROWS = [
    [x, y, colour if i else "mauve-7", label] for i, (x, y, colour, label) in enumerate(table(1500))
]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    return mr_elm.train(write(folder / "rows.csv", ROWS), folder / "model")


@pytest.fixture
def model(trained, tmp_path):
    return shutil.copytree(trained.folder.uri, tmp_path / "model")


@pytest.mark.parametrize("runner", ["embedded", "inline"])
def test_an_update_equals_a_retrain(model, tmp_path, runner):
    new = table(300, seed=1)
    delta = {
        "insert": write(tmp_path / "new.csv", new),
        "expire": write(tmp_path / "old.csv", ROWS[:200]),
    }
    updated = mr_elm.update(model, **delta, runner=runner)
    rows = write(tmp_path / "now.csv", new + ROWS[200:])
    again = mr_elm.train(rows, tmp_path / "again", like=model, threads=1)
    assert updated.info()["layer"] == "fitted"
    assert updated.digest == again.digest
    assert np.array_equal(updated.solution.beta, again.solution.beta)


def test_the_same_rows_give_the_same_model_in_another_process(trained, tmp_path):
    rows = write(tmp_path / "rows.csv", ROWS[::-1])
    made = command_json("train", rows, "--model", tmp_path / "model", "--threads", 1)
    assert made["digest"] == trained.digest
    assert (made["layer"], made["shaping_rows_removed"]) == ("fitted", 0)


def test_update_and_info_count_the_shaping_rows_that_have_left(model, tmp_path):
    new, old = (
        write(tmp_path / "new.csv", table(50, seed=1)),
        write(tmp_path / "old.csv", ROWS[:30]),
    )
    mr_elm.update(model, insert=new)
    done = command("update", "--model", model, "--expire", old, "--expire", new)
    assert "30 of the 1,500 rows that shaped" in done.stderr
    assert mr_elm.info(model)["shaping_rows_removed"] == 30
    assert all(0 < version["validation_error"] < 0.3 for version in mr_elm.history(model))
    assert mr_elm.update(model, insert=old).info()["shaping_rows_removed"] == 0


def test_prune_erases_a_value_and_a_fingerprint_and_the_sums_stay_exact(model, tmp_path):
    before = mr_elm.update(model, expire=write(tmp_path / "old.csv", ROWS[:1]))
    [key] = before.spec.shaping.keys[before.sums().side["shaping"] == 0]
    mr_elm.prune(model)
    for trace in (b"mauve-7", key.tobytes()):
        assert not any(trace in data for data in files_of(model).values())
    assert mr_elm.verify(write(tmp_path / "rest.csv", ROWS[1:]), model)
    assert mr_elm.info(model)["shaping_rows_removed"] == 1
    assert mr_elm.update(model, insert=tmp_path / "old.csv").rows == len(ROWS)
    assert mr_elm.verify(write(tmp_path / "all.csv", ROWS), model)


@pytest.mark.parametrize("colour", ["red", "mauve-7"])
def test_an_update_that_races_an_erasure_lands_unless_it_has_the_value(
    model, tmp_path, monkeypatch, colour
):
    mr_elm.update(model, expire=write(tmp_path / "old.csv", ROWS[:1]))
    commit, row = driver.commit, [0.5, 0.25, colour, "a"]

    def after_a_prune(*arguments, **options):
        mr_elm.prune(model)
        return commit(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(driver, "commit", after_a_prune)
        if colour == "red":
            mr_elm.update(model, insert=write(tmp_path / "new.csv", [row]))
        else:
            with pytest.raises(mr_elm.MrElmError, match="Run the job again"):
                mr_elm.update(model, insert=write(tmp_path / "new.csv", [row]))
    held = ROWS[1:] + ([row] if colour == "red" else [])
    assert mr_elm.verify(write(tmp_path / "held.csv", held), model)


def test_tune_chooses_by_the_held_out_rows(model):
    before = mr_elm.load(model).solution.validation_error
    tuned, points = mr_elm.tune(model)
    assert tuned.solution.validation_error <= before * 1.001
    assert points[0].error > min(point.error for point in points)


@pytest.mark.filterwarnings("error")
def test_tune_without_a_ridge_commits_no_useless_model(tmp_path):
    mr_elm.train(write(tmp_path / "rows.csv", ROWS[:400]), tmp_path / "model", hidden=600)
    assert 20 < mr_elm.tune(tmp_path / "model", ridge=0)[0].info()["hidden"] < 400
    with pytest.raises(mr_elm.MrElmError, match="too few"):
        mr_elm.tune(tmp_path / "model", hidden=600, ridge=0)
    assert mr_elm.load(tmp_path / "model").version == 2


def test_os_elm_continues_from_it(model):
    online, batch = mr_elm.OSELMClassifier.load(model), mr_elm.ELMClassifier.load(model)
    new = pd.DataFrame(table(40, seed=2), columns=HEADER)
    x, y = new[HEADER[:-1]], new["label"]
    online.ridge = batch.ridge = batch.ridge_
    for top in range(0, len(new), 4):
        online.partial_fit(x[top : top + 4], y[top : top + 4])
    assert online.digest_ == batch.partial_fit(x, y).digest_
    np.testing.assert_allclose(online.predict_proba(x), batch.predict_proba(x), atol=0.02)


def test_a_large_sorted_table_is_sampled_from_all_over(tmp_path, monkeypatch):
    monkeypatch.setattr(freeze, "MOST_ROWS", 10_000)
    monkeypatch.setattr(sample, "WHOLE_BYTES", 2**16)
    rows = write(tmp_path / "rows.csv", sorted(table(30_000), key=lambda row: row[-1]))
    for data in (rows, _gzipped(rows)):
        model = mr_elm.train(data, tmp_path / f"model{data.suffix}")
        assert 8000 < model.info()["shaping_rows"] < 12_000
        assert model.info()["shaping_rows_removed"] == 0
        assert (
            mr_elm.evaluate(write(tmp_path / "test.csv", table(500, 1)), model.folder.uri)[
                "accuracy"
            ]
            > 0.97
        )


def _gzipped(path):
    packed = path.with_suffix(".csv.gz")
    packed.write_bytes(gzip.compress(path.read_bytes()))
    return packed
