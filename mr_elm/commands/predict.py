"""Apply a stored model to files: predict and evaluate."""

import os
import sys
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, BinaryIO

from mr_elm import fs
from mr_elm.commands import options as settings
from mr_elm.commands.options import Names
from mr_elm.driver import review
from mr_elm.errors import DataError, UsageError, log
from mr_elm.jobs import prepare
from mr_elm.jobs.predicting import Predictor
from mr_elm.model import URI, Model, load
from mr_elm.report import measures
from mr_elm.runners import dispatch
from mr_elm.runners.running import Running
from mr_elm.store import versions
from mr_elm.tables.detect.files import Data
from mr_elm.tables.match import listing
from mr_elm.tables.output import csv_bytes, is_parquet, write_parquet
from mr_elm.tasks.census import Census
from mr_elm.tasks.job import Job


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
    **options: Any,
) -> int:
    """Write a prediction for each row, to standard output by default. Gives the number of rows."""
    reading, running = settings.reading_and_running(options)
    stored = _open(model, version, proba or balanced)
    job = prepare.applying_job("predict", stored, data, reading, settings.names(keep))
    job = replace(job, proba=proba, balanced=balanced, raw=raw)
    uri = None if output in (None, "-") else _destination(output, job, stored)
    if running.on_cluster:
        from mr_elm.runners.cluster import parts

        census = parts.predict(job, running, uri)
    else:
        with fs.writer(uri) if uri else nullcontext(sys.stdout.buffer) as stream:
            census = _write(job, running, stream, parquet=is_parquet(uri or ""))
    review(census, job.max_bad_rows)
    return census.counts["predict"]


def _write(job: Job, running: Running, stream: BinaryIO, parquet: bool) -> Census:
    census, empty = Census(), Predictor(job).empty()
    if parquet:
        write_parquet(
            stream, empty, dispatch.predictions(job, running, census, lambda frame: frame)
        )
    else:
        blocks = dispatch.predictions(job, running, census, partial(csv_bytes, raw=job.raw))
        first = next(blocks, b"")  # input that is refused at once leaves no header behind
        stream.write(csv_bytes(empty, job.raw, header=True) + first)
        for block in blocks:
            stream.write(block)
        stream.flush()
    return census


def evaluate(
    data: Data,
    model: URI,
    *,
    report: URI | None = None,
    balanced: bool = False,
    version: int | None = None,
    **options: Any,
) -> dict[str, Any]:
    """The model's measures on labelled rows. `report` names an HTML page to write."""
    reading, running = settings.reading_and_running(options)
    stored = _open(model, version, balanced)
    job = replace(prepare.applying_job("evaluate", stored, data, reading), balanced=balanced)
    if report is not None:
        from mr_elm.report.page import page

        report = _destination(report, job, stored)
    scores, census = dispatch.scores(job, running)
    review(census, job.max_bad_rows)
    if not (rows := census.counts["evaluate"]):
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
