"""Apply a stored model to files: predict and evaluate."""

import os
import sys
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any, Unpack

from mr_elm import fs
from mr_elm.commands.maintain import history
from mr_elm.commands.options import ChoiceOptions, Names, lists_options, names, take
from mr_elm.commands.origin import chosen_rows
from mr_elm.elm.predictions import check_choices
from mr_elm.elm.watch import profiles
from mr_elm.errors import DataError, StorageError, UsageError, log
from mr_elm.fs.uris import basename, split
from mr_elm.jobs import prepare
from mr_elm.jobs.mr_evaluate import Evaluate
from mr_elm.jobs.mr_predict import Predict, writer_for
from mr_elm.model import URI, Model, load
from mr_elm.report import measures, shuffling
from mr_elm.runners.cluster import staging
from mr_elm.runners.run import in_order, run, stays_here
from mr_elm.runners.running import Running
from mr_elm.tables.detect.files import Data
from mr_elm.tables.detect.sample import large_sample
from mr_elm.tables.match import listing
from mr_elm.tables.output import is_parquet
from mr_elm.tables.source import Reading, Source
from mr_elm.tasks.job import Job
from mr_elm.tasks.results import Findings


@lists_options
def predict(
    data: Data,
    model: URI,
    output: URI | None = None,
    *,
    keep: Names | None = None,
    proba: bool = False,
    balanced: bool = False,
    threshold: float | None = None,
    interval: float | None = None,
    raw: bool = False,
    version: int | None = None,
    **options: Unpack[ChoiceOptions],
) -> int:
    """Write a prediction for each row, to standard output by default. Gives the number of rows.

    `keep` copies columns through, and `proba` adds probabilities. `balanced` treats all classes
    as equally common. The rarer of two classes is chosen from the probability `threshold`.
    `interval` adds bounds that hold that share of the true numbers. `raw` does not
    guard text that a spreadsheet would run.
    """
    reading, running = take(Reading, options), take(Running, options)
    stored = load(model, version)
    check_choices(stored.spec, stored.solution, proba or balanced, threshold, interval)
    job = prepare.applying_job(
        "predict", stored, chosen_rows(data, stored, options), reading, names(keep)
    )
    job = replace(
        job, proba=proba, balanced=balanced, threshold=threshold, interval=interval, raw=raw
    )
    uri = None if output in (None, "-") else destination(output, stored, job.sources)
    if uri and is_parquet(uri):
        from mr_elm.tables.arrow_types import output_types

        job = replace(
            job, types=output_types(job.sources, job.keep, job.spec.schema, stored.classes)
        )
    findings = (_on_cluster if running.on_cluster else _write)(job, running, uri)
    findings.review(job)
    return findings.counts["predict"]


def _write(job: Job, running: Running, uri: str | None) -> Findings:
    findings, writer = Findings(), writer_for(job, is_parquet(uri or ""))
    with fs.writer(uri) if uri else nullcontext(sys.stdout.buffer) as stream:
        writer.write(stream, in_order(Predict, job, running, findings, writer.encode))
    return findings


def _on_cluster(job: Job, running: Running, output: str | None) -> Findings:
    """Predict to a folder of part files, which is left empty unless the whole job succeeds."""
    if output is None:
        raise UsageError("On a cluster, predictions go to part files. Name a folder with --output.")
    if fs.stat(output) or fs.walk(output):
        raise UsageError(f"{output} is not empty. On a cluster, --output names a new folder.")
    writer_for(job, parquet=False)  # refuses options here, and not in every task
    try:
        findings = _write_parts(job, running, output)
        # A cluster's tasks return only counters, so a sample stands for the rows that they read.
        for rows in large_sample(job.sources, job.spec.schema, profiles.GLANCE):
            findings.add_profile("predicted", profiles.profile(job.spec, rows))
        fs.create(fs.join(output, "_SUCCESS"), b"")
        return findings
    except BaseException:
        with suppress(StorageError):
            _clear(output)
        raise


def _write_parts(job: Job, running: Running, output: str) -> Findings:
    from mr_elm.runners import through_mrjob

    if stays_here(job, running):  # there is no task to run, but the output still has its columns
        name = "part-00000.parquet" if is_parquet(output) else "part-00000"
        return _write(job, running, fs.join(output, name))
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


def _clear(output: str) -> None:
    if not fs.is_local(output):
        return fs.delete_tree(output)
    for entry in fs.walk(output):  # the folder itself may be the user's
        if basename(entry.uri).startswith("part-"):
            fs.delete(entry.uri)


@lists_options
def evaluate(
    data: Data,
    model: URI,
    *,
    report: URI | None = None,
    importance: bool = False,
    balanced: bool = False,
    threshold: float | None = None,
    version: int | None = None,
    **options: Unpack[ChoiceOptions],
) -> dict[str, Any]:
    """The model's measures on labelled rows, beside those of a constant under "baseline".

    `importance` adds how much each column matters. `report` names an HTML page to write.
    `balanced` and `threshold` choose classes as they do in `predict`.
    """
    reading, running = take(Reading, options), take(Running, options)
    stored = load(model, version)
    check_choices(stored.spec, stored.solution, balanced, threshold)
    job = replace(
        prepare.applying_job("evaluate", stored, chosen_rows(data, stored, options), reading),
        balanced=balanced,
        threshold=threshold,
    )
    if report is not None:
        from mr_elm.report.page import page

        report, importance = destination(report, stored, job.sources), True
    if importance:
        job = replace(job, sampled=shuffling.sample_size(stored.spec.schema))
    results = run(Evaluate, job, running)
    results.findings.review(job)
    scores = results.scores
    if not results.findings.counts["evaluate"]:
        raise DataError("There are no rows to evaluate.")
    result = measures.of(scores, stored.spec)
    if scores.sample:
        result["importance"] = shuffling.importance(scores.sample, stored.spec, stored.solution)
    if unknown := result.get("unknown_labels"):
        log.warning(
            f"The model has never seen the labels {listing(unknown)}, so their "
            f"{sum(unknown.values()):,} rows count as errors. It knows {listing(stored.classes)}."
        )
    if report is not None:
        html = page(stored, result, scores, history(stored.folder.uri))
        with fs.writer(report) as stream:
            stream.write(html.encode())
    return result


def destination(output: URI, model: Model, sources: Iterable[Source] = ()) -> str:
    """The output's URI, unless writing it would destroy the input or the model."""

    def real(uri: str) -> str:
        return os.path.realpath(uri) if fs.is_local(uri) else uri.partition(":")[2]

    uri = fs.absolute(output)
    if real(uri) in {real(source.uri) for source in sources}:
        raise UsageError(f"{uri} is also an input, and would be overwritten. Name another file.")
    if real(uri).startswith(
        tuple(real(model.folder.path(n)) + "/" for n in ("objects", "versions"))
    ):
        raise UsageError(f"{uri} is among the model's own files. Name another place.")
    return uri
