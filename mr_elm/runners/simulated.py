"""Run a job on mrjob's inline or local runner."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mrjob.step import StepFailedException

from mr_elm.errors import MrElmError
from mr_elm.jobs.base import COUNTER_GROUP, MRBase
from mr_elm.runners.cluster.containers import THREAD_VARIABLES
from mr_elm.runners.failures import task_message
from mr_elm.runners.running import Running
from mr_elm.tasks import inputs
from mr_elm.tasks.job import Job


@contextmanager
def launch(
    job_class: type[MRBase], job: Job, running: Running
) -> Iterator[tuple[str, dict[str, int]]]:
    """Gives the output folder and the counters. All scratch files go when the block ends."""
    given = job_class(["-r", running.runner, *running.mrjob_args]).options
    with tempfile.TemporaryDirectory(prefix="mr-elm-", dir=given.local_tmp_dir) as scratch:
        job_file, output = Path(scratch, "job.bin"), os.path.join(scratch, "output")
        job_file.write_bytes(job.pack())
        cores = given.num_cores or os.cpu_count() or 1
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
