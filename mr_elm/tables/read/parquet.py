"""Parquet files → tables, a row group at a time."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from mr_elm import fs
from mr_elm.errors import DataError
from mr_elm.tables.read.cells import text
from mr_elm.tables.source import Layout, Place, Source
from mr_elm.tables.table import Columns, Table

_TENS = np.array([float(10**power) for power in range(23)])  # all exact in float64
_EDGES = np.array([float(f"1e{power}") for power in range(-12, 7)])


class Stored(NamedTuple):
    """What a file says of the column from which one of its layout's names is read."""

    name: str
    field_id: int | None
    is_float32: bool


def describe_file(entry: fs.Entry) -> Source:
    return describe_stored(entry)[0]


def describe_stored(entry: fs.Entry) -> tuple[Source, list[Stored]]:
    with _opened(entry.uri) as file:
        groups = [file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)]
        schema = file.schema_arrow
    layout = Layout("parquet", tuple(schema.names), named=True)
    return Source(entry.uri, entry.size, layout, groups=tuple(groups)), list(map(_stored, schema))


def _stored(field: Any) -> Stored:
    field_id = (field.metadata or {}).get(b"PARQUET:field_id")
    return Stored(field.name, field_id and int(field_id), str(field.type) == "float")


def bounds(uri: str, name: str) -> tuple[Any, Any]:
    """A column's least and greatest value by the file's statistics, or None and None."""
    with _opened(uri) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        chunks = (group.column(i) for group in groups for i in range(group.num_columns))
        found = [chunk.statistics for chunk in chunks if chunk.path_in_schema == name]
        if not found or not all(one is not None and one.has_min_max for one in found):
            return None, None
        return min(one.min for one in found), max(one.max for one in found)


def tables(source: Source, groups: range, columns: Columns, cells: int) -> Iterator[Table]:
    place = Place(source.uri, 0, sum(source.groups[: groups.start]), "row")
    with _opened(source.uri) as file:
        pairs = zip(file.schema_arrow.names, source.layout.names, strict=True)
        names = {stored: name for stored, name in pairs if name in columns}
        size = min(max(cells // len(names), 256), 2**16)
        for batch in file.iter_batches(size, list(groups), list(names), use_threads=False):
            frame = pl.DataFrame([_series(names[k], batch[k]) for k in names])
            yield Table(source.layout, frame, place)
            place = place.after(frame.height)


def _series(name: str, array: Any) -> pl.Series:
    import pyarrow

    if pyarrow.types.is_decimal(array.type) or pyarrow.types.is_timestamp(array.type):
        array = array.cast(pyarrow.string())  # polars refuses some precisions and time zones
    return plain(pl.Series(name, array))


def plain(column: pl.Series) -> pl.Series:
    """The column as the text that a CSV export would hold, unless its own type says more."""
    dtype = column.dtype
    if dtype == pl.Float32:
        return pl.Series(column.name, as_printed(column.to_numpy()), nan_to_null=True)
    if dtype.is_numeric() or dtype.is_nested() or dtype in (pl.Boolean, pl.Duration, pl.Time):
        return column
    with suppress(pl.exceptions.PolarsError):
        return column.cast(pl.String)
    return column if dtype == pl.Binary else text(column)  # some bytes are not UTF-8


def as_printed(values: np.ndarray) -> np.ndarray:
    """float32 → the float64 of the digits that it prints as, so 0.1 equals a CSV file's 0.1.

    That is the nearest decimal of 6 to 9 digits that gives the value back. Text is far slower.
    """
    result = values.astype(np.float64)
    sizes = np.abs(result)
    rest = np.flatnonzero((sizes >= _EDGES[0]) & (sizes < _EDGES[-1]))
    powers = len(_EDGES) - 1 - np.searchsorted(_EDGES, sizes[rest], "right")
    for more in range(4):
        tens = _TENS[powers + more]
        rounded = np.rint(result[rest] * tens) / tens
        fits = rounded.astype(np.float32) == values[rest]
        result[rest] = np.where(fits, rounded, result[rest])
        rest, powers = rest[~fits], powers[~fits]
    others = np.flatnonzero((sizes >= _EDGES[-1]) | ((sizes > 0) & (sizes < _EDGES[0])))
    if len(others):
        result[others] = pl.Series(values[others]).cast(pl.String).cast(pl.Float64).to_numpy()
    return result


@contextmanager
def _opened(uri: str) -> Iterator[Any]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        with fs.open_file(uri) as file:
            yield ParquetFile(
                file, buffer_size=2**18, pre_buffer=False, page_checksum_verification=True
            )
    except (pyarrow.ArrowException, OSError) as error:
        raise DataError(
            f"{uri}: the Parquet file is truncated or damaged ({error}). Fetch or write it again."
        ) from None
