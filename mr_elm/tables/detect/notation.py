"""What cells prove about the way that numbers and dates are written."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from mr_elm.elm.schema import Schema
from mr_elm.tables.source import HIVE, WHITESPACE, Dialect, Notation
from mr_elm.tables.table import Table
from mr_elm.tables.words import is_ambiguous

_MARKED = re.compile(r"([-+]?(?:\d{1,3}(?:[., ]\d{3})+|\d*)([.,])\d+)(?:[eE][-+]?\d+)?")
_SLASHES = re.compile(r"/\d\d?/\d\d|-\d\d?-\d{4}|-\d\d-\d\d(?<!\d{4}-..-..)")
_DATE_CELL = re.compile(r'(?m)(?:^|[,;|"\t\x01]) ?(\d\d?)([-/])(\d\d?)\2(?:\d\d){1,2}(?![-/\d])')


def marks(cells: Iterable[str], dialect: Dialect, usual: str) -> Notation:
    """The decimal mark that the cells prove; or else the likely one, `usual` for this model."""
    found = [(match[1], match[2]) for match in map(_MARKED.fullmatch, cells) if match]
    certain = {mark for text, mark in found if text.count(mark) == 1 and not is_ambiguous(text)}
    commas = dialect.separator == ","
    if certain or commas:
        decimal = "," if certain == {","} else "."
        grouped = len(certain) == 1 and any("." in text and "," in text for text, _ in found)
        return Notation(decimal, declared=grouped, proved=commas or len(certain) == 1)
    decimal = "," if dialect.separator == ";" and {mark for _, mark in found} == {","} else usual
    by_programs = dialect.separator in (HIVE, WHITESPACE)  # no spreadsheet groups digits there
    return Notation(decimal, proved=by_programs and decimal == ".")


def date_order(text: str) -> str:
    """The order that a number above 12 proves, in cells such as 31/01/2024; or else ""."""
    if "/" not in text and not _has_close_dashes(text):  # far quicker, for thousands of files
        return ""
    dates = _DATE_CELL.findall(text) if _SLASHES.search(text) else []
    days_first = {int(one) > 12 for one, _, other in dates if (int(one) > 12) != (int(other) > 12)}
    return "dmy" if days_first == {True} else "mdy" if days_first == {False} else ""


def _has_close_dashes(text: str) -> bool:
    """As a date has, and a table of numbers mostly has not."""
    dashes = np.frombuffer(text.encode(), np.uint8) == ord("-")
    return any((dashes[:-gap] & dashes[gap:]).any() for gap in (2, 3))


def with_notation(rules: Schema, sample: list[Table]) -> Schema:
    """The rules, with the mark and the order of dates that a new model is to remember."""
    if not rules.mark:
        shown = {notation.decimal for table in sample if (notation := _shown(table))}
        rules = replace(rules, mark=shown.pop() if len(shown) == 1 else "")
    dates = (cell for table in sample for cell in _dates(table.frame))
    return replace(rules, date_order=rules.date_order or date_order("\n".join(dates)))


def _shown(table: Table) -> Notation | None:
    """A file with commas between its cells says nothing of how the user's other files look."""
    layout, notation = table.layout, table.layout.notation
    if not notation.proved:
        notation = marks(_cells(table.frame, r"^[-+\d ]*[.,]\d"), layout.dialect, ".")
    telling = layout.dialect.separator != "," or notation.decimal == ","
    return notation if notation.proved and telling else None


def _dates(frame: pl.DataFrame) -> list[str]:
    """The cells that need an order. For speed, only columns that start with one are searched."""
    pattern = r"^\s*\d\d?[-/]\d\d?[-/]\d\d"
    early = pl.col(pl.String).drop_nulls().head(50).str.contains(pattern).any()
    return _cells(frame.select(found.name for found in frame.select(early) if found[0]), pattern)


def _cells(frame: pl.DataFrame, pattern: str) -> list[str]:
    """The distinct texts of each column that fit."""
    columns = (column for column in frame if column.dtype == pl.String)
    return [cell.strip() for c in columns for cell in c.filter(c.str.contains(pattern)).unique()]
