"""Three nodes and two name nodes, some of which die. Each result is still the local one."""

import subprocess
import sys
import threading
from itertools import cycle

import hdfs_native
import pytest

import mr_elm
from mr_elm import fs
from mr_elm.fs.uris import split
from tests.cluster import daemons, helpers
from tests.cluster.helpers import ROWS, counter, parquet_rows, put, retrained, rows
from tests.support import command

pytestmark = pytest.mark.nodes

NODES, WORKERS = (1, 2, 3), ("nodemanager", "datanode")
MANY = ROWS * 30  # more than a pipe holds, so that Hadoop sees that a held mapper is slow
SETTINGS = {
    "mapreduce.job.maps": 3,
    "mapreduce.map.memory.mb": 4096,  # so that a node has room for only one mapper
    "mapreduce.map.speculative": "true",
    "mapreduce.reduce.speculative": "true",
    "mapreduce.job.speculative.retry-after-speculate": 1000,
}
# The first attempt at each map task says which node it is on, and waits to be let go.
HELD_PYTHON = """#!/bin/sh
case $mapreduce_task_attempt_id in *_m_*_0)
  touch {folder}/held-$NODE
  until [ -e {folder}/go-$NODE ]; do sleep 0.2; done
esac
exec {python} "$@"
"""


@pytest.fixture
def troubled(hadoop, tmp_path):
    """Runs a command whose job has one mapper on each node, and gives its report.

    One node is killed, with its mapper and its data. Another node's mapper never ends, so only a
    speculative attempt can finish that task. The third node is left in peace.
    """
    python = tmp_path / "python"
    python.write_text(HELD_PYTHON.format(folder=tmp_path, python=sys.executable))
    python.chmod(0o755)
    options = [*hadoop, "--python-bin", python, *(f"-D{k}={v}" for k, v in SETTINGS.items())]

    def run(*arguments, kill_the_master=False):
        log = tmp_path / "report"
        with log.open("w") as stream:
            driver = subprocess.Popen([*helpers.MR_ELM, *arguments, *options], stderr=stream)

        def all_held():
            assert driver.poll() is None, log.read_text()
            return all((tmp_path / f"held-{node}").exists() for node in NODES)

        daemons.wait_for(all_held)
        victim, _, healthy = sorted(NODES, key=daemons.runs_a_master, reverse=kill_the_master)
        for kind in WORKERS:
            daemons.kill(kind, victim)
        (tmp_path / f"go-{healthy}").touch()
        try:
            assert driver.wait(400) == 0, log.read_text()
        finally:
            driver.terminate()
            daemons.restart(WORKERS, victim)
        return log.read_text()

    return run


def test_train(troubled, hdfs_root, model, tmp_path):
    ours = f"{hdfs_root}/model"
    report = troubled(
        "train", put(f"{hdfs_root}/train.csv", MANY), "--model", ours, "--like", model
    )
    assert mr_elm.load(ours).digest == retrained(tmp_path, MANY, model)
    assert counter(report, "rows read") == len(MANY)
    assert counter(report, "launched map tasks") >= 5


def test_update_even_if_the_node_ran_the_jobs_master(troubled, hdfs_root, model, tmp_path):
    ours = f"{hdfs_root}/model"
    mr_elm.train(put(tmp_path / "all.csv", MANY + rows(100, 1)), ours, like=model)
    old = put(f"{hdfs_root}/old.csv", MANY)
    troubled("update", "--model", ours, "--expire", old, kill_the_master=True)
    assert mr_elm.load(ours).digest == retrained(tmp_path, rows(100, 1), model)


def test_predict(troubled, hdfs_root, model, tmp_path):
    line = ["predict", put(f"{hdfs_root}/new.csv", MANY), "--model", model, "--keep", "x"]
    report = troubled(*line, "--output", f"{hdfs_root}/out.parquet")
    command(*line, "--output", tmp_path / "out.parquet")
    assert parquet_rows(f"{hdfs_root}/out.parquet") == parquet_rows(tmp_path / "out.parquet")
    assert len(fs.walk(f"{hdfs_root}/out.parquet")) == 4  # three parts and _SUCCESS
    assert counter(report, "rows predicted") == len(MANY)
    assert counter(report, "launched map tasks") >= 5


@pytest.mark.parametrize("node", [3, 1])
def test_a_commit_survives_a_data_node_that_has_just_died(node, hdfs_root, model, tmp_path):
    """Node 1 has the driver's address, so HDFS chooses it first until it knows better."""
    ours = f"{hdfs_root}/model"
    daemons.kill("datanode", node)
    try:
        mr_elm.train(tmp_path / "train.csv", ours, like=model)
        assert mr_elm.load(ours).digest == mr_elm.load(model).digest
    finally:
        daemons.restart(["datanode"], node)
    files = hdfs_native.Client().list_status(split(ours)[2], recursive=True)
    assert {file.replication for file in files if not file.isdir} == {2}


def test_a_commit_lands_once_through_two_failovers(hdfs_root, model, tmp_path, monkeypatch):
    """The active name node dies while a file is open, and again before it confirms the version."""
    ours, new = f"{hdfs_root}/model", rows(100, 1)
    mr_elm.train(tmp_path / "train.csv", ours, like=model)
    pairs, takeovers = cycle([(1, 2), (2, 1)]), []

    def take_over(dead, standby):
        promote = ["hdfs", "haadmin", "-transitionToActive", "--forceactive", str(standby)]
        subprocess.run(promote, check=True)
        daemons.restart(["namenode"], dead)

    def fail_over():
        """For eight seconds, no name node is active."""
        for earlier in takeovers:
            earlier.join()
        dead, standby = next(pairs)
        daemons.kill("namenode", dead)
        takeovers.append(threading.Timer(8, take_over, [dead, standby]))
        takeovers[-1].start()

    def close(file, real=hdfs_native.FileWriter.close):
        if not takeovers:
            fail_over()
        real(file)

    def rename(client, source, target, overwrite, real=hdfs_native.Client.rename):
        real(client, source, target, overwrite)
        if target.endswith(".json") and len(takeovers) == 1:
            fail_over()
            real(client, source, target, overwrite)  # as the library does when a reply is lost

    monkeypatch.setattr(hdfs_native.FileWriter, "close", close)
    monkeypatch.setattr(hdfs_native.Client, "rename", rename)
    mr_elm.update(ours, insert=put(tmp_path / "new.csv", new))
    takeovers[1].join()
    assert mr_elm.load(ours).version == 2
    assert mr_elm.load(ours).digest == retrained(tmp_path, ROWS + new, model)
