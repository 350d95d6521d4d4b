"""EMR against moto's server. Real EMR is not run: tests/cluster/mock_emr.py stands in for nodes."""

import json
import os
import re
import shutil
import subprocess
import sys
import time

import pytest
from moto.server import ThreadedMotoServer

import mr_elm
from mr_elm import fs
from mr_elm.runners.cluster import bundles
from tests.cluster import helpers
from tests.cluster.helpers import put, retrained, rows
from tests.cluster.mock_emr import MockEmr
from tests.conftest import new_bucket, unavailable
from tests.support import ROOT, command, command_json

ROWS = rows(500, 0)
QUICK = ["--check-cluster-every", "0.2"]


@pytest.fixture
def emr(tmp_path, monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
    mock = MockEmr(tmp_path)
    mock.start()
    yield mock
    mock.stopped.set()
    mock.join()
    server.stop()


@pytest.fixture
def root(emr):
    root = f"{new_bucket()}/elm"
    yield root
    fs.delete_tree(root)


@pytest.fixture
def model(root, tmp_path):
    mr_elm.train(put(tmp_path / "data.csv", ROWS), f"{root}/model", hidden=10)
    return f"{root}/model"


@pytest.fixture
def options(root):
    """For a cluster whose nodes have this Python."""
    return [
        "-r",
        "emr",
        "--no-conf",
        *QUICK,
        "--cloud-tmp-dir",
        root,
        "--python-bin",
        sys.executable,
    ]


def scratch(root):
    return [entry.uri for entry in fs.walk(root) if "/mr-elm-" in entry.uri]


def aws_heeds_the_endpoint():
    """An older command would ignore AWS_ENDPOINT_URL, and call the real AWS."""
    said = subprocess.run("aws --version", shell=True, capture_output=True, text=True).stdout
    version = re.match(r"aws-cli/(\d+)\.(\d+)", said)
    return version and int(version[2]) >= {"1": 29, "2": 13}.get(version[1], 0)


def add_steps(emr, cluster, steps):
    jars = [{"Jar": step["Jar"], "Args": step["Args"]} for step in steps]
    emr.client.add_job_flow_steps(
        JobFlowId=cluster, Steps=[{"Name": "step", "HadoopJarStep": jar} for jar in jars]
    )


@pytest.mark.skipif(
    sys.version_info[:2] != (3, 11) or os.uname().machine != "x86_64",
    reason="the page's bundle is for EMR's Python 3.11 on x86-64",
)
def test_the_page_runs_on_nodes_without_mr_elm(emr, root, tmp_path):
    if not aws_heeds_the_endpoint():
        unavailable("needs the `aws` command on PATH: 1.29, 2.13 or later")
    held, running = helpers.page_tables(tmp_path), emr.new_cluster()
    shutil.copytree(ROOT / "hadoop-conf", tmp_path / "hadoop-conf")
    quick = "{emr: {check_cluster_every: 0.2, jobconf: {mapreduce.job.reduces: 2}}}"
    (tmp_path / "quick.conf").write_text(f"runners: {quick}")
    with open(tmp_path / "hadoop-conf" / "mrjob.conf", "a") as conf:
        conf.write("include: ../quick.conf\n")
    variables = {"DIR": root, "CLUSTER": running, "MRJOB_CONF": str(tmp_path / "quick.conf")}
    printed = []
    for done in helpers.run_page("emr.md", tmp_path, **variables):
        printed.append(done)
        emr.wait()
    model = f"{root}/model"
    assert mr_elm.load(model).digest == retrained(tmp_path, held, model), emr.logs
    assert "rows expired: 100" in printed[1].stderr
    assert printed[3].stdout == command("evaluate", tmp_path / "test.csv", "--model", model).stdout
    assert scratch(f"{root}/tmp") == []
    for cluster in emr.clusters.values():
        assert cluster.release_label == "emr-7.13.0"
        assert (cluster.state == "TERMINATED") == (cluster.id != running)


def test_a_new_cluster_gets_a_bundle_by_default(emr, tmp_path, tmp_path_factory, monkeypatch):
    made = helpers.bundle(tmp_path_factory)
    monkeypatch.setattr(bundles, "bundle", lambda path, **_: made)
    data = put(tmp_path / "data.csv", ROWS)
    options = {"runner": "emr", "mrjob_args": ["--no-conf", *QUICK]}
    model = mr_elm.train(data, tmp_path / "model", hidden=10, **options)
    assert model.digest == retrained(tmp_path, ROWS, tmp_path / "model")


def test_predictions_land_on_s3(root, model, options, tmp_path):
    line = ["predict", tmp_path / "data.csv", "--model", model]
    report = command(*line, *options, "--output", f"{root}/out").stderr
    assert fs.read(f"{root}/out/part-00000").decode() == command(*line).stdout
    assert "rows predicted: 500" in report


def test_a_failed_task_is_heard_and_the_cluster_ends(emr, root, model, options, tmp_path):
    bad = put(tmp_path / "bad.csv", ["oops,1,red,no\n"])
    message = command("update", "--model", model, "--insert", bad, *options, code=1).stderr
    assert f"{bad}, line 2" in message
    assert [cluster.state for cluster in emr.clusters.values()] == ["TERMINATED"]
    assert scratch(root) == []


def test_sigterm_ends_a_new_cluster(emr, root, model, options, tmp_path):
    emr.paused.set()
    line = [*helpers.MR_ELM, "verify", tmp_path / "data.csv", "--model", model, *options]
    with subprocess.Popen(line) as driver:
        while driver.poll() is None and not emr.pending():
            time.sleep(0.1)
        driver.terminate()
    assert driver.returncode == 130
    assert [cluster.state for cluster in emr.clusters.values()] == ["TERMINATED"]
    assert scratch(root) == []


def test_planned_steps_train_once_and_a_refusal_names_the_users_file(
    emr, root, model, options, tmp_path
):
    cluster, ours = emr.new_cluster(), f"{root}/ours"
    line = ["train", tmp_path / "data.csv", "--model", ours, "--like", model, *options]
    steps = json.loads(command(*line, "--plan", f"{root}/first").stdout)
    old = put(tmp_path / "old.csv", rows(1, 9))
    line = ["update", "--model", model, "--expire", old, *options]
    add_steps(emr, cluster, steps * 2 + command_json(*line, "--plan", f"{root}/second")["steps"])
    emr.wait()
    states = [step.state == "COMPLETED" for step in emr.clusters[cluster].steps]
    assert states == [True, True, False, True, True, False]  # a job's output must not exist
    assert (mr_elm.load(ours).version, mr_elm.load(ours).digest) == (1, mr_elm.load(model).digest)
    assert f"{old}, line 2".encode() in emr.logs[-1]


def test_limits_are_checked_before_a_step_is_added(emr, root, model, options, tmp_path):
    emr.paused.set()
    line = ["update", "--model", model, "--insert", tmp_path / "data.csv", *options]
    assert "10,240" in command(*line, "-D", "a=" + "b" * 10_000, code=2).stderr
    assert "}}" in command(*line, "-D", "a={{b}}", "--plan", f"{root}/plan", code=2).stderr
    assert "s3://" in command(*line, "--plan", tmp_path / "plan", code=2).stderr
    assert "j-ABSENT" in command(*line, "--cluster-id", "j-ABSENT", code=1).stderr
    assert not emr.clusters
    add_steps(emr, cluster := emr.new_cluster(), [{"Jar": "a.jar", "Args": []}] * 256)
    assert "256 steps" in command(*line, "--cluster-id", cluster, code=1).stderr
    assert scratch(root) == fs.walk(f"{root}/plan") == []
