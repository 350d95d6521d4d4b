"""Work out the job that brings a model to its table's present state."""

from dataclasses import fields, replace
from typing import Any

from mr_elm.commands.options import SyncOptions, paths, take
from mr_elm.commands.origin import Origin, step
from mr_elm.errors import MrElmError, NotFoundError, UsageError, log
from mr_elm.jobs import prepare
from mr_elm.model import Model
from mr_elm.runners.running import Running
from mr_elm.store.follow import MismatchError, state_of
from mr_elm.tables.detect.files import Data
from mr_elm.tables.lake import changes
from mr_elm.tables.lake.changes import Changes, Term
from mr_elm.tables.lake.iceberg import METADATA
from mr_elm.tables.lake.rows import Chosen
from mr_elm.tables.lake.snapshot import KEY_BYTES, Part
from mr_elm.tables.match import match
from mr_elm.tables.source import Reading
from mr_elm.tasks.job import Job


class GoneError(MrElmError):
    """The rows that the model holds cannot be told from the table. The message says why."""


def syncing(
    model: Model, data: Data | None, options: SyncOptions, doubt: str = ""
) -> tuple[Job | None, Running]:
    """The job is None if there is nothing new. Given a `doubt`, it sums the whole table again."""
    old = Origin.of(model)
    given = old.with_given(options) | {"until": options.get("until")}
    reading, running = take(Reading, given), take(Running, given)
    chosen = _present(model, old, data, given["until"], reading)
    new = Origin.after(chosen, given)
    if not doubt:
        try:
            _check_comparable(model, old, new)
            if _is_current(model, old, new, chosen):
                prepare.tell_new_columns(new.columns.keys() - old.columns, model.spec.schema)
                return None, running
            job = _job(model, since(model, chosen), reading, chosen, given, whole=False)
            return job, running
        except GoneError as error:
            doubt = str(error)
        except NotFoundError:
            doubt = "files that the table has removed are gone, as after a vacuum"
    log.warning(f"Summing the whole table again, because {doubt}.")
    return _job(model, Changes(chosen.shares), reading, chosen, given, whole=True), running


def doubt_after(job: Job, error: MrElmError) -> str:
    """Why a sync that failed could yet succeed by summing the whole table, or else ""."""
    if job.step["whole"]:
        return ""
    if isinstance(error, MismatchError):
        return "its old files do not hold the rows that the model learned"
    if job.step["bygone"]:  # the rows at fault may have been deleted since
        return "the files that it had before a compaction could not be used"
    return ""


def _present(model: Model, old: Origin, data: Data | None, until: Any, reading: Reading) -> Chosen:
    """`data` is a new address of the same table."""
    if not old.address:
        raise UsageError(
            f"The model at {model.folder.uri} follows no table, since it was not trained on one "
            "table or folder. Change it with update, or have it follow one with: refresh DATA"
        )
    if not data and old.address.endswith(METADATA):
        log.warning(
            f"The model follows {old.address}, which is one moment of its table and never changes. "
            "Give sync the table's catalog name, or its newest metadata file, as DATA."
        )
    chosen = old.open(model, paths(data), old.selection.ending(until), reading)
    old.check_same(chosen)
    return chosen


def _check_comparable(model: Model, old: Origin, new: Origin) -> None:
    """A file that is still there must still give the rows that the model took from it."""
    if old.edited:
        raise GoneError("the model was changed by hand, and keeps only the table's rows")
    parsing = [item.name for item in fields(Reading) if item.name != "max_bad_rows"]
    if any(old.options.get(name) != new.options.get(name) for name in parsing):
        raise GoneError("its files are now read with other options")
    for name, stored in old.columns.items():
        used = name not in model.spec.schema.left_out or match(name, old.selection.tested)
        if used and new.columns.get(name) != stored:
            raise GoneError(f"its column {name!r} was renamed, dropped or given another type")


def _is_current(model: Model, old: Origin, new: Origin, chosen: Chosen) -> bool:
    unmoved = (old.address, old.selection.until) == (new.address, new.selection.until)
    return unmoved and chosen.keys == _listing(model)


def _listing(model: Model) -> set[bytes]:
    """The keys of the files from which the model has rows."""
    data = model.folder.read(model.manifest.files["listing"])
    return {data[top : top + KEY_BYTES] for top in range(0, len(data), KEY_BYTES)}


def since(model: Model, chosen: Chosen) -> Changes:
    """What has changed between the rows that the model last took from the table, and these."""
    [table], old, listing = chosen.snapshots, Origin.of(model), _listing(model)
    was, now = old.selection.days, Term(1, table.parts, chosen.selection.days)

    def total(*terms: Term) -> Changes:
        return changes.total(table, chosen.selection, [now, *terms])

    def held(parts: list[Part]) -> Term:
        return Term(-1, [part for part in parts if part.key in listing], was)

    if len(kept := held(table.parts).parts) == len(listing):
        return total(Term(-1, kept, was))
    if table.version is None and not table.id:
        raise GoneError("files that the model has read were changed or deleted")
    try:
        before = held(table.parts_at(old.version))
        # A compaction's change is nothing in rows, so it can be taken from the change in files.
        undone = [
            Term(sign, table.parts_at(version), was)
            for pair in table.compactions(old.version)
            for sign, version in zip((1, -1), pair, strict=True)
        ]
    except MrElmError:
        before = held([])
    if len(before.parts) < len(listing):
        raise GoneError("its history no longer reaches back to the last sync")
    ways = [total(before, *undone), total(before)] if undone else [total(before)]
    return min(ways, key=lambda way: way.size)


def _job(
    model: Model,
    found: Changes,
    reading: Reading,
    chosen: Chosen,
    given: dict[str, Any],
    whole: bool,
) -> Job:
    job = prepare.update_job(model, {"insert": found.insert, "expire": found.expire}, reading)
    present = {part.key for part in chosen.snapshots[0].parts}
    bygone = any(share.part.key not in present for share in found.insert)
    facts = step("sync", chosen, given, base=state_of(model.manifest), whole=whole, bygone=bygone)
    accept_drift = bool(given.get("accept_drift"))
    job = replace(job, solution=None) if whole else job  # the new rows cannot be told apart
    return replace(job, step=facts, accept_drift=accept_drift, tile=take(Running, given).tile)
