"""Send a job to its runner. mrjob is loaded only if it is asked for."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import polars as pl

from mr_elm.jobs.scoring import Scores
from mr_elm.jobs.summing import Totals
from mr_elm.runners import embedded
from mr_elm.runners.running import Running
from mr_elm.tables.read.splits import splits
from mr_elm.tasks.census import Census
from mr_elm.tasks.job import Job

T = TypeVar("T")


def _stays_here(job: Job, running: Running) -> bool:
    """A job without a byte to read has no task to give to a runner."""
    return running.runner == "embedded" or not any(splits(job.sources))


def totals(job: Job, running: Running) -> Totals:
    if _stays_here(job, running):
        return embedded.totals(job, running.threads)
    from mr_elm.runners import through_mrjob

    return through_mrjob.totals(job, running)


def scores(job: Job, running: Running) -> tuple[Scores, Census]:
    if _stays_here(job, running):
        return embedded.scores(job, running.threads)
    from mr_elm.runners import through_mrjob

    return through_mrjob.scores(job, running)


def predictions(
    job: Job, running: Running, census: Census, encode: Callable[[pl.DataFrame], T]
) -> Iterator[T]:
    if _stays_here(job, running):
        return embedded.predictions(job, running.threads, census, encode)
    from mr_elm.runners import through_mrjob

    return through_mrjob.predictions(job, running, census, encode)
