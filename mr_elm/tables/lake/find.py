"""DATA arguments → snapshots: tell tables from plain files, and refuse a piece of a table."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from mr_elm import fs
from mr_elm.errors import DataError, StorageError
from mr_elm.fs.base import locate
from mr_elm.fs.uris import basename, split
from mr_elm.tables.detect.files import Data
from mr_elm.tables.lake import folders
from mr_elm.tables.lake.delta import DeltaSnapshot
from mr_elm.tables.lake.iceberg import CATALOG, HINT, METADATA, IcebergSnapshot
from mr_elm.tables.lake.snapshot import Snapshot

TABLE_FILES = (".parquet", ".orc", ".avro", METADATA)  # how the names of a table's files end

_ICEBERG_METADATA = re.compile(r"(v\d+|\d+-[\w-]+)(\.gz)?\.metadata\.json(\.gz)?")
_PARTITION = re.compile(r".+=.*|[\d-]+")


def snapshots(data: Data, known: Collection[str] = ()) -> list[Snapshot]:
    """The present state of each table, in order. `known` has the keys of a model's columns."""
    patterns = [data] if isinstance(data, str | os.PathLike) else data
    addresses = dict.fromkeys(map(_address, patterns))
    tables = {address: _table(address) for address in addresses}
    plain = [address for address, table in tables.items() if table is None]
    found = [table for table in tables.values() if table]
    if plain:
        files = folders.snapshot(plain, known)
        _refuse_pieces([part.entry.uri for part in files.parts])
        found.insert(list(tables).index(plain[0]), files)
    return found


def _address(pattern: str | os.PathLike[str]) -> str:
    text = os.fspath(pattern)
    return text if text.startswith(CATALOG) else locate(text)[1]


def _table(address: str) -> Snapshot | None:
    if address.startswith(CATALOG) or address.endswith(METADATA):
        return IcebergSnapshot(address)
    if fs.stat(address):
        return None
    match _kind(address):
        case None:
            return None
        case "Delta Lake":
            return DeltaSnapshot(address)
        case "Iceberg" if fs.stat(fs.join(address, HINT)):
            return IcebergSnapshot(address)
        case kind:
            raise DataError(f"{address} is {_remedy(address, kind)}")


def _kind(folder: str) -> str | None:
    """The kind of table that has its root here, if any."""
    if any(_names_in(folder, "_delta_log")):
        return "Delta Lake"
    if any(_names_in(folder, ".hoodie")):
        return "Hudi"
    names = _names_in(folder, "metadata")
    return "Iceberg" if any(map(_ICEBERG_METADATA.fullmatch, names)) else None


def _names_in(folder: str, name: str) -> Iterator[str]:
    system, uri = locate(fs.join(folder, name))
    return (child.name for child in system.children(uri))


def _remedy(root: str, kind: str) -> str:
    cause = "whose files also hold rows that were deleted or rewritten."
    if kind == "Hudi":
        return f"a Hudi table, {cause} Export a snapshot as Parquet or CSV, and pass that."
    if kind == "Iceberg" and not fs.stat(fs.join(root, HINT)):
        return (
            f"an Iceberg table, {cause} Its folder does not say which snapshot is current, so pass "
            f"{CATALOG}CATALOG/NAMESPACE.TABLE, or the current file in {root}/metadata."
        )
    article = "an" if kind == "Iceberg" else "a"
    return f"{article} {kind} table, {cause} Pass {root} itself, and choose rows with --where."


def _refuse_pieces(uris: list[str]) -> None:
    """Only a table's log knows which of its files and rows are live."""
    suspects = (uri for uri in uris if uri.endswith(TABLE_FILES) or "/_delta_log/" in uri)
    above = dict(_folders_above(suspects))
    with ThreadPoolExecutor(16) as pool:
        kinds = (map if all(map(fs.is_local, above)) else pool.map)(_kind_if_open, above)
        for (folder, uri), kind in zip(above.items(), kinds, strict=True):
            if kind:
                raise DataError(f"{uri} lies inside {folder}, {_remedy(folder, kind)}")


def _kind_if_open(folder: str) -> str | None:
    with suppress(StorageError):  # a folder above the data may be closed to this user
        return _kind(folder)
    return None


def _folders_above(uris: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each folder once, with a file below it. Remote partitions are too many to ask about."""
    seen = set()
    for uri in uris:
        folder = os.path.realpath(uri) if fs.is_local(uri) else uri
        while split(folder)[2] and (folder := folder.rpartition("/")[0]) and folder not in seen:
            seen.add(folder)
            if fs.is_local(folder) or not _PARTITION.fullmatch(basename(folder)):
                yield folder, uri
