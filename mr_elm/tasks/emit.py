"""A task's results → records. docs/jobs.md lists the keys."""

import json
from base64 import b64encode
from collections.abc import Iterator
from itertools import pairwise
from urllib.parse import quote

import numpy as np

from mr_elm.elm.sums import Sums, to_integers, upper
from mr_elm.elm.tally import RANGE_STARTS, Counts, net
from mr_elm.tables.read.splits import splits
from mr_elm.tasks.census import Census
from mr_elm.tasks.job import Job
from mr_elm.tasks.protocol import Record, Tile, Value

SPEC_PIECE = 2**19
HEADER = ("kind", "token", "ledger", "id", "ridge", "nodes", "new", "guessed", "max_bad_rows")


def u_records(sums: Sums, tile: int) -> Iterator[Record]:
    """u_ij for j ≥ i. The nodes of an ensemble are numbered on through its members."""
    side = sums.side
    for member in range(sums.u.shape[1]):
        base, start = member * side, 0
        for top in range(0, side, tile):
            mask = upper(side)[top : top + tile]
            band = np.zeros((len(sums.u), *mask.shape), np.int64)
            end = start + int(mask.sum())
            band[:, mask], start = sums.u[:, member, start:end], end
            for left, value in _cut(band[:, :, top:], tile):
                yield f"U,{base + top:06},{base + top + left:06}", value


def v_records(sums: Sums, tile: int) -> Iterator[Record]:
    """v_ij. A column goes by its class or limb, since no task knows which others exist."""
    for key, column in sums.v.items():
        for top, value in _cut(column.reshape(len(column), 1, -1), tile**2):
            yield f"V,{top:06},{quote(key, safe=':')}", value


def _cut(band: np.ndarray, width: int) -> Iterator[tuple[int, Value]]:
    if width == 1:
        return enumerate(to_integers(band)[0].tolist())
    return (
        (left, Tile(band[:, :, left : left + width])) for left in range(0, band.shape[2], width)
    )


def total_records(sums: Sums) -> Iterator[Record]:
    """TᵀT, and what is summed of the fingerprints."""
    yield from ((f"TT,{j:06}", square) for j, square in sums.squares.items())
    yield "check", sums.check
    yield "buckets", Tile(sums.buckets.reshape(1, 1, -1))


def ledger_records(parts: list[Counts]) -> Iterator[Record]:
    """Fingerprints in packed blocks, keyed by hash range. Counts are left out if all are 1."""
    total = net(parts)
    bounds = [*np.searchsorted(total.keys, RANGE_STARTS[::16]).tolist(), len(total.keys)]
    for number, (start, end) in enumerate(pairwise(bounds)):
        if start < end:
            block = total.take(slice(start, end))
            arrays = [
                block.keys.astype("<u8"),
                *([] if block.plain else [block.counts.astype("<i8")]),
            ]
            yield f"L,{number:02}", ":".join(b64encode(a.tobytes()).decode() for a in arrays)


def census_records(census: Census) -> Iterator[Record]:
    yield from ((f"count,{quote(name)}", count) for name, count in census.counts.items())
    yield "bad", census.bad.count
    yield from (("example", json.dumps(example)) for example in census.bad.examples)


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
