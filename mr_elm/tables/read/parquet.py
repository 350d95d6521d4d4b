"""Parquet files → tables, a row group at a time."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from mr_elm import fs
from mr_elm.errors import DataError
from mr_elm.tables.read.cells import text
from mr_elm.tables.read.floats import as_printed
from mr_elm.tables.source import Layout, Place, Source
from mr_elm.tables.table import Columns, Table

LEAST_ROWS, MOST_ROWS = 64, 2**16  # in a batch
LONG_CELL = 256  # bytes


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
    return Source(entry.uri, entry.size, layout, groups=tuple(groups), stamp=entry.stamp), list(
        map(_stored, schema)
    )


def _stored(field: Any) -> Stored:
    field_id = (field.metadata or {}).get(b"PARQUET:field_id")
    return Stored(field.name, field_id and int(field_id), str(field.type) == "float")


def arrow_schema(uri: str) -> Any:
    with _opened(uri) as file:
        return file.schema_arrow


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
    """A table takes about as much memory as `cells` numbers do, however long its cells are."""
    with explained(source.uri, "Parquet"), fs.open_file(source.uri) as stream:
        file = _parsed(stream)
        names = wanted(file.schema_arrow.names, source.layout, columns)
        row_bytes = max(_row_bytes(stream, file, group, names) for group in groups)
        size = batch_rows(cells, len(names), row_bytes)
        batches = file.iter_batches(size, list(groups), list(names), use_threads=False)
        yield from as_tables(batches, source, groups.start, names)


def wanted(stored: list[str], layout: Layout, columns: Columns) -> dict[str, str]:
    """The layout's name for each stored column that is to be read."""
    pairs = zip(stored, layout.names, strict=True)
    return {stored: name for stored, name in pairs if name in columns}


def batch_rows(cells: int, columns: int, row_bytes: int) -> int:
    rows = min(max(cells // columns, 256), MOST_ROWS)
    room = cells * (4 if row_bytes > LONG_CELL * columns else 16)  # long text is copied often
    return max(min(rows, max(room, 2**20) // max(row_bytes, 1)), 1)


def as_tables(
    batches: Iterable[Any], source: Source, group: int, names: dict[str, str]
) -> Iterator[Table]:
    """Arrow's batches, of which the first starts this group."""
    place = Place(source.uri, 0, sum(source.groups[:group]), "row")
    for batch in batches:
        frame = _frame({name: batch[stored] for stored, name in names.items()}, len(batch))
        arrays = {name: batch[stored] for stored, name in names.items()}
        yield Table(source.layout, frame, place, stored=arrays)
        place = place.after(frame.height)


def _row_bytes(stream: Any, file: Any, group: int, names: Collection[str]) -> int:
    """About what a long row of this group takes once unpacked, in its text and its lists.

    A dictionary stores a text once however many rows have it, so its longest one counts.
    """
    metadata, total = file.metadata.row_group(group), 0
    for chunk in map(metadata.column, range(metadata.num_columns)):
        path = chunk.path_in_schema
        if not metadata.num_rows or not (path in names or path.partition(".")[0] in names):
            continue
        cell = chunk.total_uncompressed_size // max(chunk.num_values, 1)
        if chunk.physical_type == "BYTE_ARRAY":
            cell = max(cell, _longest_text(stream, file, group, chunk))
        total += max(cell, 8) * chunk.num_values // metadata.num_rows
    return total


def _longest_text(stream: Any, file: Any, group: int, chunk: Any) -> int:
    """In the column's dictionary, or else in its first rows."""
    from pyarrow import types

    path = [chunk.path_in_schema]
    coded = chunk.has_dictionary_page and not any("DELTA" in name for name in chunk.encodings)
    file = _parsed(stream, metadata=file.metadata, read_dictionary=path if coded else None)
    first = next(file.iter_batches(LEAST_ROWS, [group], path, use_threads=False)).column(0)
    if not types.is_dictionary(first.type):
        values = len(first) * chunk.num_values // file.metadata.row_group(group).num_rows
        return first.nbytes // max(values, 1)
    return cast(int, pl.Series(first.dictionary).cast(pl.Binary).bin.size().max() or 0)


def _frame(arrays: dict[str, Any], height: int) -> pl.DataFrame:
    """Whole float32 columns are written side by side, so that NumPy gets them without a copy."""
    floats = [name for name, a in arrays.items() if str(a.type) == "float" and not a.null_count]
    block, columns = np.empty((len(floats), height)), {}
    for name, row in zip(floats, block, strict=True):
        as_printed(np.from_dlpack(arrays[name]), row)
    if floats:
        frame = pl.DataFrame(block.T, floats, orient="row")
        columns = (frame.fill_nan(None) if np.isnan(block.min()) else frame).to_dict()
    return pl.DataFrame([columns[n] if n in columns else _series(n, a) for n, a in arrays.items()])


def _series(name: str, array: Any) -> pl.Series:
    import pyarrow

    if pyarrow.types.is_integer(array.type) and not array.null_count:
        return pl.Series(name, np.from_dlpack(array))  # which spares loading pyarrow.compute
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


@contextmanager
def _opened(uri: str) -> Iterator[Any]:
    with explained(uri, "Parquet"), fs.open_file(uri) as stream:
        yield _parsed(stream)


def _parsed(stream: Any, **options: Any) -> Any:
    from pyarrow.parquet import ParquetFile

    return ParquetFile(
        stream, buffer_size=2**18, pre_buffer=False, page_checksum_verification=True, **options
    )


@contextmanager
def explained(uri: str, format: str) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (pyarrow.ArrowException, OSError) as error:
        raise DataError(
            f"{uri}: the {format} file is truncated or damaged ({error}). Fetch or write it again."
        ) from None
