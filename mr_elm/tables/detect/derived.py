"""Tell the columns that are read as numbers without being numbers: dates, durations and vectors."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from mr_elm import limits
from mr_elm.errors import DataError
from mr_elm.tables.detect.column import Column
from mr_elm.tables.faults import quote
from mr_elm.tables.read import times, vectors

MOST = 0.9  # the share of a column's words that must fit. The others are bad rows.
SPAN = (0.02, 0.98)  # the quantiles of the sample's dates between which the trend rises
YEAR = 340  # days between those quantiles, if the sample covers a year

_HAS_DIGIT = re.compile(r"(?s).*\d.*")
_MINUTES = re.compile(r"(2[5-9]|[3-5]\d):\d\d")  # too large to be hours of a day
_BRACKETED = re.compile(vectors.BRACKETED)


class Derived(NamedTuple):
    """The features that a column gives, as `Schema.derived` names them, and its `spans` entry."""

    parts: list[str]
    span: list[float] | None = None


def derive(column: Column) -> Derived | None:
    """None for a column of plain numbers or of text."""
    if not len(column.words):
        return _date_features(column) if _is_compact_date(column) else None
    if length := _vector_length(column):
        return Derived([str(place) for place in range(length)])
    if has_lists(column):
        return None
    if is_duration(column):
        return Derived(["seconds"])
    return _date_features(column) if _is_date(column) else None


def has_lists(column: Column) -> bool:
    if any(part.dtype.is_nested() for part in column.parts):
        return True
    return not column.is_numeric and column.share(_BRACKETED) >= MOST


def _vector_length(column: Column) -> int:
    """The length that nearly all its lists have, if they are of numbers. Otherwise 0."""
    if not has_lists(column):
        return 0
    lengths = pl.concat([vectors.lengths(part) for part in column.parts]).drop_nulls()
    length = int(lengths.mode().sort()[-1]) if len(lengths) else 0
    if length < 1 or (lengths == length).sum() < 0.98 * len(lengths):
        return 0
    if length > limits.COLUMNS:
        raise DataError(
            f"The vectors of column {quote(column.name)} have {length:,} numbers, past the limit "
            f"of {limits.COLUMNS:,} columns. Make them shorter, or pass the column to --ignore."
        )
    some = next(part.drop_nulls().head(100) for part in column.parts if part.count())
    return length if len(vectors.vectors(some, length)[1]) <= (1 - MOST) * len(some) else 0


def _may_be_times(column: Column) -> bool:
    return len(column.words) > len(column.numbers) and column.share(_HAS_DIGIT) >= 0.5


def _mostly(read: tuple[np.ndarray, np.ndarray]) -> bool:
    seconds, wrong = read
    good = np.count_nonzero(~np.isnan(seconds))
    return bool(good and good >= MOST * (good + len(wrong)))


def is_duration(column: Column) -> bool:
    if not (_may_be_times(column) and _mostly(times.durations(pl.Series(column.some_words)))):
        return False
    if {word.count(":") for word in column.some_words} >= {1, 2} and column.share(_MINUTES):
        raise DataError(
            f"Column {quote(column.name)} has both minutes:seconds and hours:minutes:seconds. "
            "Write the hours in every cell, or pass the column to --ignore."
        )
    return True


def _is_compact_date(column: Column) -> bool:
    """Whether every number is a date such as 20240131."""
    near = len(column.numbers) and column.numbers.min() > 19e6 and column.numbers.max() < 21e6
    return bool(near) and not len(times.instants(pl.Series(column.distinct))[1])


def _is_date(column: Column) -> bool:
    return _may_be_times(column) and any(
        _mostly(times.instants(pl.Series(column.some_words), order)) for order in ("dmy", "mdy")
    )


def _date_features(column: Column) -> Derived:
    """A cycle counts only if the sample goes round it, or else it would pass for a trend."""
    found = []
    for table, part in zip(column.sample, column.parts, strict=True):
        order = table.layout.notation.date_order or column.rules.date_order
        if not order and any(map(times.could_be_swapped, column.some_words)):
            raise DataError(
                f"{column.first_word()} could have its day or its month first. Say which, with "
                "--date-order dmy or --date-order mdy, or pass the column to --ignore."
            )
        found.append(times.instants(part, order)[0])
    seconds = np.concatenate(found)
    seconds = seconds[~np.isnan(seconds)]
    first, last = np.quantile(seconds, SPAN, method="lower").tolist() if len(seconds) else (0, 0)
    days = (last - first) / times.DAY
    wanted = {
        "weekday": True,
        "time": (seconds % times.DAY).any(),
        "day": days >= YEAR,
        "month": days >= YEAR,
        "trend": days > 0,
    }
    return Derived([part for part, useful in wanted.items() if useful], [first, last])
