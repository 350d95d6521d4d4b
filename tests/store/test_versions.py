"""History, rollback and prune, alone and in a long random story."""

import random
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mr_elm
from mr_elm.errors import DamagedError, MrElmError, WrongDeltaError
from mr_elm.store import ledger
from tests.support import HEADER, command, command_json, files_of, read, table, write

ROWS = table(400)
FIXTURE = Path(__file__).parent / "format-1"


@pytest.fixture
def model(tmp_path):
    model = tmp_path / "model"
    mr_elm.train(write(tmp_path / "first.csv", ROWS[:300]), model, hidden=6)
    delta = {
        "insert": write(tmp_path / "in.csv", ROWS[300:310]),
        "expire": write(tmp_path / "out.csv", ROWS[:5]),
    }
    mr_elm.update(model, **delta, id="monday")
    return model


@pytest.mark.parametrize("seed", range(3))
def test_a_random_story_always_matches_a_retrain(tmp_path, seed):
    rng, model, pool = random.Random(seed), tmp_path / "model", [tuple(row) for row in ROWS[:60]]
    held = Counter(pool[:30])
    states = {
        mr_elm.train(write(tmp_path / "0.csv", held.elements()), model, hidden=4).version: held
    }
    for step in range(40):
        action = rng.choice(["update"] * 4 + ["wrong", "rollback", "prune"])
        if action == "rollback":
            held = states[version := rng.choice(sorted(states))]
            mr_elm.rollback(model, version)
        elif action == "prune":
            oldest = mr_elm.prune(model, keep=rng.choice([1, 3]))["oldest"]
            states = {version: rows for version, rows in states.items() if version >= oldest}
        else:
            leaving = rng.sample(sorted(held.elements()), min(held.total(), rng.randint(0, 8)))
            new, fixed = (
                rng.choices(pool, k=rng.randint(0, 8)),
                [(*r[:3], rng.choice("az")) for r in leaving[:2]],
            )
            strangers = [tuple(rng.choice(ROWS[60:]))] * (action == "wrong")
            corrections = [(*old, now[3]) for old, now in zip(leaving, fixed, strict=False)]
            delta = {
                "insert": write(tmp_path / "i.csv", new),
                "expire": write(tmp_path / "e.csv", leaving[2:] + strangers),
                "correct": write(tmp_path / "c.csv", corrections, [*HEADER, "new_label"]),
            }
            if strangers:
                with pytest.raises(WrongDeltaError):
                    mr_elm.update(model, **delta, id=f"day {step}")
            else:
                mr_elm.update(model, **delta, id=f"day {step}")
                assert not mr_elm.update(model, **delta, id=f"day {step}").changed
                held = held - Counter(leaving) + Counter(new + fixed)
        states[mr_elm.load(model).version] = held
        assert mr_elm.verify(write(tmp_path / "now.csv", held.elements()), model)
    for version, rows in states.items():
        assert mr_elm.verify(write(tmp_path / "then.csv", rows.elements()), model, version=version)


def test_history_and_rollback(model, tmp_path):
    first = mr_elm.load(model, 1)
    assert command_json("rollback", 1, "--model", model)["digest"] == first.digest
    versions = command_json("history", "--model", model)["versions"]
    assert [(v["version"], v["id"], v["insert"], v["expire"], v["rows"]) for v in versions] == [
        (1, None, 300, 0, 300),
        (2, "monday", 10, 5, 305),
        (3, None, 0, 0, 300),
    ]
    assert "rollback to 1" in command("history", "--model", model).stdout
    with pytest.raises(WrongDeltaError):
        mr_elm.update(model, expire=tmp_path / "in.csv")
    assert mr_elm.update(model, expire=tmp_path / "out.csv", id="monday").rows == 295
    assert "no version 9" in command("rollback", 9, "--model", model, code=1).stderr


def test_prune_leaves_nothing_of_expired_rows(model, tmp_path):
    first, now = mr_elm.load(model, 1), mr_elm.load(model)
    gone = [
        batch.keys[batch.counts < 0] for batch in ledger.contents(now.folder, now.manifest.ledger)
    ]
    traces = [key.tobytes() for key in np.concatenate(gone)]
    traces.append(first.folder.read(first.manifest.files["sums"]))
    write(model / "objects" / "00000003" / ".killed.tmp", ROWS)
    assert len(traces) == 6
    assert mr_elm.prune(model)["version"] == 3
    kept = files_of(model)
    assert not any(trace in data for trace in traces for data in kept.values())
    assert len([path for path in kept if "objects" in path.parts]) == 6
    assert mr_elm.prune(model) == {"version": 3, "oldest": 3, "freed_bytes": 0}
    assert mr_elm.verify(write(tmp_path / "now.csv", ROWS[5:310]), model)
    with pytest.raises(MrElmError, match="no version 1"):
        mr_elm.load(model, 1)


