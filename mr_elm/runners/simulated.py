"""Run a job on mrjob's inline or local runner."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mrjob.step import StepFailedException

from mr_elm.errors import MrElmError
from mr_elm.jobs import inputs
from mr_elm.jobs.base import ERROR_MARK, MRBase
from mr_elm.jobs.job import Job
from mr_elm.runners.options import Running

TASK_BYTES = 2**27
ONE_THREAD = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS")


@contextmanager
def launch(
    job_class: type[MRBase], job: Job, running: Running
) -> Iterator[tuple[str, dict[str, int]]]:
    """Gives the output folder and the counters. All scratch files go when the block ends."""
    given = job_class(["-r", running.runner, *running.mrjob_args]).options
    with tempfile.TemporaryDirectory(prefix="mr-elm-", dir=given.local_tmp_dir) as scratch:
        job_file, output = Path(scratch, "job.bin"), os.path.join(scratch, "output")
        job_file.write_bytes(job.pack())
        size = sum(source.size for source in job.sources) // (
            given.num_cores or os.cpu_count() or 1
        )
        lists = []
        for number, line in enumerate(inputs.lists(job, job.sources, min(size + 1, TASK_BYTES))):
            lists.append(Path(scratch, f"splits-{number:06}"))
            lists[-1].write_bytes(line)
        arguments = [
            *running.mrjob_args,
            *("-r", running.runner, "--job", str(job_file), "--output-dir", output),
            *("--local-tmp-dir", scratch, *map(str, lists)),
        ]
        if running.runner == "local":
            arguments += ["--no-bootstrap-mrjob", "--no-read-logs"]
            arguments += [f"--cmdenv={name}=1" for name in ONE_THREAD]
        with job_class(arguments).make_runner() as runner:
            try:
                runner.run()
            except StepFailedException as error:
                raise MrElmError(_task_message(scratch) or str(error)) from None
            yield output, runner.counters()[0].get("mr-elm", {})


def _task_message(scratch: str) -> str:
    """A failed task's own words: our message, or else the end of its traceback."""
    logs = [path.read_text(errors="replace") for path in sorted(Path(scratch).rglob("stderr"))]
    for log in logs:
        if ERROR_MARK in log:
            return log.partition(ERROR_MARK)[2].strip()
    crashes = [log[log.index("Traceback") :].strip() for log in logs if "Traceback" in log]
    return f"A task failed:\n{crashes[0]}" if crashes else ""
