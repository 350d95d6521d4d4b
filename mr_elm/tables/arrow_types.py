"""The types that Parquet predictions take over from the input and from the training table."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import polars as pl
import pyarrow as pa

from mr_elm.elm.schema import Schema
from mr_elm.tables.read import orc, parquet, views
from mr_elm.tables.source import Source
from mr_elm.tables.table import Table

TEXT = pa.large_string()


def stored_types(source: Source) -> dict[str, Any]:
    """The Arrow type of each column that the file stores with one. The others are text."""
    if not source.columnar:
        return {}
    layout = source.layout
    schema = (orc if layout.format == "orc" else parquet).arrow_schema(source.uri)
    if not layout.view:
        return dict(zip(layout.names, schema.types, strict=True))
    absent = {
        layout.names[place]: pa.null() for place, value in layout.view.values if value is None
    }
    return dict(zip(views.stored_layout(layout).names, schema.types, strict=True)) | absent


def output_types(
    sources: Sequence[Source], keep: Sequence[str], schema: Schema, classes: list[str]
) -> str:
    """The types of the labels, and of each kept column that one type can hold in every source."""
    found, fields = [stored_types(source) for source in sources] if keep else [], []
    if classes:
        fields.append(pa.field("prediction", _type_of_labels(schema, classes)))
    elif schema.task == "multilabel" and schema.label_type:
        kind = _type_of_labels(schema, ["0", "1"])
        fields += [pa.field(f"prediction_{name}", kind) for name in schema.targets]
    for name in keep:
        if found and all(name in types for types in found):
            with suppress(pa.ArrowException):
                schemas = [pa.schema({name: types[name]}) for types in found]
                fields += pa.unify_schemas(schemas, promote_options="permissive")
    return b64encode(pa.schema(fields).serialize()).decode()


def unpack_types(packed: str) -> dict[str, Any]:
    return {field.name: field.type for field in pa.ipc.read_schema(pa.py_buffer(b64decode(packed)))}


def as_stored(frame: pl.DataFrame, table: Table, names: Iterable[str]) -> Any:
    """A frame with a row for each of the table's, in which these columns are the file's own."""
    result = frame.to_arrow()
    for name in names:
        cells = pa.nulls(frame.height)  # the table gained the column after this file was written
        if name in table.stored:
            cells = (
                table.stored[name] if table.lines is None else table.stored[name].take(table.lines)
            )
        result = result.set_column(frame.columns.index(name), name, cells)
    return result


def label_type(source: Source, target: str) -> str:
    """A value for `Schema.label_type`."""
    found = stored_types(source).get(target, "")
    return str(getattr(found, "value_type", found))  # a dictionary's values


def _type_of_labels(schema: Schema, labels: list[str]) -> Any:
    """That of the training table. The labels of a text file are whole numbers, numbers or truth
    values if they are written as such. Labels that do not fit their type stay text."""
    texts = pa.array(labels, TEXT)
    if schema.label_type:
        with suppress(ValueError, pa.ArrowException):
            return texts.cast(pa.type_for_alias(schema.label_type)).type
        return TEXT
    for kind in (pa.int64(), pa.float64(), pa.bool_()):
        with suppress(pa.ArrowInvalid):
            written = [str(value).lower() for value in texts.cast(kind).to_pylist()]
            if all(map(_is_written_as, labels, written)):
                return kind
    return TEXT


def _is_written_as(label: str, value: str) -> bool:
    """So that a code such as 007 stays text."""
    return label.lower() in (value, value.removesuffix(".0"))
