"""One column of the sample, seen as numbers, as labels and as text."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from mr_elm.elm.rows import Labels
from mr_elm.elm.schema import Schema
from mr_elm.tables.classes import FEW
from mr_elm.tables.faults import describe, quote
from mr_elm.tables.read import cells
from mr_elm.tables.table import Table


class Column:
    """`rules` is the schema as far as it is known before any column has been judged."""

    def __init__(
        self, name: str, values: np.ndarray, words: np.ndarray, sample: list[Table], rules: Schema
    ) -> None:
        self.name, self.sample, self.rules = name, sample, rules
        self.numbers = values[~np.isnan(values)]
        self.words = words  # the rows that hold neither a number nor a missing number

    @cached_property
    def parts(self) -> list[pl.Series]:
        """Its cells in each table of the sample, without the user's nulls."""
        return [
            cells.without_nulls(table.frame[self.name], table.layout.notation, self.rules)
            for table in self.sample
        ]

    @cached_property
    def labels(self) -> Labels:
        tables = self.sample
        return Labels.join([cells.labels(t.frame[self.name], t.layout, self.rules) for t in tables])

    @cached_property
    def distinct(self) -> np.ndarray:
        return np.unique(self.numbers)

    @property
    def is_empty(self) -> bool:
        return not len(self.numbers) and not len(self.words)

    @cached_property
    def is_whole(self) -> bool:
        return bool((self.numbers == np.rint(self.numbers)).all())

    @cached_property
    def is_numeric(self) -> bool:
        """Whether it holds numbers, with at most some stray words that are to be reported."""
        words, numbers = len(self.words), len(self.numbers)
        if words <= max(1, numbers // 50) or not numbers:
            return numbers > words or not words
        if len(self.distinct) <= FEW:
            return False
        return words <= numbers // (10 if self.is_whole else 1) or len(self.some_words) <= 2

    @cached_property
    def text(self) -> pl.Series:
        return pl.concat([cells.text(part) for part in self.parts])

    @cached_property
    def some_words(self) -> list[str]:
        """Distinct ones, as they are written."""
        return self.text.gather(self.words[:1000]).str.strip_chars().unique().to_list()

    @cached_property
    def written(self) -> Counter[str]:
        """How often each text occurs."""
        return Counter(dict(self.text.drop_nulls().str.strip_chars().value_counts(name="").rows()))

    def share(self, pattern: re.Pattern[str]) -> float:
        """The share of its distinct words that fit."""
        return sum(bool(pattern.fullmatch(word)) for word in self.some_words) / len(self.some_words)

    def first_word(self) -> str:
        """Where the first cell that is no number stands, for a message."""
        row = int(self.words[0])
        for table in self.sample:
            if row < table.frame.height:
                break
            row -= table.frame.height
        value = quote(table.frame[self.name][row])
        return f"{describe(table.place(row))}: column {quote(self.name)}: {value}"


def read_columns(names: Sequence[str], sample: list[Table], rules: Schema) -> dict[str, Column]:
    """A cell that is a list counts as a word, unread: printing it would be slow."""
    values, words, top = [], {name: [np.empty(0, np.intp)] for name in names}, 0
    for table in sample:
        frame = table.frame
        lists = [
            name for name, dtype in frame.schema.items() if name in words and dtype.is_nested()
        ]
        scalars = frame.with_columns(pl.lit(None).alias(name) for name in lists) if lists else frame
        numbers, wrong = cells.numbers(scalars, names, table.layout.notation, rules)
        wrong |= {name: frame[name].is_not_null().arg_true().to_numpy() for name in lists}
        for name, rows in wrong.items():
            words[name].append(rows + top)
        values.append(numbers)
        top += frame.height
    return {
        name: Column(name, row, np.concatenate(words[name]), sample, rules)
        for name, row in zip(names, np.hstack(values), strict=True)
    }
