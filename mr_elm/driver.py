"""The driver: run a job, add its sums to the stored U and V, and solve β."""

from dataclasses import fields, replace
from typing import Any, Unpack

from mr_elm.commands.learning import commit, training, updating
from mr_elm.commands.options import (
    JobOptions,
    TrainOptions,
    UpdateOptions,
    lists_options,
    paths,
    take,
)
from mr_elm.errors import WrongDeltaError
from mr_elm.jobs import prepare
from mr_elm.jobs.mr_delta import SignedAlgorithm1
from mr_elm.jobs.mr_train import Algorithm1
from mr_elm.model import URI, Model, load_spec
from mr_elm.runners.run import run
from mr_elm.runners.running import Running
from mr_elm.store import versions
from mr_elm.store.folder import Folder
from mr_elm.tables.detect.files import Data
from mr_elm.tables.source import Reading
from mr_elm.tasks.collect import Output
from mr_elm.tasks.job import Job


@lists_options
def train(data: Data, model: URI, **options: Unpack[TrainOptions]) -> Model:
    """Make a new model from all the rows of `data`, which is one path or several.

    A path names a file, a folder or a glob. An existing model is never overwritten.
    """
    job, running = training(data, model, options)
    return commit(model, job, run(Algorithm1, job, running), create=True)


@lists_options
def update(model: URI, **options: Unpack[UpdateOptions]) -> Model:
    """Apply files of changed rows as one delta, which lands whole or not at all."""
    job, running = updating(model, options)
    return commit(model, job, run(SignedAlgorithm1, job, running), create=False)


def merge(output: URI, model: URI) -> Model:
    """Commit the output of a job that was run from a plan, or by itself."""
    folder, found = Folder(model), Output(output)
    header, spec = found.describe()
    exists = bool(folder.latest())
    if exists or header["kind"] != "train":
        spec = load_spec(model).spec
    if spec is None or header["kind"] not in ("train", "update"):
        raise found.incomplete("it holds no whole spec")
    if spec.digest != header["spec"]:
        raise WrongDeltaError(
            f"{found.uri} was made for another spec than that of {folder.uri}. Merge it into the "
            "model that it was planned for."
        )
    known = {item.name for item in fields(Job)} - {"spec"}
    sources = found.workspace.sources(header["token"])  # so that a refusal can name the rows
    job = Job(spec=spec, sources=sources, **{key: header[key] for key in known & header.keys()})
    try:
        return commit(model, job, found.results(job), create=not exists)
    except WrongDeltaError as error:
        raise WrongDeltaError(found.workspace.as_given(str(error))) from None


@lists_options
def verify(
    data: Data, model: URI, *, version: int | None = None, **options: Unpack[JobOptions]
) -> bool:
    """Whether the sums of `data` equal the model's. Every file of the model is checked too."""
    return comparison(data, model, version=version, **options)["equal"]


def comparison(
    data: Data, model: URI, *, version: int | None = None, **options: Unpack[JobOptions]
) -> dict[str, Any]:
    """What `verify` finds."""
    reading, running = take(Reading, options), take(Running, options)
    stored = load_spec(model, version)
    versions.check(stored.folder, stored.manifest)
    job = replace(prepare.like_job(stored, paths(data), reading), ledger=False, tile=running.tile)
    results = run(Algorithm1, job, running)
    results.findings.review(job)
    assert results.sums
    digest = results.sums.digest(job.spec)
    found = {"equal": digest == stored.digest, "rows": results.sums.rows, "digest": digest}
    held = {"version": stored.version, "model_rows": stored.rows, "model_digest": stored.digest}
    return found | held
