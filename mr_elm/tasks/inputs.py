"""What a map task reads: rows that Hadoop streams to it, or a list of splits to open itself.

Hadoop can only stream plain text. A list serves for all else: Parquet, archives, odd names and
crowds of small files. It also spares mrjob's own runners from copying their input.
"""

import json
import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

from mr_elm.errors import DataError
from mr_elm.tables.read import totals
from mr_elm.tables.read.chunks import CHUNK_BYTES, chunks
from mr_elm.tables.read.reader import Reader
from mr_elm.tables.read.splits import Piece, Split, batches, pieces, splits
from mr_elm.tables.source import Place, Source
from mr_elm.tasks.job import Job
from mr_elm.tasks.mapper import Mapper
from mr_elm.tasks.results import STREAMED

LIST_MARK = b"mr-elm-splits "
TASK_BYTES = 2**27


class Streamed(NamedTuple):
    """The part of a file that Hadoop says it is streaming."""

    uri: str
    start: int
    length: int


def lists(job: Job, sources: Iterable[Source], tasks: int) -> Iterator[bytes]:
    """Lists that cover these sources, sized to cut the whole job into about `tasks` or more."""
    total = sum(split.size for split in splits(job.sources, TASK_BYTES))
    size = min(total // max(tasks, 1) + 1, TASK_BYTES)
    places = {id(source): place for place, source in enumerate(job.sources)}
    for batch in batches(splits(sources, size), size, most=4096):
        listing = [[places[id(split.source)], split.start, split.end] for split in batch]
        yield LIST_MARK + json.dumps([job.token, listing]).encode() + b"\n"


def path_of(uri: str) -> str:
    """Hadoop reports a file with a scheme and host of its own, so only paths are compared."""
    return re.sub(r"^\w+:(//[^/]*)?", "", uri)


def task_pieces(task: Mapper, stream: BinaryIO, streamed: Streamed | None) -> Iterator[Piece]:
    first = stream.readline(len(LIST_MARK))
    if first == LIST_MARK:
        lines = (first + stream.read()).splitlines()
        yield from listed(task, [split for line in lines for split in _splits(task.job, line)])
    elif source := _streamed_source(task.job, streamed, bool(first)):
        _, start, length = streamed or Streamed(source.uri, 0, 0)
        if source.size > source.skip_bytes:
            task.findings.counts["extent"] += length or source.size - start
        task.findings.counts[f"{STREAMED}{task.job.sources.index(source)}"] += 1
        # Hadoop leaves the line that holds a split's first byte to the split before.
        place = Place(source.uri, start, 1) if start else Place(source.uri, 0, source.skip_lines)
        for _ in range(0 if start else source.skip_lines):
            first = first.partition(b"\n")[2] if b"\n" in first else stream.readline()[:0]
        found = chunks(stream.read, source.layout, place, first, _piece_bytes(task.job))
        yield from totals.set_apart(source, found)


def listed(task: Mapper, batch: list[Split]) -> Iterator[Piece]:
    task.findings.counts["extent"] += sum(split.extent for split in batch)
    return pieces(batch, Reader(task.spec.schema, task.job.keep).columns, _piece_bytes(task.job))


def _piece_bytes(job: Job) -> int:
    """A task reports after each piece, so even one of short rows must take well under 600 s."""
    layer = job.spec.layer
    return min(CHUNK_BYTES, 2**45 // (layer.members * layer.size**2))


def _splits(job: Job, line: bytes) -> list[Split]:
    token, listing = json.loads(line.removeprefix(LIST_MARK))
    if token != job.token:
        raise DataError("The list of splits was made for another job. Prepare the job again.")
    return [Split(job.sources[index], start, end) for index, start, end in listing]


def _streamed_source(job: Job, streamed: Streamed | None, has_rows: bool) -> Source | None:
    sources = [s for s in job.sources if not streamed or path_of(s.uri) == path_of(streamed.uri)]
    if len(sources) == 1 and sources[0].splittable:
        return sources[0]
    if has_rows:
        name = streamed.uri if streamed else "Standard input"
        raise DataError(
            f"{name} is not one plain text file of this job, so its rows have no known layout or "
            "sign. Run the command as --plan printed it."
        )
    return None
