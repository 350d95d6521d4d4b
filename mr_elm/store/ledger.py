"""The multiset of rows that a model holds: the sum of a few sorted runs of fingerprints."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from mr_elm.elm.tally import BATCH, Counts, Tally
from mr_elm.store import segments
from mr_elm.store.folder import Draft, Folder
from mr_elm.store.manifest import Run

GROWTH = 2  # a run is merged into the next unless it is this many times larger
KEPT_UNKNOWN = 10_000


@dataclass
class Audit:
    """A delta's net rows against the ledger: how many come and go, and how many it holds."""

    adding: int = 0
    adding_held: int = 0
    again: int = 0  # added rows of which it holds a copy
    removing: int = 0
    removing_held: int = 0
    absent: int = 0  # removed rows that the model does not hold at all
    surplus: int = 0  # removed copies beyond those that it holds
    unknown: set[int] = field(default_factory=set)  # some fingerprints of both


def audit(folder: Folder, runs: list[Run], delta: Iterable[Counts]) -> Audit:
    result = Audit()
    for keys, counts in delta:
        held, adding = _held(folder, runs, keys), counts > 0
        result.adding += int(counts[adding].sum())
        result.adding_held += int(held[adding].sum())
        result.again += int(counts[adding & (held > 0)].sum())
        result.removing -= int(counts[~adding].sum())
        result.removing_held += int(held[~adding].sum())
        short = np.maximum(-(held + counts), 0)
        result.absent += int(short[held == 0].sum())
        result.surplus += int(short[held > 0].sum())
        result.unknown.update(keys[short > 0][: KEPT_UNKNOWN - len(result.unknown)].tolist())
    return result


def _held(folder: Folder, runs: list[Run], keys: np.ndarray) -> np.ndarray:
    held = np.zeros(len(keys), np.int64)
    for segment in (segment for run in runs for segment in run):
        start = np.searchsorted(keys, np.uint64(segment.first))
        end = np.searchsorted(keys, np.uint64(segment.last), "right")
        if start < end:
            wanted = keys[start:end]
            held[start:end] += segments.read(folder, segment, wanted).count_of(wanted)
    return held


def contents(folder: Folder, runs: list[Run]) -> Iterator[Counts]:
    return (segments.read(folder, segment) for run in runs for segment in run)


def append(draft: Draft, runs: list[Run], delta: Tally) -> list[Run]:
    """Run sizes fall geometrically, so there are few runs and a row is rewritten few times."""
    kept, entries = len(runs), delta.entries
    while kept and (size := sum(s.entries for s in runs[kept - 1])) <= GROWTH * entries:
        kept, entries = kept - 1, entries + size
    return runs[:kept] + merge(draft, runs[kept:], delta)


def merge(draft: Draft, runs: list[Run], delta: Iterable[Counts] = ()) -> list[Run]:
    """The runs and the delta as one run, in which a row and its removal leave no trace."""
    if runs:
        total = Tally()
        for batches in (delta, contents(draft.folder, runs)):
            for batch in batches:
                total.add(batch)
        delta = total
    run = [
        segments.write(draft, batch.take(slice(top, top + BATCH)))
        for batch in delta
        for top in range(0, len(batch.keys), BATCH)
    ]
    return [run] if run else []
