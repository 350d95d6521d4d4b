"""How a job's rows come to be compared with earlier deltas: what it is told, and what it finds."""

from collections import Counter
from dataclasses import replace
from hashlib import sha256
from typing import Any

from mr_elm.errors import DataError, UsageError, WrongDeltaError
from mr_elm.model import Model
from mr_elm.store import feed_commits, receipts
from mr_elm.store.feed_commits import Commits
from mr_elm.store.replays import Signature
from mr_elm.tables import feeds
from mr_elm.tables.match import listing, unused_columns
from mr_elm.tables.source import Layout, Source
from mr_elm.tasks import signatures
from mr_elm.tasks.job import Job

SMALL_TABLE = 2**23  # bytes of plain text


def for_update(job: Job, model: Model, empty_new: str | None = None) -> Job:
    """The job with every column compared, and with the feed's commits that the model has."""
    if empty_new not in (None, "keep", "missing"):
        raise UsageError(f"empty_new must be keep or missing, not {empty_new!r}")
    job = _compared(job, _with_layouts(job.sources, compared=True, empty_new=empty_new or ""))
    layouts = {source.layout for source in job.sources if source.layout.operation == "changes"}
    counters = {feeds.counter(layout.names, job.spec.schema) for layout in layouts} - {""}
    if len(counters) > 1:
        raise DataError(
            f"The feeds number their commits in different columns: {listing(sorted(counters))}. "
            "Apply them in separate updates."
        )
    if not counters:
        return job
    [counter] = counters
    held = feed_commits.held(receipts.read(model.folder, model.manifest), counter)
    return replace(job, counter=counter, held_commits=sorted(held))


def for_training(job: Job) -> Job:
    """A large table's unused columns are not read, so its receipt may not cover every column."""
    sources, schema = job.sources, job.spec.schema
    small = all(s.splittable for s in sources) and sum(s.size for s in sources) <= SMALL_TABLE
    if small or not any(unused_columns(layout.names, schema) for layout in _layouts(sources)):
        return _compared(job, _with_layouts(sources, compared=True))
    return job


def _layouts(sources: list[Source]) -> set[Layout]:
    return {source.layout for source in sources}


def _with_layouts(sources: list[Source], **fields: Any) -> list[Source]:
    changed = {layout: replace(layout, **fields) for layout in _layouts(sources)}
    return [replace(source, layout=changed[source.layout]) for source in sources]


def _compared(job: Job, sources: list[Source]) -> Job:
    """Sets the `shape` of the job's `Signature`."""
    schema = job.spec.schema
    forms = {(lay.format, *unused_columns(lay.names, schema)) for lay in _layouts(sources)}
    own = all(set(names) <= set(schema.columns) for _, *names in forms)
    shape = sha256(repr(sorted(forms)).encode()).hexdigest()[:8] if own else ""
    return replace(job, sources=sources, compared=True, shape=shape)


def signature_of(job: Job, counts: Counter[str]) -> tuple[int | None, str]:
    """The `whole` and the `shape` of the delta's `Signature`.

    Two small deltas may well have equal features for other people. Two large ones are as likely
    to be one delta that was exported twice, so their other cells prove nothing.
    """
    size = sum(counts[kind] for kind in ("insert", "expire", "new"))
    whole = counts[signatures.WHOLE] % 2**64 if job.compared else None
    return whole, job.shape if size < receipts.GUESSABLE else ""


def commits_of(job: Job, counts: Counter[str]) -> Commits:
    """A commit may be spread over several files, but no two of them may have the same rows."""
    found, passed = {}, set()
    for number, files in signatures.shares(counts).items():
        first: dict[signatures.Share, str] = {}
        for uri, share in files.items():
            if share.whole and first.setdefault(share, uri) != uri:
                raise WrongDeltaError(
                    f"Commit {number} is in both {first[share]} and {uri}. Apply the files in "
                    "separate updates: the second will pass it over."
                )
        total = signatures.Share(*map(sum, zip(*files.values(), strict=True)))
        found[number] = Signature(total.check, total.rows)
        if total.passed:
            passed.add(number)
    consecutive = job.counter != feeds.RANDOM_COUNTER
    return Commits(job.counter, consecutive, found, frozenset(passed), job.accept_gap)
