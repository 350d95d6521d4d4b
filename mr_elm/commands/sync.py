"""Work out the job that brings a model to its table's present state."""

from dataclasses import fields, replace
from typing import Any

from mr_elm.commands.options import SyncOptions, paths, take
from mr_elm.commands.origin import Origin, changes_since, listing_of, step
from mr_elm.errors import DriftError, MrElmError, NotFoundError, UsageError, log
from mr_elm.jobs import prepare
from mr_elm.model import Model
from mr_elm.runners.running import Running
from mr_elm.store.follow import MismatchError, state_of
from mr_elm.tables.detect.files import Data
from mr_elm.tables.lake.changes import Changes, GoneError
from mr_elm.tables.lake.iceberg import METADATA
from mr_elm.tables.lake.rows import Chosen
from mr_elm.tables.match import match
from mr_elm.tables.source import Reading
from mr_elm.tasks.job import Job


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
            job = _job(model, changes_since(model, chosen), reading, chosen, given, whole=False)
            return job, running
        except GoneError as error:
            doubt = str(error)
        except NotFoundError:
            doubt = "files that the table has removed are gone, as after a vacuum"
    log.warning(f"Summing the whole table again, because {doubt}.")
    return _job(model, Changes(chosen.shares), reading, chosen, given, whole=True), running


def doubt_after(job: Job, error: MrElmError) -> str:
    """Why a sync that failed could yet succeed by summing the whole table, or else ""."""
    if job.step["whole"] or isinstance(error, DriftError):  # broken rows could hide in the whole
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
    return unmoved and chosen.keys == listing_of(model)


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
    return replace(job, step=facts, accept_drift=accept_drift, tile=take(Running, given).tile)
