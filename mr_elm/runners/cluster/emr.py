"""Run a job as a step on Amazon EMR, through mrjob's runner."""

import logging
import os
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError
from mrjob.emr import EMRJobRunner
from mrjob.logs.step import _interpret_hadoop_jar_command_stderr

from mr_elm.errors import MrElmError, UsageError, log
from mr_elm.fs import s3
from mr_elm.runners import failures
from mr_elm.runners.cluster import bundles
from mr_elm.runners.cluster.streaming import Streaming

RELEASE, PYTHON = "7.13.0", "3.11"
STEP_CHARACTERS, ACTIVE_STEPS = 10_240, 256
LOG_SECONDS, STOP_SECONDS = 600, 300
ACTIVE = ("PENDING", "RUNNING")  # the states of a step that has not ended
RUNNER_JAR = "command-runner.jar"
# With any of these options, the user has seen to it that the nodes have mr-elm.
PROVIDING = ("cluster_id", "bootstrap", "bootstrap_actions", "image_id", "setup", "python_bin")
# AWS's managed policies let only a request with this tag start a cluster, and only with this role.
POLICY_TAG, SERVICE_ROLE = "for-use-with-amazon-emr-managed-policies", "EMR_DefaultRole_V2"
_REFUSED = (
    f"By default a cluster needs the roles {SERVICE_ROLE} and EMR_EC2_DefaultRole, and a --subnet "
    f"that has the tag {POLICY_TAG}=true, as its VPC must. --iam-service-role names another role."
)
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

    def _configure(self, output: str) -> None:
        """A tag lets `_cleanup_job` find the job on the cluster."""
        super()._configure(output)
        jobconf = self._opts["jobconf"]
        tags = (jobconf.get("mapreduce.job.tags"), self._yarn_tag)
        jobconf["mapreduce.job.tags"] = ",".join(filter(None, tags))

    @property
    def _yarn_tag(self) -> str:
        return f"mr-elm-{self.job.token}"

    def _check_ready(self) -> None:
        if cluster := self._opts["cluster_id"]:
            if self._describe_cluster()["Status"]["State"].startswith("TERMINAT"):
                raise MrElmError(f"{cluster} has ended. Name a running cluster, or none.")
            pages = self.make_emr_client().get_paginator("list_steps")
            active = pages.paginate(ClusterId=cluster, StepStates=ACTIVE)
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
        step = self._log_interpretations[-1]["step_id"]
        status = self._status(step)
        for report in self._step_logs(step) if status["State"] == "FAILED" else ():
            message = failures.container_message(report)
            if not message and (application := failures.application_id(report)):
                message = failures.task_message(self._task_logs(application))
            if message:
                return message
        cause = self._describe_cluster()["Status"].get("StateChangeReason", {})
        reasons = [*status.get("FailureDetails", {}).values(), cause.get("Message")]
        if cause.get("Code") == "VALIDATION_ERROR":
            reasons.append(_REFUSED)
        elif self._s3_log_dir():
            reasons.append(f"Logs are in {self._s3_log_dir()}")
        first = f"Step {step} on {self._cluster_id} ended as {status['State']}."
        return "\n  ".join([first, *filter(None, reasons)])

    def _status(self, step: str) -> dict[str, Any]:
        described = self.make_emr_client().describe_step(ClusterId=self._cluster_id, StepId=step)
        return dict(described["Step"]["Status"])

    def _has_ended(self) -> bool:
        return bool(self._describe_cluster()["Status"]["State"].startswith("TERMINATED"))

    def _step_logs(self, step: str) -> Iterator[str]:
        """What the step's log says, again and again while more of the logs may reach S3."""
        deadline = time.monotonic() + LOG_SECONDS
        while self._read_logs():
            ended = self._has_ended()
            logs = [*self._ls_step_syslogs(step), *self._ls_step_stderr_logs(step)]
            data = b"".join(chunk for found in logs for chunk in self.fs.cat(found["path"]))
            yield data.decode(errors="replace")
            if ended or not self._s3_log_dir() or time.monotonic() > deadline:
                return
            time.sleep(self._opts["check_cluster_every"])

    def _stop(self, step: str) -> bool:
        """End the step's job, and say whether it is known to have ended."""
        client, cluster = self.make_emr_client(), self._cluster_id
        if not (self._opts["cluster_id"] or self._opts["pool_clusters"]):
            client.terminate_job_flows(JobFlowIds=[cluster])
            return self._soon(self._has_ended)
        was_waiting = self._status(step)["State"] == "PENDING"
        client.cancel_steps(
            ClusterId=cluster, StepIds=[step], StepCancellationOption="SEND_INTERRUPT"
        )
        if was_waiting and self._status(step)["State"] == "CANCELLED":
            return True
        # Cancelling ends only Hadoop's client. The job would go on, and write its output later.
        jar = {"Jar": RUNNER_JAR, "Args": ["bash", "-c", kill_command(self._yarn_tag)]}
        kill = {"Name": "mr-elm kill", "ActionOnFailure": "CONTINUE", "HadoopJarStep": jar}
        (killer,) = client.add_job_flow_steps(JobFlowId=cluster, Steps=[kill])["StepIds"]
        self._soon(lambda: self._status(killer)["State"] not in ACTIVE)
        return bool(self._status(killer)["State"] == "COMPLETED")

    def _soon(self, is_done: Callable[[], bool]) -> bool:
        deadline = time.monotonic() + STOP_SECONDS
        while not (done := is_done()) and time.monotonic() < deadline:
            time.sleep(min(self._opts["check_cluster_every"], 5))
        return done

    # In the place of mrjob's own.

    @classmethod
    def _default_opts(cls) -> dict[str, Any]:
        return super()._default_opts() | {
            "applications": ["Hadoop"],
            "cloud_fs_sync_secs": 0,  # S3 is consistent
            "iam_instance_profile": "EMR_EC2_DefaultRole",
            "iam_service_role": SERVICE_ROLE,
            "image_version": RELEASE,
            "region": s3.region(),
        }

    def _default_python_bin(self, local: bool = False) -> list[str]:
        return [f"python{PYTHON}"]

    def _cluster_kwargs(self, persistent: bool = False) -> dict[str, Any]:
        """mrjob adds tags only afterwards, which is too late for a policy that asks for them."""
        request = super()._cluster_kwargs(persistent)
        extra = {tag["Key"]: tag["Value"] for tag in request.get("Tags", ())}
        tags = {POLICY_TAG: "true"} | self._opts["tags"] | extra
        return request | {"Tags": [{"Key": key, "Value": value} for key, value in tags.items()]}

    def _prepare_for_launch(self) -> None:
        super()._prepare_for_launch()
        checked(["hadoop-streaming", *self._hadoop_streaming_jar_args(0)])

    def _check_output_not_exists(self) -> None:
        """It is new scratch, or the caller has checked it."""

    def _log_counters(self, log_interpretation: Any, step_num: int) -> None:
        """Logs take minutes to reach S3, and only a prediction has its counts nowhere else."""
        if self.job.kind == "predict":
            reports = self._step_logs(log_interpretation["step_id"])
            seen = (_interpret_hadoop_jar_command_stderr(text.splitlines()) for text in reports)
            log_interpretation["step"] = next((found for found in seen if "counters" in found), {})

    def _wait_for_logs_on_s3(self) -> None:
        """mrjob would sleep for all of LOG_SECONDS. `_step_logs` polls."""

    def _cleanup_job(self) -> None:
        """A job that is still running must end before its files are removed."""
        if not self._step_ids:
            return
        with suppress(*_FAULTS):
            step = self._step_ids[-1]
            if self._status(step)["State"] in ("COMPLETED", "FAILED") or self._has_ended():
                return
            log.warning(f"Stopping the job on {self._cluster_id}. This can take a few minutes.")
            if self._stop(step):
                return
        log.warning(f"The job may still be running on {self._cluster_id}, and may leave files.")

    def _cleanup_cloud_tmp(self) -> None:
        self._remove_scratch()


def kill_command(tag: str) -> str:
    """A shell command that kills the running YARN applications that have this tag."""
    return (
        f"set -o pipefail; yarn application -list -appTags {tag} "
        "| awk '$1 ~ /^application_/ {print $1}' | xargs -r yarn application -kill"
    )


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
