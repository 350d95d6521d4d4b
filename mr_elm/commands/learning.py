"""The two ends of a command that learns: options → a job, and its results → a new version."""

from base64 import b64decode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from mr_elm.commands import refusal
from mr_elm.commands.options import TrainOptions, UpdateOptions, names, paths, take
from mr_elm.commands.origin import delta_rows, inherited, step, tell_of_edit
from mr_elm.commands.watch import Watch
from mr_elm.elm.network import Network, check_ridge
from mr_elm.errors import DataError, NoRowsError, UsageError, WrongDeltaError, log
from mr_elm.jobs import deltas, prepare
from mr_elm.model import URI, Model, load, load_spec
from mr_elm.runners.running import Running
from mr_elm.store import follow
from mr_elm.store.commit import Applied, Delta, apply, create, refuse_existing
from mr_elm.store.folder import Folder
from mr_elm.tables.classes import check_classes
from mr_elm.tables.detect.columns import Roles
from mr_elm.tables.detect.files import Data
from mr_elm.tables.lake.rows import Chosen
from mr_elm.tables.lake.selection import Selection
from mr_elm.tables.source import Reading
from mr_elm.tasks.job import OPERATIONS, Job
from mr_elm.tasks.results import Results


def training(data: Data, model: URI, options: TrainOptions) -> tuple[Job, Running]:
    """The job that `train` runs."""
    selection = Selection.from_options(options)
    reading = take(Reading, options)
    prepare_job, running = new_model(options)
    refuse_existing(Folder(model))
    like = None if (other := options.get("like")) is None else load_spec(other)
    known = like.spec.schema.columns if like else ()
    chosen = Chosen.of(paths(data), selection, reading, known)
    facts = step("train", chosen, inherited(like, options) if like else options)
    return replace(prepare_job(chosen, ()), step=facts), running


def new_model(options: Mapping[str, Any]) -> tuple[Callable[[Chosen, Sequence[str]], Job], Running]:
    """Check the options of `train` or `refresh`. Gives a function that makes the job for some rows.

    Its second argument names the columns that the options mention and the table need not have.
    """
    given = dict(options)
    columns = {key: names(given.get(key)) for key in ("target", "ignore", "numeric", "categorical")}
    weight = names(given.get("weight"))
    if len(weight) > 1:
        raise UsageError("A row has one weight, so name one column with --weight.")
    roles, like, ridge = (
        take(Roles, given | columns | {"weight": []}),
        given.get("like"),
        given.get("ridge"),
    )
    shaped = any(given.get(item.name) is not None for item in fields(Network))
    if like is not None and (shaped or any(vars(roles).values())):
        raise UsageError(
            "--like takes the columns and the network from that model. Give no others."
        )
    network, reading, running = take(Network, given), take(Reading, given), take(Running, given)
    ridge = None if ridge is None else check_ridge(ridge)

    def job_for(chosen: Chosen, optional: Sequence[str]) -> Job:
        selection = chosen.selection
        try:
            if like is None:
                from mr_elm.jobs.first_job import train_job  # which an update need not load

                weighed = replace(roles, weight=[name for name in weight if name])
                rules = weighed, network, selection.dated, optional
                job = train_job(chosen.shares, reading, *rules)
            else:
                job = prepare.like_job(load_spec(like), chosen.shares, reading, *weight)
        except NoRowsError:
            if not str(selection):
                raise
            raise NoRowsError(f"There are no rows where {selection}.") from None
        job = deltas.for_training(job)
        job = replace(job, ledger=given.get("ledger") is not False, new=True, tile=running.tile)
        return job if ridge is None else replace(job, ridge=ridge)

    return job_for, running


def updating(model: URI, options: UpdateOptions) -> tuple[Job, Running]:
    """The job that `update` runs."""
    given: dict[str, Any] = dict(options)
    data, id = {operation: paths(given.get(operation)) for operation in OPERATIONS}, given.get("id")
    if not any(data.values()):
        raise UsageError("Give a delta: --insert, --expire, --correct or --changes.")
    if id is not None and not 0 < len(id := str(id)) <= 200:
        raise UsageError("An id has 1 to 200 characters.")
    reading, running = take(Reading, given), take(Running, given)
    stored = load(model)
    rows = delta_rows(data, stored, given)
    job = prepare.update_job(stored, rows, reading)
    job = deltas.for_update(job, stored, given.get("empty_new"))
    job = replace(job, accept_gap=bool(given.get("accept_gap")))
    accept_drift = bool(given.get("accept_drift"))
    return replace(job, id=id, tile=running.tile, accept_drift=accept_drift), running


def commit(model: URI, job: Job, results: Results, create: bool) -> Model:
    """Make a new model from the job's sums, or else add them to the stored ones."""
    results.findings.review(job)
    counts = results.findings.counts
    if counts["marked old"] != counts["marked new"]:
        raise WrongDeltaError(
            f"The feed has {counts['marked new']:,} rows after an update, but "
            f"{counts['marked old']:,} before one. The model must subtract each old row, so "
            "export the feed with both images."
        )
    changes = {"insert": counts["insert"], "expire": counts["expire"], "correct": counts["new"]}
    changes["skipped"] = results.findings.bad.count
    assert results.sums
    delta = Delta(results.sums, results.fingerprints, changes, job.id, job.token, job.new)
    delta.whole_rows, delta.shape = deltas.signature_of(job, counts)
    delta.commits = deltas.commits_of(job, counts)
    if job.step:
        listing = b64decode(job.step["listing"])
        delta.origin, delta.files = job.step["origin"], {"listing": [listing] if listing else None}
    if create or job.step.get("action") == "refresh":
        found = _create(Folder(model), job, delta)
    else:
        watch = Watch(load(model), job, results)
        delta.watched, delta.objection = watch.fields, watch.objection
        found = _apply(Folder(model), job, delta)
        for warning in watch.warnings(found.manifest) if found.changed else ():
            log.warning(warning)
    return replace(found, rows_read=counts["read"])


def _create(folder: Folder, job: Job, delta: Delta) -> Model:
    if not delta.sums.rows:
        raise DataError("There are no rows to train on.")
    check_classes(job.spec.schema, delta.sums.class_counts, (), job.case)
    solving = job.ridge, job.hidden or job.spec.layer.size
    if job.step.get("action") == "refresh":
        return _told(folder, job, follow.renew(folder, job.spec, delta, job.step["base"], *solving))
    return Model(folder, create(folder, job.spec, delta, *solving), job.spec, changed=True)


def _apply(folder: Folder, job: Job, delta: Delta) -> Model:
    head = folder.at_latest(folder.manifest)
    arriving = [name for name, count in delta.sums.class_counts.items() if count > 0]
    check_classes(job.spec.schema, arriving, head.classes, job.case)
    if job.step.get("action") == "sync":
        base, whole = job.step["base"], job.step["whole"]
        return _told(folder, job, follow.advance(folder, job.spec, delta, base, whole))
    applied = apply(
        folder, job.spec, delta, lambda audit: refusal.explain(audit, job.spec, job.sources)
    )
    if applied.changed:
        tell_of_edit(head.origin)
    return _told(folder, job, applied)


def _told(folder: Folder, job: Job, applied: Applied) -> Model:
    for notice in applied.notices:
        log.warning(notice)
    return Model(folder, applied.manifest, job.spec, applied.changed)
