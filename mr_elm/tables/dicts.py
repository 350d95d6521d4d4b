"""Rows given as dicts → the model's typed rows, quickly enough to serve them one at a time.

Building a data frame takes far longer than predicting a row. So Python's own numbers and texts are
read here, and only other cells, such as dates, go through one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from mr_elm.elm.rows import Labels, Rows
from mr_elm.elm.schema import Schema
from mr_elm.tables.frames import Features, is_missing, match_columns
from mr_elm.tables.read.meanings import Meanings
from mr_elm.tables.source import Notation

NUMBERS = {float, int, bool, type(None), np.float64, np.int64}
TEXTS = {str, np.str_, *NUMBERS}


def are_dicts(X: Any, schema: Schema) -> bool:
    """Whether X is a row as a dict, or a list of such rows. A dict of lists has a column in each,
    unless the model's own cells are lists."""
    if isinstance(X, Mapping):
        has_vectors = any(part.isdecimal() for _, part in schema.derived.values())
        return has_vectors or not all(isinstance(cell, list | np.ndarray) for cell in X.values())
    return isinstance(X, list | tuple) and all(isinstance(row, Mapping) for row in X)


def rows_of(X: Mapping[str, Any] | Sequence[Mapping[str, Any]], schema: Schema) -> Rows:
    """Every dict must have every column, so that a misspelt key is noticed."""
    cells = [_in_order(row, schema) for row in ([X] if isinstance(X, Mapping) else X)]
    columns = {name: [row[i] for row in cells] for i, name in enumerate(schema.features)}
    types = {name: set(map(type, column)) for name, column in columns.items()}
    numbers: dict[str, Any] = {
        name: columns[name]
        for name in schema.numbers
        if not (schema.nulls or name in schema.derived) and types[name] <= NUMBERS
    }
    labels = {
        name: Labels.of([_label(schema, name, _text(cell)) for cell in columns[name]])
        for name in schema.categories
        if types[name] <= TEXTS
    }
    if len(numbers) + len(labels) < len(schema.numbers) + len(schema.categories):
        rest = replace(
            schema,
            numbers=tuple(name for name in schema.numbers if name not in numbers),
            categories=tuple(name for name in schema.categories if name not in labels),
        )
        others = Features({name: columns[name] for name in rest.features})
        found = others.rows(rest, slice(None))
        numbers |= zip(rest.numbers, found.numbers, strict=True)
        labels |= zip(rest.categories, found.categories, strict=True)
    values = np.array([numbers[name] for name in schema.numbers], np.float64)
    return Rows(values.reshape(len(numbers), len(cells)), [labels[n] for n in schema.categories])


def _in_order(row: Mapping[str, Any], schema: Schema) -> list[Any]:
    cells = list(row.values())
    _, places = match_columns(tuple(map(str, row)), len(cells), schema)
    return [cells[place] for place in places.tolist()]


def _text(cell: Any) -> str:
    return "" if is_missing(cell) else str(cell)


@lru_cache(maxsize=2**14)
def _label(schema: Schema, column: str, text: str) -> str:
    return Meanings(Notation(), schema).label(column, text)
