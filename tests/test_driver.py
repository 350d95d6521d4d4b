"""An update equals a retrain, bit for bit, however either is run."""

import os
import random

import numpy as np
import pytest

import mr_elm
from mr_elm import fs
from mr_elm.errors import DataError, MrElmError, UsageError
from tests.support import HEADER, command, command_json, files_of, read, table, write


@pytest.fixture(params=["narrow-classes", "wide-ensemble"])
def day(request, tmp_path):
    """A model, a day's delta for it, and the digest of a retrain on the shuffled survivors."""
    rows, options = table(900), {"hidden": 12, "precision": "narrow"}
    if request.param == "wide-ensemble":
        options = {
            "hidden": 6,
            "members": 3,
            "nodes": "rbf,sine",
            "precision": "wide",
            "target": ["x", "y"],
        }
    fixed = [[row[0] * 1e5, row[1], "mauve", "d"] for row in rows[100:150]]
    corrections = [old + new[:1] + new[2:] for old, new in zip(rows[100:150], fixed, strict=True)]
    delta = {
        "insert": write(tmp_path / "insert.csv", rows[700:]),
        "expire": write(tmp_path / "expire.csv", rows[:100]),
        "correct": write(
            tmp_path / "fix.csv", corrections, [*HEADER, "new_x", "new_colour", "new_label"]
        ),
    }
    survivors = fixed + rows[150:]
    random.Random(0).shuffle(survivors)
    model = tmp_path / "model"
    mr_elm.train(write(tmp_path / "first.csv", rows[:700]), model, **options)
    retrain = mr_elm.train(write(tmp_path / "all.csv", survivors), tmp_path / "again", like=model)
    return model, delta, retrain.digest


@pytest.mark.parametrize(
    "running",
    [
        {"threads": 1},
        {"threads": 5},
        {"runner": "inline", "tile": 1},
        {"runner": "inline", "tile": 5, "mrjob_args": ["--num-cores=3"]},
        {"runner": "local"},
    ],
    ids=str,
)
def test_update_equals_retrain(day, running, tmp_path):
    model, delta, digest = day
    updated = mr_elm.update(model, **delta, **running)
    assert (updated.digest, updated.rows, updated.version) == (digest, 800, 2)
    assert updated.manifest.changes == {"insert": 200, "expire": 100, "correct": 50, "skipped": 0}
    assert mr_elm.verify(tmp_path / "all.csv", model, **running)
    assert not mr_elm.verify(tmp_path / "first.csv", model)


def test_another_cpu_gives_the_same_digest(day):
    model, delta, digest = day
    old_cpu = {
        "OPENBLAS_CORETYPE": "Nehalem",
        "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4 AVX512_ICL AVX512_SPR",
    }
    files = [f"--{operation}={path}" for operation, path in delta.items()]
    assert (
        command_json("update", "--model", model, *files, env=os.environ | old_cpu)["digest"]
        == digest
    )


@pytest.mark.parametrize("precision", ["narrow", "wide"])
@pytest.mark.parametrize("wild", [[0.5, 9.97e36], [1e300, 0.5], [-1.7e308, 1.7e308]])
def test_a_wild_row_leaves_no_trace(tmp_path, precision, wild, caplog):
    x = np.random.default_rng(0).normal(size=300)
    data, model = write(tmp_path / "d.csv", np.c_[x, np.sin(x)], ["x", "t"]), tmp_path / "model"
    before = mr_elm.train(data, model, hidden=20, precision=precision)
    row = write(tmp_path / "wild.csv", [wild], ["x", "t"])
    assert mr_elm.update(model, insert=row).digest != before.digest
    assert ("Clipped 1 cell" in caplog.text) == (abs(wild[0]) > 1)
    after = mr_elm.update(model, expire=row)
    assert after.digest == before.digest
    assert np.array_equal(after.predict(x[:, None]), before.predict(x[:, None]))


def test_noise_free_sinc(tmp_path):
    x = np.random.default_rng(0).uniform(-10, 10, 55_000)
    rows = np.c_[x, np.sinc(x / np.pi)]
    mr_elm.train(
        write(tmp_path / "train.csv", rows[:50_000], ["x", "y"]), tmp_path / "m", hidden=100
    )
    result = mr_elm.evaluate(
        write(tmp_path / "test.csv", rows[50_000:], ["x", "y"]), tmp_path / "m"
    )
    assert result["rmse"] <= 0.002 * rows[:, 1].std()


def test_what_the_sample_lacked_is_learned_later(tmp_path):
    def rows(count, seed, late):
        rng = np.random.default_rng(seed)
        z, kind = rng.normal(size=count) * late, rng.choice(["u", "v"] if late else ["old"], count)
        labels = [("p" if a > 0 else "q") + k for a, k in zip(z, kind, strict=True)]
        return zip(rng.normal(size=count), z, kind, labels, strict=True)

    model = tmp_path / "model"
    mr_elm.train(write(tmp_path / "first.csv", rows(300, 0, False)), model, hidden=200)
    late = write(tmp_path / "late.csv", rows(2000, 1, True))
    assert mr_elm.update(model, insert=late).classes == ["pu", "pv", "qold", "qu", "qv"]
    assert mr_elm.evaluate(write(tmp_path / "t.csv", rows(500, 2, True)), model)["accuracy"] > 0.9
    assert mr_elm.update(model, expire=late).classes == ["qold"]


