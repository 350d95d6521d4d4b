"""Run a job through one of mrjob's runners, and read back what it wrote."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import polars as pl
from mrjob.job import MRJob
from mrjob.options import _parse_raw_args

from mr_elm import fs
from mr_elm.errors import MrElmError, log
from mr_elm.fs.uris import basename
from mr_elm.jobs.base import COUNTERS, SKIPPED, MRBase, counters_of
from mr_elm.jobs.mr_delta import MRDelta
from mr_elm.jobs.mr_evaluate import MREvaluate
from mr_elm.jobs.mr_predict import MRPredict
from mr_elm.jobs.mr_train import MRTrain
from mr_elm.jobs.scoring import Scores
from mr_elm.jobs.summing import Totals
from mr_elm.runners import simulated
from mr_elm.runners.cluster import staging
from mr_elm.runners.cluster.streaming import Streaming
from mr_elm.runners.running import Running
from mr_elm.tasks.census import Census
from mr_elm.tasks.collect import Output
from mr_elm.tasks.job import Job

T = TypeVar("T")
OURS = {"args", "runner", "output_dir", "cat_output", "quiet", "verbose"}  # not passed on
CLASSES: dict[str, type[MRBase]] = {
    "train": MRTrain,
    "update": MRDelta,
    "evaluate": MREvaluate,
    "predict": MRPredict,
}


@contextmanager
def on_cluster(job: Job, running: Running, plan: str = "") -> Iterator[Streaming]:
    """The runner for Hadoop or EMR. Only the one that is asked for is loaded."""
    if running.runner == "emr":
        from mr_elm.runners.cluster import emr

        with emr.reporting():
            yield emr.Emr.of(CLASSES[job.kind], job, running, plan)
    else:
        from mr_elm.runners.cluster.hadoop import Hadoop

        yield Hadoop.of(CLASSES[job.kind], job, running, plan)


@contextmanager
def _launch(job: Job, running: Running) -> Iterator[tuple[str, dict[str, int]]]:
    if running.on_cluster:
        with on_cluster(job, running) as runner, runner.launched() as result:
            yield result
    else:
        with simulated.launch(CLASSES[job.kind], job, running) as result:
            yield result


def show(counters: Mapping[str, int]) -> None:
    if counters:
        lines = (f"{name.lower()}: {count:,}" for name, count in counters.items())
        log.info("\n  ".join(["Counters:", *lines]))


def totals(job: Job, running: Running) -> Totals:
    with _launch(job, running) as (output, counters):
        found = Output(output).totals(job.spec, job.ledger)
    show(counters or counters_of(found.census))
    return found


def scores(job: Job, running: Running) -> tuple[Scores, Census]:
    with _launch(job, running) as (output, counters):
        found, census = Output(output).scores()
    show(counters or counters_of(census))
    return found, census


def predictions(
    job: Job, running: Running, census: Census, encode: Callable[[pl.DataFrame], T]
) -> Iterator[T]:
    """On inline and local, the tasks' parts are read back in order, to make one output."""
    from pyarrow.parquet import ParquetFile

    with tempfile.TemporaryDirectory(prefix="mr-elm-") as parts:
        with _launch(replace(job, parquet=parts), running) as (_, counters):
            census += counted(counters)
        census.bad.check(job.max_bad_rows)
        for name in sorted(os.listdir(parts), key=lambda name: (len(name), name)):
            with ParquetFile(Path(parts, name)) as file:
                yield from (encode(pl.DataFrame(batch)) for batch in file.iter_batches())


def counted(counters: dict[str, int]) -> Census:
    """A map-only job has no records but its predictions, so its counters tell what it read."""
    census = Census()
    census.bad.count = counters.get(SKIPPED, 0)
    census.counts["predict"] = counters.get(COUNTERS["predict"], 0)
    return census


def run_alone(task: MRBase) -> None:
    """Run a job class that was started by itself, and print or keep its records as mrjob does."""
    options = task.options
    task.set_up_logging(options.quiet, options.verbose)
    running = Running(options.runner or "inline", mrjob_args=mrjob_arguments(task))
    if options.output_dir and fs.walk(options.output_dir):
        raise MrElmError(f"{options.output_dir} is not empty. Name a new folder for the output.")
    with _launch(task.job, running) as (output, _):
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
