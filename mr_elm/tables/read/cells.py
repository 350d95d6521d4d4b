"""Columns of cells → arrays of numbers or labels."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from mr_elm.elm.rows import Labels
from mr_elm.tables.source import Layout, Notation
from mr_elm.tables.words import read_label, read_number


def numbers(
    frame: pl.DataFrame, names: Sequence[str], notation: Notation
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """(columns, n) values with NaN for missing; and by column, the rows that hold no number."""
    if not names:
        return np.empty((0, frame.height)), {}
    frame = frame[list(names)]
    parsed = frame
    if any(dtype != pl.Float64 for dtype in frame.dtypes):
        parsed = frame.with_columns(_parse(dtype, notation) for dtype in set(frame.dtypes))
    values = parsed.to_numpy(order="fortran", writable=parsed is not frame).T
    wrong = {}
    if parsed is not frame:
        for row, column, result in zip(values, frame, parsed, strict=True):
            if result.null_count() > column.null_count():
                rows = (result.is_null() & column.is_not_null()).arg_true().to_numpy()
                spellings, codes = _distinct(column.gather(rows))
                read = [read_number(text, notation) for text in spellings]
                row[rows] = np.array(read, np.float64)[codes]
                failed = rows[np.array([value is None for value in read])[codes]]
                if len(failed):
                    wrong[column.name] = failed
    return values, wrong


def _parse(dtype: pl.DataType, notation: Notation) -> pl.Expr:
    """The plain spellings. What this leaves null goes to `read_number`, once a spelling."""
    column = pl.col(dtype)
    if dtype.is_integer() or dtype in (pl.Float64, pl.Boolean, pl.Null):
        return column.cast(pl.Float64)
    # Other types go through text too, to mean what the same cell in a CSV file means.
    text = column.cast(pl.String)
    if dtype == pl.String:
        text = text.str.strip_chars()
        if notation.decimal == ",":
            plain = ~text.str.contains(".", literal=True)
            text = pl.when(plain).then(text.str.replace(",", ".", literal=True))
    return text.cast(pl.Float64, strict=False)


def labels(column: pl.Series, layout: Layout) -> Labels:
    spellings, codes = _distinct(column.fill_nan(None) if column.dtype.is_float() else column)
    return Labels.of([read_label(text, layout.label_decimal) for text in spellings], codes)


def _distinct(column: pl.Series) -> tuple[list[str], np.ndarray]:
    text = column.cast(pl.String).fill_null("")
    distinct = text.unique()
    return distinct.to_list(), text.cast(pl.Enum(distinct)).to_physical().to_numpy()
