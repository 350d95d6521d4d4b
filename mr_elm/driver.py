"""The driver: run a job, add its sums to the stored U and V, and solve β."""

from dataclasses import fields, replace
from typing import Unpack

from mr_elm.commands.learning import commit, training, updating
from mr_elm.commands.options import (
    ChoiceOptions,
    SyncOptions,
    TrainOptions,
    UpdateOptions,
    lists_options,
    paths,
)
from mr_elm.commands.refresh import refreshing
from mr_elm.commands.sync import doubt_after, syncing
from mr_elm.commands.verify import comparison
from mr_elm.errors import MrElmError, WrongDeltaError
from mr_elm.jobs.mr_delta import SignedAlgorithm1
from mr_elm.jobs.mr_train import Algorithm1
from mr_elm.model import URI, Model, load, load_spec
from mr_elm.runners.run import run
from mr_elm.store.folder import Folder
from mr_elm.store.follow import MovedError
from mr_elm.tables.detect.files import Data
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


@lists_options
def sync(model: URI, data: Data | None = None, **options: Unpack[SyncOptions]) -> Model:
    """Bring a model to the present state of the table that it follows, reading only what changed.

    `data` is needed only if that table has a new address.
    """
    doubt = ""
    while True:
        stored = load(model)
        job, running = syncing(stored, data, options, doubt)
        if job is None:
            return stored
        try:
            return commit(model, job, run(SignedAlgorithm1, job, running), create=False)
        except MovedError:
            continue  # a rival has landed, so there may be less to do, or more
        except MrElmError as error:
            if not (doubt := doubt_after(job, error)):
                raise


@lists_options
def refresh(model: URI, data: Data | None = None, **options: Unpack[TrainOptions]) -> Model:
    """Make a new spec from the present rows, as the model's next version.

    The rows are `data`, or else the table that the model follows. The options with which the model
    was trained hold unless they are given again.
    """
    job, running = refreshing(load_spec(model), data, options)
    return commit(model, job, run(Algorithm1, job, running), create=False)


def merge(output: URI, model: URI, accept_drift: bool = False) -> Model:
    """Commit the output of a job that was run from a plan, or by itself."""
    folder, found = Folder(model), Output(output)
    header, spec = found.describe()
    exists = bool(folder.latest())
    renews = header.get("step", {}).get("action") == "refresh"
    if (exists and not renews) or header["kind"] != "train":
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
    job = replace(job, accept_drift=job.accept_drift or accept_drift)
    try:
        return commit(model, job, found.results(job), create=not (exists or renews))
    except WrongDeltaError as error:
        raise WrongDeltaError(found.workspace.as_given(str(error))) from None


@lists_options
def verify(
    data: Data | None = None,
    model: URI | None = None,
    *,
    version: int | None = None,
    **options: Unpack[ChoiceOptions],
) -> bool:
    """Whether the sums of `data` equal the model's. Every file of the model is checked too.

    `verify(model)` compares with the table that the model follows.
    """
    if model is None:
        [model], data = paths(data), None
    return comparison(data, model, version=version, **options)["equal"]
