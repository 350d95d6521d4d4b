"""Delta Lake tables. deltalake reads the log, and our own readers read the files that it lists."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl

from mr_elm import fs
from mr_elm.errors import DataError
from mr_elm.fs.uris import split
from mr_elm.tables.lake.snapshot import Column, Part, Snapshot, days_between, library, text_of
from mr_elm.tables.source import Days

READER_FEATURES = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
    "variantType-preview",
}


class DeltaSnapshot(Snapshot):
    def __init__(self, address: str, version: int | None = None) -> None:
        self.address = address
        with self._reading():
            from deltalake import DeltaTable

            self._table = table = DeltaTable(_spelled(address), version, _storage(address))
            if unknown := set(table.protocol().reader_features or ()) - READER_FEATURES:
                raise DataError(
                    f"{address} uses the Delta Lake feature {', '.join(sorted(unknown))}, which "
                    "is not read. Drop the feature, or export a snapshot as Parquet."
                )
            metadata = table.metadata()
            mapping = metadata.configuration.get("delta.columnMapping.mode", "none")
            self.columns = [
                _column(field, mapping) for field in json.loads(table.schema().to_json())["fields"]
            ]
            self._actions = pl.DataFrame(table.get_add_actions())
            self._vectors = cache(self._read_vectors)
            parts = self._parts()
        identity = str(metadata.id)
        super().__init__(address, parts, "Delta Lake", identity, table.version(), self.columns)

    def parts_at(self, version: int | None) -> list[Part]:
        return self.parts if version == self.version else DeltaSnapshot(self.address, version).parts

    def compactions(self, since: int | None) -> Iterator[tuple[int, int]]:
        with self._reading():
            for commit in self._table.history(max(self._table.version() - (since or 0), 0)):
                if commit.get("operation") in ("OPTIMIZE", "REORG"):
                    yield commit["version"] - 1, commit["version"]

    def _reading(self) -> AbstractContextManager[None]:
        return library(self.address, "a Delta Lake", "delta")

    def _parts(self) -> list[Part]:
        wanted = ("path", "size_bytes", "partition", "deletion_vector")
        actions = self._actions.select(name for name in wanted if name in self._actions.columns)
        names = {column.stored_names[0]: column.name for column in self.columns}
        parts = []
        for row, action in enumerate(actions.iter_rows(named=True)):
            uri, vector = self._uri(action["path"]), action.get("deletion_vector")
            values = (action.get("partition") or {}).items()
            parts.append(
                Part(
                    fs.Entry(uri, action["size_bytes"], 0),
                    {names.get(name, name): text_of(value) for name, value in values},
                    partial(self._days, row),
                    repr(list(vector.values())) if vector else "",
                    partial(self._deleted, uri) if vector else None,
                )
            )
        return sorted(parts, key=lambda part: part.entry.uri)

    def _uri(self, path: str) -> str:
        """The log's paths are percent-encoded, and those of a shallow clone are absolute."""
        whole = path.startswith(("/", "file:")) or not fs.is_local(path)
        return fs.absolute(unquote(path)) if whole else fs.join(self.address, unquote(path))

    def _days(self, row: int, name: str) -> Days | None:
        if "min" not in self._actions.columns:
            return None
        [stored] = (column.stored_names[0] for column in self.columns if column.name == name)
        low, high = ((self._actions[end][row] or {}).get(stored) for end in ("min", "max"))
        return days_between(low, high)

    def _deleted(self, uri: str) -> np.ndarray:
        return self._vectors()[uri.rpartition("/")[2]]

    def _read_vectors(self) -> dict[str, np.ndarray]:
        """The deleted positions by the file's name, which is unique in a table."""
        found = {}
        with self._reading():
            for batch in self._table.deletion_vectors():
                frame = pl.DataFrame(batch)
                for path, kept in zip(frame["filepath"], frame["selection_vector"], strict=True):
                    found[unquote(path.rpartition("/")[2])] = (~kept).arg_true().to_numpy()
        return found


def _column(field: dict[str, Any], mapping: str) -> Column:
    name, notes = field["name"], field["metadata"]
    stored = name if mapping == "none" else notes["delta.columnMapping.physicalName"]
    field_id = notes["delta.columnMapping.id"] if mapping == "id" else None
    return Column(name, str(field["type"]), (stored,), field_id)


def _spelled(address: str) -> str:
    scheme, host, path = split(address)
    return f"s3://{host}{path}" if scheme.startswith("s3") else address


def _storage(address: str) -> dict[str, str]:
    """deltalake is given boto3's settings, so that the log and the files come from one place."""
    if not split(address)[0].startswith("s3"):
        return {}
    import boto3

    from mr_elm.fs import s3

    keys, ours = boto3.Session().get_credentials().get_frozen_credentials(), s3.variables()
    endpoint = ours.get("AWS_ENDPOINT_URL_S3", "")
    settings = {
        "AWS_ACCESS_KEY_ID": keys.access_key,
        "AWS_SECRET_ACCESS_KEY": keys.secret_key,
        "AWS_SESSION_TOKEN": keys.token,
        "AWS_REGION": s3.region(),
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ALLOW_HTTP": str(endpoint.startswith("http:")).lower(),
    }
    return {name: value for name, value in settings.items() if value}
