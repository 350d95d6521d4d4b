"""Jobs on a real HDFS and YARN. Each job is slow, so each serves several checks."""

import bz2
import gzip
import io
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

import mr_elm
from mr_elm import fs
from mr_elm.runners.cluster.emr import kill_command
from tests.cluster import helpers
from tests.cluster.helpers import HEADER, ROWS, counter, put, retrained, rows
from tests.conftest import ACCESS_KEY, SECRET_KEY, new_bucket
from tests.support import ROOT, command, command_json

pytestmark = pytest.mark.cluster

SEVERAL = ["-D", "mapreduce.job.maps=3", "-D", "mapreduce.job.reduces=2"]


@pytest.fixture
def fails_once(tmp_path):
    """Options for a Python whose first mapper writes all its records, and then fails."""
    script = tmp_path / "python"
    script.write_text(
        f'#!/bin/sh\n{sys.executable} "$@" || exit\n'
        "case $mapreduce_task_attempt_id in *_m_000000_0) exit 1;; esac\n"
    )
    script.chmod(0o755)
    return ["--python-bin", script]


def run_plan(*arguments):
    """Plan a job and run its command. Gives the plan's notices and Hadoop's report."""
    planned = command(*arguments, "--no-conf")
    assert planned.stdout.startswith("hadoop jar ")
    done = subprocess.run(["bash", "-c", planned.stdout], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return planned.stderr, done.stderr


def test_the_driver_trains_at_tile_1_with_a_retry_and_then_updates_from_any_files(
    hdfs_root, hadoop, model, fails_once, tmp_path
):
    lines = [*ROWS, "0.5,0.5,red,yes\n", "0.25,0.5,grün,yes\n"]
    text = "".join([HEADER, *lines]).replace("\n", "\r\n").rstrip()
    data, ours = put(f"{hdfs_root}/train.csv", [text], header="\ufeff"), f"{hdfs_root}/model"
    options = [*hadoop, *SEVERAL, *fails_once, "--tile", 1]
    report = command("train", data, "--model", ours, "--like", model, *options).stderr
    assert mr_elm.load(ours).digest == retrained(tmp_path, lines, model)
    assert counter(report, "rows read") == counter(report, "rows inserted") == len(lines)
    assert counter(report, "failed map tasks") == 1
    assert counter(report, "launched map tasks") == 4
    assert counter(report, "launched reduce tasks") == 2

    new, parts, odd = rows(2090, 5), f"{hdfs_root}/parts", f"{hdfs_root}/odd"
    with ThreadPoolExecutor(64) as pool:
        list(pool.map(lambda i: put(f"{parts}/part-{i:05}", [new[i]]), range(2000)))
    tens = [new[top : top + 10] for top in range(2000, 2090, 10)]
    for name in ("a b.csv", "a,b.csv", "g[1].csv", "g1.csv", "{it's} 100%.csv"):
        put(f"{odd}/{name}", tens.pop())
    members = gzip.compress(HEADER.encode()) + gzip.compress("".join(tens.pop()).encode())
    fs.create(f"{odd}/two members.csv.gz", members)
    fs.create(f"{odd}/b.csv.bz2", bz2.compress("".join([HEADER, *tens.pop()]).encode()))
    with fs.writer(f"{odd}/p.parquet") as stream:
        pl.read_csv("".join([HEADER, *tens.pop()]).encode()).write_parquet(buffer := io.BytesIO())
        stream.write(buffer.getvalue())
    delta = ["--insert", parts, odd, put(tmp_path / "local [1].csv", tens.pop())]
    delta += ["--expire", put(f"{hdfs_root}/old.csv", ROWS[:50])]
    correction = [ROWS[50].rstrip() + ",maybe\n"]
    delta += ["--correct", put(tmp_path / "fix.csv", correction, HEADER[:-1] + ",new_label\n")]
    report = command("update", "--model", ours, *delta, *hadoop, *SEVERAL).stderr
    now = [ROWS[50].rpartition(",")[0] + ",maybe\n", *lines[51:], *new]
    assert mr_elm.load(ours).digest == retrained(tmp_path, now, model)
    counts = [counter(report, f"rows {done}") for done in ("inserted", "expired", "corrected")]
    assert counts == [2090, 50, 1]
    assert 3 <= counter(report, "launched map tasks") <= 5


def test_plain_hadoop_jar_trains_and_updates_and_merge_checks_the_output(
    hdfs_root, model, fails_once, tmp_path
):
    ours, plan = f"{hdfs_root}/model", tmp_path / "plan"
    training = ["train", tmp_path / "train.csv", "--model", ours, "--like", model]
    notice, report = run_plan(*training, "--plan", plan, *SEVERAL)
    assert f"mr-elm merge {plan}/output --model {ours}" in notice
    assert counter(report, "launched map tasks") == 3
    assert (
        command_json("merge", plan / "output", "--model", ours)["digest"]
        == mr_elm.load(model).digest
    )

    new, output = rows(500, 6), f"{hdfs_root}/plan/output"
    delta = ["--insert", put(f"{hdfs_root}/new.csv", new)]
    delta += ["--expire", put(tmp_path / "old.csv", ROWS[:500])]
    options = ["--plan", f"{hdfs_root}/plan", "--tile", 1, *SEVERAL, *fails_once]
    _, report = run_plan("update", "--model", ours, *delta, *options)
    assert counter(report, "failed map tasks") == 1

    for part in (f"{output}/part-00000", f"{output}/part-00001"):
        data = fs.read(part)
        assert re.search(rb"^U,\d+,\d+\t-?\d+$", data, re.MULTILINE)
        fs.delete(part)
        assert "incomplete" in command("merge", output, "--model", ours, code=1).stderr
        fs.create(part, data)
    mr_elm.train(tmp_path / "train.csv", tmp_path / "other", hidden=12, seed=1)
    assert "another spec" in command("merge", output, "--model", tmp_path / "other", code=1).stderr
    assert mr_elm.load(ours).version == 1

    script = [sys.executable, ROOT / "scripts" / "merge", output, "--model", ours]
    subprocess.run(script, check=True)
    again = command_json("merge", output, "--model", ours)
    assert (again["changed"], again["version"]) == (False, 2)
    assert again["digest"] == retrained(tmp_path, ROWS[500:] + new, model)


def test_the_page_runs_and_its_bundle_serves_a_python_without_mr_elm(hdfs_root, tmp_path):
    held, python = helpers.page_tables(tmp_path), helpers.bare_python(tmp_path / "bare")
    conf = tmp_path / "mrjob.conf"
    conf.write_text(f"runners: {{hadoop: {{hadoop_tmp_dir: '{hdfs_root}/tmp'}}}}")
    variables = {"DIR": hdfs_root, "NODE_PYTHON": python, "MRJOB_CONF": str(conf)}
    driven, _ = helpers.run_page("hadoop.md", tmp_path, **variables)
    model, test = f"{hdfs_root}/model", tmp_path / "test.csv"
    assert mr_elm.load(model).digest == retrained(tmp_path, held, model)
    assert f"{hdfs_root}/tmp" not in (tmp_path / "job.sh").read_text()
    assert command("evaluate", test, "--model", model, "--version", 2).stdout in driven.stdout
    here = command("predict", test, "--model", model, "--keep", "x", "--version", 2)
    header, *expected = here.stdout.splitlines()
    parts = [fs.read(part.uri).decode() for part in fs.find([f"{hdfs_root}/predictions"])]
    assert all(part.startswith(f"{header}\n") for part in parts)
    assert sorted(line for part in parts for line in part.split("\n")[1:-1]) == sorted(expected)


def test_rows_on_s3_come_back_as_local_parquet_parts(hadoop, model, moto_endpoint, tmp_path):
    data = put(f"{new_bucket()}/new.csv", [*ROWS[:300], "oops,1,red,no\n"])
    keys = [f"--cmdenv={k}={os.environ[k]}" for k in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")]
    options = [data, "--model", model, "--keep", "x", "--max-bad-rows", 1, "--output"]
    report = command("predict", *options, tmp_path / "out.parquet", *hadoop, *keys).stderr
    assert counter(report, "rows predicted") == 300
    assert "Skipped 1 bad row" in report
    command("predict", *options, tmp_path / "one.parquet")
    parts = pl.read_parquet(tmp_path / "out.parquet" / "part-*")
    assert parts.sort("x").equals(pl.read_parquet(tmp_path / "one.parquet").sort("x"))


def test_the_ledger_refuses_rows_that_were_never_learned(hadoop, model, tmp_path):
    old = put(tmp_path / "old.csv", [ROWS[0], *rows(1, 9)])
    message = command("update", "--model", model, "--expire", old, *hadoop, code=1).stderr
    assert "removes 1 row that the model does not hold" in message
    assert f"{old}, line 3" in message
    assert mr_elm.load(model).version == 1


def test_a_failed_task_is_heard_through_yarn_and_leaves_no_parts(
    hdfs_root, hadoop, model, tmp_path
):
    data, output = put(tmp_path / "new.csv", [*ROWS, "oops,1,red,no\n"]), f"{hdfs_root}/out.parquet"
    options = ["--output", output, "--hadoop-log-dirs", tmp_path / "no-logs-here"]
    message = command("predict", data, "--model", model, *hadoop, *options, code=1).stderr
    assert f"{data}, line 3002" in message
    assert "'oops'" in message
    assert fs.walk(output) == []


def test_a_node_without_mr_elm_says_so(hadoop, model, tmp_path):
    options = ["--python-bin", helpers.bare_python(tmp_path / "bare"), "-D", "mapreduce.job.maps=1"]
    done = command("verify", tmp_path / "train.csv", "--model", model, *hadoop, *options, code=1)
    assert "No module named 'mr_elm'" in done.stderr
    assert "--bundle" in done.stderr


def test_sigterm_kills_the_job_and_removes_the_scratch(hdfs_root, hadoop, model, tmp_path):
    line = [*helpers.MR_ELM, "verify", tmp_path / "train.csv", "--model", model, *hadoop]
    line += ["--setup", "sleep 600"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as driver:
        job = next(line for line in driver.stderr if "Running job" in line).split("job_")[1].strip()
        assert fs.walk(f"{hdfs_root}/tmp")
        driver.terminate()
        assert "Traceback" not in driver.stderr.read()
    assert driver.returncode == 130
    status = ["yarn", "application", "-status", f"application_{job}"]
    assert "Final-State : KILLED" in subprocess.check_output(status, text=True)


def test_the_command_that_emr_runs_after_an_interrupt_kills_the_tagged_job(hadoop, model, tmp_path):
    line = [*helpers.MR_ELM, "verify", tmp_path / "train.csv", "--model", model, *hadoop]
    line += ["--setup", "sleep 600", "-D", "mapreduce.job.tags=nightly,mr-elm-1a"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as driver:
        next(line for line in driver.stderr if "Running job" in line)
        for tag in ("mr-elm-2b", "mr-elm-1a"):
            assert driver.poll() is None
            subprocess.run(["bash", "-c", kill_command(tag)], check=True)
        assert "KILLED" in driver.stderr.read()
    assert driver.returncode == 1


def test_input_output_and_scratch_go_through_s3a(minio_endpoint, model, tmp_path):
    """The tasks' Python has a wrong key, so only Hadoop's connector can have moved their data."""
    root = new_bucket().replace("s3:", "s3a:")
    options = ["-r", "hadoop", "--no-conf", "--hadoop-tmp-dir", f"{root}/tmp"]
    options += ["-D", f"fs.s3a.access.key={ACCESS_KEY}", "-D", f"fs.s3a.secret.key={SECRET_KEY}"]
    options += ["--cmdenv", "AWS_ACCESS_KEY_ID=wrong", "--cmdenv", "AWS_SECRET_ACCESS_KEY=wrong"]
    data = put(f"{root}/train.csv", ROWS * 600)
    assert fs.stat(data).size > 40 * 2**20  # which S3A would by itself cut in two
    training = ["train", data, "--like", model, "--model"]
    report = command(*training, f"{root}/model", *options, "-D", "mapreduce.job.maps=1").stderr
    assert mr_elm.load(f"{root}/model").digest == command_json(*training, tmp_path / "m")["digest"]
    assert counter(report, "launched map tasks") == 1

    line = ["predict", put(f"{root}/test.csv", ROWS), "--model", f"{root}/model", "--keep", "x"]
    command(*line, *options, "--output", f"{root}/out")
    assert helpers.csv_rows(f"{root}/out") == sorted(command(*line).stdout.splitlines()[1:])
    assert fs.walk(f"{root}/tmp") == []


def test_hadoop_without_hdfs_needs_no_staging(model, tmp_path):
    local = ["-D", "fs.defaultFS=file:///", "-D", "mapreduce.framework.name=local"]
    options = ["-r", "hadoop", "--no-conf", "--hadoop-tmp-dir", tmp_path / "tmp", *local]
    command("verify", tmp_path / "train.csv", "--model", model, *options)
    assert os.listdir(tmp_path / "tmp") == []
