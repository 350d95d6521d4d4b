"""Compare a model's sums with those of some rows, and say how they differ."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any, Unpack

import numpy as np

from mr_elm.commands import refusal
from mr_elm.commands.options import ChoiceOptions, paths, take
from mr_elm.commands.origin import Origin, changes_since
from mr_elm.elm.tally import Tally
from mr_elm.errors import MrElmError, log
from mr_elm.jobs import prepare
from mr_elm.jobs.mr_train import Algorithm1
from mr_elm.model import URI, Model, load_spec
from mr_elm.runners.run import run
from mr_elm.runners.running import Running
from mr_elm.store import versions
from mr_elm.store.follow import minus_held
from mr_elm.store.ledger import KEPT_UNKNOWN
from mr_elm.tables.detect.files import Data
from mr_elm.tables.faults import EXAMPLES
from mr_elm.tables.lake.rows import Chosen
from mr_elm.tables.lake.selection import Selection
from mr_elm.tables.source import Reading, Source


def comparison(
    data: Data | None, model: URI, *, version: int | None = None, **options: Unpack[ChoiceOptions]
) -> dict[str, Any]:
    """What `verify` finds. Rows are `missing` from the model, or `extra` in it."""
    stored = load_spec(model, version)
    old, data = Origin.of(stored), paths(data)
    given: dict[str, Any] = dict(options) if data else old.with_given(options)
    reading, running = take(Reading, given), take(Running, given)
    versions.check(stored.folder, stored.manifest)
    chosen = old.open(stored, data, _selection(old.selection, options), reading)
    if phrase := str(chosen.selection):
        log.info(f"Comparing with the rows where {phrase}.")
    job = prepare.like_job(stored, chosen.shares, reading)
    job = replace(job, ledger=stored.manifest.ledger is not None, tile=running.tile)
    results = run(Algorithm1, job, running)
    results.findings.review(job)
    assert results.sums
    digest = results.sums.digest(job.spec)
    found = {"equal": digest == stored.digest, "rows": results.sums.rows, "digest": digest}
    found |= {"version": stored.version, "model_rows": stored.rows, "model_digest": stored.digest}
    count = 0 if found["equal"] else None  # without a ledger, the rows cannot be told apart
    found |= {"missing": count, "extra": count, "missing_examples": [], "extra_examples": []}
    if found["equal"] or not results.fingerprints:
        return found
    difference = minus_held(stored.folder, stored.manifest, results.fingerprints)
    found["missing"], found["missing_examples"] = _side(difference, 1, stored, job.sources)
    removed = _removed(stored, old, chosen, reading)
    found["extra"], found["extra_examples"] = _side(difference, -1, stored, removed)
    return found


def _selection(old: Selection, options: ChoiceOptions) -> Selection:
    """The model's own, but for what is given."""
    where, window, until = options.get("where"), options.get("window"), options.get("until")
    window = old.window if window is None else window
    until = until or (old.until if window and old.until else None)
    new = Selection.of(old.where if where is None else where, window, until)
    return replace(new, conditions=old.conditions) if new.where == old.where else new


def _side(difference: Tally, sign: int, model: Model, sources: list[Source]) -> tuple[int, list]:
    """How many rows the difference has with this sign, and a few that are in these files."""
    count, keys = 0, set[int]()
    for batch in difference:
        mine = batch.take(np.sign(batch.counts) == sign)
        count += abs(int(mine.counts.sum()))
        keys.update(mine.keys[: KEPT_UNKNOWN - len(keys)].tolist())
    rows = refusal.find_rows(keys, model.spec, sources if keys else [], sign)
    return count, [line.strip() for line in islice(rows, min(EXAMPLES, count))]


def _removed(model: Model, old: Origin, chosen: Chosen, reading: Reading) -> list[Source]:
    """A model keeps no row's text, so an extra row can be shown only from the table's old files."""
    if old.address:
        with suppress(MrElmError):
            old.check_same(chosen)
            return prepare.update_job(
                model, {"expire": changes_since(model, chosen).expire}, reading
            ).sources
    return []
