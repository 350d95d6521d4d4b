"""Run a job as a step on Amazon EMR, through mrjob's runner."""

import logging
import os
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import boto3
from botocore.exceptions import BotoCoreError, ClientError
from mrjob.emr import EMRJobRunner

from mr_elm.errors import MrElmError, UsageError, log
from mr_elm.runners import failures
from mr_elm.runners.cluster import bundles
from mr_elm.runners.cluster.streaming import Streaming

RELEASE, PYTHON = "7.13.0", "3.11"
STEP_CHARACTERS, ACTIVE_STEPS = 10_240, 256
LOG_SECONDS = 600
RUNNER_JAR = "command-runner.jar"
# With any of these options, the user has seen to it that the nodes have mr-elm.
PROVIDING = ("cluster_id", "bootstrap", "bootstrap_actions", "image_id", "setup", "python_bin")
_FAULTS = (BotoCoreError, ClientError)


class Emr(Streaming, EMRJobRunner):
    SCHEMES = ("hdfs", "s3", "s3a", "s3n")

    def steps(self, merge: list[str]) -> list[dict[str, Any]]:
        """Steps for `aws emr add-steps`: the job, then `mr-elm` with the arguments `merge`."""
        job = ["hadoop-streaming", *self.planned()]
        merge = [*self._python_bin(), "-m", "mr_elm", *merge]
        if self.bundle:
            bundle = shlex.quote("s3://" + self.bundle.partition("://")[2])
            script = (
                "set -eo pipefail; dir=$(mktemp -d); trap 'rm -rf \"$dir\"' EXIT; "
                f'aws s3 cp {bundle} - | tar -xzC "$dir"; PYTHONPATH="$dir" {shlex.join(merge)}'
            )
            merge = ["bash", "-c", script]
        return [
            {
                "Type": "CUSTOM_JAR",
                "Name": f"mr-elm {name}",
                "ActionOnFailure": "CONTINUE",  # merge refuses what a failed job leaves
                "Jar": RUNNER_JAR,
                "Args": checked(arguments),
            }
            for name, arguments in ((self.job.kind, job), ("merge", merge))
        ]

    @classmethod
    def _plan_options(cls, plan: str) -> dict[str, Any]:
        """mrjob would look for a scratch bucket, which a plan does not need."""
        return {"cloud_tmp_dir": "s3://" + plan.partition("://")[2]} if plan else {}

    def _scratch(self) -> str:
        return str(self._cloud_tmp_dir)

    def _check_ready(self) -> None:
        if cluster := self._opts["cluster_id"]:
            if self._describe_cluster()["Status"]["State"].startswith("TERMINAT"):
                raise MrElmError(f"{cluster} has ended. Name a running cluster, or none.")
            pages = self.make_emr_client().get_paginator("list_steps")
            active = pages.paginate(ClusterId=cluster, StepStates=["PENDING", "RUNNING"])
            if sum(len(page["Steps"]) for page in active) >= ACTIVE_STEPS:
                raise MrElmError(
                    f"{cluster} has {ACTIVE_STEPS} steps pending, which is EMR's limit. "
                    "Wait for some to end, or use another cluster."
                )
        self.fs.mkdir(self._cloud_tmp_dir)  # makes the bucket that mrjob may have chosen
        if not (self.bundle or any(self._opts[name] for name in PROVIDING)):
            log.info("Making a bundle for the new cluster. --bundle reuses one.")
            path = os.path.join(self._get_local_tmp_dir(), "bundle.tar.gz")
            self.bundle = bundles.bundle(path, python_version=PYTHON, platform="x86_64")

    def _why_failed(self) -> str:
        step = self._log_interpretations[-1]
        where = {"ClusterId": self._cluster_id, "StepId": step["step_id"]}
        status = self.make_emr_client().describe_step(**where)["Step"]["Status"]
        for found in self._step_logs(step) if status["State"] == "FAILED" else ():
            errors = (error.get("hadoop_error", {}) for error in found.get("errors", ()))
            message = failures.container_message("\n".join(e.get("message", "") for e in errors))
            if not message and "application_id" in found:
                message = failures.task_message(self._task_logs(found["application_id"]))
            if message:
                return message
        reasons = [
            *status.get("FailureDetails", {}).values(),
            self._describe_cluster()["Status"].get("StateChangeReason", {}).get("Message"),
            self._s3_log_dir() and f"Logs are in {self._s3_log_dir()}",
        ]
        first = f"Step {step['step_id']} on {self._cluster_id} ended as {status['State']}."
        return "\n  ".join([first, *filter(None, reasons)])

    def _step_logs(self, step: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """What the step's log says, again and again while more of the logs may reach S3."""
        deadline = time.monotonic() + LOG_SECONDS
        while self._read_logs():
            ended = self._describe_cluster()["Status"]["State"].startswith("TERMINATED")
            yield self._get_step_log_interpretation(step, "streaming") or {}
            if ended or not self._s3_log_dir() or time.monotonic() > deadline:
                return
            time.sleep(self._opts["check_cluster_every"])

    # In the place of mrjob's own.

    @classmethod
    def _default_opts(cls) -> dict[str, Any]:
        return super()._default_opts() | {
            "applications": ["Hadoop"],
            "cloud_fs_sync_secs": 0,  # S3 is consistent
            "iam_instance_profile": "EMR_EC2_DefaultRole",  # of `aws emr create-default-roles`
            "iam_service_role": "EMR_DefaultRole",
            "image_version": RELEASE,
            "region": os.environ.get("AWS_REGION") or boto3.Session().region_name,
        }

    def _default_python_bin(self, local: bool = False) -> list[str]:
        return [f"python{PYTHON}"]

    def _prepare_for_launch(self) -> None:
        super()._prepare_for_launch()
        checked(["hadoop-streaming", *self._hadoop_streaming_jar_args(0)])

    def _check_output_not_exists(self) -> None:
        """It is new scratch, or the caller has checked it."""

    def _log_counters(self, log_interpretation: Any, step_num: int) -> None:
        """Logs take minutes to reach S3, and only a prediction has its counts nowhere else."""
        if self.job.kind == "predict":
            counted = (seen for seen in self._step_logs(log_interpretation) if "counters" in seen)
            log_interpretation["step"] = next(counted, {})

    def _wait_for_logs_on_s3(self) -> None:
        """mrjob would sleep for all of LOG_SECONDS. `_step_logs` polls."""

    def _cleanup_job(self) -> None:
        """A step that has ended cannot be cancelled, and EMR says so without harm."""
        if self._step_ids:
            with suppress(*_FAULTS):
                self.make_emr_client().cancel_steps(
                    ClusterId=self._cluster_id,
                    StepIds=self._step_ids,
                    StepCancellationOption="SEND_INTERRUPT",
                )

    def _cleanup_cloud_tmp(self) -> None:
        self._remove_scratch()


def checked(arguments: list[str]) -> list[str]:
    """A step's arguments, unless EMR would refuse or alter them."""
    if (size := len(RUNNER_JAR) + sum(map(len, arguments))) > STEP_CHARACTERS:
        raise UsageError(
            f"The step has {size:,} characters, and EMR allows {STEP_CHARACTERS:,}. "
            "Use shorter paths, or fewer -D and --cmdenv options."
        )
    for argument in arguments:
        if not argument or "}}" in argument:
            raise UsageError(
                f"EMR drops empty arguments and deletes '}}}}', so it cannot pass {argument!r}. "
                "Use another name or value."
            )
    return arguments


class _Relay(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        log.log(record.levelno, record.getMessage())


@contextmanager
def reporting() -> Iterator[None]:
    """Pass on mrjob's news of the cluster, and turn AWS's refusals into messages."""
    theirs, relay = logging.getLogger("mrjob.emr"), _Relay(logging.INFO)
    level = theirs.level
    theirs.setLevel(min(theirs.getEffectiveLevel(), logging.INFO))
    theirs.addHandler(relay)
    try:
        yield
    except _FAULTS as error:
        raise MrElmError(
            f"EMR: {str(error).rstrip('.')}. Check the credentials, the region and --cluster-id."
        ) from None
    finally:
        theirs.removeHandler(relay)
        theirs.setLevel(level)
