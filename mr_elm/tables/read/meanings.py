"""What a cell means to one model: the file's notation, joined with what the model remembers."""

import math
from dataclasses import dataclass
from functools import cached_property

from mr_elm.elm.schema import Schema
from mr_elm.tables.source import Notation
from mr_elm.tables.words import TRUTHS, ambiguous_mark, fold, read_label, read_number, tidy_label


@dataclass(frozen=True)
class Meanings:
    """Without a schema, or with one of format 1, cells are read as release 0.1.0 read them."""

    notation: Notation
    schema: Schema | None = None
    label_decimal: str = "."

    @cached_property
    def _rules(self) -> Schema | None:
        return self.schema if self.schema and self.schema.case else None

    @cached_property
    def nulls(self) -> frozenset[str]:
        """The texts that the user has called missing, now or when the model was trained."""
        return frozenset(self.notation.nulls).union(self.schema.nulls if self.schema else ())

    @property
    def doubts_marks(self) -> bool:
        """Whether even 3.288 needs a second look, since its file proves no decimal mark."""
        return bool(self._rules) and not (self.notation.proved or self.notation.declared)

    def number(self, column: str, cell: str) -> float | None:
        """The cell's number, NaN if it is missing, or None if it is neither or is ambiguous."""
        if cell.strip() in self.nulls:
            return math.nan
        if not self._rules:
            return read_number(cell, self.notation)
        if column in self._rules.flags and (word := cell.strip().lower()) in TRUTHS:
            return TRUTHS[word]
        if self.notation.declared or not (mark := ambiguous_mark(cell)):
            return read_number(cell, self.notation)
        decimal = self._decimal_mark(self._rules, column, mark)
        return read_number(cell, Notation(decimal, declared=True)) if decimal else None

    def _decimal_mark(self, rules: Schema, column: str, mark: str) -> str | None:
        """The decimal mark of a cell such as 3.288, whose own is `mark`. None if it is in doubt.

        The witnesses are the file's other cells, the model's stored mark and the column's scale.
        """
        notation, scale, other = self.notation, rules.scales.get(column), ".,".replace(mark, "")
        known = notation.decimal if notation.proved else rules.mark
        if known == mark:
            return mark if notation.proved or scale != "large" else None
        if scale == "small":
            return None if known else mark
        declared = rules.mark_declared and rules.mark == known
        return other if scale == "large" or declared else None

    def label(self, column: str, cell: str) -> str:
        """The category or class that the cell names, or "" if it is missing."""
        rules = self._rules
        if self.nulls and self._is_null(cell):
            return ""
        if not rules:
            text = read_label(cell, self.label_decimal)
        else:
            text = tidy_label(cell, self.label_decimal)
            if column in rules.flags and (word := fold(text)) in TRUTHS:
                return rules.flags[column][TRUTHS[word]]
            if rules.case == "fold" or (rules.case == "auto" and column not in rules.targets):
                return fold(text)
        is_class = self._classes and self.schema and column in self.schema.targets
        return self._classes.get(text) or self._classes.get(fold(text), text) if is_class else text

    def _is_null(self, cell: str) -> bool:
        return cell.strip() in self.nulls or read_label(cell, self.label_decimal) in self.nulls

    @cached_property
    def _classes(self) -> dict[str, str]:
        """The class that each spelling is to be read as."""
        classes = self.notation.classes
        return {fold(name): name for name in classes} | {name: name for name in classes}
