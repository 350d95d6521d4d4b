"""Test rows against `--where` and `--window`. polars runs the SQL."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import polars as pl

from mr_elm.errors import DataError
from mr_elm.tables.faults import quote
from mr_elm.tables.match import listing, match
from mr_elm.tables.read import cells
from mr_elm.tables.read.convert import Fault
from mr_elm.tables.read.times import instants
from mr_elm.tables.source import Condition, Days, Layout

KINDS = {"number": pl.Float64, "boolean": pl.Boolean, "date": pl.Datetime, "text": pl.String}
EPOCH = date(1970, 1, 1).toordinal()


def column_of(spelling: str, names: Sequence[str], where: str) -> str:
    """The one of a table's `names` that a condition or a window means."""
    name = match(spelling, names)
    if name is None:
        raise DataError(
            f"{where} has no column {quote(spelling)}, by which --where or --window chooses the "
            f"rows. Its columns are {listing(names)}."
        )
    return name


def typed(column: pl.Series, kind: str, layout: Layout) -> tuple[pl.Series, np.ndarray]:
    """The cells as one of `KINDS`, and the rows that hold something else."""
    if kind == "text":
        text = cells.text(column)
        if layout.format == "delimited":  # it has no other way to say null
            text = text.str.strip_chars().replace(["", "\\N"], None)
        return text.replace(list(layout.notation.nulls), None), np.empty(0, int)
    if kind == "date":
        return moments(column, layout)
    values, wrong = cells.numbers(column.to_frame(), [column.name], layout.notation)
    numbers = pl.Series(column.name, values[0], nan_to_null=True)
    if kind == "number":  # long identifiers would lose digits as floats
        whole = column.cast(pl.String).cast(pl.Int64, strict=False)
        exact = whole.null_count() == numbers.null_count() and (numbers.abs() > 2**53).any()
        numbers = whole if exact else numbers
    return numbers != 0 if kind == "boolean" else numbers, wrong.get(column.name, np.empty(0, int))


def moments(column: pl.Series, layout: Layout) -> tuple[pl.Series, np.ndarray]:
    """The cells as times in UTC, and the rows that hold something else."""
    seconds, wrong = instants(column, layout.notation.date_order)
    return (pl.Series(seconds, nan_to_null=True).cast(pl.Int64) * 10**6).cast(pl.Datetime), wrong


def run(sql: str, columns: Sequence[pl.Series]) -> np.ndarray:
    """The rows for which the condition is true, as opposed to false or null."""
    found = pl.DataFrame(columns).sql(f"SELECT ({sql}\n) AND TRUE AS kept FROM self").to_series()
    return found.fill_null(False).to_numpy()


def meeting(
    condition: Condition, frame: pl.DataFrame, layout: Layout
) -> tuple[np.ndarray, list[Fault]]:
    """The mask of rows that meet the condition, and the cells that it cannot use."""
    columns, faults = [], []
    for spelling, kind in condition.columns:
        name = column_of(spelling, frame.columns, "The table")
        column, wrong = typed(frame[name], kind, layout)
        columns.append(column.alias(spelling))
        if len(wrong):
            faults.append((name, wrong, f"is not a {kind}, which --where needs"))
    try:
        return run(condition.sql, columns), faults
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise DataError(f"--where {quote(condition.sql)} fails on these rows: {cause}") from None


def days_of(column: pl.Series, layout: Layout) -> tuple[np.ndarray, list[Fault]]:
    """Each cell's day in UTC as `date.toordinal` counts it, or 0 if it is missing."""
    times, wrong = moments(column, layout)
    days = (times.dt.date().cast(pl.Int64) + EPOCH).fill_null(0).to_numpy()
    return days, [(column.name, wrong, "is not a date, which --window needs")] if len(wrong) else []


def within(days: np.ndarray, spans: Sequence[Days]) -> np.ndarray:
    return np.any([(days >= span.first) & (days <= span.last) for span in spans], axis=0)
