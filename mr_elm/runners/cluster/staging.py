"""Put a job's input where the nodes can read it, and choose which files Hadoop streams."""

import gzip
import json
import re
import threading
from collections import Counter
from collections.abc import Collection, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import replace

from mr_elm import fs
from mr_elm.fs.uris import is_hidden, split
from mr_elm.tables.read.changes import check_unchanged
from mr_elm.tables.source import Source
from mr_elm.tasks import inputs
from mr_elm.tasks.job import Job
from mr_elm.tasks.workspace import ORIGINS_FILE, Workspace

CODECS = (".gz", ".bz2", ".deflate", ".snappy", ".lz4", ".zst", ".lzo", ".lzo_deflate")
FEW_FILES, SMALL_BYTES = 8, 2**25  # each streamed file costs a task, so small ones share a list
MOST_FILES, MOST_CHARACTERS = 64, 4000  # on the command line
COPIES = 32  # at a time, since most of a small copy is spent waiting


def is_plain(uri: str) -> bool:
    """Whether Hadoop takes the name literally, in each of its options."""
    return bool(re.fullmatch(r"[\w/.=+@-]*", split(uri)[2], re.ASCII))


def copy(pairs: Iterable[tuple[str, str]]) -> None:
    """Copy each file from the first URI to the second."""

    def one(pair: tuple[str, str]) -> None:
        with fs.open_file(pair[0]) as origin, fs.writer(pair[1]) as target:
            while data := origin.read(2**22):
                if stopped.is_set():  # an interrupt need not wait for a large file
                    raise CancelledError
                target.write(data)

    pool, stopped = ThreadPoolExecutor(COPIES), threading.Event()
    try:
        list(pool.map(one, pairs))
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)


def staged(job: Job, folder: Workspace) -> Job:
    """The job with copies in place of its local files, unless the folder is local too."""
    local = list(dict.fromkeys(s.uri for s in job.sources if fs.is_local(s.uri)))
    if not local or fs.is_local(folder.uri):
        return job
    copies = {uri: folder.staged(number) for number, uri in enumerate(local)}
    copy(copies.items())
    sources = []
    for source in job.sources:
        if source.uri in copies:
            check_unchanged(source)
            source = replace(source, uri=copies[source.uri], stamp="")
        sources.append(source)
    folder.write(ORIGINS_FILE, json.dumps(local).encode())
    return replace(job, sources=sources)


def streamed(job: Job, schemes: Collection[str]) -> list[Source]:
    """The sources that Hadoop is sure to read as we would."""
    uses = Counter(inputs.path_of(source.uri) for source in job.sources)
    chosen = [
        source
        for source in job.sources
        if source.splittable
        and source.skip_lines <= 1
        and source.size > source.skip_bytes
        and split(source.uri)[0] in schemes
        and is_plain(source.uri)
        and not any(map(is_hidden, source.uri.split("/")))
        and not source.uri.lower().endswith(CODECS)
        and uses[inputs.path_of(source.uri)] == 1
    ]
    if len(chosen) > FEW_FILES:
        chosen = [source for source in chosen if source.size >= SMALL_BYTES]
    fits = len(chosen) <= MOST_FILES and sum(len(s.uri) for s in chosen) <= MOST_CHARACTERS
    return chosen if fits else []


def input_uris(job: Job, folder: Workspace, schemes: Collection[str], tasks: int) -> list[str]:
    """The files to stream, and a folder of lists, written here, for all the rest."""
    uris = [source.uri for source in streamed(job, schemes)]
    rest = [source for source in job.sources if source.uri not in uris]
    written = [  # Hadoop does not split a gzip file, so a list is exactly one task
        folder.write(f"lists/{number:06}.gz", gzip.compress(line))
        for number, line in enumerate(inputs.lists(job, rest, tasks))
    ]
    return [*uris, folder.path("lists")] if written else uris
