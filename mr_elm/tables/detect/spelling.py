"""What a new model remembers of a column's spelling, so that other exports mean the same."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np

from mr_elm.elm.schema import Schema
from mr_elm.tables.classes import refuse_clashes
from mr_elm.tables.detect.column import Column
from mr_elm.tables.read.meanings import Meanings
from mr_elm.tables.source import Notation
from mr_elm.tables.words import TRUTH_PAIRS, TRUTHS, fold, is_ambiguous, is_number, tidy_label

DIGITS = ["0", "1"]
LARGE = 100  # a column of whole numbers that reaches this could well reach 1,000


def truth_pair(names: Collection[str], case: str) -> list[str] | None:
    """If a column has these values, the two that stand for false and true, if any.

    A lone letter proves nothing: F may be a sex, and T may be one letter of twenty-six.
    """
    words = {fold(name): name for name in names if name}
    if case == "keep" and len(words) < len(set(names) - {""}):
        return None
    if words and words.keys() <= {"false", "true", *DIGITS}:
        return DIGITS
    if any(len(word) == 1 or is_number(word) for word in words.keys() - TRUTHS.keys()):
        return None
    for false, true in TRUTH_PAIRS:
        if false in words and true in words:
            if false not in ("no", "n"):
                return DIGITS
            return None if case == "keep" else [words[false], words[true]]
    return None


def class_rules(written: Counter[str], rules: Schema, decimal: str = ".") -> dict[str, Any]:
    """The schema's `flags` and `spellings` for a target whose cells are `written` so often."""
    [target], meanings = rules.targets, Meanings(Notation(), rules, decimal)
    classes = {text: meanings.label(target, text) for text in written}
    if rules.case == "auto":
        refuse_clashes(target, set(classes.values()))
    if pair := truth_pair(classes.values(), rules.case):
        for text, name in classes.items():
            classes[text] = pair[TRUTHS[fold(name)]] if fold(name) in TRUTHS else name
    spellings: dict[str, str] = {}
    for text in sorted(written, key=lambda text: (-written[text], text)):
        spellings.setdefault(classes[text], text)
    spellings = {
        name: text
        for name, text in spellings.items()
        if name and name != text and not is_number(text)
    }
    if pair == DIGITS and len(spellings) == 1:
        spellings = _both_truths(*spellings.values()) | spellings
    return {"flags": {target: pair} if pair else {}, "spellings": spellings}


def _both_truths(text: str) -> dict[str, str]:
    """The sample had only FALSE, so the other class is to be printed as TRUE."""
    style = str.upper if text.isupper() else str.title if text.istitle() else str.lower
    pairs = [pair for pair in TRUTH_PAIRS if text.lower() in pair]
    return dict(zip(DIGITS, map(style, pairs[0]), strict=True)) if pairs else {}


def refuse_merged_codes(column: Column) -> None:
    """As categories, 3.1 and 3.10 may be two versions, or one price that two programs wrote."""
    if column.rules.case == "auto" and len(column.numbers) and not column.is_whole:
        decimal = column.sample[0].layout.label_decimal
        codes = {tidy_label(text, decimal) for text in column.written}
        refuse_clashes(column.name, list(filter(is_number, codes)))


def scale(column: Column) -> str | None:
    """What 3.288 would be among these numbers: "large" for 3,288 and "small" for about 3."""
    sizes = np.abs(column.numbers)
    if not sizes.any() or (len(column.words) and any(map(is_ambiguous, column.some_words))):
        return None
    if sizes.max() < LARGE:
        return "small"
    return "large" if column.is_whole or sizes[sizes > 0].min() >= 1000 else None
