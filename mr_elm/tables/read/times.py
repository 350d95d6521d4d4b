"""Columns of dates, times and durations → seconds, and the features that a date gives."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache

import numpy as np
import polars as pl

from mr_elm.tables.read import cells
from mr_elm.tables.words import NO_NUMBER

DAY = 86_400
STEPS = 12  # of a trend. With finer ones, the sample's last days would stand for all the future.
NO_TIME = NO_NUMBER | {"nat", "0000-00-00", "infinity", "-infinity"}
MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)

_ISO = r"(?-u)^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[-+][\d:]+)?$"
_ANY = (
    r"(?is)^(?<day>.*?)(?:(?:[T:]|,? +(?:at )?)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})"
    r"(?::(?<second>[0-9]{2})(?:[.,][0-9]+)?)?(?:\s?(?<half>[ap]m))?"
    r"(?<zone>.*?)(?<year> \d{4})?)?$"
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+")
_MONTH, _DAY = r"(?P<m>[a-z]{3,9})\.?", r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<y>\d{4}|\d\d)"
_DAYS = [
    re.compile(pattern, re.A)
    for pattern in (
        r"(?P<y>\d{4})[-/.年](?P<m>\d\d?|[a-z]{3})[-/.月](?P<d>\d\d?)日?",
        r"(?P<y>19\d\d|20\d\d)(?P<m>\d\d)(?P<d>\d\d)(?:\.0)?",
        r"(?P<d>\d\d?)\. ?(?P<m>\d\d?)\. ?(?P<y>\d{4})",
        r"(?P<d>\d\d)\.(?P<m>\d\d)\.(?P<y>\d\d)",
        rf"{_DAY}[-/ ]?{_MONTH}[-/ ,]*{_YEAR}",
        rf"{_MONTH}[- ]+{_DAY}[-, ]+{_YEAR}",
    )
]
_EITHER_ORDER = re.compile(r"(\d\d?)([-/])(\d\d?)\2(\d{4}|\d\d)", re.A)
_OFFSET = re.compile(r"(?:z|utc|gmt)?(?:([-+])(\d\d?):?(\d\d)?)?(?: ?[\[(].*| [a-z]+)?", re.A)

_AMOUNT = r"[-+]?\d{1,15}(?:\.\d+)?"
_DURATION = re.compile(
    rf"(?:({_AMOUNT}) ?days?,? ?)?(?:({_AMOUNT}) ?(?:hours?|hrs?),? ?)?"
    rf"(?:({_AMOUNT}) ?min(?:ute)?s?,? ?)?(?:({_AMOUNT}) ?sec(?:ond)?s?)?"
    r"(?:([-+]?)(\d{1,9}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?\s?([ap]m)?)?"
)
_ISO_DURATION = re.compile(
    rf"(-?)p(?=.*\d)(?:({_AMOUNT})d)?(?:t(?:({_AMOUNT})h)?(?:({_AMOUNT})m)?(?:({_AMOUNT})s)?)?"
)


def instants(column: pl.Series, order: str = "") -> tuple[np.ndarray, np.ndarray]:
    """Whole seconds since 1970, with NaN for missing; and the rows that hold no date.

    A time with a zone is taken in UTC. `order` is "dmy" or "mdy", for dates such as 01/02/2024.
    """
    text = cells.text(column).str.strip_chars().fill_null("")
    parts = _parts(text)
    days = _each(parts["day"], lambda day: _read_day(day, order))
    hour, minute, second = (
        parts[name].cast(pl.Int32).fill_null(0).to_numpy() for name in ("hour", "minute", "second")
    )
    if "half" in parts.columns:
        half = _each(parts["half"], lambda half: {"am": 0, "pm": 12}.get(half, -1))
        hour = np.where(half < 0, hour, hour % 12 + half)
    seconds = days * DAY + (hour * 3600 + minute * 60 + second) - _each(parts["zone"], _read_zone)
    seconds[(hour > 24) | (minute > 59) | (second > 60)] = math.inf
    return _split_off_wrong(seconds)


def durations(column: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Seconds, to the microsecond; and the rows that hold no duration.

    A time of day is the duration since midnight.
    """
    if column.dtype not in (pl.Duration, pl.Time):
        return _split_off_wrong(_each(column, _read_duration))
    ticks = {"ms": 1e-3, "us": 1, "ns": 1e3}[getattr(column.dtype, "time_unit", "ns")]
    microseconds = column.to_physical().cast(pl.Float64).to_numpy() / ticks
    return _split_off_wrong(np.rint(microseconds) / 1e6)


