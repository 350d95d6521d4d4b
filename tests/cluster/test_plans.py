"""What is decided before a cluster is reached. None of it needs Hadoop."""

import gzip
import json
import os
import shlex
import subprocess
import sys
import tarfile
from dataclasses import replace

import pytest

import mr_elm
from mr_elm import fs
from mr_elm.commands.learning import training
from mr_elm.errors import MrElmError, UsageError
from mr_elm.runners import failures
from mr_elm.runners.cluster import access, containers, staging
from mr_elm.tasks import script
from tests.cluster import helpers
from tests.cluster.helpers import put, rows
from tests.conftest import new_bucket
from tests.support import command, command_json


@pytest.fixture
def data(tmp_path):
    return put(tmp_path / "data.csv", rows(200, 0))


def plan(data, tmp_path, *mrjob_args, **options):
    options = {"hidden": 10, "mrjob_args": ["--no-conf", *mrjob_args]} | options
    return mr_elm.plan_train(data, tmp_path / "model", tmp_path / "plan", **options)


def values(line, switch):
    words = shlex.split(line)
    return [words[place + 1] for place, word in enumerate(words) if word == switch]


def test_a_local_plan_needs_no_hadoop(data, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("HADOOP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", str(tmp_path))
    found = command_json(
        "train", data, "--model", tmp_path / "m", "--plan", tmp_path / "p", "--no-conf"
    )
    assert found["command"].startswith('hadoop jar "$HADOOP_STREAMING_JAR" ')
    assert values(found["command"], "-input") == [f"file://{data}"]
    assert values(found["command"], "-output") == [f"file://{found['output']}"]
    assert values(found["command"], "-mapper")[0].startswith(sys.executable)
    assert not (tmp_path / "m").exists()


def test_the_users_settings_win_under_either_spelling(data, tmp_path):
    given = ["-D", "mapred.reduce.tasks=7", "-D", "mapreduce.map.cpu.vcores=2"]
    line = plan(data, tmp_path, *given, "--cmdenv", "OMP_NUM_THREADS=3").command
    assert [v for v in values(line, "-D") if v.endswith(("reduces=7", "reduces=1"))] == [
        "mapreduce.job.reduces=7"
    ]
    assert {"OMP_NUM_THREADS=3", "POLARS_MAX_THREADS=2"} <= set(values(line, "-cmdenv"))


@pytest.mark.parametrize("source", ["variables", "file"])
def test_workers_are_told_where_s3_is_but_find_their_own_credentials(
    source, moto_endpoint, tmp_path, monkeypatch
):
    data = put(f"{new_bucket()}/data.csv", rows(200, 0))
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    if source == "file":
        config = tmp_path / "config"
        config.write_text(f"[default]\nregion = eu-west-2\nendpoint_url = {moto_endpoint}\n")
        monkeypatch.setenv("AWS_CONFIG_FILE", str(config))
        monkeypatch.delenv("AWS_ENDPOINT_URL")
    else:
        monkeypatch.setenv("AWS_REGION", "eu-west-2")
    line = plan(data, tmp_path).command
    told = {f"AWS_ENDPOINT_URL_S3={moto_endpoint}", "AWS_DEFAULT_REGION=eu-west-2"}
    assert {value for value in values(line, "-cmdenv") if value.startswith("AWS_")} == told
    assert f"fs.s3a.endpoint={moto_endpoint}" in values(line, "-D")


def test_tasks_get_a_token_for_each_name_node():
    uris = ["/local", "hdfs://a:9000/x", "hdfs://a:9000/y", "viewfs://b/z", "hdfs:///scratch"]
    servers = access.settings(uris)["mapreduce.job.hdfs-servers"]
    assert servers == "hdfs:///,hdfs://a:9000/,viewfs://b/"


def test_memory_follows_the_network_and_reducers_the_input(data, tmp_path):
    small, large = (training(data, tmp_path / "m", {"hidden": n})[0] for n in (10, 4000))
    huge = replace(small, sources=[replace(small.sources[0], size=2**35)])
    small, large, huge = map(containers.fitted, (small, large, huge))
    assert int(small["mapreduce.map.memory.mb"]) == 1280 < int(large["mapreduce.map.memory.mb"])
    assert int(small["mapreduce.job.reduces"]) == 1 < int(huge["mapreduce.job.reduces"])


def test_hadoop_streams_only_what_it_reads_as_we_do(data, tmp_path):
    job = training(data, tmp_path / "m", {"hidden": 10})[0]

    def streamed(*changes):
        sources = [replace(job.sources[0], **change) for change in changes]
        return len(staging.streamed(replace(job, sources=sources), ["hdfs"]))

    assert streamed({"uri": "hdfs://host:8020/day=1/a-b_c.csv"}) == 1
    for name in ("a b", "a,b", "a[1]", "a*", "{a}", "%20", "_a", ".d/a", "plain.gz", "é"):
        assert streamed({"uri": f"hdfs:///{name}"}) == 0
    for change in ({"compression": "gzip"}, {"skip_lines": 2}, {"uri": "s3://bucket/a"}):
        assert streamed({"uri": "hdfs:///a"} | change) == 0
    assert streamed({"uri": "hdfs:///a"}, {"uri": "hdfs://other/a"}) == 0
    for count, size, expected in ((8, 999, 8), (9, 999, 0), (64, 2**30, 64), (65, 2**30, 0)):
        assert streamed(*({"uri": f"hdfs:///{i}", "size": size} for i in range(count))) == expected


def test_more_maps_make_more_lists(tmp_path):
    plan(put(tmp_path / "a b.csv", rows(200, 0)), tmp_path, "-D", "mapreduce.job.maps=4")
    lists = fs.walk(str(tmp_path / "plan" / "lists"))
    assert [gzip.decompress(fs.read(entry.uri)).count(b"\n") for entry in lists] == [1] * 4


def test_what_cannot_be_planned_is_refused_and_leaves_nothing(data, tmp_path):
    with pytest.raises(UsageError, match="misread"):
        mr_elm.plan_train(data, tmp_path / "model", tmp_path / "a,b", hidden=10)
    with pytest.raises(UsageError, match="hadoop or emr"):
        plan(data, tmp_path, runner="inline")
    with pytest.raises(UsageError, match="reduces must be"):
        plan(data, tmp_path, "-D", "mapreduce.job.reduces=0")
    with pytest.raises(MrElmError, match="not a bundle"):
        plan(data, tmp_path, bundle=data)
    with pytest.raises(MrElmError, match="no such file"):
        plan(data, tmp_path, "--files", str(tmp_path / "absent"))
    assert fs.walk(str(tmp_path / "plan")) == []
    plan(data, tmp_path)
    with pytest.raises(UsageError, match="new folder"):
        plan(data, tmp_path)


def test_predict_on_a_cluster_needs_hadoop_and_a_new_folder(data, tmp_path):
    mr_elm.train(data, tmp_path / "m", hidden=10)
    line = ["predict", data, "--model", tmp_path / "m", "-r", "hadoop", "--no-conf"]
    assert "--output" in command(*line, code=2).stderr
    assert "not empty" in command(*line, "--output", tmp_path, code=2).stderr
    line += ["--output", tmp_path / "out", "--hadoop-tmp-dir", f"file://{tmp_path}/tmp"]
    assert "--hadoop-bin" in command(*line, "--hadoop-bin", tmp_path / "absent", code=1).stderr
    line[1] = put(tmp_path / "empty.csv", [])
    command(*line)
    assert (tmp_path / "out" / "part-00000").read_text() == "prediction\n"


def test_a_bundle_names_its_python_and_refuses_another(data, tmp_path, tmp_path_factory):
    bundle = helpers.bundle(tmp_path_factory)
    (mapper,) = values(plan(data, tmp_path, bundle=bundle).command, "-mapper")
    assert mapper.startswith(f"python3.{sys.version_info.minor} ")
    with tarfile.open(bundle) as archive:
        label = json.load(archive.extractfile(archive.next()))
    fs.create(
        str(tmp_path / script.BUNDLE / script.BUNDLE_LABEL),
        json.dumps(label | {"python": "3.99"}).encode(),
    )
    done = subprocess.run([sys.executable, script.__file__], cwd=tmp_path, capture_output=True)
    assert failures.task_message([done.stderr]).startswith("The bundle is for Python 3.99")
    assert ".tar.gz" in command("bundle", tmp_path / "b.zip", code=2).stderr
    assert (
        "3.11" in command("bundle", tmp_path / "b.tar.gz", "--python-version", "3.9", code=2).stderr
    )


def test_a_bundle_leaves_out_what_only_the_driver_needs(tmp_path_factory):
    with tarfile.open(helpers.bundle(tmp_path_factory)) as archive:
        packages = {name.partition("/")[0] for name in archive.getnames()}
    assert {"numpy", "polars", "hdfs_native"} <= packages
    assert not packages & {"xgboost", "deltalake", "pyiceberg", "onnx", "sklearn", "matplotlib"}


@pytest.mark.parametrize("number", ["0007", "123456"])
def test_an_application_is_found_whatever_its_number(number):
    report = f"INFO impl.YarnClientImpl: Submitted application application_17_{number}\n"
    assert failures.application_id(report) == f"application_17_{number}"


def test_a_tasks_message_is_cut_from_its_log():
    message = "two bad rows:\n  first\nand a remedy"
    log = f"reporter:status:x\n{script.last_words(message)}\njava.lang.RuntimeException\n\tat Pipe"
    crash = b'Traceback (most recent call last):\n  File "x", line 1\nMemoryError: no\n'
    assert failures.task_message([crash, log.encode()]) == message
    assert failures.task_message([crash]) == "A task failed: MemoryError: no"


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ('Caused by: Cannot run program "/no/python": error=2, No such file', "--python-bin"),
        ("The required MAP capability is more than the supported max container", "memory.mb"),
    ],
)
def test_hadoops_own_refusals_get_a_remedy(line, remedy):
    assert remedy in failures.container_message(f"INFO mapreduce.Job: {line}\n\tat Task")
