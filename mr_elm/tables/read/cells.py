"""Columns of cells → arrays of numbers or labels."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from mr_elm.elm.rows import Labels
from mr_elm.elm.schema import Schema
from mr_elm.tables.read.meanings import Meanings
from mr_elm.tables.source import Layout, Notation
from mr_elm.tables.words import AMBIGUOUS, is_number

FIRST_ROWS = 256  # of a text column, from which its spellings are guessed


def numbers(
    frame: pl.DataFrame, names: Sequence[str], notation: Notation, schema: Schema | None = None
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """(columns, n) values with NaN for missing; and by column, the rows that hold no number."""
    if not names:
        return np.empty((0, frame.height)), {}
    frame, meanings = frame[list(names)], Meanings(notation, schema)
    parsed, dtypes = frame, set(frame.dtypes)
    if dtypes != {pl.Float64}:
        if not all(map(_casts_to_text, dtypes)):
            frame = pl.DataFrame([c if _casts_to_text(c.dtype) else text(c) for c in frame])
        parsed = frame.with_columns(_parse(dtype, meanings) for dtype in set(frame.dtypes))
    values = parsed.to_numpy(order="fortran", writable=parsed is not frame).T
    wrong = {}
    if parsed is not frame:
        for row, column, result in zip(values, frame, parsed, strict=True):
            if result.null_count() > column.null_count():
                rows = (result.is_null() & column.is_not_null()).arg_true().to_numpy()
                spellings, codes = distinct(column.gather(rows))
                read = [meanings.number(column.name, cell) for cell in spellings]
                row[rows] = np.array(read, np.float64)[codes]
                failed = rows[np.array([value is None for value in read])[codes]]
                if len(failed):
                    wrong[column.name] = failed
    if stand_ins := null_numbers(meanings.nulls):
        values = np.where(np.isin(values, stand_ins), np.nan, values)
    return values, wrong


def null_numbers(nulls: Iterable[str]) -> list[float]:
    """The numbers among the texts that mean missing."""
    return [float(text.replace(",", ".")) for text in nulls if is_number(text)]


def _parse(dtype: pl.DataType, meanings: Meanings) -> pl.Expr:
    """The plain spellings. What this leaves null goes to `Meanings.number`, once a spelling."""
    column = pl.col(dtype)
    if dtype.is_integer() or dtype in (pl.Float64, pl.Boolean, pl.Null):
        return column.cast(pl.Float64)
    # Other types go through text too, to mean what the same cell in a CSV file means.
    cell = column.cast(pl.String)
    if dtype == pl.String:
        cell = cell.str.strip_chars()
        if meanings.doubts_marks:
            cell = pl.when(~cell.str.contains(f"^{AMBIGUOUS}$")).then(cell)
        if meanings.notation.decimal == ",":
            plain = ~cell.str.contains(".", literal=True)
            cell = pl.when(plain).then(cell.str.replace(",", ".", literal=True))
    return cell.cast(pl.Float64, strict=False)


def labels(column: pl.Series, layout: Layout, schema: Schema | None = None) -> Labels:
    meanings, name = Meanings(layout.notation, schema, layout.label_decimal), column.name
    if column.dtype == pl.Binary and not (schema and schema.case):
        column = _printed(column)  # format 1 learned these cells as b'north'
    spellings, codes = distinct(column.fill_nan(None) if column.dtype.is_float() else column)
    return Labels.of([meanings.label(name, cell) for cell in spellings], codes)


def distinct(column: pl.Series) -> tuple[list[str], np.ndarray]:
    """The column's texts, with "" for missing, and the place among them of each row's."""
    if column.dtype.is_integer() and not column.has_nulls():  # only the distinct ones are printed
        values = column.unique().sort()
        return text(values).to_list(), np.searchsorted(values.to_numpy(), column.to_numpy())
    cells = text(column)
    cells = cells.fill_null("") if cells.has_nulls() else cells
    # Where the first rows keep repeating a few texts, they mostly show all, which spares a pass.
    spellings = list(dict.fromkeys(cells.head(FIRST_ROWS).to_list()))
    if len(spellings) > FIRST_ROWS // 8 or (codes := _places(cells, spellings)).has_nulls():
        spellings = cells.unique().to_list()
        codes = _places(cells, spellings)
    return spellings, codes.to_numpy()


def _places(cells: pl.Series, spellings: list[str]) -> pl.Series:
    return cells.cast(pl.Enum(spellings), strict=False).to_physical()


def text(column: pl.Series) -> pl.Series:
    """A column of any type, as the text that a CSV export would hold."""
    with suppress(pl.exceptions.PolarsError):
        return column.cast(pl.String)
    if column.dtype != pl.Binary:
        return _printed(column)  # lists and durations
    cells = [cell if cell is None else cell.decode(errors="backslashreplace") for cell in column]
    return pl.Series(column.name, cells, pl.String)


def undecodable(column: pl.Series) -> np.ndarray:
    """The rows of a column of bytes that are not UTF-8."""
    decoded = text(column).cast(pl.Binary)
    return (decoded != column).fill_null(False).arg_true().to_numpy()


def without_nulls(column: pl.Series, notation: Notation, schema: Schema) -> pl.Series:
    """The column, in which each text that the user has called missing is null."""
    nulls = Meanings(notation, schema).nulls
    if not nulls or column.dtype.is_nested():
        return column
    is_null = text(column).str.strip_chars().is_in(list(nulls))
    return pl.select(pl.when(~is_null).then(column)).to_series()


def _printed(column: pl.Series) -> pl.Series:
    cells = [None if cell is None else str(cell) for cell in column.to_list()]
    return pl.Series(column.name, cells, pl.String)


def _casts_to_text(dtype: pl.DataType) -> bool:
    return not (dtype.is_nested() or dtype in (pl.Binary, pl.Duration))
