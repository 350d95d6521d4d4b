"""Predict on a cluster, to a folder of part files."""

from contextlib import suppress
from dataclasses import replace

from mr_elm import fs
from mr_elm.errors import StorageError, UsageError, log
from mr_elm.fs.uris import basename, split
from mr_elm.jobs.mr_predict import Predict, writer_for
from mr_elm.runners import through_mrjob
from mr_elm.runners.cluster import staging
from mr_elm.runners.running import Running
from mr_elm.tables.output import is_parquet
from mr_elm.tables.read.splits import splits
from mr_elm.tasks.job import Job
from mr_elm.tasks.results import Findings


def predict(job: Job, running: Running, output: str | None) -> Findings:
    """The folder must be new or empty, and is left so unless the whole job succeeds."""
    if output is None:
        raise UsageError("On a cluster, predictions go to part files. Name a folder with --output.")
    if fs.stat(output) or fs.walk(output):
        raise UsageError(f"{output} is not empty. On a cluster, --output names a new folder.")
    writer_for(job, parquet=False)  # refuses options here, and not in every task
    try:
        findings = _run(job, running, output) if any(splits(job.sources)) else _no_rows(job, output)
        fs.create(fs.join(output, "_SUCCESS"), b"")
        return findings
    except BaseException:
        with suppress(StorageError):
            _clear(output)
        raise


def _run(job: Job, running: Running, output: str) -> Findings:
    with through_mrjob.on_cluster(Predict, job, running) as runner:
        direct = not fs.is_local(output) and split(output)[0] in runner.SCHEMES
        direct = direct and staging.is_plain(output)
        parts = output if direct else runner.folder.path("parts")
        if direct:
            _clear(output)  # Hadoop refuses even an empty folder
        if is_parquet(output):
            runner.job = replace(job, parquet=parts)
        with runner.launched("" if is_parquet(output) else parts) as (_, counters):
            through_mrjob.show(counters)
            if not counters:
                log.warning("The job's counters were not found, so its rows are not counted.")
            findings = through_mrjob.counted(counters)
            findings.bad.check(job.max_bad_rows)
            if not direct:
                names = [basename(entry.uri) for entry in fs.find([parts])]
                staging.copy((fs.join(parts, n), fs.join(output, n)) for n in names)
    return findings


def _no_rows(job: Job, output: str) -> Findings:
    """There is no task to run, but the output still has its columns."""
    name = "part-00000.parquet" if is_parquet(output) else "part-00000"
    with fs.writer(fs.join(output, name)) as stream:
        writer_for(job, is_parquet(output)).write(stream, iter(()))
    return Findings()


def _clear(output: str) -> None:
    if not fs.is_local(output):
        return fs.delete_tree(output)
    for entry in fs.walk(output):  # the folder itself may be the user's
        if basename(entry.uri).startswith("part-"):
            fs.delete(entry.uri)
