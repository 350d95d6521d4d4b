"""The columns of JSON Lines. Writers leave out the keys of missing cells, so no line has all."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from mr_elm import limits
from mr_elm.tables.read.chunks import lines_between, whole
from mr_elm.tables.read.json_lines import as_object
from mr_elm.tables.read.records import without_marks
from mr_elm.tables.source import Chunk, Layout, Source
from mr_elm.tables.words import name_key

SEARCHED_BYTES = 2**30  # among all the files
LEAST_BYTES = 2**20  # of each file
ORDERED_LINES = 200  # of each chunk; the others are searched only for keys that these lack
PLACES = 32


def with_keys(sources: Sequence[Source]) -> list[Source]:
    """Every file of JSON Lines gets the keys that any of them has, in its own spelling."""
    files = [source for source in sources if source.layout.format == "jsonl"]
    share = max(SEARCHED_BYTES // max(len(files), 1), LEAST_BYTES)
    own = {source.uri: _merged(_orders(source, share)) for source in files}
    every_key = _merged(dict.fromkeys(own.values()))
    layouts = {}
    for keys in set(own.values()):
        spelled = {name_key(key): key for key in keys}
        respelled = (key if key in keys else spelled.get(name_key(key), key) for key in every_key)
        names = tuple(dict.fromkeys(respelled))
        layouts[keys] = Layout("jsonl", names, named=True, keys=names)
    return [replace(s, layout=layouts[own[s.uri]]) if s.uri in own else s for s in sources]


def _orders(source: Source, size: int) -> Iterable[tuple[str, ...]]:
    """The distinct orders of keys in about `size` bytes, from all over the file if possible."""
    orders: list[tuple[str, ...]] = []
    for chunk in _places(source, size):
        data = without_marks(chunk.data)
        orders += _orders_of(data.split(b"\n", ORDERED_LINES)[:-1])
        if data.count(b"\n") > ORDERED_LINES and _has_more(data, set().union(*orders)):
            orders += _orders_of(data.split(b"\n"))
    return dict.fromkeys(orders)


def _orders_of(lines: list[bytes]) -> Iterable[tuple[str, ...]]:
    texts = (line.decode(errors="replace") for line in lines if line)
    return dict.fromkeys(tuple(as_object(text) or ()) for text in texts)


def _has_more(data: bytes, known: set[str]) -> bool:
    """Whether the lines may have other keys. polars tells that much faster than Python does."""
    with suppress(pl.exceptions.PolarsError):
        return not known.issuperset(pl.scan_ndjson(data, infer_schema_length=None).collect_schema())
    return not data.isspace()


def _places(source: Source, size: int) -> Iterator[Chunk]:
    if not source.splittable or source.size <= size:
        yield from islice(whole(source, LEAST_BYTES), size // LEAST_BYTES + 1)
        return
    length = size // PLACES
    for start in np.linspace(source.skip_bytes, source.size - length, PLACES).astype(int).tolist():
        yield from lines_between(source, start, start + length)


def _merged(orders: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    """One order for all the keys. A new key goes before the first known key that follows it."""
    merged: list[str] = []
    known: set[str] = set()
    for order in sorted(orders, key=len, reverse=True):
        if len(merged) > limits.COLUMNS:
            break
        if known.issuperset(order):
            continue
        place = len(merged)
        for key in reversed(order):
            if key in known:
                place = merged.index(key)
            else:
                merged.insert(place, key)
                known.add(key)
    return tuple(merged)