def feature(part: str, seconds: np.ndarray, span: Sequence[float]) -> np.ndarray:
    """One of a date's features. Each has a bounded range, so a later date is no outlier."""
    if part == "trend":
        return np.floor((seconds - span[0]) * STEPS / (span[1] - span[0])).clip(0, STEPS - 1)
    known = ~np.isnan(seconds)
    days, clock = np.divmod(np.where(known, seconds, 0).astype(np.int64), DAY)
    if part == "time":
        values = clock / 3600
    elif part == "weekday":
        values = (days + 3) % 7  # 1970 began on a Thursday, and Monday is 0
    else:
        dates = pl.Series(days).cast(pl.Date).dt
        values = (dates.day() if part == "day" else dates.month()).to_numpy()
    return np.where(known, values, math.nan)


def could_be_swapped(cell: str) -> bool:
    """Whether the cell begins with a date that needs an order, as 01/02/2024 does."""
    return bool(_EITHER_ORDER.match(cell.strip()))


def _parts(text: pl.Series) -> pl.DataFrame:
    """Each cell's day, clock and zone, as text. Cutting at fixed places is ten times faster."""
    if not (text.str.contains(_ISO) | (text.str.len_bytes() <= 10)).all():
        text = text.str.replace(r"^(\d{8}T\d\d)(\d\d)(\d\d)", "$1:$2:$3")
        parts = text.str.extract_groups(_ANY).struct.unnest()
        return parts.with_columns(pl.col("day") + pl.col("year").fill_null(""))
    clock = pl.when(text.str.len_bytes() > 10).then(text).str
    return pl.select(
        day=text.str.slice(0, 10),
        hour=clock.slice(11, 2),
        minute=clock.slice(14, 2),
        second=clock.slice(17, 2),
        zone=clock.slice(19).str.strip_chars_start(".0123456789"),
    )


def _each(column: pl.Series, read: Callable[[str], float]) -> np.ndarray:
    """`read` sees each spelling once, in lower case. It gives infinity for one that is wrong."""
    spellings, codes = cells.distinct(column)
    return np.array([read(text.strip().lower()) for text in spellings], np.float64)[codes]


def _split_off_wrong(seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    wrong = np.flatnonzero(np.isinf(seconds))
    seconds[wrong] = math.nan
    return seconds, wrong


@lru_cache(maxsize=2**15)
def _read_day(text: str, order: str) -> float:
    """Days since 1970."""
    if text in NO_TIME:
        return math.nan
    text = _WEEKDAY.sub("", text)
    if order and (match := _EITHER_ORDER.fullmatch(text)):
        first, _, second, year = match.groups()
        day, month = (first, second) if order == "dmy" else (second, first)
    elif match := next(filter(None, (pattern.fullmatch(text) for pattern in _DAYS)), None):
        year, month, day = match.group("y", "m", "d")
    else:
        return math.inf
    if len(year) == 2:
        year = ("19" if year >= "69" else "20") + year  # as POSIX has it
    named = [number for number, name in enumerate(MONTHS, 1) if name.startswith(month)]
    with suppress(ValueError):
        return (
            date(int(year), named[0] if named else int(month), int(day)) - date(1970, 1, 1)
        ).days
    return math.inf


def _read_zone(text: str) -> float:
    """Seconds ahead of UTC. A name such as CST is refused, since it has several meanings."""
    if not (match := _OFFSET.fullmatch(text)):
        return -math.inf
    sign, hours, minutes = match.groups("0")
    return (-60 if sign == "-" else 60) * (60 * int(hours) + int(minutes))


def _read_duration(text: str) -> float:
    if text in NO_TIME:
        return math.nan
    if match := _ISO_DURATION.fullmatch(text):
        sign, *amounts = match.groups("0")
        return _seconds(amounts) * (-1 if sign == "-" else 1)
    if not (match := _DURATION.fullmatch(text)):
        return math.inf
    *amounts, sign, hours, minutes, seconds, half = match.groups("0")
    if half != "0":
        hours = str(int(hours) % 12 + (12 if half == "pm" else 0))
    clock = _seconds(["0", hours, minutes, seconds.replace(",", ".")])
    return round((_seconds(amounts) + (-clock if sign == "-" else clock)) * 1e6) / 1e6


def _seconds(amounts: Sequence[str]) -> float:
    """From days, hours, minutes and seconds."""
    total = sum(float(n) * unit for n, unit in zip(amounts, (DAY, 3600, 60, 1), strict=True))
    return round(total * 1e6) / 1e6
