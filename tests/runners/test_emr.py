"""EMR against moto's server. Real EMR is not run: tests/cluster/mock_emr.py stands in for nodes."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from fnmatch import fnmatchcase

import boto3
import polars as pl
import pytest
from botocore.client import BaseClient
from moto.emr.responses import ElasticMapReduceResponse
from moto.iam.aws_managed_policies import aws_managed_policies_data
from moto.server import ThreadedMotoServer

import mr_elm
from mr_elm import fs
from mr_elm.runners.cluster import bundles
from mr_elm.runners.cluster.emr import kill_command
from tests.cluster import helpers
from tests.cluster.helpers import put, retrained, rows
from tests.cluster.mock_emr import MockEmr, cancel_steps
from tests.conftest import new_bucket, unavailable
from tests.support import ROOT, command, command_json

ROWS = rows(500, 0)
QUICK = ["--check-cluster-every", "0.2"]


@pytest.fixture
def emr(tmp_path, monkeypatch):
    monkeypatch.setattr(ElasticMapReduceResponse, "cancel_steps", cancel_steps, raising=False)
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


def started(emr, *arguments, state="RUNNING"):
    """The command's process, once it has seen its step in this state. The step never ends."""
    emr.paused.set()
    driver = subprocess.Popen([*helpers.MR_ELM, *arguments], stderr=subprocess.PIPE, text=True)
    next(line for line in driver.stderr if state in line)
    return driver


def allows(policy, action, resource="*", facts=None):
    """Whether one of AWS's managed policies, as moto copies them, allows a request."""
    for rule in json.loads(aws_managed_policies_data)[policy]["Document"]["Statement"]:
        actions = [rule["Action"]] if isinstance(rule["Action"], str) else rule["Action"]
        if action not in actions or not fnmatchcase(resource, rule["Resource"]):
            continue
        tests = [pair for test in rule.get("Condition", {}).values() for pair in test.items()]
        if all(fnmatchcase((facts or {}).get(name, ""), value) for name, value in tests):
            return rule["Effect"] == "Allow"
    return False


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
    subnet = boto3.Session().client("ec2").describe_subnets()["Subnets"][0]
    variables |= {"SUBNET": subnet["SubnetId"], "VPC": subnet["VpcId"]}
    printed = []
    for done in helpers.run_page("emr.md", tmp_path, **variables):
        printed.append(done)
        emr.wait()
    model = f"{root}/model"
    assert mr_elm.load(model).digest == retrained(tmp_path, held, model), emr.logs
    assert "rows expired: 100" in printed[2].stderr
    assert printed[4].stdout == command("evaluate", tmp_path / "test.csv", "--model", model).stdout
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


def test_predict_warns_of_a_broken_column(root, model, options, tmp_path):
    broken = pl.read_csv(tmp_path / "data.csv").with_columns(pl.nth(0) * 1000)
    broken.write_csv(tmp_path / "broken.csv")
    line = ["predict", tmp_path / "broken.csv", "--model", model, "--output", f"{root}/out"]
    assert "is much larger than before" in command(*line, *options).stderr


def test_a_failed_task_is_heard_and_the_cluster_ends(emr, root, model, options, tmp_path):
    bad = put(tmp_path / "bad.csv", ["oops,1,red,no\n"])
    message = command("update", "--model", model, "--insert", bad, *options, code=1).stderr
    assert f"{bad}, line 2" in message
    assert [cluster.state for cluster in emr.clusters.values()] == ["TERMINATED"]
    assert scratch(root) == []


def test_sigterm_ends_a_new_cluster(emr, root, model, options, tmp_path):
    driver = started(emr, "verify", tmp_path / "data.csv", "--model", model, *options)
    driver.terminate()
    assert "may still be running" not in driver.communicate()[1]
    assert driver.returncode == 130
    assert [cluster.state for cluster in emr.clusters.values()] == ["TERMINATED"]
    assert scratch(root) == []


def test_a_step_that_is_still_waiting_is_only_cancelled(emr, root, model, options, tmp_path):
    emr.paused.set()
    add_steps(emr, cluster := emr.new_cluster(), [{"Jar": "another.jar", "Args": []}])
    line = ["verify", tmp_path / "data.csv", "--model", model, "--cluster-id", cluster]
    driver = started(emr, *line, *options, state="PENDING")
    driver.terminate()
    assert "may still be running" not in driver.communicate()[1]
    assert [step.state for step in emr.clusters[cluster].steps] == ["RUNNING", "CANCELLED"]
    assert scratch(root) == []


@pytest.mark.parametrize(("ending", "code"), [("sigterm", 130), ("cancelled in the console", 1)])
def test_the_job_on_a_running_cluster_is_killed_before_its_files_go(
    ending, code, emr, root, model, options, tmp_path
):
    """test_hadoop.py runs the same command to kill a job on a real YARN."""
    cluster = emr.clusters[emr.new_cluster()]
    line = ["verify", tmp_path / "data.csv", "--model", model, "--cluster-id", cluster.id]
    driver = started(emr, *line, *options, "-D", "mapreduce.job.tags=nightly")
    if ending == "sigterm":
        driver.terminate()
    else:
        cluster.steps[0].state = "CANCELLED"
    while len(cluster.steps) < 2:
        assert driver.poll() is None
        time.sleep(0.1)
    job, killer = (
        emr.client.describe_step(ClusterId=cluster.id, StepId=step.id)["Step"]
        for step in cluster.steps
    )
    assert job["Status"]["State"] == "CANCELLED"
    tag = re.search(r"mapreduce.job.tags=nightly,(\S+)", " ".join(job["Config"]["Args"]))[1]
    assert killer["Config"]["Args"] == ["bash", "-c", kill_command(tag)]
    assert scratch(root)
    cluster.steps[1].state = "COMPLETED"
    assert "may still be running" not in driver.communicate()[1]
    assert (driver.returncode, scratch(root)) == (code, [])
    assert cluster.state != "TERMINATED"


def test_the_managed_policy_allows_every_request(emr, model, options, tmp_path, monkeypatch):
    requests, send = [], BaseClient._make_api_call

    def record(client, operation, parameters):
        requests.append((client.meta.service_model.signing_name, operation, parameters))
        return send(client, operation, parameters)

    monkeypatch.setattr(BaseClient, "_make_api_call", record)
    given = [*options[2:], "--tag", "team=data"]
    mr_elm.verify(tmp_path / "data.csv", model, runner="emr", mrjob_args=given)
    policy = "AmazonEMRFullAccessPolicy_v2"
    (launch,) = (sent for _, operation, sent in requests if operation == "RunJobFlow")
    tags = {f"aws:RequestTag/{tag['Key']}": tag["Value"] for tag in launch["Tags"]}
    assert tags["aws:RequestTag/team"] == "data"
    assert not allows(policy, "elasticmapreduce:RunJobFlow")
    for action in {f"{service}:{name}" for service, name, _ in requests if service != "s3"}:
        assert allows(policy, action, facts=tags), action
    for role, service in (("ServiceRole", "elasticmapreduce"), ("JobFlowRole", "ec2")):
        arn, facts = f"arn:aws:iam::1:role/{launch[role]}", f"{service}.amazonaws.com"
        assert allows(policy, "iam:PassRole", arn, {"iam:PassedToService": facts})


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
