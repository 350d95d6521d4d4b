"""Run a job on Hadoop, through mrjob's runner."""

import getpass
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from mrjob.hadoop import HadoopJobRunner
from mrjob.logs.step import _interpret_hadoop_jar_command_stderr
from mrjob.parse import is_uri

from mr_elm import fs
from mr_elm.errors import MrElmError, log
from mr_elm.fs import hadoop_conf
from mr_elm.fs.uris import split
from mr_elm.runners import failures
from mr_elm.runners.cluster.streaming import Streaming

LOG_SECONDS = 45  # YARN gathers the tasks' logs only after the job has ended
_PROGRESS = re.compile(r"Running job: .*|The url to track .*|map \d+% reduce \d+%|Task Id .*FAILED")


class Hadoop(Streaming, HadoopJobRunner):
    # s3a:// names Hadoop's own connector. Many clusters lack it, so tasks open s3:// themselves.
    SCHEMES = ("", "hdfs", "viewfs", "s3a")
    _report = ""  # all that `hadoop jar` has printed

    def uri(self, uri: str) -> str:
        return f"file://{uri}" if fs.is_local(uri) else re.sub("^s3n?:", "s3a:", uri)

    def command(self) -> str:
        """The shell command. If this machine has no Hadoop, it leaves the jar to a variable."""
        jar = self.get_hadoop_streaming_jar()
        jar = shlex.quote(jar) if jar else '"$HADOOP_STREAMING_JAR"'
        hadoop = self._opts["hadoop_bin"] or (
            ["hadoop"] if shutil.which("hadoop") else self.get_hadoop_bin()
        )
        return f"{shlex.join(hadoop)} jar {jar} {shlex.join(self.planned())}"

    def _scratch(self) -> str:
        """As in Hadoop, a path is on the default file system, and may be relative to the home."""
        folder = self._opts["hadoop_tmp_dir"]
        default = self._opts["jobconf"].get("fs.defaultFS") or hadoop_conf.default_file_system()
        if default.strip().startswith("file:") and not is_uri(folder):
            folder = folder if os.path.isabs(folder) else tempfile.gettempdir()
        elif not is_uri(folder):
            path = folder if os.path.isabs(folder) else f"/user/{_user()}/{folder}"
            scheme, host, _ = split(default)
            folder = f"viewfs://{host}{path}" if scheme == "viewfs" else f"hdfs://{path}"
        return fs.join(folder, self._job_key)

    def _check_ready(self) -> None:
        hadoop = self.get_hadoop_bin()[0]
        if not shutil.which(hadoop):
            raise MrElmError(f"{hadoop} was not found. Put it on PATH, or give --hadoop-bin.")
        if not self.get_hadoop_streaming_jar():
            raise MrElmError(
                "Hadoop's streaming jar was not found. Set HADOOP_HOME, or give "
                "--hadoop-streaming-jar."
            )

    def _why_failed(self) -> str:
        report = self._report
        message = failures.task_message([report.encode()]) or failures.container_message(report)
        application = failures.application_id(report)
        if not message and application and "tasks failed" in report:
            message = failures.task_message(self._task_logs(application))
            message = message or failures.task_message(self._gathered_logs(application))
        hint = f"\nSee `yarn logs -applicationId {application}`." if application else ""
        return message or failures.hadoop_message(report) + hint

    def _gathered_logs(self, application: str) -> Iterator[bytes]:
        beside = os.path.dirname(self.get_hadoop_bin()[0])
        yarn = shutil.which("yarn", path=beside or None) or shutil.which("yarn")
        deadline = time.monotonic() + LOG_SECONDS
        while yarn and self._read_logs() and time.monotonic() < deadline:
            yield _output_of([yarn, "logs", "-applicationId", application, "-log_files", "stderr"])
            time.sleep(2)

    # The rest override mrjob's methods.

    @classmethod
    def _default_opts(cls) -> dict[str, Any]:
        jar = os.environ.get("HADOOP_STREAMING_JAR")
        return super()._default_opts() | {"hadoop_streaming_jar": jar}

    def _default_python_bin(self, local: bool = False) -> list[str]:
        return [sys.executable]

    def _run_hadoop(self, hadoop_args: list[str], env: Any, record_callback: Any) -> Any:
        """Unlike mrjob's, it keeps the report, does not fork, and ends the job if interrupted."""
        pipes: Any = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        with subprocess.Popen(hadoop_args, env=env, stderr=subprocess.STDOUT, **pipes) as client:
            assert client.stdout
            try:
                found = _interpret_hadoop_jar_command_stderr(self._followed(client.stdout))
                return client.wait(), found
            except BaseException:
                client.terminate()
                self._report += client.stdout.read().decode(errors="replace")
                raise

    def _followed(self, lines: IO[bytes]) -> Iterator[str]:
        for line in (line.decode(errors="replace") for line in lines):
            self._report += line
            if progress := _PROGRESS.search(line):
                log.info(progress[0])
            yield line

    def _log_counters(self, log_interpretation: Any, step_num: int) -> None:
        """`launched` gives them to the caller."""

    def _cleanup_job(self) -> None:
        started = re.search(r"job: (job_\d+_\d+)", self._report)
        if started and "step" not in self._log_interpretations[0]:
            log.warning(f"Killing {started[1]}.")
            _output_of([*self.get_hadoop_bin(), "job", "-kill", started[1]])

    def _cleanup_hadoop_tmp(self) -> None:
        self._remove_scratch()


def _user() -> str:
    """The name by which Hadoop knows whoever runs this process."""
    if proxied := os.environ.get("HADOOP_PROXY_USER"):
        return proxied
    if hadoop_conf.settings().get("hadoop.security.authentication", "").lower() != "kerberos":
        return os.environ.get("HADOOP_USER_NAME") or getpass.getuser()
    tickets = _output_of(["env", "LC_ALL=C", "klist"]).decode(errors="replace")
    if principal := re.search(r"[Pp]rincipal: ([^/@\s]+)", tickets):
        return principal[1]
    raise MrElmError("The cluster uses Kerberos, and `klist` shows no login. Log in with `kinit`.")


def _output_of(command: list[str]) -> bytes:
    with suppress(subprocess.TimeoutExpired):
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=120
        ).stdout
    return b""
