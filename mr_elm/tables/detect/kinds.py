"""Decide what one column of the sample is: a number, a category, or of no use."""

import re

import numpy as np

from mr_elm.errors import DataError
from mr_elm.tables.classes import FEW
from mr_elm.tables.detect.column import Column
from mr_elm.tables.detect.derived import has_lists
from mr_elm.tables.detect.spelling import DIGITS, truth_pair
from mr_elm.tables.words import NO_NUMBER, TRUTHS, fold, is_ambiguous

UNKNOWN_DATES = "dates in an unknown spelling"
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_])|[a-z](Id|ID)$")
# The names that pandas, Dask, R and readr give to a data frame's row labels.
INDEX_NAME = re.compile(
    r"(?i)unnamed: 0(\.\d+)*|__index_level_\d+__|__null_dask_index__|\.\.\.1|row[._]?names?"
)

_KEYED = (
    "account|case|claim|client|cust|customer|emp|employee|event|invoice|item|line|member|order"
    "|passenger|patient|person|phone|policy|product|record|row|sample|serial|session|student"
    "|ticket|transaction|user"
)
_KEY_NAME = re.compile(rf"(?i)(({_KEYED})[\W_]?|^)(id|key|no\.?|nr|num|number|index|idx)$|^row$")
_PHRASE = re.compile(r"(?s)\S+\s.*")
_DATE_LIKE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?\.?[- ][^\W\d]{3,9}\.?[- ]\d{4})"
    r"([T ,].*)?"
)
_DRESSED_NUMBER = re.compile(
    r"[-+(]?[$€£¥]\s?[-+]?[\d., ]+\)?|[-+]?[\d.,]+(\s?[%$€£¥°].?|\s[^\W\d]{1,4})"
    r"|\([\d.,]+\)|[\d.,]+-"
)


def kind_of(column: Column, alone: bool) -> str:
    """Its kind, or the reason to leave it out. `alone` means that there is no other feature."""
    if not column.is_numeric:
        return "number" if truths_only(column) == DIGITS else _text_kind(column)
    count = len(column.numbers)
    if alone or not count or not column.is_whole:
        return "number"
    if ID_NAME.search(column.name):
        rare = 2 * len(column.distinct) > count and not _recurs(column.numbers)
        return "identifier" if rare else "category"
    unique = count >= FEW and len(column.distinct) == count
    is_key = unique and (_KEY_NAME.search(column.name) or _numbers_rows(column.distinct))
    return "identifier" if is_key else "number"


def _numbers_rows(values: np.ndarray) -> bool:
    """Whether distinct whole numbers are row numbers, perhaps of a shuffled part of a table.

    They start near zero, and stand so close that measurements would have repeated many times.
    """
    repeats_by_chance = len(values) ** 2 / (2 * (values[-1] + 1)) if values[0] >= 0 else 0
    return repeats_by_chance >= 9 and values[0] <= values[-1] / 10 and np.diff(values).min() == 1


def _recurs(values: np.ndarray) -> bool:
    """Whether a large sample's first half shares a good part of its values with the second.

    Among 8,000 rows of a million, each of 10,000 shops is rare. But unlike an order, it recurs.
    """
    early, late = (np.unique(half) for half in np.array_split(values, 2))
    return len(values) >= 4000 and len(np.intersect1d(early, late)) >= len(late) / 10


def truths_only(column: Column) -> list[str] | None:
    """Its values for false and true, if it holds nothing else."""
    names = [name for name in column.labels.names[:30] if name.lower() not in NO_NUMBER]
    only = all(fold(name) in TRUTHS for name in names)
    return truth_pair(names, column.rules.case) if only else None


def _text_kind(column: Column) -> str:
    if column.share(_DATE_LIKE) >= 0.9 and len(column.words) > len(column.numbers):
        return UNKNOWN_DATES
    refuse_dressed_numbers(column)
    labels = column.labels
    filled = labels.codes[np.array([bool(name) for name in labels.names])[labels.codes]]
    distinct = len(labels.names) - ("" in labels.names)
    many = distinct > FEW or (ID_NAME.search(column.name) and distinct == len(filled))
    if not many or distinct <= 0.4 * len(filled) or _recurs(filled):
        return "category"
    if has_lists(column):
        return "lists that are not numbers of one length"
    return "free text" if column.share(_PHRASE) > 0.5 else "identifier"


def refuse_dressed_numbers(column: Column) -> None:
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
