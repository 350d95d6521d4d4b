"""Faults, kills and races leave the old version or the new one, and a retry lands once."""

import errno
import itertools
import os
import random
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

import mr_elm
from mr_elm import fs
from mr_elm.errors import MrElmError, StorageError
from tests.support import files_of, table, write

ROWS = table(400)


class Crash(BaseException):
    """Stands for the death of the process: no storage call works after it."""


@pytest.fixture
def scene(tmp_path):
    """A model, a delta, and the digests before and after it."""
    model = tmp_path / "model"
    old = mr_elm.train(write(tmp_path / "first.csv", ROWS[:300]), model, hidden=6).digest
    delta = {
        "insert": write(tmp_path / "in.csv", ROWS[300:]),
        "expire": write(tmp_path / "out.csv", ROWS[:50]),
    }
    new = mr_elm.train(
        write(tmp_path / "all.csv", ROWS[50:]), tmp_path / "again", like=model
    ).digest
    return model, delta, old, new


@contextmanager
def at_storage_call(number, event, after=False):
    """Run `event` before or after the storage call of that number. Gives [event] if it ran."""
    calls, fired = itertools.count(), []

    def wrap(name, call):
        @contextmanager
        def guard():
            if fired and isinstance(fired[0], Crash):
                raise Crash
            due = not fired and next(calls) == number
            if due and not after:
                fire()
            yield
            if due and after:
                fire()

        def plain(*arguments):
            with guard():
                return call(*arguments)

        @contextmanager
        def stream(uri):
            with guard(), call(uri) as file:
                yield file

        return stream if name == "writer" else plain

    def fire():
        fired.append(event)
        if isinstance(event, BaseException):
            raise event
        event()

    with pytest.MonkeyPatch.context() as patch:
        for name in ("stat", "read", "walk", "create", "writer", "delete", "delete_tree"):
            patch.setattr(fs, name, wrap(name, getattr(fs, name)))
        yield fired


def copies(model):
    return ((n, shutil.copytree(model, f"{model}-{n}")) for n in itertools.count())


def assert_whole(model, *digests):
    assert mr_elm.info(model)["digest"] in digests


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("fault", [StorageError("injected"), Crash()], ids=["error", "crash"])
def test_a_fault_at_each_storage_call_of_an_update(scene, fault, after):
    model, delta, old, new = scene
    for number, copy in copies(model):
        reported = None
        with at_storage_call(number, fault, after) as fired, suppress(Crash):
            try:
                reported = mr_elm.update(copy, **delta, threads=1).digest
            except MrElmError:
                reported = old
        assert_whole(copy, *([reported] if reported else [old, new]))
        retried = mr_elm.update(copy, **delta)
        assert (retried.digest, retried.version) == (new, 2)
        if not fired:
            break
    assert number > 12


@pytest.mark.parametrize("action", ["prune", "rollback", "train"])
def test_a_crash_at_each_storage_call_of_the_other_writers(scene, action, tmp_path):
    model, delta, old, new = scene
    mr_elm.update(model, **delta)
    act, digest = {
        "prune": (mr_elm.prune, new),
        "rollback": (lambda copy: mr_elm.rollback(copy, 1), old),
        "train": (lambda copy: mr_elm.train(tmp_path / "first.csv", f"{copy}/n", like=model), new),
    }[action]
    for number, copy in copies(model):
        with at_storage_call(number, Crash()) as fired, suppress(Crash):
            act(copy)
        assert_whole(copy, digest, new)
        if action != "train" or not os.path.exists(f"{copy}/n/versions/00000001.json"):
            act(copy)
        assert_whole(
            f"{copy}/n" if action == "train" else copy, old if action == "train" else digest
        )
        if not fired:
            break
    assert number > 8


def test_another_update_and_two_prunes_at_each_storage_call(scene, tmp_path):
    model, delta, _, _ = scene
    extra = table(20, seed=1)
    other, total = (
        write(tmp_path / "other.csv", extra),
        write(tmp_path / "t.csv", ROWS[50:] + extra),
    )
    for number, copy in copies(model):

        def rival(copy=copy):
            mr_elm.prune(copy)
            mr_elm.update(copy, insert=other)
            mr_elm.prune(copy)

        with at_storage_call(number, rival) as fired:
            mr_elm.update(copy, **delta, threads=1)
        if not fired:
            break
        assert mr_elm.verify(total, copy)
    assert number > 12


@pytest.mark.parametrize("pruning_first", [False, True])
def test_a_rollback_and_a_prune_inside_each_other(scene, pruning_first):
    model, delta, old, new = scene
    mr_elm.update(model, **delta)
    for number, copy in copies(model):

        def roll_back(copy=copy):
            with suppress(MrElmError):  # the prune may have taken the version
                mr_elm.rollback(copy, 1)

        actions = [roll_back, lambda copy=copy: mr_elm.prune(copy)]
        with at_storage_call(number, actions[not pruning_first]) as fired:
            actions[pruning_first]()
        for version in (line for line in mr_elm.history(copy) if not line["pruned"]):
            assert mr_elm.info(copy, version["version"])["digest"] in (old, new)
        if not fired:
            break


def test_a_full_disk_loses_nothing(scene, monkeypatch):
    model, delta, _, new = scene
    before, fsync = files_of(model), os.fsync
    for room in itertools.count():
        calls = itertools.count()

        def filling(descriptor, calls=calls, room=room):
            if next(calls) >= room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            fsync(descriptor)

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", filling)
            try:
                assert mr_elm.update(model, **delta).digest == new
                break
            except StorageError as error:
                assert "disk is full" in str(error)
        assert before.items() <= files_of(model).items()
        assert mr_elm.info(model)["version"] == 1
    assert room > 4


def test_sigkill_at_random_moments(scene):
    model, delta, old, new = scene
    rng, files = random.Random(0), [f"--{operation}={path}" for operation, path in delta.items()]
    for _, copy in itertools.islice(copies(model), 10):
        process = subprocess.Popen(
            [sys.executable, "-m", "mr_elm", "update", "--model", copy, *files]
        )
        while process.poll() is None and not os.path.exists(f"{copy}/objects/00000002"):
            time.sleep(0.0005)
        time.sleep(rng.uniform(0, 0.02))
        process.kill()
        process.wait()
        assert_whole(copy, old, new)
        retried = mr_elm.update(copy, **delta)
        assert (retried.digest, retried.version) == (new, 2)


def race(model, deltas):
    def run(delta):
        line = [sys.executable, "-m", "mr_elm", "update", "--model", model, *delta]
        return subprocess.run(line, capture_output=True).returncode

    with ThreadPoolExecutor(len(deltas)) as pool:
        return sorted(pool.map(run, deltas))


def test_racing_updates_on_every_store(store_root, tmp_path):
    model = f"{store_root}/model"
    mr_elm.train(write(tmp_path / "first.csv", ROWS[:200]), model, hidden=6)
    parts = [write(tmp_path / f"{i}.csv", ROWS[200 + i :: 4]) for i in range(4)]
    assert race(model, [["--insert", part] for part in parts]) == [0] * 4
    assert mr_elm.load(model).version == 5
    assert mr_elm.verify(write(tmp_path / "all.csv", ROWS), model)
    same = write(tmp_path / "same.csv", ROWS[:1])
    assert race(model, [["--expire", same, "--id", name] for name in "ab"]) == [0, 1]
    assert mr_elm.verify(write(tmp_path / "rest.csv", ROWS[1:]), model)
