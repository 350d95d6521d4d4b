"""How change feeds mark their rows and number their commits."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
import polars as pl

from mr_elm.elm.spec import Schema
from mr_elm.tables.read import cells
from mr_elm.tables.table import Table
from mr_elm.tables.words import name_key

MARKS = "change marks"  # why a model leaves such a column out
CHANGE_TYPE = "_change_type"

# What a mark says of its row. "old" and "new" are the halves of an update. An "update" stands
# alone: the feed does not say what the row was before.
_WORDS = {
    "insert": "insert i +i c create r read",
    "expire": "delete d -d",
    "old": "update_preimage update_before -u",
    "new": "update_postimage update_after +u",
    "update": "update upsert u",
}
_KINDS = {word: kind for kind, words in _WORDS.items() for word in words.split()}
_SQL_SERVER = {"1": "expire", "2": "insert", "3": "old", "4": "new"}  # in __$operation
_NOT_DELETED = ("", "false", "f", "0", "no", "n", "null", "\\n", "na", "nan", "none")

_MARK_NAME = re.compile(
    r"(^|[_$.])(op|oper|operation|action|change|cdc|dml|row_?kind)(_?(type|kind|code|flag))?$"
)
_FLAG_NAME = re.compile(r"(^|_|^is)deleted(_at|_flag)?$")

# The column that numbers a feed's commits, by the column of marks that goes with it.
DELTA_COUNTER, RANDOM_COUNTER = "_commit_version", "_commit_snapshot_id"
_COUNTERS = [
    (CHANGE_TYPE, DELTA_COUNTER),  # Delta Lake
    (CHANGE_TYPE, RANDOM_COUNTER),  # Iceberg
    ("change_type", "snapshot_id"),  # DuckLake
]


def is_flag(name: str) -> bool:
    """Whether a column such as `__deleted` says only that a row has gone, or has not."""
    return bool(_FLAG_NAME.search(name_key(name)))


@lru_cache(maxsize=64)
def mark_columns(names: tuple[str, ...], schema: Schema) -> list[str]:
    """The columns of a file that may hold marks, the likeliest first. The table's own do not."""
    own = {name for name in schema.columns if schema.left_out.get(name) != MARKS}
    found = [
        name
        for name in names
        if name not in own
        and not name.startswith("new_")
        and (name in schema.columns or is_flag(name) or _MARK_NAME.search(name_key(name)))
    ]
    return sorted(found, key=lambda name: (name != CHANGE_TYPE, is_flag(name), len(name)))


@lru_cache(maxsize=64)
def counter(names: tuple[str, ...], schema: Schema) -> str:
    """The column that numbers the file's commits, or ""."""
    keys = {name_key(name): name for name in names}
    marks = set(map(name_key, mark_columns(names, schema)))
    return next((keys[key] for mark, key in _COUNTERS if mark in marks and key in keys), "")


def kinds(column: pl.Series) -> np.ndarray:
    """What each cell says: "insert", "expire", "old", "new", "update", or "" if it is no mark."""
    text = cells.text(column).fill_null("").str.strip_chars().str.to_lowercase()
    if is_flag(column.name):
        return np.where(text.is_in(_NOT_DELETED), "", "expire")
    words = _SQL_SERVER if column.name.lower() == "__$operation" else _KINDS
    codes = text.replace_strict(list(words), range(1, len(words) + 1), default=0)
    return np.array(["", *words.values()])[codes.to_numpy()]


def marking(names: Iterable[str], sample: Sequence[Table]) -> list[str]:
    """The columns of a first table that hold marks, and so are no data.

    A flag must be a tool's, such as `_fivetran_deleted`: plain `deleted` may be what is predicted.
    """
    found = []
    for name in names:
        if not (name == "c1" or is_flag(name) or _MARK_NAME.search(name_key(name))):
            continue
        columns = [table.frame[name] for table in sample if name in table.frame]
        if is_flag(name):
            marks = name.startswith("_")
        elif all(column.null_count() == len(column) for column in columns):
            marks = False
        elif name == "c1":  # AWS DMS writes no header
            marks = all(cells.text(c).is_in(["I", "U", "D"]).all() for c in columns)
        else:
            marks = all(map(_all_marks, columns))
        if marks:
            found.append(name)
    return found


def _all_marks(column: pl.Series) -> bool:
    return bool((kinds(column.drop_nulls()) != "").all())
