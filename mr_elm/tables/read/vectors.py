"""Columns whose cells are lists of numbers: lists, Spark's vectors, and text such as [1, 2]."""

import numpy as np
import polars as pl

from mr_elm.tables.read import cells
from mr_elm.tables.read.parquet import plain
from mr_elm.tables.source import Notation
from mr_elm.tables.words import NO_NUMBER

BRACKETED = r"(?s)^\s*(\[.*\]|\{[^:]*\})\s*$"


def lengths(column: pl.Series) -> pl.Series:
    """Each cell's length: null if the cell is missing, and −1 if it is no list."""
    return _lengths(column, _lists(column))


def vectors(column: pl.Series, length: int) -> tuple[np.ndarray, np.ndarray]:
    """(length, n) values with NaN for missing; and the rows that hold no such vector."""
    lists = _lists(column)
    sizes = _lengths(column, lists)
    fits, wrong = (test.fill_null(False) for test in (sizes == length, sizes != length))
    rows, lists = fits.arg_true().to_numpy(), lists.filter(fits)
    counts = lists.list.len().fill_null(0).to_numpy()
    flat = plain(lists.filter(counts > 0).explode().alias("cell")).to_frame()
    [found], words = cells.numbers(flat, ["cell"], Notation())
    owners = np.repeat(rows, counts)
    places = np.arange(len(owners)) % length
    values = np.full((len(column), length), np.nan)
    if _is_sparks(column):  # a sparse vector lists only the places that are not zero
        given = column.struct.field("indices").filter(fits).filter(counts > 0)
        everywhere = pl.int_ranges(0, length)
        places = pl.select(pl.lit(given).fill_null(everywhere)).to_series().explode().to_numpy()
        values[rows] = 0
    values[owners, places] = found
    return values.T, np.union1d(wrong.arg_true().to_numpy(), owners[words.get("cell", [])])


def _is_sparks(column: pl.Series) -> bool:
    return column.dtype == pl.Struct and column.struct.fields == [
        "type",
        "size",
        "indices",
        "values",
    ]


def _lists(column: pl.Series) -> pl.Series:
    if _is_sparks(column):
        return column.struct.field("values")
    if column.dtype in (pl.List, pl.Array):
        return column if column.dtype == pl.List else column.arr.to_list()
    text = cells.text(column)
    inside = pl.when(text.str.contains(BRACKETED)).then(text).str.extract_all(r"[^\s,\[\]{}]+")
    return pl.select(inside).to_series()


def _lengths(column: pl.Series, lists: pl.Series) -> pl.Series:
    counts = lists.list.len().cast(pl.Int64)
    if _is_sparks(column):
        return column.struct.field("size").cast(pl.Int64).fill_null(counts)
    if column.dtype in (pl.List, pl.Array):
        return counts
    filled = ~cells.text(column).str.strip_chars().str.to_lowercase().is_in(list(NO_NUMBER))
    return pl.select(pl.when(filled).then(counts.fill_null(-1))).to_series()
