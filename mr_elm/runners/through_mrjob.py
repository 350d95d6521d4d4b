"""Run a job through one of mrjob's runners, and read back what it wrote."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import polars as pl
from mrjob.job import MRJob
from mrjob.options import _parse_raw_args

from mr_elm import storage
from mr_elm.errors import MrElmError
from mr_elm.jobs.base import COUNTERS, MRBase
from mr_elm.jobs.collect import Output
from mr_elm.jobs.job import Job
from mr_elm.jobs.mr_delta import MRDelta
from mr_elm.jobs.mr_evaluate import MREvaluate
from mr_elm.jobs.mr_predict import MRPredict
from mr_elm.jobs.mr_train import MRTrain
from mr_elm.jobs.scoring import Scores
from mr_elm.jobs.summing import Totals
from mr_elm.jobs.work import Census
from mr_elm.runners import simulated
from mr_elm.runners.options import Running

T = TypeVar("T")
OURS = {"args", "runner", "output_dir", "cat_output", "quiet", "verbose"}  # not passed on
CLASSES: dict[str, type[MRBase]] = {
    "train": MRTrain,
    "update": MRDelta,
    "evaluate": MREvaluate,
    "predict": MRPredict,
}


def _launch(job: Job, running: Running) -> AbstractContextManager[tuple[str, dict[str, int]]]:
    return simulated.launch(CLASSES[job.kind], job, running)


def totals(job: Job, running: Running) -> Totals:
    with _launch(job, running) as (output, _):
        return Output(output).totals(job.spec, job.ledger)


def scores(job: Job, running: Running) -> tuple[Scores, Census]:
    with _launch(job, running) as (output, _):
        return Output(output).scores()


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
    census.bad.count = counters.get("bad rows skipped", 0)
    census.counts["predict"] = counters.get(COUNTERS["predict"], 0)
    return census


def run_alone(task: MRBase) -> None:
    """Run a job class that was started by itself, and print or keep its records as mrjob does."""
    options = task.options
    task.set_up_logging(options.quiet, options.verbose)
    running = Running(options.runner or "inline", mrjob_args=mrjob_arguments(task))
    if options.output_dir and storage.walk(options.output_dir):
        raise MrElmError(f"{options.output_dir} is not empty. Name a new folder for the output.")
    with _launch(task.job, running) as (output, _):
        for entry in storage.find([output]):
            if options.output_dir:
                name = entry.uri.rpartition("/")[2]
                with (
                    storage.open_file(entry.uri) as part,
                    storage.writer(storage.join(options.output_dir, name)) as copy,
                ):
                    shutil.copyfileobj(part, copy)
            if task._should_cat_output():
                with storage.open_file(entry.uri) as part:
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
