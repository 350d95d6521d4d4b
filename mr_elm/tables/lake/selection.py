"""`--where` and `--window`: which rows of a table a model holds, and which files can have any."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from typing import Any, Self

import polars as pl

from mr_elm.errors import UsageError
from mr_elm.tables.faults import quote
from mr_elm.tables.lake.snapshot import Part
from mr_elm.tables.match import match
from mr_elm.tables.read import conditions
from mr_elm.tables.source import Condition, Days, Layout, View

PARTITIONS = Layout("delimited", ())  # partition values are read as a CSV file's cells are

_WINDOW = re.compile(r"(.+)=([1-9]\d{0,5})([dw])")


@dataclass(frozen=True)
class Selection:
    where: str = ""
    window: str = ""  # as COL=30d
    until: str = ""  # the window's last day, as 2026-01-31
    conditions: tuple[Condition, ...] = ()  # `where`, once the kinds of its columns are known

    @classmethod
    def of(cls, where: str | None, window: str | None, until: date | str | None) -> Self:
        if window and not _WINDOW.fullmatch(window):
            raise UsageError(
                f"--window {quote(window)}: give a column of dates and a number of days or weeks, "
                "such as day=30d or day=4w."
            )
        return cls((where or "").strip(), window or "").ending(until)

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        return cls.of(options.get("where"), options.get("window"), options.get("until"))

    def ending(self, until: date | str | None) -> Self:
        """With its window moved to end on that day, which is today in UTC by default."""
        if not self.window:
            if until is not None:
                raise UsageError("--until ends a --window, and there is none.")
            return self
        try:
            moment = datetime.now(UTC) if until is None else datetime.fromisoformat(str(until))
        except ValueError:
            raise UsageError(f"--until {quote(until)}: write a date as 2026-01-31.") from None
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
        return replace(self, until=moment.date().isoformat())

    @property
    def dated(self) -> str:
        """The window's column."""
        return self.window.rpartition("=")[0]

    @property
    def tested(self) -> list[str]:
        """The columns by which it chooses."""
        return View(conditions=self.conditions, dated=self.dated).tested

    @property
    def days(self) -> Days | None:
        if not (found := _WINDOW.fullmatch(self.window)):
            return None
        last, count = date.fromisoformat(self.until).toordinal(), int(found[2])
        return Days(max(last - count * {"d": 1, "w": 7}[found[3]] + 1, 1), last)

    def __str__(self) -> str:
        """As it ends the phrase "the rows where"."""
        phrases = [self.where] if self.where else []
        if days := self.days:
            phrases.append(f"{self.dated} is from {date.fromordinal(days.first)} to {self.until}")
        return ", and ".join(phrases)

    @classmethod
    def unpack(cls, packed: dict[str, Any]) -> Self:
        bound = tuple(map(Condition.unpack, packed.get("conditions", ())))
        return replace(cls(**packed), conditions=bound)


def left_to_test(
    parts: Sequence[Part], tests: Sequence[Condition]
) -> list[tuple[Condition, ...] | None]:
    """For each part, the conditions that its partition does not settle; None if it fails one."""
    left: list[tuple[Condition, ...] | None] = [()] * len(parts)
    for condition in tests:
        numbers, frame = partition_values(parts, [name for name, _ in condition.columns])
        met, faults = conditions.meeting(condition, frame, PARTITIONS)
        settled = dict(zip(numbers, met, strict=True))
        for row in (row for _, rows, _ in faults for row in rows):
            settled.pop(numbers[row], None)  # the job will report its rows as bad
        for number, others in enumerate(left):
            if others is not None and number not in settled:
                left[number] = (*others, condition)
            elif others is not None and not settled[number]:
                left[number] = None
    return left


def partition_days(parts: Sequence[Part], dated: str) -> dict[int, int]:
    """The day of each part that is partitioned by the window's column, by the part's number."""
    numbers, frame = partition_values(parts, [dated])
    days, faults = conditions.days_of(frame.to_series(), PARTITIONS)
    wrong = {int(row) for _, rows, _ in faults for row in rows}
    return {number: int(days[row]) for row, number in enumerate(numbers) if row not in wrong}


def partition_values(parts: Sequence[Part], names: Sequence[str]) -> tuple[list[int], pl.DataFrame]:
    """The numbers of the parts that are partitioned by all these columns, and their values."""
    spelled = {
        keys: [match(name, keys) for name in names] for keys in {tuple(p.values) for p in parts}
    }
    numbers, rows = [], []
    for number, part in enumerate(parts):
        keys = spelled[tuple(part.values)]
        if None not in keys:
            numbers.append(number)
            rows.append([part.values[str(key)] for key in keys])
    return numbers, pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")
