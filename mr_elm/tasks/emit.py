"""A task's results → records. docs/jobs.md lists the keys."""

import json
from base64 import b64encode
from collections.abc import Iterator
from itertools import pairwise
from urllib.parse import quote

import numpy as np

from mr_elm.elm.sums import Sums, to_integers, upper
from mr_elm.elm.tally import RANGE_STARTS, Counts
from mr_elm.tables.read.splits import splits
from mr_elm.tasks.job import Job
from mr_elm.tasks.protocol import Record, Tile, Value
from mr_elm.tasks.results import Findings, Results

SPEC_PIECE = 2**19
HEADER = (
    "kind",
    "token",
    "ledger",
    "id",
    "ridge",
    "hidden",
    "new",
    "case",
    "max_bad_rows",
    "step",
    "compared",
    "shape",
    "counter",
    "accept_gap",
    "accept_drift",
)


def elements_of_u(sums: Sums, tile: int) -> Iterator[tuple[int, int, Value]]:
    """u_ij for j ≥ i. The nodes of an ensemble are numbered on through its members."""
    order = sums.order
    for member in range(sums.u.shape[1]):
        base, start = member * order, 0
        for top in range(0, order, tile):
            mask = upper(order)[top : top + tile]
            band = np.zeros((len(sums.u), *mask.shape), np.int64)
            end = start + int(mask.sum())
            band[:, mask], start = sums.u[:, member, start:end], end
            for left, value in _cut(band[:, :, top:], tile):
                yield base + top, base + top + left, value


def elements_of_v(sums: Sums, tile: int) -> Iterator[tuple[int, str, Value]]:
    """v_ij. A column goes by its class or limb, since no task knows which others exist."""
    for key, column in sums.v.items():
        for top, value in _cut(column.reshape(len(column), 1, -1), tile**2):
            yield top, quote(key, safe=":"), value


def _cut(band: np.ndarray, width: int) -> Iterator[tuple[int, Value]]:
    if width == 1:
        return enumerate(to_integers(band)[0].tolist())
    return (
        (left, Tile(band[:, :, left : left + width])) for left in range(0, band.shape[2], width)
    )


def bookkeeping(results: Results) -> Iterator[Record]:
    """TᵀT, the side sums and the fingerprints."""
    sums = results.sums
    assert sums
    yield from ((f"TT,{j:06}", square) for j, square in sums.squares.items())
    yield "check", sums.check
    yield from ((f"S,{quote(name)}", Tile(row[None, None])) for name, row in sums.side.items())
    for batch in results.fingerprints or ():
        yield from _ledger_records(batch)


def _ledger_records(total: Counts) -> Iterator[Record]:
    """Fingerprints in packed blocks, keyed by hash range. Counts are left out if all are 1."""
    bounds = [*np.searchsorted(total.keys, RANGE_STARTS[::16]).tolist(), len(total.keys)]
    for number, (start, end) in enumerate(pairwise(bounds)):
        if start < end:
            block = total.take(slice(start, end))
            arrays = [
                block.keys.astype("<u8"),
                *([] if block.plain else [block.counts.astype("<i8")]),
            ]
            yield f"L,{number:02}", ":".join(b64encode(a.tobytes()).decode() for a in arrays)


def findings_records(findings: Findings) -> Iterator[Record]:
    yield from ((f"count,{quote(name)}", count) for name, count in findings.counts.items())
    yield from ((f"profile,{name}", Tile(cells[None])) for name, cells in findings.profiles.items())
    yield "bad", findings.bad.count
    yield from (("example", json.dumps(example)) for example in findings.bad.examples)


def job_records(job: Job, reducers: int, with_spec: bool) -> Iterator[Record]:
    """What `merge` must know, so that a job's output stands by itself."""
    header = {name: getattr(job, name) for name in HEADER}
    # Mappers that were started by hand have no token, and no plan that they must cover together.
    extent = sum(split.extent for split in splits(job.sources, 2**62)) if job.token else None
    yield (
        "job",
        json.dumps(header | {"spec": job.spec.digest, "extent": extent, "reducers": reducers}),
    )
    if with_spec:
        data = b"".join(job.spec.pack())
        for number, top in enumerate(range(0, len(data), SPEC_PIECE)):
            yield f"job spec,{number:06}", b64encode(data[top : top + SPEC_PIECE]).decode()
