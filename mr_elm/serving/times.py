"""Dates and durations as text → the numbers that `tables.read.times` gives.

A *template* is a regular expression in which `<name>` stands for a field. Each function also gives
the cells that are unread: those that neither fit its template nor are missing.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from mr_elm.serving.characters import choice, one_of
from mr_elm.serving.graph import Tensor
from mr_elm.tables.read.times import DAY, MONTHS, NO_TIME, STEPS

# The calendar repeats after 400 years. These are the days on which the months of one cycle start.
CYCLE_MONTHS, CYCLE_DAYS = 4800, 146_097
STARTS = (np.datetime64("1970-01") + np.arange(CYCLE_MONTHS + 1)).astype("M8[D]").astype(float)

NEVER = r"[^\s\S]"  # it matches no text

Fields = Mapping[str, Mapping[int, str]]  # a field's name → its values, and the pattern of each


def _two_digits(stop: int, start: int = 0, short: bool = False) -> dict[int, str]:
    return {n: f"0?{n}" if short and n < 10 else f"{n:02}" for n in range(start, stop)}


def _digits(name: str, count: int) -> Fields:
    return {f"{name}{place}": {n: str(n) for n in range(10)} for place in range(count)}


def _whole(name: str, count: int) -> str:
    """The template of a number of up to `count` digits. Digit 0 is the last."""
    template = ""
    for place in reversed(range(1, count)):
        template = f"(?:{template}<{name}{place}>)?"
    return f"{template}<{name}0>"


DATE_FIELDS: Fields = {
    "century": _two_digits(100, 1),
    "year": _two_digits(100),
    "month": _two_digits(13, 1, short=True),
    "name": {n: f"{name[:3]}|{name}" for n, name in enumerate(MONTHS, 1)},
    "day": _two_digits(32, 1, short=True),
    "hour": _two_digits(24, short=True),
    "minute": _two_digits(60),
    "second": _two_digits(61),
    "half": {1: "am", 2: "pm"},
    "west": {0: r"\+", 1: "-"},
    "zone_hour": _two_digits(24),
    "zone_minute": _two_digits(60),
    # Without marks between them, a month and a day have two digits each.
    "mm": _two_digits(13, 1),
    "dd": _two_digits(32, 1),
    "cc": _two_digits(21, 19),
}
DAYS = (
    "<century><year>[-/.]<month>[-/.]<day>",
    "<cc><year><mm><dd>",
    r"<day>\.<month>\.<century><year>",
    "<day>[- ]<name>[- ](?:<century>)?<year>",
    "<name> <day>,? <century><year>",
)
ORDERED_DAYS = {
    order: [f"{first}{mark}{second}{mark}(?:<century>)?<year>" for mark in "-/"]
    for order, first, second in (("dmy", "<day>", "<month>"), ("mdy", "<month>", "<day>"))
}
CLOCK = (
    r"[T ]<hour>:<minute>(?::<second>(?:[.,]\d+)?)?(?: ?<half>)?"
    "(?: ?(?:Z|UTC|<west><zone_hour>(?::?<zone_minute>)?))?"
)

UNITS = {"d": DAY, "h": 3600, "m": 60, "s": 1}
SIZES = {"d": 5, "h": 5, "m": 5, "s": 7}  # the most digits of each unit
DURATION_FIELDS: Fields = {
    **{k: v for unit, size in SIZES.items() for k, v in _digits(unit, size).items()},
    **_digits("fraction", 6),
    **{name: DATE_FIELDS[name] for name in ("minute", "half")},
    "second": _two_digits(60),
    "back": {1: "-"},  # before the days, as in Python's "-1 day, 23:00:00"
    "minus": {0: r"\+", 1: "-"},
}
_D, _H, _M, _S = (_whole(unit, size) for unit, size in SIZES.items())
_FRACTION = r"(?:\." + "(?:".join(f"<fraction{n}>" for n in range(6)) + ")?" * 5 + "0*)?"
DURATIONS = (
    f"(?:(?:<back>)?{_D} days?,? )?(?:<minus>)?{_H}:<minute>(?::<second>{_FRACTION})?(?: ?<half>)?",
    f"(?:{_D} ?days?,? ?)?(?:{_H} ?(?:hours?|hrs?),? ?)?(?:{_M} ?min(?:ute)?s?,? ?)?"
    f"(?:{_S}{_FRACTION} ?sec(?:ond)?s?)?",
    f"P(?:{_D}D)?(?:T(?:{_H}H)?(?:{_M}M)?(?:{_S}{_FRACTION}S)?)?",
)


def instants(text: Tensor, order: str, nulls: Sequence[str]) -> tuple[Tensor, Tensor]:
    """Seconds since 1970, with NaN for missing; and the unread cells."""
    days = "|".join([*DAYS, *ORDERED_DAYS.get(order, ())])
    field, fits = _reader(text, f"(?:{days})(?:{CLOCK})?", DATE_FIELDS)
    year, century = field("year"), field("century") + field("cc")
    century = century.replace(century.equals(0), 20 - (year >= 69).cast(float))
    month = (century * 100 + year - 1970) * 12 + field("month") + field("name") + field("mm") - 1
    day = field("day") + field("dd")
    cycles, month = _divided(month, CYCLE_MONTHS)
    fits &= ~(day > month.pick(np.diff(STARTS)))
    clock = _hour(field("hour"), field("half")) * 3600 + field("minute") * 60 + field("second")
    zone = (field("zone_hour") * 3600 + field("zone_minute") * 60) * (1 - 2 * field("west"))
    seconds = (cycles * CYCLE_DAYS + month.pick(STARTS) + day - 1) * DAY + clock - zone
    return _with_missing(seconds, text, fits, nulls)


def durations(text: Tensor, nulls: Sequence[str]) -> tuple[Tensor, Tensor]:
    """Seconds, with NaN for missing; and the unread cells."""
    field, fits = _reader(text, "|".join(DURATIONS), DURATION_FIELDS)
    days, hours, minutes, seconds = (
        text.graph.op("Sum", *(field(f"{unit}{n}") * 10**n for n in range(size)))
        for unit, size in SIZES.items()
    )
    fraction = text.graph.op("Sum", *(field(f"fraction{n}") * 10 ** (5 - n) for n in range(6)))
    minutes, seconds = minutes + field("minute"), seconds + field("second")
    clock = (_hour(hours, field("half")) * 3600 + minutes * 60 + seconds) * 1e6 + fraction
    microseconds = days * (DAY * 1e6) * (1 - 2 * field("back")) + clock * (1 - 2 * field("minus"))
    return _with_missing(microseconds / 1e6, text, fits & text.matches(r".*\d.*"), nulls)


def feature(part: str, seconds: Tensor, span: Sequence[float]) -> Tensor:
    """One of a date's features."""
    missing = seconds.op("IsNaN", dtype=bool)
    seconds = seconds.replace(missing, 0)
    days, clock = _divided(seconds, DAY)
    if part == "trend":
        values = ((seconds - span[0]) * STEPS / (span[1] - span[0])).op("Floor").clip(0, STEPS - 1)
    elif part == "time":
        values = clock / 3600
    elif part == "weekday":
        values = _divided(days + 3, 7)[1]
    else:
        day = _divided(days, CYCLE_DAYS)[1]
        nearest = (day * (CYCLE_MONTHS / CYCLE_DAYS)).op("Round")  # of the months' starts
        month = nearest - (nearest.pick(STARTS) > day).cast(float)
        values = {"day": day - month.pick(STARTS), "month": _divided(month, 12)[1]}[part] + 1
    return values.replace(missing, np.nan)


