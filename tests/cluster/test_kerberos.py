"""Jobs under a real KDC. The driver has a ticket, and its tasks have only Hadoop's tokens."""

import os
import subprocess

import polars as pl
import pytest

import mr_elm
from mr_elm import fs
from tests.cluster.helpers import HEADER, ROWS, parquet_rows, put, retrained, rows
from tests.support import command

pytestmark = pytest.mark.kerberos

HADOOP = ["--runner", "hadoop", "--no-conf"]


def put_parquet(uri, lines):
    with fs.writer(uri) as stream:
        pl.read_csv("".join([HEADER, *lines]).encode()).write_parquet(stream)
    return uri


def test_tasks_open_and_write_parquet_themselves(hdfs_root, tmp_path):
    """With the default layer, which must also fit in the containers that are asked for."""
    model = tmp_path / "model"
    assert mr_elm.train(put(tmp_path / "train.csv", ROWS), model).info()["layer"] == "fitted"
    data, ours = put_parquet(f"{hdfs_root}/train.parquet", ROWS), f"{hdfs_root}/model"
    command("train", data, "--model", ours, "--like", model, *HADOOP)
    assert mr_elm.load(ours).digest == mr_elm.load(model).digest

    new, mounted = rows(200, 1), f"viewfs://mounts/linked/{hdfs_root.rpartition('/')[2]}"
    delta = ["--insert", put_parquet(f"{mounted}/new.parquet", new)]
    delta += ["--expire", put(f"{mounted}/old.csv", ROWS[:100])]
    command("update", "--model", ours, *delta, *HADOOP, "--hadoop-tmp-dir", f"{mounted}/tmp")
    assert mr_elm.load(ours).digest == retrained(tmp_path, ROWS[100:] + new, model)

    line = ["predict", data, "--model", ours, "--keep", "x", "--output"]
    command(*line, f"{hdfs_root}/out.parquet", *HADOOP)
    command(*line, tmp_path / "out.parquet")
    assert parquet_rows(f"{hdfs_root}/out.parquet") == parquet_rows(tmp_path / "out.parquet")

    # Scratch went to the home of the principal, whatever this account's name is.
    homes = subprocess.check_output(["hadoop", "fs", "-ls", "-C", "/user"], text=True)
    assert homes.split() == ["/user/analyst"]
    assert fs.walk("hdfs:///user/analyst") == []


def test_a_missing_ticket_is_explained(hdfs_root, model, tmp_path):
    env = os.environ | {"KRB5CCNAME": f"FILE:{tmp_path}/no-tickets"}
    on_hdfs = ["info", "--model", f"{hdfs_root}/model"]
    on_yarn = ["verify", tmp_path / "train.csv", "--model", model, *HADOOP]
    for line in (on_hdfs, on_yarn):
        message = command(*line, code=1, env=env).stderr
        assert "`kinit`" in message
        assert "GssMajorCodes" not in message
