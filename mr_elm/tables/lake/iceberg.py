"""Iceberg tables. pyiceberg reads the metadata, and our own readers read the files it lists."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from datetime import UTC, date, datetime, time, timedelta
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl

from mr_elm import fs
from mr_elm.errors import DataError, UsageError
from mr_elm.tables.lake.snapshot import Column, Part, Snapshot, days_between, library, text_of
from mr_elm.tables.source import Days

CATALOG = "iceberg://"
METADATA = ".metadata.json"
HINT = "metadata/version-hint.text"

_IO = {"py-io-impl": "mr_elm.tables.lake.iceberg_io.ReadOnlyIO"}
_EPOCH = datetime(1970, 1, 1)


class IcebergSnapshot(Snapshot):
    def __init__(self, address: str) -> None:
        self.address = address
        with self._reading():
            self._table = table = _load(address)
            self._fields = {field.field_id: field for field in table.schema().fields}
            old_names = {field.field_id: field.names for field in table.name_mapping() or ()}
            columns = [_column(field, old_names) for field in self._fields.values()]
        self._deletes = cache(_read_deletes)
        version = table.metadata.current_snapshot_id
        identity = str(table.metadata.table_uuid)
        super().__init__(address, self.parts_at(version), "Iceberg", identity, version, columns)

    def parts_at(self, version: int | None) -> list[Part]:
        if version is None:
            return []
        with self._reading():
            self._refuse_equality_deletes(version)
            parts = map(self._part, self._table.scan(snapshot_id=version).plan_files())
            return sorted(parts, key=lambda part: part.entry.uri)

    def compactions(self, since: int | None) -> Iterator[tuple[int, int]]:
        """Only if `since` is an ancestor, which it is not once the table has been rolled back."""
        found, snapshot = [], self._table.current_snapshot()
        while snapshot and snapshot.snapshot_id != since:
            if snapshot.summary and snapshot.summary.operation.value == "replace":
                found.append((snapshot.parent_snapshot_id, snapshot.snapshot_id))
            if snapshot.parent_snapshot_id == since:
                yield from found
            snapshot = self._table.snapshot_by_id(snapshot.parent_snapshot_id)

    def _reading(self) -> AbstractContextManager[None]:
        return library(self.address, "an Iceberg", "iceberg")

    def _refuse_equality_deletes(self, version: int) -> None:
        """pyiceberg refuses them too, but names no remedy."""
        snapshot = self._table.snapshot_by_id(version)
        if snapshot and snapshot.summary and int(snapshot.summary["total-equality-deletes"] or 0):
            raise DataError(
                f"{self.address} has equality delete files, which are not read. Compact the "
                "table first, for example with Spark's rewrite_data_files."
            )

    def _part(self, task: Any) -> Part:
        file = task.file
        for one in (file, *task.delete_files):
            if one.file_format.name not in ("PARQUET", "PUFFIN"):
                raise DataError(
                    f"{self.address} has {one.file_format.name} files, such as {one.file_path}, "
                    "which are not read. Rewrite the table with Parquet files."
                )
        values = {}
        for place, partition in enumerate(self._table.specs()[file.spec_id].fields):
            field = self._fields.get(partition.source_id)
            if field and str(partition.transform) == "identity":
                values[field.name] = text_of(_value(field, file.partition[place]))
        deletes = sorted((one.file_path, one.file_format.name) for one in task.delete_files)
        return Part(
            fs.Entry(fs.absolute(file.file_path), file.file_size_in_bytes, 0),
            values,
            partial(self._days, file),
            repr(deletes) if deletes else "",
            partial(self._deleted, file.file_path, deletes) if deletes else None,
        )

    def _days(self, file: Any, name: str) -> Days | None:
        from pyiceberg.conversions import from_bytes

        [field] = (field for field in self._fields.values() if field.name == name)
        bounds = (file.lower_bounds, file.upper_bounds)
        ends = [end[field.field_id] for end in bounds if end and field.field_id in end]
        if len(ends) < 2 or not str(field.field_type).startswith(("date", "timestamp")):
            return None
        return days_between(*(_value(field, from_bytes(field.field_type, end)) for end in ends))

    def _deleted(self, path: str, deletes: list[tuple[str, str]]) -> np.ndarray:
        with self._reading():
            found = [self._deletes(*delete).get(path, ()) for delete in deletes]
        return np.concatenate([np.asarray(positions, np.int64) for positions in found])


def _load(address: str) -> Any:
    if address.startswith(CATALOG):
        from pyiceberg.catalog import load_catalog

        catalog, _, name = address.removeprefix(CATALOG).partition("/")
        if not catalog or "." not in name:
            raise UsageError(f"{address}: name a table as iceberg://CATALOG/NAMESPACE.TABLE")
        return load_catalog(catalog, **_IO).load_table(name)
    from pyiceberg.table import StaticTable

    if not address.endswith(METADATA):  # pyiceberg would take a line end for part of the hint
        hint = fs.read(fs.join(address, HINT)).decode().strip().removesuffix(METADATA)
        address = fs.join(address, "metadata", f"v{hint}" if hint.isdecimal() else hint) + METADATA
    return StaticTable.from_metadata(address, _IO)


def _column(field: Any, old_names: dict[int, list[str]]) -> Column:
    names = tuple(old_names.get(field.field_id, [field.name]))
    default = text_of(_value(field, field.initial_default))
    return Column(field.name, str(field.field_type), names, field.field_id, default)


def _value(field: Any, stored: Any) -> Any:
    """Iceberg keeps dates and times as counts from the start of 1970."""
    kind = str(field.field_type)
    if kind == "float" and stored is not None:
        return np.float32(stored)
    if not isinstance(stored, int):
        return stored
    if kind == "date":
        return date(1970, 1, 1) + timedelta(days=stored)
    if not kind.startswith("time"):
        return stored
    moment = _EPOCH + timedelta(microseconds=stored // 1000 if kind.endswith("_ns") else stored)
    if kind == "time":
        return time(moment.hour, moment.minute, moment.second, moment.microsecond)
    return moment.replace(tzinfo=UTC) if kind.startswith("timestamptz") else moment


def _read_deletes(uri: str, file_format: str) -> dict[str, np.ndarray]:
    """The deleted positions that a delete file lists for each data file."""
    data = fs.read(uri)
    if file_format == "PUFFIN":
        from pyiceberg.table.deletion_vector import deletion_vectors_from_puffin_file
        from pyiceberg.table.puffin import PuffinFile

        vectors = deletion_vectors_from_puffin_file(PuffinFile(data))
        return {vector.referenced_data_file: vector.to_vector().to_numpy() for vector in vectors}
    listed = pl.read_parquet(data, columns=["file_path", "pos"])
    return {path: rows["pos"].to_numpy() for (path,), rows in listed.group_by("file_path")}
