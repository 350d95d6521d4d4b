"""Run a job through one of mrjob's runners, and read back what it wrote."""

import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from mrjob.job import MRJob
from mrjob.options import _parse_raw_args
from mrjob.step import StepFailedException

from mr_elm import fs
from mr_elm.elm import machine
from mr_elm.errors import MrElmError, log
from mr_elm.fs.uris import basename
from mr_elm.runners.cluster import staging
from mr_elm.runners.cluster.containers import THREAD_VARIABLES
from mr_elm.runners.cluster.streaming import Streaming
from mr_elm.runners.failures import task_message
from mr_elm.runners.running import Running
from mr_elm.tasks import inputs
from mr_elm.tasks.collect import Output
from mr_elm.tasks.job import Job
from mr_elm.tasks.mapper import Mapper
from mr_elm.tasks.mr_base import COUNTER_GROUP, COUNTERS, SKIPPED, MRBase, counters_of
from mr_elm.tasks.results import Findings, Results

OURS = {"args", "runner", "output_dir", "cat_output", "quiet", "verbose"}  # not passed on


@contextmanager
def on_cluster(
    steps: type[Mapper], job: Job, running: Running, plan: str = ""
) -> Iterator[Streaming]:
    """The runner for Hadoop or EMR. Only the one that is asked for is loaded."""
    if running.runner == "emr":
        from mr_elm.runners.cluster import emr

        with emr.reporting():
            yield emr.Emr.of(MRBase.running(steps), job, running, plan)
    else:
        from mr_elm.runners.cluster.hadoop import Hadoop

        yield Hadoop.of(MRBase.running(steps), job, running, plan)


@contextmanager
def _launch(
    steps: type[Mapper], job: Job, running: Running
) -> Iterator[tuple[str, dict[str, int]]]:
    """Gives the output folder and the counters."""
    if running.on_cluster:
        with on_cluster(steps, job, running) as runner, runner.launched() as result:
            yield result
    else:
        with _simulated(MRBase.running(steps), job, running) as result:
            yield result


@contextmanager
def _simulated(
    job_class: type[MRBase], job: Job, running: Running
) -> Iterator[tuple[str, dict[str, int]]]:
    """On the inline or local runner. All scratch files go when the block ends."""
    given = job_class(["-r", running.runner, *running.mrjob_args]).options
    with tempfile.TemporaryDirectory(prefix="mr-elm-", dir=given.local_tmp_dir) as scratch:
        job_file, output = Path(scratch, "job.bin"), os.path.join(scratch, "output")
        job_file.write_bytes(job.pack())
        cores = given.num_cores or machine.cores()
        lists = []
        for number, line in enumerate(inputs.lists(job, job.sources, cores)):
            lists.append(Path(scratch, f"splits-{number:06}"))
            lists[-1].write_bytes(line)
        arguments = [
            *running.mrjob_args,
            *("-r", running.runner, "--job", str(job_file), "--output-dir", output),
            *("--local-tmp-dir", scratch, *map(str, lists)),
        ]
        if running.runner == "local":
            arguments += ["--no-bootstrap-mrjob", "--no-read-logs"]
            arguments += [f"--cmdenv={name}=1" for name in THREAD_VARIABLES]
        with job_class(arguments).make_runner() as runner:
            try:
                runner.run()
            except StepFailedException as error:
                logs = (path.read_bytes() for path in sorted(Path(scratch).rglob("stderr")))
                raise MrElmError(task_message(logs) or str(error)) from None
            yield output, runner.counters()[0].get(COUNTER_GROUP, {})


def show(counters: Mapping[str, int]) -> None:
    if counters:
        lines = (f"{name.lower()}: {count:,}" for name, count in counters.items())
        log.info("\n  ".join(["Counters:", *lines]))


def run(steps: type[Mapper], job: Job, running: Running) -> Results:
    with _launch(steps, job, running) as (output, counters):
        results = Output(output).results(job)
    show(counters or counters_of(results.findings))
    return results


def in_order(steps: type[Mapper], job: Job, running: Running, findings: Findings) -> Iterator[Any]:
    """On inline and local, the tasks' parts are read back in order, to make one output."""
    from pyarrow.parquet import ParquetFile

    with tempfile.TemporaryDirectory(prefix="mr-elm-") as parts:
        with _launch(steps, replace(job, parquet=parts), running) as (output, _):
            findings += Output(output).results(job).findings
        findings.bad.check(job.max_bad_rows)
        for name in sorted(os.listdir(parts), key=lambda name: (len(name), name)):
            with ParquetFile(Path(parts, name)) as file:
                yield from file.iter_batches()


def counted(counters: dict[str, int]) -> Findings:
    """A job that prints predictions has no other records, so its counters tell what it read."""
    findings = Findings(Counter({key: counters.get(name, 0) for key, name in COUNTERS.items()}))
    findings.bad.count = counters.get(SKIPPED, 0)
    return findings


def run_alone(task: MRBase) -> None:
    """Run a job class that was started by itself, and print or keep its records as mrjob does."""
    options = task.options
    task.set_up_logging(options.quiet, options.verbose)
    running = Running(options.runner or "inline", mrjob_args=mrjob_arguments(task))
    if options.output_dir and fs.walk(options.output_dir):
        raise MrElmError(f"{options.output_dir} is not empty. Name a new folder for the output.")
    with _launch(type(task), task.job, running) as (output, _):
        parts = [entry.uri for entry in fs.find([output])]
        if options.output_dir:
            staging.copy((uri, fs.join(options.output_dir, basename(uri))) for uri in parts)
        for uri in parts if task._should_cat_output() else ():
            with fs.open_file(uri) as part:
                shutil.copyfileobj(part, task.stdout)
    task.stdout.flush()


def mrjob_arguments(task: MRBase) -> list[str]:
    """The options on a job's command line that are for mrjob's runner."""
    theirs = {action.dest for action in MRJob([]).arg_parser._actions} - OURS
    words = []
    for dest, switch, values in _parse_raw_args(task.arg_parser, task._cl_args):
        if dest in theirs:
            words += [f"{switch}={values[0]}"] if len(values) == 1 else [switch, *values]
    return words
