"""JSON Lines, one object a line, → tables. A key that an object lacks is a missing cell."""

import json
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from mr_elm.errors import DataError
from mr_elm.tables.faults import BadRows, describe
from mr_elm.tables.read.delimited import decode
from mr_elm.tables.read.records import without_marks
from mr_elm.tables.read.structure import line_ends
from mr_elm.tables.source import Chunk
from mr_elm.tables.table import Columns, Table


def parse(chunk: Chunk, columns: Columns) -> Table:
    layout, count = chunk.layout, len(line_ends(chunk))
    chunk = chunk._replace(data=without_marks(chunk.data))
    pairs = zip(layout.keys, layout.names, strict=False)
    names = {key: name for key, name in pairs if name in columns}
    frame = _read(chunk.data, names, columns)
    if frame is not None:
        if frame.height == count:
            return Table(layout, frame, chunk.place)
        filled = np.flatnonzero([bool(line.strip()) for line in chunk.data.split(b"\n")])
        return Table(layout, frame, chunk.place, filled, empty=count - len(filled))
    good, bad, dropped = {}, BadRows(), []
    for number, line in enumerate(decode(chunk).split("\n")):
        if (found := as_object(line)) is not None:
            good[number] = json.dumps(found) if "NaN" in line or "Infinity" in line else line
        elif line.strip():
            bad.note(chunk.place.after(number), "the line is not one JSON object")
            dropped.append(number)
    frame = _read("\n".join(good.values()).encode(), names, columns)
    if frame is None:
        raise DataError(
            f"{describe(chunk.place)}: a line from here on has a number that is too large, or is "
            "nested too deeply. Mend it, or save the table as CSV or Parquet."
        )
    empty = count - len(good) - len(dropped)
    return Table(layout, frame, chunk.place, np.array(list(good), int), bad, empty, dropped)


def as_object(line: str) -> dict[str, Any] | None:
    """Python writes NaN and Infinity, which JSON does not have. They are taken as words."""
    with suppress(ValueError, RecursionError):
        found = json.loads(line, parse_constant=lambda word: None if word == "NaN" else word)
        return found if isinstance(found, dict) else None
    return None


def _read(data: bytes, names: dict[str, str], columns: Columns) -> pl.DataFrame | None:
    """Numbers as text unless all are plain. None if polars refuses a line."""
    if not data or data.isspace():
        return pl.DataFrame(schema=dict.fromkeys(names.values(), pl.String))
    for as_numbers in (True, False) if any(columns.values()) else (False,):
        schema = {
            key: pl.Float64 if as_numbers and columns[name] else pl.String
            for key, name in names.items()
        }
        with suppress(pl.exceptions.PolarsError):
            return pl.read_ndjson(data, schema=schema).rename(names)
    return None
