"""The files that Hadoop writes, and files that change under a job, on a real cluster."""

import os
import shlex
import subprocess

import pytest

import mr_elm
from mr_elm import fs
from mr_elm.errors import MrElmError
from tests.cluster.helpers import HEADER, ROWS, put, retrained
from tests.support import command
from tests.tables import test_formats
from tests.tables.test_changes import once_prepared, put as replace_file


def test_what_a_hadoop_job_wrote_and_every_other_format(hdfs_root, hadoop, tmp_path):
    plain = put(f"{hdfs_root}/plain.csv", [test_formats.CSV.decode()], header="")
    settings = {
        "mapreduce.job.reduces": 0,
        "mapreduce.job.maps": 1,
        "mapreduce.output.textoutputformat.separator": ",",
        "stream.map.output.field.separator": ",",
        "mapreduce.output.fileoutputformat.compress": "true",
        "mapreduce.output.fileoutputformat.compress.codec": (
            "org.apache.hadoop.io.compress.SnappyCodec"
        ),
    }
    line = ["hadoop", "jar", os.environ["HADOOP_STREAMING_JAR"]]
    line += [word for pair in settings.items() for word in ("-D", "{}={}".format(*pair))]
    line += ["-input", plain, "-output", f"{hdfs_root}/d/job", "-mapper", "cat"]
    subprocess.run(line, check=True, capture_output=True)
    assert fs.stat(f"{hdfs_root}/d/job/part-00000.snappy")
    for name, content in test_formats.FILES.items():
        fs.create(f"{hdfs_root}/d/{name.replace(' ', '-')}", content)
    like = mr_elm.train(plain, tmp_path / "like", hidden=8).folder.uri
    command("train", f"{hdfs_root}/d", "--model", tmp_path / "model", "--like", like, *hadoop)
    rows = test_formats.CSV.decode().splitlines(keepends=True)[1:] * (len(test_formats.FILES) + 1)
    assert mr_elm.load(tmp_path / "model").digest == retrained(tmp_path, rows, like)


def reversed_rows():
    return (HEADER + "".join(reversed(ROWS))).encode()


@pytest.mark.parametrize("where", ["hdfs", "disk"])
def test_a_file_replaced_under_a_job(hdfs_root, hadoop, model, tmp_path, monkeypatch, where):
    """Hadoop streams the one from HDFS itself, and the other is copied there first."""
    data = put(f"{hdfs_root if where == 'hdfs' else tmp_path}/day.csv", ROWS)
    once_prepared(monkeypatch, lambda: replace_file(data, reversed_rows()))
    with pytest.raises(MrElmError, match=r"day\.csv changed after the run began"):
        mr_elm.update(model, insert=data, runner="hadoop", mrjob_args=hadoop[2:])


def test_a_file_replaced_between_a_plan_and_its_job(hdfs_root, model):
    data = put(f"{hdfs_root}/day.csv", ROWS)
    plan = mr_elm.plan_update(model, f"{hdfs_root}/plan", insert=data, mrjob_args=["--no-conf"])
    replace_file(data, reversed_rows())
    subprocess.run(shlex.split(plan.command), check=True, capture_output=True)
    with pytest.raises(MrElmError, match=r"day\.csv changed after the run began"):
        mr_elm.merge(plan.output, model)
    assert mr_elm.load(model).version == 1
