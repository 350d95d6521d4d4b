"""A model follows a Delta table on a real HDFS, by jobs on a real YARN."""

import sys

import polars as pl
import pytest

import mr_elm
from tests.cluster.test_hadoop import run_plan
from tests.lake.helpers import SMALL, Delta, assert_holds, batch, day
from tests.support import command, command_json

pytestmark = pytest.mark.cluster


@pytest.fixture
def without_libraries(tmp_path):
    """Options for workers on which importing a table library fails."""
    for name in ("deltalake", "pyiceberg"):
        (tmp_path / f"{name}.py").write_text("raise ImportError('workers do not have it')")
    script = tmp_path / "python"
    script.write_text(f'#!/bin/sh\nPYTHONPATH={tmp_path}:$PYTHONPATH exec {sys.executable} "$@"\n')
    script.chmod(0o755)
    return ["--python-bin", script]


def test_sync_runs_on_yarn_and_from_a_plan(hdfs_root, tmp_path, without_libraries):
    lake, model = Delta(f"{hdfs_root}/lake", batch(0, 900, range(3))), tmp_path / "model"
    mr_elm.train(lake.address, model, **SMALL, where="x > -1", window="day=3d", until=day(2))
    lake.append(batch(900, 300, [3]))
    lake.delete(0, 20)
    hadoop = ["--runner", "hadoop", "--no-conf", "--hadoop-tmp-dir", f"{hdfs_root}/tmp"]
    sync = ["sync", "--model", model, "--until", day(3), *without_libraries]
    assert command_json(*sync, *hadoop)["changed"]
    chosen = (pl.col("x") > -1) & (pl.col("day") > day(0))
    assert_holds(model, lake.read().filter(chosen))

    lake.update(900, 950)
    run_plan(*sync, "--plan", f"{hdfs_root}/plan")
    merge = ["merge", f"{hdfs_root}/plan/output", "--model", model]
    assert [command_json(*merge)["changed"] for _ in range(2)] == [True, False]
    assert_holds(model, lake.read().filter(chosen))
    assert "nothing new" in command(*sync, "--plan", f"{hdfs_root}/unused").stderr

    run_plan("refresh", "--model", model, "--hidden", 9, "--plan", f"{hdfs_root}/renewal")
    merge = ["merge", f"{hdfs_root}/renewal/output", "--model", model]
    planned_on = mr_elm.load(model).version
    lake.delete(900, 901)
    mr_elm.sync(model, until=day(3))
    assert "has changed since" in command(*merge, code=1).stderr
    mr_elm.rollback(model, planned_on)
    assert command_json(*merge)["hidden"] == 9
    mr_elm.sync(model, until=day(3))
    assert_holds(model, lake.read().filter(chosen))
