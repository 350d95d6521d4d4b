"""Decide from a sample what each column is: a number, a category, a target, or of no use."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from mr_elm import limits
from mr_elm.elm.rows import Labels
from mr_elm.elm.spec import Schema
from mr_elm.errors import DataError, UsageError
from mr_elm.tables.faults import describe, quote
from mr_elm.tables.match import listing, match, positional
from mr_elm.tables.read import cells
from mr_elm.tables.table import Table
from mr_elm.tables.words import BOOLEANS, is_ambiguous

FEW = 20  # a target with at most this many distinct whole numbers is taken for classes

ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_])|[a-z](Id|ID)$")
_ROW_NAME = re.compile(r"(?i)(^|[\W_])(index|idx|row|key|no|number)$|^unnamed|^__index|id$")
_PHRASE = re.compile(r"(?s)\S+\s.*")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?i)(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){{1,2}}|\d\d?[- ]{_MONTH}[- ]\d+"
    rf"|{_MONTH} \d\d?,? \d{{4}})([T ,].*)?|\d\d?:\d\d:\d\d\S*"
)
_DRESSED_NUMBER = re.compile(
    r"[-+(]?[$€£¥]\s?[-+]?[\d., ]+\)?|[-+]?[\d.,]+(\s?[%$€£¥°].?|\s[^\W\d]{1,4})"
    r"|\([\d.,]+\)|[\d.,]+-"
)


@dataclass(frozen=True)
class Roles:
    """What the user says about columns, by name or by position from 1. It overrides inference."""

    target: Sequence[str] = ()
    task: str | None = None
    ignore: Sequence[str] = ()
    numeric: Sequence[str] = ()
    categorical: Sequence[str] = ()


class Column:
    """One column of the sample, as numbers and as text."""

    def __init__(
        self, name: str, values: np.ndarray, words: np.ndarray, sample: list[Table]
    ) -> None:
        self.name, self._sample = name, sample
        self.numbers = values[~np.isnan(values)]
        self.words = words  # the rows that hold neither a number nor a missing number

    @cached_property
    def labels(self) -> Labels:
        return Labels.join([cells.labels(t.frame[self.name], t.layout) for t in self._sample])

    @cached_property
    def distinct(self) -> np.ndarray:
        return np.unique(self.numbers)

    @property
    def is_whole(self) -> bool:
        return bool((self.numbers == np.rint(self.numbers)).all())

    @cached_property
    def is_numeric(self) -> bool:
        """Whether it holds numbers, with at most some stray words that are to be reported."""
        words, numbers = len(self.words), len(self.numbers)
        if words <= max(1, numbers // 50):
            return numbers > words or not words
        return len(self.distinct) > FEW and (words <= numbers // 10 or len(self.some_words) <= 2)

    @cached_property
    def text(self) -> pl.Series:
        return pl.concat([table.frame[self.name].cast(pl.String) for table in self._sample])

    @cached_property
    def some_words(self) -> list[str]:
        """Distinct ones, as they are written."""
        return self.text.gather(self.words[:1000]).str.strip_chars().unique().to_list()

    def share(self, pattern: re.Pattern[str]) -> float:
        """The share of its distinct words that fit."""
        return sum(bool(pattern.fullmatch(word)) for word in self.some_words) / len(self.some_words)

    def first_word(self) -> str:
        """Where the first cell that is no number stands, for a message."""
        row = int(self.words[0])
        for table in self._sample:
            if row < table.frame.height:
                break
            row -= table.frame.height
        value = quote(table.frame[self.name][row])
        return f"{describe(table.place(row))}: column {quote(self.name)}: {value}"

    def spellings(self) -> dict[str, str]:
        texts = sorted(self.text.drop_nulls().str.strip_chars().unique())
        return {text.lower(): text for text in texts if text.lower() in BOOLEANS}


def resolve(asked: Sequence[str | int], names: Sequence[str], option: str) -> tuple[str, ...]:
    found = []
    for given in map(str, asked):
        name = match(given, names)
        if name is None and given.isdecimal() and 1 <= int(given) <= len(names):
            name = names[int(given) - 1]
        if name is None:
            raise DataError(
                f"--{option} {quote(given)}: there is no such column. The columns are "
                f"{listing(names)}; a position from 1 to {len(names)} will do too."
            )
        found.append(name)
    return tuple(dict.fromkeys(found))


def infer(
    names: Sequence[str], sample: list[Table], roles: Roles, unlikely: Sequence[str] = ()
) -> Schema:
    """Every table of the sample has all of `names`. The `unlikely` are no default target."""
    if roles.task not in (None, "classify", "regress"):
        raise UsageError(f"task must be classify or regress, not {roles.task!r}")
    ignored, numeric, categorical = (
        set(resolve(getattr(roles, option), names, option))
        for option in ("ignore", "numeric", "categorical")
    )
    columns = read_columns([name for name in names if name not in ignored], sample)
    blank = [
        name
        for name, unnamed in zip(names, positional(len(names)), strict=True)
        if name == unnamed and name in columns and _is_empty(columns[name])
    ]
    real = [name for name in names if name not in blank and not name.startswith("__index_level_")]
    real = [name for name in real if name not in unlikely] or real
    targets = resolve(roles.target, names, "target") or real[-1:]
    if clash := ignored.intersection(targets) | (numeric & categorical):
        raise UsageError(
            f"{listing(sorted(clash))} has two roles. Give it one, or name another --target."
        )
    task = roles.task or ("classify" if categorical.intersection(targets) else None)
    task, numeric_labels, spellings = _task([columns[name] for name in targets], task)
    numeric_labels = numeric_labels and not categorical.intersection(targets)
    kinds = dict.fromkeys(ignored, "ignored") | dict.fromkeys(blank, "empty")
    kinds |= dict.fromkeys(numeric, "number") | dict.fromkeys(categorical, "category")
    inputs = [name for name in names if name not in targets]
    alone = len([name for name in inputs if name not in ignored]) == 1
    kinds = {name: kinds.get(name) or kind_of(columns[name], alone) for name in inputs}
    return Schema.of(
        names, kinds, targets, task=task, numeric_labels=numeric_labels, spellings=spellings
    )


def read_columns(names: Sequence[str], sample: list[Table]) -> dict[str, Column]:
    parts = [cells.numbers(table.frame, names, table.layout.notation) for table in sample]
    values = np.hstack([numbers for numbers, _ in parts])
    tops = np.cumsum([0] + [table.frame.height for table in sample])
    words: dict[str, list[np.ndarray]] = {name: [np.empty(0, np.intp)] for name in names}
    for top, (_, wrong) in zip(tops, parts, strict=False):
        for name, rows in wrong.items():
            words[name].append(rows + top)
    return {
        name: Column(name, row, np.concatenate(words[name]), sample)
        for name, row in zip(names, values, strict=True)
    }


def kind_of(column: Column, alone: bool) -> str:
    """Its kind, or the reason to leave it out. `alone` means that there is no other feature."""
    if not column.is_numeric:
        return _text_kind(column)
    count = len(column.numbers)
    if alone or not count or not column.is_whole:
        return "number"
    if ID_NAME.search(column.name):
        return "identifier" if 2 * len(column.distinct) > count else "category"
    if count >= FEW and len(column.distinct) == count:
        counts_up = column.distinct[0] in (0, 1) and np.mean(np.diff(column.distinct) == 1) > 0.9
        if counts_up or _ROW_NAME.search(column.name):
            return "identifier"
    return "number"


def _text_kind(column: Column) -> str:
    if column.share(_DATE) >= 0.9 and len(column.words) > len(column.numbers):
        return "date"
    _refuse_dressed_numbers(column)
    labels = column.labels
    filled = int(np.count_nonzero(np.array([bool(name) for name in labels.names])[labels.codes]))
    distinct = len(labels.names) - ("" in labels.names)
    named = bool(ID_NAME.search(column.name))
    if distinct > 0.4 * filled and (distinct > FEW or (named and distinct == filled)):
        return "free text" if column.share(_PHRASE) > 0.5 else "identifier"
    return "category"


def _refuse_dressed_numbers(column: Column) -> None:
    """Amounts such as `$5` or `1,234` would otherwise pass for categories or identifiers."""
    if all(map(is_ambiguous, column.some_words)):
        raise DataError(
            f"{column.first_word()} could have a decimal or a thousands mark. Say which mark is "
            "the decimal one, with --decimal . or --decimal ,"
        )
    if len(column.labels.names) > FEW and column.share(_DRESSED_NUMBER) >= 0.9:
        raise DataError(
            f"{column.first_word()} is a number with a unit or an unusual sign. Export plain "
            "numbers, or pass the column to --categorical or --ignore."
        )


def _refuse_endless_classes(column: Column) -> None:
    if len(column.distinct) > FEW and len(column.numbers) > len(column.words):
        raise DataError(
            f"{column.first_word()} is a word, but most of the target is numbers. Mend it, or pass "
            "--task classify if they are all classes."
        )
    if (count := len(column.labels.names)) > max(FEW, 0.6 * len(column.labels.codes)):
        raise DataError(
            f"The target {quote(column.name)} has {count:,} values in {len(column.labels.codes):,} "
            "rows, as a name or free text would. Name another --target, or pass --task classify."
        )


def _is_empty(column: Column) -> bool:
    return not len(column.numbers) and not len(column.words)


def _task(targets: list[Column], task: str | None) -> tuple[str, bool, dict[str, str]]:
    """The task, whether the classes are numbers, and how the user spells true and false."""
    if len(targets) > limits.TARGETS:
        raise DataError(
            f"There are {len(targets):,} targets, past the limit of {limits.TARGETS:,}."
        )
    if len(targets) > 1 or task == "regress":
        for column in targets:
            if not column.is_numeric:
                raise DataError(
                    f"{column.first_word()} is not a number. Regression needs numbers, and several "
                    "targets must be numbers or 0/1 labels. Name one --target to classify."
                )
        binary = all(np.isin(column.distinct, (0, 1)).all() for column in targets)
        labels = task == "classify" or (binary and not task)
        return "multilabel" if labels else "regress", False, {}
    [column] = targets
    if not task and not column.is_numeric:
        _refuse_dressed_numbers(column)
        _refuse_endless_classes(column)
    elif not task and not (column.is_whole and len(column.distinct) <= FEW):
        return "regress", False, {}
    elif not task and len(column.words):
        raise DataError(
            f"{column.first_word()} is a word, but the other labels are numbers. Mend it, or pass "
            "--task classify if it is a class."
        )
    numeric = len(column.numbers) > 0 and not len(column.words)
    return "classify", numeric, column.spellings()
