"""Run a job, add its sums to the stored U and V, and solve β.

Each function takes the options of its command as keywords: those of `Reading` and `Running`,
and for `train` also those of `Network`.
"""

from contextlib import suppress
from dataclasses import fields, replace
from typing import Any

from mr_elm.commands import options as settings
from mr_elm.commands import refusal
from mr_elm.commands.identities import identities
from mr_elm.commands.options import Names
from mr_elm.elm.network import Network, Ridge, check_ridge
from mr_elm.errors import DataError, MrElmError, UsageError, WrongDeltaError, log, plural
from mr_elm.jobs import prepare
from mr_elm.jobs.summing import Totals
from mr_elm.model import URI, Model, load_spec
from mr_elm.runners import dispatch
from mr_elm.runners.running import Running
from mr_elm.store import commits, versions
from mr_elm.store.folder import Folder
from mr_elm.tables.detect.columns import FEW, Roles
from mr_elm.tables.detect.files import Data
from mr_elm.tables.faults import EXAMPLES
from mr_elm.tasks.census import UNSEEN, Census
from mr_elm.tasks.job import Job
from mr_elm.tasks.protocol import check_tile


def train(data: Data, model: URI, **options: Any) -> Model:
    """Make a new model from all the rows of `data`. An existing model is never overwritten."""
    job, running = training(data, model, **options)
    try:
        return _commit(Folder(model), job, dispatch.totals(job, running))
    except DataError as error:
        if options.get("like") is not None or "is not a number" not in str(error):
            raise
        hint = "If the column is not one of numbers, pass it to --categorical or --ignore."
        raise DataError(f"{error} {hint}") from None


def update(model: URI, **options: Any) -> Model:
    """Apply the files `insert`, `expire`, `correct` and `changes` as one delta, named `id`."""
    job, running = updating(model, **options)
    return _commit(Folder(model), job, dispatch.totals(job, running))


def training(
    data: Data,
    model: URI,
    *,
    target: Names | None = None,
    task: str | None = None,
    ignore: Names | None = None,
    numeric: Names | None = None,
    categorical: Names | None = None,
    ridge: Ridge | None = None,
    like: URI | None = None,
    ledger: bool = True,
    **options: Any,
) -> tuple[Job, Running]:
    """The job that `train` runs."""
    target, ignore, numeric, categorical = map(
        settings.names, (target, ignore, numeric, categorical)
    )
    roles = Roles(target, task, ignore, numeric, categorical)
    shaped = any(options.get(item.name) is not None for item in fields(Network))
    if like is not None and (shaped or any(vars(roles).values())):
        raise UsageError(
            "--like takes the columns and the network from that model. Give no others."
        )
    network, ridge = settings.take(Network, options), None if ridge is None else check_ridge(ridge)
    reading, running = settings.reading_and_running(options)
    commits.refuse_existing(Folder(model))
    if like is None:
        job = prepare.train_job(data, reading, roles, network)
    else:
        job = prepare.like_job(load_spec(like), data, reading)
    job = replace(job, ridge=job.ridge if ridge is None else ridge, ledger=ledger, new=True)
    return _tiled(job, running), running


def updating(
    model: URI,
    *,
    insert: Data = (),
    expire: Data = (),
    correct: Data = (),
    changes: Data = (),
    id: str | None = None,
    **options: Any,
) -> tuple[Job, Running]:
    """The job that `update` runs."""
    data = {"insert": insert, "expire": expire, "correct": correct, "changes": changes}
    if not any(data.values()):
        raise UsageError("Give a delta: --insert, --expire, --correct or --changes.")
    if id is not None and not 0 < len(id := str(id)) <= 200:
        raise UsageError("An id has 1 to 200 characters.")
    reading, running = settings.reading_and_running(options)
    job = prepare.update_job(load_spec(model), data, reading)
    return _tiled(replace(job, id=id), running), running


def _tiled(job: Job, running: Running) -> Job:
    return job if running.tile is None else replace(job, tile=check_tile(running.tile))


