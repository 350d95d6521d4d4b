"""What a file stores → the rows that its table has: columns are added, and rows taken out."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from mr_elm.tables.read import conditions
from mr_elm.tables.read.convert import good_rows
from mr_elm.tables.source import Layout, Source
from mr_elm.tables.table import Columns, Table

UNUSED = "\0"  # starts the name of a column that a file stores and its table has dropped


def pack_mask(mask: np.ndarray) -> str:
    """A value for `Source.live`."""
    return "" if mask.all() else b64encode(zlib.compress(np.packbits(mask).tobytes())).decode()


def stored_layout(layout: Layout) -> Layout:
    """The file's own columns, by the names that they have in the table."""
    view = layout.view
    assert view
    given = dict(view.values)
    places = view.places or [i for i in range(len(layout.names)) if i not in given]
    names = (f"{UNUSED}{n}" if i is None else layout.names[i] for n, i in enumerate(places))
    return replace(layout, names=tuple(names), view=None)


def stored_columns(layout: Layout, columns: Columns, uri: str) -> Columns:
    """The columns to parse: those that are wanted, and as text those that choose the rows."""
    assert layout.view
    tested = [conditions.column_of(name, layout.names, uri) for name in layout.view.tested]
    wanted, stored = columns | dict.fromkeys(tested, False), stored_layout(layout).names
    return {name: wanted[name] for name in stored if name in wanted} or {stored[0]: False}


def columnar_tables(
    read: Callable[..., Iterator[Table]],
    source: Source,
    groups: range,
    columns: Columns,
    cells: int,
) -> Iterator[Table]:
    """A row group without a live row is not read."""
    layout, ends = source.layout, np.cumsum([0, *source.groups])
    stored = replace(source, layout=stored_layout(layout))
    wanted = stored_columns(layout, columns, source.uri)
    runs, live = [groups], None
    if source.live:
        bits = np.frombuffer(zlib.decompress(b64decode(source.live)), np.uint8)
        live = np.unpackbits(bits).view(bool)
        runs = [range(i, i + 1) for i in groups if live[ends[i] : ends[i + 1]].any()]
    for run in runs:
        for table in read(stored, run, wanted, cells):
            if live is not None:
                table = _only(table, live[table.start.line :][: table.frame.height])
            yield shown(table, layout, columns)


def shown(table: Table, layout: Layout, columns: Columns) -> Table:
    """`table` was parsed with the `stored_layout` and `stored_columns` of the other two."""
    view, names, height = layout.view, layout.names, table.frame.height
    assert view
    frame = table.frame.with_columns(
        pl.repeat(value, height, dtype=pl.String, eager=True).alias(names[place])
        for place, value in view.values
        if view.tested or names[place] in columns
    )
    widened = [names[place] for place in view.widened if names[place] in frame.columns]
    frame = frame.with_columns(pl.col(n).cast(pl.Float32).cast(pl.Float64) for n in widened)
    table = replace(table, layout=layout, frame=frame)
    if view.spans:
        name = conditions.column_of(view.dated, names, table.start.uri)
        days, faults = conditions.days_of(table.frame[name], layout)
        table = _only(table, conditions.within(days, view.spans) & good_rows(table, faults))
    for condition in view.conditions:
        met, faults = conditions.meeting(condition, table.frame, layout)
        table = _only(table, met & good_rows(table, faults))
    return table


def _only(table: Table, kept: np.ndarray) -> Table:
    if kept.all():
        return table
    lines = np.flatnonzero(kept) if table.lines is None else table.lines[kept]
    return replace(table, frame=table.frame.filter(kept), lines=lines)
