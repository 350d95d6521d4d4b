"""Prepare a training job or a delta for someone else to run. `merge` commits its output."""

import shlex
from dataclasses import dataclass, replace
from typing import Any, Unpack

from mr_elm import fs
from mr_elm.commands.learning import commit, training, updating
from mr_elm.commands.options import (
    JobOptions,
    SyncOptions,
    TrainOptions,
    UpdateOptions,
    lists_options,
)
from mr_elm.commands.refresh import refreshing
from mr_elm.commands.sync import syncing
from mr_elm.errors import DataError, UsageError
from mr_elm.jobs.mr_delta import SignedAlgorithm1
from mr_elm.jobs.mr_train import Algorithm1
from mr_elm.model import URI, load_spec
from mr_elm.runners import through_mrjob
from mr_elm.runners.run import run
from mr_elm.runners.running import Running
from mr_elm.tables.detect.files import Data
from mr_elm.tables.read.splits import splits
from mr_elm.tasks.job import Job
from mr_elm.tasks.workspace import OUTPUT


@dataclass(frozen=True)
class Plan:
    output: str  # the folder that the job will write; empty if there is no job to run
    merge: str  # the shell command that commits it
    command: str | None = None  # the `hadoop jar` shell command, or for EMR:
    steps: list[dict[str, Any]] | None = None  # what `aws emr add-steps` takes, as JSON


@lists_options
def plan_train(data: Data, model: URI, plan: URI, **options: Unpack[TrainOptions]) -> Plan:
    """Write the job that `train` would run to the new folder `plan`."""
    options["runner"] = _cluster(options)
    return _plan(*training(data, model, options), model, plan)


@lists_options
def plan_update(model: URI, plan: URI, **options: Unpack[UpdateOptions]) -> Plan:
    """Write the job that `update` would run to the new folder `plan`."""
    options["runner"] = _cluster(options)
    return _plan(*updating(model, options), model, plan)


@lists_options
def plan_sync(
    model: URI, plan: URI, data: Data | None = None, **options: Unpack[SyncOptions]
) -> Plan:
    """Write the job that `sync` would run to the new folder `plan`.

    If there is no row to read, the sync is done at once, and the plan has nothing to run.
    """
    options["runner"] = _cluster(options)
    job, running = syncing(load_spec(model), data, options)
    if job and any(splits(job.sources)):
        return _plan(job, running, model, plan)
    if job:
        commit(model, job, run(SignedAlgorithm1, job, running), create=False)
    return Plan("", "true", steps=[]) if running.runner == "emr" else Plan("", "true", "true")


@lists_options
def plan_refresh(
    model: URI, plan: URI, data: Data | None = None, **options: Unpack[TrainOptions]
) -> Plan:
    """Write the job that `refresh` would run to the new folder `plan`."""
    options["runner"] = _cluster(options)
    return _plan(*refreshing(load_spec(model), data, options), model, plan)


def _cluster(options: JobOptions) -> str:
    runner = options.get("runner") or "hadoop"
    if runner not in ("hadoop", "emr"):
        raise UsageError(f"A plan is for --runner hadoop or emr, not {runner}.")
    return runner


def _plan(job: Job, running: Running, model: URI, folder: URI) -> Plan:
    model, folder = fs.absolute(model), fs.absolute(folder)
    if running.runner == "emr":
        for option, uri in (("--plan", folder), ("--model", model)):
            if not uri.startswith("s3"):
                raise UsageError(f"{uri}: EMR's steps cannot reach it. Put {option} on s3://.")
    if fs.stat(folder) or fs.walk(folder):
        raise UsageError(f"{folder} is not empty. Each plan needs a new folder.")
    if not any(splits(job.sources)):
        raise DataError("The files have no rows, so there is no job to plan.")
    output = fs.join(folder, OUTPUT)
    merge = ["merge", output, "--model", model]
    plan = Plan(output, shlex.join(["mr-elm", *merge]))
    steps = Algorithm1 if job.kind == "train" else SignedAlgorithm1
    with through_mrjob.on_cluster(steps, job, running, folder) as runner:
        try:
            if running.runner == "emr":
                return replace(plan, steps=runner.steps(merge))
            return replace(plan, command=runner.command())
        except BaseException:
            for entry in fs.walk(folder):
                fs.delete(entry.uri)
            raise
