"""Send a job to its runner. mrjob is loaded only if it is asked for."""

from collections.abc import Callable, Iterator
from typing import Any

from mr_elm.runners import embedded
from mr_elm.runners.running import Running
from mr_elm.tables.read.splits import splits
from mr_elm.tasks.job import Job
from mr_elm.tasks.mapper import Mapper
from mr_elm.tasks.results import Findings, Results


def stays_here(job: Job, running: Running) -> bool:
    """A job without a byte to read has no task to give to a runner."""
    return running.runner == "embedded" or not any(splits(job.sources))


def run(steps: type[Mapper], job: Job, running: Running) -> Results:
    """Run a job that adds something up: sums or scores."""
    if stays_here(job, running):
        return embedded.run(steps, job, running.threads)
    from mr_elm.runners import through_mrjob

    return through_mrjob.run(steps, job, running)


def in_order(
    steps: type[Mapper], job: Job, running: Running, findings: Findings, encode: Callable
) -> Iterator[Any]:
    """Run a map-only job on this machine. Gives its frames, encoded, in the input's order."""
    if stays_here(job, running):
        return embedded.in_order(steps, job, running.threads, findings, encode)
    from mr_elm.runners import through_mrjob

    return map(encode, through_mrjob.in_order(steps, job, running, findings))