def _reader(text: Tensor, template: str, fields: Fields) -> tuple[Callable[[str], Tensor], Tensor]:
    """A function that reads a field, as 0 where it is absent; and the cells that fit."""
    anything = {name: "|".join(options.values()) for name, options in fields.items()}

    def pattern(patterns: Mapping[str, str]) -> str:
        filled = re.sub(r"<(\w+)>", lambda field: f"(?:{patterns[field[1]]})", template)
        return rf"(?i)\s*(?:{filled})\s*"

    def is_among(name: str, values: list[int]) -> Tensor:
        """It is, if the text stops fitting when the field may have only its other values."""
        others = [option for value, option in fields[name].items() if value not in values]
        return ~text.matches(pattern(anything | {name: "|".join(others) or NEVER}))

    def read(name: str) -> Tensor:
        return choice(fields[name], partial(is_among, name))

    return read, text.matches(pattern(anything))


def _hour(hour: Tensor, half: Tensor) -> Tensor:
    return hour.replace(half > 0, _divided(hour, 12)[1] + (half - 1) * 12)


def _divided(values: Tensor, divisor: int) -> tuple[Tensor, Tensor]:
    """The whole quotient, and the remainder."""
    quotient = (values / divisor).op("Floor")
    return quotient, values - quotient * divisor


def _with_missing(
    seconds: Tensor, text: Tensor, fits: Tensor, nulls: Sequence[str]
) -> tuple[Tensor, Tensor]:
    usual, own = (
        "|".join("".join(map(one_of, word)) for word in sorted(words)) for words in (NO_TIME, nulls)
    )
    missing = text.matches(rf"\s*(?:(?i:{usual})|{own})\s*")
    return seconds.replace(missing | ~fits, np.nan), ~missing & ~fits