def test_a_model_may_be_emptied_and_filled_again(tmp_path):
    data, model = write(tmp_path / "d.csv", table(50)), tmp_path / "model"
    digest = mr_elm.train(data, model, hidden=5).digest
    assert mr_elm.update(model, expire=data).rows == 0
    with pytest.raises(MrElmError, match="holds no rows"):
        mr_elm.predict(data, model)
    assert mr_elm.update(model, insert=data).digest == digest


def test_train_never_overwrites(tmp_path):
    data, model = write(tmp_path / "d.csv", table(50)), tmp_path / "model"
    mr_elm.train(data, model, hidden=5)
    before = files_of(model)
    assert "never overwritten" in command("train", data, "--model", model, code=1).stderr
    assert files_of(model) == before
    with pytest.raises(UsageError, match="--like"):
        mr_elm.train(data, tmp_path / "other", like=model, hidden=9)


@pytest.mark.parametrize("runner", ["embedded", "inline", "local"])
def test_a_bad_row_names_its_place_and_changes_nothing(tmp_path, runner, monkeypatch):
    model, rows = tmp_path / "model", table(3000)
    mr_elm.train(write(tmp_path / "d.csv", rows[:100]), model, hidden=5)
    before, rows[2500][1] = files_of(model), "oops"
    monkeypatch.setenv("TMPDIR", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    done = command(
        "update",
        "--model",
        model,
        "--insert",
        write(tmp_path / "bad.csv", rows),
        "-r",
        runner,
        code=1,
    )
    assert "bad.csv, line 2502: column 'y': 'oops' is not a number" in done.stderr
    assert files_of(model) == before
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("runner", ["embedded", "inline"])
def test_bad_rows_are_skipped_up_to_a_total(tmp_path, runner, caplog):
    rows = table(400)
    model = mr_elm.train(write(tmp_path / "good.csv", rows), tmp_path / "model", hidden=5)
    data = write(
        tmp_path / "bad.csv",
        [[1, 2], *rows[:200], [1, "x", "red", "a"], *rows[200:], [1, 2, "red", ""]],
    )
    options = {"like": tmp_path / "model", "runner": runner, "threads": 3}
    with pytest.raises(DataError, match="more than 2 bad rows"):
        mr_elm.train(data, tmp_path / "few", max_bad_rows=2, **options)
    assert mr_elm.train(data, tmp_path / "enough", max_bad_rows=3, **options).digest == model.digest
    assert all(
        words in caplog.text for words in ("Skipped 3 bad", "line 2:", "line 203:", "line 404:")
    )


def test_tune_keeps_its_choice_through_updates(tmp_path):
    model = tmp_path / "model"
    trained = mr_elm.train(write(tmp_path / "d.csv", table(400)), model, hidden=64, ridge=1e4)
    shown = command("tune", "--model", model).stdout
    tuned = mr_elm.info(model)
    assert "chosen" in shown
    assert (tuned["version"], tuned["digest"]) == (2, trained.digest)
    assert tuned["training_error"] < trained.manifest.error
    fixed, _ = mr_elm.tune(model, hidden=16)
    later = mr_elm.update(model, insert=write(tmp_path / "more.csv", table(900, 1))).info()
    assert (later["hidden"], later["ridge"]) == (16, fixed.manifest.ridge)


def test_multi_label_targets(tmp_path):
    x = np.random.default_rng(0).normal(size=(1500, 2))
    rows = [[a, b, int(a > 0), int(a + b > 1)] for a, b in x]
    data, model = write(tmp_path / "d.csv", rows, ["a", "b", "p", "q"]), tmp_path / "model"
    assert mr_elm.train(data, model, target=["p", "q"], hidden=100).info()["task"] == "multilabel"
    assert mr_elm.evaluate(data, model)["accuracy"] > 0.93
    mr_elm.predict(data, model, tmp_path / "out.csv", proba=True)
    for row in read(tmp_path / "out.csv"):
        assert row["prediction_q"] == str(int(float(row["probability_q"]) > 0.5))


def test_model_and_data_on_every_store(store_root, tmp_path):
    rows, model = table(300), f"{store_root}/model"
    for name, part in (
        ("data/a b,[1].csv", rows[:100]),
        ("data/sub/c.csv", rows[100:]),
        ("gone.csv", rows[:40]),
    ):
        fs.create(f"{store_root}/{name}", write(tmp_path / "part.csv", part).read_bytes())
    mr_elm.train(f"{store_root}/data", model, hidden=8)
    mr_elm.update(model, expire=f"{store_root}/gone.csv")
    mr_elm.prune(model)
    assert mr_elm.verify(write(tmp_path / "left.csv", rows[40:]), model)
    assert mr_elm.predict(f"{store_root}/data", model, f"{store_root}/out.parquet") == 300
    assert fs.read(f"{store_root}/out.parquet", 0, 4) == b"PAR1"
