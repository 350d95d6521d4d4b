"""Some rows of a table's files → the sources that a job reads."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from mr_elm import fs
from mr_elm.errors import DataError, NotFoundError
from mr_elm.tables.detect import files
from mr_elm.tables.detect.header import Expected
from mr_elm.tables.lake.snapshot import Column, Part
from mr_elm.tables.read import parquet
from mr_elm.tables.read.views import pack_mask
from mr_elm.tables.source import Layout, Reading, Source, View
from mr_elm.tables.words import name_key


@dataclass(frozen=True)
class Share:
    """The rows of one file that a job is to read."""

    part: Part
    columns: Sequence[Column]  # the table's, unless the file names its own
    tests: View  # its values and places are not yet set
    live: np.ndarray | None  # a mask of the first rows, whose last value holds for the rest


class Shares(list[Share]):
    """A type of its own, to tell it from a list of paths."""


def sources(shares: Sequence[Share], reading: Reading, expected: Expected | None) -> list[Source]:
    """Only now are the files opened, so one that no share names is never touched."""
    plain = {share.part.entry.uri: share.part.entry for share in shares if not share.columns}
    described = {s.uri: s for s in files.describe(list(plain.values()), reading, expected)}

    def source_of(share: Share) -> Source | None:
        if share.columns:
            return _in_table(share)
        source = described.get(share.part.entry.uri)
        return source and _in_folder(source, share, expected)

    if all(not share.columns or fs.is_local(share.part.entry.uri) for share in shares):
        return list(filter(None, map(source_of, shares)))
    with ThreadPoolExecutor(8) as pool:
        return list(filter(None, pool.map(source_of, shares)))


def _in_folder(source: Source, share: Share, expected: Expected | None) -> Source:
    """The partition columns follow the file's own."""
    layout = source.layout
    own = set(map(name_key, layout.names)) if share.part.values else set()
    values = {name: value for name, value in share.part.values.items() if name_key(name) not in own}
    if layout.format == "libsvm":
        values = {}
    elif expected and not layout.named:  # its columns go by position, so it may have no others
        values = {name: value for name, value in values.items() if name_key(name) in expected.keys}
    if not values and share.tests == View():
        return source
    view = share.tests._replace(values=tuple(enumerate(values.values(), len(layout.names))))
    return replace(source, layout=replace(layout, names=(*layout.names, *values), view=view))


def _in_table(share: Share) -> Source:
    """The file's columns go by the table's present names, and in its order."""
    uri = share.part.entry.uri
    entry = fs.stat(uri)
    if entry is None:
        raise NotFoundError(
            f"{uri} is missing, though its table lists it. If the table was just vacuumed, run "
            "again. Otherwise restore the file, or repair the table."
        )
    if entry.size != share.part.entry.size:
        raise DataError(f"{uri} is not of the size that its table lists. Restore the file.")
    source, stored = parquet.describe_stored(entry)
    layout = _table_layout(source.layout, stored, share)
    live = ""
    if share.live is not None:
        rows = sum(source.groups)
        live = pack_mask(np.pad(share.live[:rows], (0, max(rows - len(share.live), 0)), "edge"))
    return replace(source, layout=layout, live=live)


def _table_layout(layout: Layout, stored: Sequence[parquet.Stored], share: Share) -> Layout:
    names: list[str] = []
    places: list[int | None] = [None] * len(stored)
    values, widened = [], []
    by_id: dict[int | None, list[int]] = {}
    by_name: dict[str, list[int]] = {}
    for number, cell in enumerate(stored):  # a vector is stored as one column, and read as several
        by_id.setdefault(cell.field_id, []).append(number)
        by_name.setdefault(cell.name.lower(), []).append(number)
    for column in share.columns:
        if column.field_id is not None and set(by_id) != {None}:
            held = by_id.get(column.field_id, [])
        else:
            held = [n for name in column.stored_names for n in by_name.get(name.lower(), [])]
        if column.name in share.part.values or not held:
            values.append((len(names), share.part.values.get(column.name, column.default)))
            names.append(column.name)
            continue
        for number in held:
            if column.type == "double" and stored[number].is_float32:
                widened.append(len(names))
            places[number] = len(names)
            names.append(column.name + layout.names[number].removeprefix(stored[number].name))
    view = share.tests._replace(places=tuple(places), values=tuple(values), widened=tuple(widened))
    return replace(layout, names=tuple(names), view=view)
