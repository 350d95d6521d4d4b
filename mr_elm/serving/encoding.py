"""The graph's inputs → the integer inputs of the hidden layer, as `elm.encoding` makes them."""

from typing import NamedTuple

import numpy as np

from mr_elm.elm.encoding import CLIP, GRID, SPARE, Encoding
from mr_elm.elm.schema import Schema
from mr_elm.serving import times
from mr_elm.serving.graph import Graph, Tensor, stack
from mr_elm.tables.read.cells import null_numbers


class Inputs(NamedTuple):
    """As in `elm/`, the last axis is the row."""

    slots: Tensor  # (the encoding's width, n), in grid points
    places: Tensor | None  # (category columns, n)


def declare(graph: Graph, schema: Schema) -> dict[str, Tensor]:
    """An input for each column that the model learns from, in the table's order."""
    inputs = {}
    for column in sorted(schema.features, key=schema.places.__getitem__):
        parts = list(_parts(schema, column).values())
        if column in schema.categories or column in schema.spans or parts == ["seconds"]:
            inputs[column] = graph.input(column, object)
        else:
            inputs[column] = graph.input(column, float, len(parts) or 1)
    return inputs


def numbers(inputs: dict[str, Tensor], schema: Schema) -> tuple[Tensor, list[Tensor]]:
    """The (n, numbers) features; and for each column of dates or durations, its unread cells."""
    found, unread = {}, []
    for column in dict.fromkeys(map(schema.source, schema.numbers)):
        cells, parts = inputs[column], _parts(schema, column)
        if not parts:
            for null in null_numbers(schema.nulls):
                cells = cells.replace(cells.equals(null), np.nan)
            found[column] = cells
        elif column in schema.spans:
            seconds, wrong = times.instants(cells, schema.date_order, schema.nulls)
            span = schema.spans[column]
            found |= {name: times.feature(part, seconds, span) for name, part in parts.items()}
            unread.append(wrong)
        elif cells.dtype == object:
            found[next(iter(parts))], wrong = times.durations(cells, schema.nulls)
            unread.append(wrong)
        else:
            found |= {name: cells.take([int(part)], axis=1) for name, part in parts.items()}
    return stack([found[name] for name in schema.numbers], axis=1), unread


def _parts(schema: Schema, column: str) -> dict[str, str]:
    """The features that are derived from a column, and the part that each is."""
    return {name: part for name, (source, part) in schema.derived.items() if source == column}


def encode(
    encoding: Encoding, numbers: Tensor | None = None, codes: Tensor | None = None
) -> Inputs:
    """From (n, numbers) features and the (n, categories) codes of `labels`."""
    slots = _grid(encoding, numbers.transposed()) if numbers else []
    if not codes:
        return Inputs(stack(slots), None)
    codes = codes.transposed()
    last = np.array([[category.size - 1] for category in encoding.categories])
    places = codes.op("Min", last)
    # For each slot: its column, and the place or else the bit of the hash that it stands for.
    columns, own_places, own_bits = np.array(
        [
            (column, *meaning)
            for column, category in enumerate(encoding.categories)
            for meaning in [(place, 0) for place in range(len(category.values))]
            + [(category.size - 1, 1 << bit) for bit in range(SPARE)]
        ]
    ).T
    used = places.take(columns).equals(own_places[:, None]).cast(float)
    bits = ((codes - places).take(columns).op("BitwiseAnd", own_bits[:, None]) > 0).cast(float)
    values = bits * (GRID / 2) + np.where(own_bits, -GRID / 4, GRID)[:, None]
    return Inputs(stack([*slots, used * values]), places)


def _grid(encoding: Encoding, numbers: Tensor) -> list[Tensor]:
    """The numbers on the grid, then the flags of the missing ones."""
    origins, centres, steps = encoding.statistics
    missing = numbers.op("IsNaN", dtype=bool)
    values = numbers - origins
    if len(encoding.rooted):
        rooted = numbers.graph.tensor(np.isin(range(len(origins)), encoding.rooted)[:, None])
        roots = values.op("Abs").op("Sqrt").op("Sqrt") * values.op("Sign") / 2
        values = values.replace(rooted, roots - centres)
    grid = (values / steps).op("Round").replace(missing, 0).clip(-GRID * CLIP, GRID * CLIP)
    return [grid, missing.take(encoding.flagged).cast(float) * GRID]