def merge(output: URI, model: URI) -> Model:
    """Commit the output of a job that was run from a plan, or by itself."""
    from mr_elm.tasks.collect import Output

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
    sources = found.folder.sources(header["token"])  # so that a refusal can name the rows
    job = Job(spec=spec, sources=sources, **{key: header[key] for key in known & header.keys()})
    try:
        return _commit(folder, job, found.totals(spec, job.ledger), create=not exists)
    except WrongDeltaError as error:
        raise WrongDeltaError(found.folder.as_given(str(error))) from None


def verify(data: Data, model: URI, *, version: int | None = None, **options: Any) -> bool:
    """Whether the sums of `data` equal the model's. Every file of the model is checked too."""
    return comparison(data, model, version=version, **options)["equal"]


def comparison(
    data: Data, model: URI, *, version: int | None = None, **options: Any
) -> dict[str, Any]:
    """What `verify` finds."""
    reading, running = settings.reading_and_running(options)
    stored = load_spec(model, version)
    versions.check(stored.folder, stored.manifest)
    job = _tiled(replace(prepare.like_job(stored, data, reading), ledger=False), running)
    sums, _, census = dispatch.totals(job, running)
    review(census, job.max_bad_rows)
    digest = sums.digest(job.spec)
    found = {"equal": digest == stored.digest, "rows": sums.rows, "digest": digest}
    return found | {
        "version": stored.version,
        "model_rows": stored.rows,
        "model_digest": stored.digest,
    }


def review(census: Census, max_bad_rows: int) -> None:
    """Each task knows only its own bad rows, so the limit is held against their total here."""
    census.bad.check(max_bad_rows)
    counts = census.counts
    if census.bad.count:
        log.warning(
            "\n  ".join([f"Skipped {plural(census.bad.count, 'bad row')}:", *census.bad.lines()])
        )
    if unseen := [(key, n) for key, n in counts.most_common() if key.startswith(UNSEEN)][:EXAMPLES]:
        listed = ", ".join(f"{key.removeprefix(UNSEEN)} ({count:,})" for key, count in unseen)
        log.warning(f"Categories that the first training sample did not have: {listed}.")
    if counts["clipped"]:
        log.warning(f"Clipped {plural(counts['clipped'], 'cell')} far outside the sample's range.")
    if counts["empty"] and counts["predict"]:
        log.warning(
            f"No prediction for {plural(counts['empty'], 'row')} in which every cell is empty."
        )


def _commit(folder: Folder, job: Job, totals: Totals, create: bool | None = None) -> Model:
    review(totals.census, job.max_bad_rows)
    counts = totals.census.counts
    if counts["marked old"] != counts["marked new"]:
        raise WrongDeltaError(
            f"The feed has {counts['marked new']:,} rows after an update, but "
            f"{counts['marked old']:,} before one. The model must subtract each old row, so "
            "export the feed with both images."
        )
    changes = {"insert": counts["insert"], "expire": counts["expire"], "correct": counts["new"]}
    changes["skipped"] = totals.census.bad.count
    delta = commits.Delta(totals.sums, totals.prints, changes, job.id, job.token, job.new)
    return (_create if (job.new if create is None else create) else _apply)(folder, job, delta)


def _create(folder: Folder, job: Job, delta: commits.Delta) -> Model:
    if not delta.sums.rows:
        raise DataError("There are no rows to train on.")
    if job.guessed and (count := len(delta.sums.class_counts)) > FEW:
        raise DataError(
            f"The target had few values in the sample, but has {count:,} in all. Say what it is, "
            "with --task regress or --task classify."
        )
    manifest = commits.create(folder, job.spec, delta, job.ridge, job.nodes or job.spec.layer.size)
    return Model(folder, manifest, job.spec, changed=True)


def _apply(folder: Folder, job: Job, delta: commits.Delta) -> Model:
    with suppress(MrElmError):  # the files of a merged job may be gone
        delta.identities = identities(job.spec.schema, job.sources)
    applied = commits.apply(
        folder, job.spec, delta, lambda a: refusal.explain(a, job.spec, job.sources)
    )
    for notice in applied.notices:
        log.warning(notice)
    return Model(folder, applied.manifest, job.spec, applied.changed)