def test_a_nightly_prune_keeps_the_same_states(model):
    for _ in range(3):
        mr_elm.prune(model, keep=2)
    assert [version["rows"] for version in mr_elm.history(model)] == [300, 305, 305]


@pytest.mark.parametrize("fault", ["flip", "remove", "cut"])
def test_a_damaged_file_is_named_and_never_used(model, tmp_path, fault):
    now, rng = write(tmp_path / "now.csv", ROWS[5:310]), random.Random(0)
    for name in [*mr_elm.load(model).manifest.names, "versions/00000002.json"]:
        data = (model / name).read_bytes()
        for place in [0, len(data) - 1, *rng.sample(range(len(data)), 6)]:
            damaged = data[:place] + (bytes([data[place] ^ 4]) + data[place + 1 :]) * (
                fault == "flip"
            )
            (model / name).unlink()
            if fault != "remove":
                (model / name).write_bytes(damaged)
            for use in (lambda: mr_elm.verify(now, model), lambda: mr_elm.info(model)):
                with pytest.raises(MrElmError, match=name):
                    use()
            (model / name).write_bytes(data)


def test_rollback_leads_out_of_a_damaged_version(model, tmp_path):
    (model / mr_elm.load(model).manifest.files["sums"].name).unlink()
    with pytest.raises(DamagedError):
        mr_elm.update(model, insert=write(tmp_path / "more.csv", ROWS[350:]))
    with pytest.raises(DamagedError):
        mr_elm.prune(model)
    (model / "versions" / "00000002.json").write_bytes(b"")
    assert mr_elm.rollback(model, 1).rows == 300
    assert mr_elm.verify(tmp_path / "first.csv", model)
    assert [v["action"] for v in mr_elm.history(model)] == ["train", "damaged", "rollback to 1"]
    assert mr_elm.prune(model)["oldest"] == 4


def test_a_newer_format_is_refused(model):
    path = model / "versions" / "00000002.json"
    path.write_bytes(path.read_bytes().replace(b'"format": 2', b'"format": 3'))
    assert "Upgrade mr-elm" in command("info", "--model", model, code=1).stderr


@pytest.mark.parametrize("name", ["classes", "numbers"])
def test_a_stored_model_of_format_1_opens_whole(tmp_path, name):
    """The fixture is never made again: it stands for the models that users already have."""
    model = shutil.copytree(FIXTURE / name, tmp_path / "model")
    assert [version["id"] for version in mr_elm.history(model)] == [None, "monday"]
    assert mr_elm.verify(FIXTURE / "rows.csv", model)
    mr_elm.predict(FIXTURE / "rows.csv", model, tmp_path / "out.csv", proba=name == "classes")
    for ours, stored in zip(read(tmp_path / "out.csv"), read(FIXTURE / f"{name}.csv"), strict=True):
        assert ours.pop("prediction", None) == stored.pop("prediction", None)
        now, then = (list(map(float, row.values())) for row in (ours, stored))
        if name == "classes":  # the link has changed, so that no class is ruled out
            assert now == pytest.approx(then, abs=0.1)
            assert min(now) > 1e-5
        else:
            assert now == pytest.approx(then)
    monday = {"expire": FIXTURE / "expired.csv", "insert": FIXTURE / "inserted.csv"}
    assert not mr_elm.update(model, **monday, id="monday").changed
    assert mr_elm.update(model, expire=FIXTURE / "rows.csv").rows == 0
    assert mr_elm.rollback(model, 1).digest == mr_elm.history(model)[0]["digest"]


@pytest.mark.parametrize(
    ("name", "options"), [("fitted", {"interval": 0.9}), ("ensemble", {"proba": True})]
)
def test_a_stored_model_of_format_2_opens_whole(tmp_path, name, options):
    """This fixture is never made again either."""
    fixture = FIXTURE.with_name("format-2")
    model = shutil.copytree(fixture / name, tmp_path / "model")
    mr_elm.predict(fixture / "new.csv", model, tmp_path / "out.csv", **options)
    ours, stored = pd.read_csv(tmp_path / "out.csv"), pd.read_csv(fixture / f"{name}.csv")
    pd.testing.assert_frame_equal(ours, stored, rtol=1e-9)
    again = mr_elm.train(fixture / "rows.csv", tmp_path / "again", like=model)
    assert again.sums().pack() == mr_elm.load(model).sums().pack()  # side sums and all
    assert mr_elm.update(model, expire=fixture / "rows.csv").rows == 0
