"""A stand-in for the nodes of EMR.

moto records clusters and steps, but runs none. With moto served from this process, `MockEmr` runs
each step's own commands on files from moto's S3, and then sets the step's state, as EMR would.
"""

import gzip
import os
import shlex
import subprocess
import tempfile
import threading
import traceback
import zlib
from collections import Counter, defaultdict
from pathlib import Path

import boto3
from moto.core import DEFAULT_ACCOUNT_ID
from moto.emr.models import emr_backends

from mr_elm import fs
from tests.cluster.helpers import bare_python

APPLICATION = "application_1_10000"  # from here on, mrjob does not recognise the number


def cancel_steps(request):
    """moto lacks this call."""
    cluster = request.backend.clusters[request._get_param("ClusterId")]
    for step in cluster.steps:
        if step.id in request._get_param("StepIds"):
            step.state = "CANCELLED"
    return "{}"


class MockEmr(threading.Thread):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.client = folder, boto3.Session().client("emr")
        self.clusters = emr_backends[DEFAULT_ACCOUNT_ID]["us-east-1"].clusters
        self.clusters.clear()
        self.paused, self.stopped, self.logs = threading.Event(), threading.Event(), []
        self._paths = {}

    def new_cluster(self):
        return self.client.run_job_flow(
            Name="running",
            ReleaseLabel="emr-7.13.0",
            Applications=[{"Name": "Hadoop"}],
            Instances={"InstanceCount": 1, "KeepJobFlowAliveWhenNoSteps": True},
        )["JobFlowId"]

    def pending(self):
        return [
            (cluster, step)
            for cluster in list(self.clusters.values())
            for step in cluster.steps
            if step.state in ("PENDING", "RUNNING")
        ]

    def wait(self):
        while self.pending():
            self.stopped.wait(0.1)

    def run(self):
        while not self.stopped.wait(0.1):
            for cluster, step in [] if self.paused.is_set() else self.pending():
                try:
                    with tempfile.TemporaryDirectory(dir=self.folder) as work:
                        self._step(cluster, step, Path(work))
                    step.state = "COMPLETED"
                except Exception as error:
                    self.logs.append(getattr(error, "stderr", b"") or traceback.format_exc())
                    self._log(cluster, step, f"containers/{APPLICATION}/container_1/stderr.gz")
                    print(self.logs[-1])
                    step.state = "FAILED"
                if cluster.auto_terminate:
                    cluster.terminate()

    def _node(self, cluster):
        """The environment of a node whose Python has only what bootstrap actions install."""
        if cluster.id not in self._paths:
            python = Path(bare_python(self.folder / cluster.id))
            if not python.with_name("python3.11").exists():
                python.with_name("python3.11").symlink_to(python)
            self._paths[cluster.id] = f"{python.parent}{os.pathsep}{os.environ['PATH']}"
            for action in cluster.bootstrap_actions:
                script = fs.read(action.script_path).decode()
                self._call(cluster, ["bash", "-c", script, "action", *action.args], self.folder)
        return os.environ | {"PATH": self._paths[cluster.id]}

    def _call(self, cluster, command, work, stdin=b"", **variables):
        env = self._node(cluster) | variables
        return subprocess.run(
            command, cwd=work, env=env, input=stdin, capture_output=True, check=True
        )

    def _log(self, cluster, step, name):
        if cluster.log_uri:
            text = self.logs[-1]
            data = gzip.compress(text if isinstance(text, bytes) else text.encode())
            fs.create(f"{cluster.log_uri}{cluster.id}/{name}", data)

    def _step(self, cluster, step, work):
        config = self.client.describe_step(ClusterId=cluster.id, StepId=step.id)["Step"]["Config"]
        assert config["Jar"] == "command-runner.jar"
        if config["Args"][0] != "hadoop-streaming":
            return self._call(cluster, config["Args"], work)
        syslog = "2027-01-01 00:00:00,000 INFO org.apache.hadoop.mapreduce.Job (main): "
        self.logs.append(f"{syslog}Submitted application {APPLICATION}\n")
        try:
            counters = self._streaming(cluster, config["Args"][1:], work)
            lines = "".join(f"\t\t{name}={count}\n" for name, count in counters.items())
            self.logs[-1] += f"{syslog}Counters: {len(counters)}\n\tmr-elm\n{lines}"
        finally:
            self._log(cluster, step, f"steps/{step.id}/syslog.gz")

    def _streaming(self, cluster, arguments, work):
        given, counters = defaultdict(list), Counter()
        for switch, value in zip(arguments[::2], arguments[1::2], strict=True):
            given[switch].append(value)
        (output,) = given["-output"]
        assert not fs.walk(output)
        for uri, name in (item.split("#") for item in given["-files"][0].split(",")):
            assert uri.startswith("s3://")
            (work / name).write_bytes(fs.read(uri))
        for uri, name in (item.split("#") for item in given["-archives"]):
            (work / name).mkdir()
            subprocess.run(["tar", "-xzC", work / name], input=fs.read(uri), check=True)
        env = dict(item.split("=", 1) for item in given["-cmdenv"])
        env |= {k.replace(".", "_"): v for k, v in (item.split("=", 1) for item in given["-D"])}

        def task(kind, number, data, **more):
            more["mapreduce_task_partition"] = str(number)
            done = self._call(cluster, shlex.split(given[kind][0]), work, data, **env, **more)
            for line in done.stderr.decode().splitlines():
                if line.startswith("reporter:counter:"):
                    counters[line.split(",")[1]] += int(line.split(",")[2])
            return done.stdout

        parts = []
        for number, (uri, size, *_) in enumerate(fs.find(given["-input"])):
            assert uri.startswith("s3://")
            data = gzip.decompress(fs.read(uri)) if uri.endswith(".gz") else fs.read(uri)
            split = {"file": uri, "start": "0", "length": str(size)}
            split = {f"mapreduce_map_input_{name}": value for name, value in split.items()}
            parts.append(task("-mapper", number, data, **split))
        if reducers := int(env["mapreduce_job_reduces"]):
            shares = [[] for _ in range(reducers)]
            for line in sorted(b"".join(parts).splitlines(keepends=True)):
                shares[zlib.crc32(line.partition(b"\t")[0]) % reducers].append(line)
            parts = [task("-reducer", n, b"".join(share)) for n, share in enumerate(shares)]
        for number, part in enumerate(parts):
            fs.create(f"{output.rstrip('/')}/part-{number:05}", part)
        return counters
