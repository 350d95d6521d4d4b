"""The cluster that scripts/with-hadoop starts is real, private, and gone afterwards."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from mr_elm import fs

pytestmark = pytest.mark.cluster

JOB = Path(__file__).with_name("mr_count_words.py")
WITH_HADOOP = Path(__file__).parents[2] / "scripts" / "with-hadoop"


def processes(home):
    """The ids of the processes that belong to the cluster with this HADOOP_HOME."""
    found = set()
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            if f"@{home}/etc/jvm.options".encode() in Path("/proc", pid, "cmdline").read_bytes():
                found.add(pid)
    return found


def listening_addresses(home):
    table = subprocess.check_output(["ss", "-Hltnp"], text=True)
    sockets = re.findall(r"^LISTEN +\d+ +\d+ +(\S+):\d+ .*pid=(\d+)", table, re.MULTILINE)
    ours = processes(home)
    return {address for address, pid in sockets if pid in ours}


def run_mrjob(hdfs_root, text):
    fs.create(f"{hdfs_root}/in.txt", text)
    options = ["-r", "hadoop", "--no-conf", "--no-bootstrap-mrjob", "--python-bin", sys.executable]
    options += ["--hadoop-tmp-dir", f"{hdfs_root}/tmp", "-D", "mapreduce.job.maps=1"]
    command = [sys.executable, JOB, *options, f"{hdfs_root}/in.txt"]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_streaming_job_runs_on_yarn_and_listens_only_on_loopback(hdfs_root, tmp_path):
    lines = [b"%d" % n for n in range(30_000)]
    fs.create(f"{hdfs_root}/in.txt", b"\n".join(lines))
    command = ["hadoop", "jar", os.environ["HADOOP_STREAMING_JAR"], "-D", "mapreduce.job.maps=3"]
    command += ["-input", f"{hdfs_root}/in.txt", "-output", f"{hdfs_root}/out"]
    command += ["-mapper", "cat", "-reducer", "cat", "-numReduceTasks", "2"]
    addresses = set()
    with open(tmp_path / "log", "wb") as log, subprocess.Popen(command, stderr=log) as job:
        while job.poll() is None:
            addresses |= listening_addresses(os.environ["HADOOP_HOME"])
            time.sleep(0.5)
    report = (tmp_path / "log").read_text()
    assert job.returncode == 0, report
    assert "Submitted application application_" in report
    assert "Launched map tasks=3" in report
    parts = [fs.read(entry.uri).split() for entry in fs.find([f"{hdfs_root}/out"])]
    assert len(parts) == 2
    assert sorted(parts[0] + parts[1]) == sorted(lines)
    assert addresses == {"127.0.0.1"}


def test_mrjob_runs_a_job_and_reads_its_counters(hdfs_root):
    done = run_mrjob(hdfs_root, b"a b\nb\n")
    assert done.stdout == '"a"\t1\n"b"\t2\n', done.stderr
    assert "words=3" in done.stderr


def test_a_failed_task_leaves_its_message(hdfs_root):
    done = run_mrjob(hdfs_root, b"fail\n")
    assert done.returncode != 0
    application = re.search(r"application_\d+_\d+", done.stderr)[0]
    logs = Path(os.environ["HADOOP_LOG_DIR"], "userlogs", application).glob("*/stderr")
    assert any("the task's own message" in log.read_text() for log in logs)
    fetch = ["yarn", "logs", "-applicationId", application, "-log_files", "stderr"]
    deadline = time.monotonic() + 60
    while b"the task's own message" not in subprocess.run(fetch, capture_output=True).stdout:
        assert time.monotonic() < deadline, "the logs never reached HDFS"


@pytest.mark.parametrize(("ending", "code"), [("exit", 7), ("signal", 128 + signal.SIGTERM)])
def test_a_second_cluster_starts_and_leaves_nothing(tmp_path, ending, code):
    command = [WITH_HADOOP, "sh", "-c", 'echo "$HADOOP_HOME"; pwd; read line; exit 7']
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, text=True, **pipes) as script:
        home, folder = (script.stdout.readline().strip() for _ in range(2))
        assert folder == str(tmp_path)
        assert len(processes(home)) == 5
        if ending == "signal":
            script.terminate()
        else:
            script.stdin.close()
        assert script.wait() == code
    assert processes(home) == set()
    assert not os.path.exists(home)
