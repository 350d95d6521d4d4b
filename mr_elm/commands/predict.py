"""Apply a stored model to files: predict and evaluate."""

import os
import sys
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Unpack

from mr_elm import fs
from mr_elm.commands.options import JobOptions, Names, lists_options, names, paths, take
from mr_elm.errors import DataError, UsageError, log
from mr_elm.jobs import prepare
from mr_elm.jobs.mr_evaluate import Evaluate
from mr_elm.jobs.mr_predict import Predict, writer_for
from mr_elm.model import URI, Model, load
from mr_elm.report import measures
from mr_elm.runners.run import in_order, run
from mr_elm.runners.running import Running
from mr_elm.store import versions
from mr_elm.tables.detect.files import Data
from mr_elm.tables.match import listing
from mr_elm.tables.output import is_parquet
from mr_elm.tables.source import Reading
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
    raw: bool = False,
    version: int | None = None,
    **options: Unpack[JobOptions],
) -> int:
    """Write a prediction for each row, to standard output by default. Gives the number of rows.

    `keep` copies columns through, and `proba` adds probabilities. `balanced` treats all classes
    as equally common. `raw` does not guard text that a spreadsheet would run.
    """
    reading, running = take(Reading, options), take(Running, options)
    stored = _open(model, version, proba or balanced)
    job = prepare.applying_job("predict", stored, paths(data), reading, names(keep))
    job = replace(job, proba=proba, balanced=balanced, raw=raw)
    uri = None if output in (None, "-") else _destination(output, job, stored)
    if running.on_cluster:
        from mr_elm.commands import parts

        findings = parts.predict(job, running, uri)
    else:
        findings, writer = Findings(), writer_for(job, is_parquet(uri or ""))
        with fs.writer(uri) if uri else nullcontext(sys.stdout.buffer) as stream:
            writer.write(stream, in_order(Predict, job, running, findings, writer.encode))
    findings.review(job)
    return findings.counts["predict"]


@lists_options
def evaluate(
    data: Data,
    model: URI,
    *,
    report: URI | None = None,
    balanced: bool = False,
    version: int | None = None,
    **options: Unpack[JobOptions],
) -> dict[str, Any]:
    """The model's measures on labelled rows. `report` names an HTML page to write."""
    reading, running = take(Reading, options), take(Running, options)
    stored = _open(model, version, balanced)
    job = replace(prepare.applying_job("evaluate", stored, paths(data), reading), balanced=balanced)
    if report is not None:
        from mr_elm.report.page import page

        report = _destination(report, job, stored)
    results = run(Evaluate, job, running)
    results.findings.review(job)
    scores = results.scores
    if not (rows := results.findings.counts["evaluate"]):
        raise DataError("There are no rows to evaluate.")
    result = measures.of(scores, rows, stored.spec, stored.solution)
    if unknown := result.get("unknown_labels"):
        log.warning(
            f"The model has never seen the labels {listing(unknown)}, so their "
            f"{sum(unknown.values()):,} rows count as errors. It knows {listing(stored.classes)}."
        )
    if report is not None:
        html = page(stored.info(), result, scores.points, versions.history(stored.folder))
        with fs.writer(report) as stream:
            stream.write(html.encode())
    return result


def _open(model: URI, version: int | None, needs_classes: bool) -> Model:
    stored = load(model, version)
    if needs_classes and stored.spec.schema.task == "regress":
        raise UsageError("--proba and --balanced are for classes, and this model is a regression.")
    return stored


def _destination(output: URI, job: Job, model: Model) -> str:
    """The output's URI, unless writing it would destroy the input or the model."""

    def real(uri: str) -> str:
        return os.path.realpath(uri) if fs.is_local(uri) else uri.partition(":")[2]

    uri = fs.absolute(output)
    if real(uri) in {real(source.uri) for source in job.sources}:
        raise UsageError(f"{uri} is also an input, and would be overwritten. Name another file.")
    if real(uri).startswith(
        tuple(real(model.folder.path(n)) + "/" for n in ("objects", "versions"))
    ):
        raise UsageError(f"{uri} is among the model's own files. Name another place.")
    return uri
