"""ORC files → tables, a stripe at a time. A stripe is to ORC what a row group is to Parquet."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mr_elm import fs
from mr_elm.errors import DataError
from mr_elm.tables.read import parquet
from mr_elm.tables.source import Layout, Source
from mr_elm.tables.table import Columns, Table

TRANSACTIONAL = {"operation", "originalTransaction", "rowId", "row"}


def describe_file(entry: fs.Entry) -> Source:
    with _opened(entry.uri) as file:
        names = tuple(file.schema.names)
        stripes = (file.iter_batches(2**20, [i], []) for i in range(file.nstripes))
        groups = tuple(sum(batch.num_rows for batch in stripe) for stripe in stripes)
    if TRANSACTIONAL.issubset(names):
        raise DataError(
            f"{entry.uri} is part of a transactional Hive table, whose files also hold deleted "
            "rows. Export the table with INSERT OVERWRITE DIRECTORY, and pass that."
        )
    named = not all(re.fullmatch(r"_col\d+", name) for name in names)  # older Hives store none
    layout = Layout("orc", names if named else ("",) * len(names), named)
    return Source(entry.uri, entry.size, layout, groups=groups, stamp=entry.stamp)


def arrow_schema(uri: str) -> Any:
    with _opened(uri) as file:
        return file.schema


def tables(source: Source, groups: range, columns: Columns, cells: int) -> Iterator[Table]:
    with _opened(source.uri) as file:
        names = parquet.wanted(file.schema.names, source.layout, columns)
        for group in groups:
            first = next(file.iter_batches(parquet.LEAST_ROWS, [group], list(names)), None)
            row_bytes = first.nbytes // first.num_rows if first else 0
            size = parquet.batch_rows(cells, len(names), row_bytes)
            batches = file.iter_batches(size, [group], list(names))
            yield from parquet.as_tables(batches, source, group, names)


@contextmanager
def _opened(uri: str) -> Iterator[Any]:
    from pyarrow.orc import ORCFile

    with parquet.explained(uri, "ORC"), fs.open_file(uri) as file:
        yield ORCFile(file)
