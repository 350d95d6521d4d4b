"""Arrays, sparse matrices and data frames → the model's typed rows."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from mr_elm.elm.rows import Index, Rows
from mr_elm.elm.spec import Schema
from mr_elm.errors import DataError
from mr_elm.tables.detect.column import read_columns
from mr_elm.tables.detect.columns import with_features
from mr_elm.tables.detect.kinds import INDEX_NAME
from mr_elm.tables.detect.notation import with_notation
from mr_elm.tables.forks import refuse_if_forked
from mr_elm.tables.match import matched, positional
from mr_elm.tables.read.cells import text
from mr_elm.tables.read.convert import convert, good_rows
from mr_elm.tables.read.parquet import plain
from mr_elm.tables.source import Layout, Place
from mr_elm.tables.table import Table

_START = Place("X", unit="row")


class Features:
    """A table in memory. It is converted a block at a time, so it is never copied whole."""

    def __init__(self, X: Any) -> None:
        self.names: tuple[str, ...] | None = None
        self._categorical: set[int] = set()
        if not (isinstance(X, np.ndarray | list | tuple) or hasattr(X, "tocsr")):
            refuse_if_forked()
        if isinstance(X, pl.LazyFrame) or hasattr(X, "column_names"):  # the second is Arrow's
            X = X.collect() if isinstance(X, pl.LazyFrame) else pl.DataFrame(X)
        if isinstance(X, np.ma.MaskedArray):
            X = np.where(X.mask, np.nan, X.data)
        if isinstance(X, Mapping) and not hasattr(X, "tocsr"):  # of columns
            if len(set(map(len, X.values()))) > 1:
                raise DataError("The columns of X differ in length.")
            X = pl.DataFrame({str(k): _series(np.fromiter(v, object)) for k, v in X.items()})
        if hasattr(X, "columns"):
            if all(isinstance(name, str) for name in X.columns):
                self.names = tuple(X.columns)
            X = self._frame(X)
        elif hasattr(X, "tocsr"):
            X = X.tocsr()
        else:
            X = np.asarray(X, object if _has_text(X) else None)
            if X.ndim == 2 and X.dtype.kind in "OUS":
                X = self._frame(X)
        if len(X.shape) != 2:
            raise DataError("X must have 2 dimensions. Reshape your data into rows and columns.")
        if not isinstance(X, pl.DataFrame) and X.dtype.kind not in "biuf":
            raise DataError("X must hold real numbers or text. Complex data not supported.")
        self._data = X
        self.height, self.width = X.shape

    @classmethod
    def joined(cls, parts: Sequence["Features"], schema: Schema) -> "Features":
        """A copy of all their rows, under the model's names. A column that one lacks is empty."""
        frames = [part._named(schema) for part in parts]
        columns = []
        for name in schema.inputs:
            pieces = [frame[name] for frame in frames]
            types = {piece.dtype for piece in pieces if piece.count()} or {pieces[0].dtype}
            if len(types) == 1 or all(dtype.is_numeric() for dtype in types):
                dtype = types.pop() if len(types) == 1 else pl.Float64()
                pieces = [p.cast(dtype) if p.count() else _empty(p, dtype) for p in pieces]
            else:
                pieces = list(map(text, pieces))
            column = pl.concat(pieces)
            columns.append(column.gather(np.arange(len(column))))
        whole = cls(pl.DataFrame(columns))
        whole._categorical = parts[0]._categorical
        return whole

    def _named(self, schema: Schema) -> pl.DataFrame:
        frame = self._data
        if not self.is_frame:
            array = frame if isinstance(frame, np.ndarray) else frame.toarray()
            frame = pl.DataFrame(array.astype(np.float64), orient="row")
        names = match_columns(self.names, self.width, schema)[0].names
        given = dict(zip(names, frame.get_columns(), strict=True))
        nothing = pl.Series([None] * self.height)
        return pl.DataFrame({name: given.get(name, nothing) for name in schema.inputs})

    @property
    def is_frame(self) -> bool:
        return isinstance(self._data, pl.DataFrame)

    @property
    def has_empty_column(self) -> bool:
        return self.is_frame and any(not column.count() for column in self._data)

    def _frame(self, X: Any) -> pl.DataFrame:
        refuse_if_forked()
        if isinstance(X, pl.DataFrame):
            columns = X.get_columns()
        else:
            given = X.T if isinstance(X, np.ndarray) else (X.iloc[:, i] for i in range(X.shape[1]))
            columns = [_series(column) for column in given]
        self._categorical = {
            i for i, c in enumerate(columns) if c.dtype in (pl.Categorical, pl.Enum)
        }
        self._categorical |= {
            i for i, t in enumerate(getattr(X, "dtypes", ())) if str(t) == "category"
        }
        columns = list(map(plain, columns))
        return pl.DataFrame(list(map(pl.Series.alias, columns, positional(len(columns)))))

    def schema(self, rules: Schema, sample: Index) -> Schema:
        """The rules, with each column's kind. No column of numbers is taken for an identifier."""
        inputs = rules.inputs
        if not isinstance(self._data, pl.DataFrame):
            return rules.with_kinds(dict.fromkeys(inputs, "number"))
        frame = self._data[sample].clone()
        frame.columns = list(inputs)
        tables = [Table(Layout("frame", inputs), frame, _START)]
        rules = with_notation(rules, tables)
        empty = [c.name for c in frame if c.dtype == pl.String and not c.count()]
        kinds = dict.fromkeys([*empty, *(inputs[i] for i in self._categorical)], "category")
        kinds |= {name: "row index" for name in inputs if not name or INDEX_NAME.fullmatch(name)}
        return with_features(rules, read_columns(inputs, tables, rules), kinds, alone=True)

    def rows(self, schema: Schema, index: Index) -> Rows:
        """The chosen rows' features."""
        layout, places = match_columns(self.names, self.width, schema)
        block = (
            self._data if isinstance(index, slice) and index == slice(None) else self._data[index]
        )
        if not isinstance(block, pl.DataFrame):
            block = block if isinstance(block, np.ndarray) else block.toarray()
            if not (schema.categories or schema.derived or schema.nulls):
                return Rows(block.T[places])
            refuse_if_forked()
            block = pl.DataFrame(block.astype(np.float64), positional(self.width), orient="row")
        frame = block[:, places.tolist()]
        frame.columns = list(schema.features)
        lines = np.arange(*index.indices(self.height)) if isinstance(index, slice) else index
        table = Table(layout, frame, _START, lines)
        rows, faults = convert(table, schema)
        if faults:
            good_rows(table, faults)
            raise DataError(table.bad.lines()[0])
        return rows


@lru_cache(maxsize=16)
def match_columns(
    given: tuple[str, ...] | None, width: int, schema: Schema
) -> tuple[Layout, np.ndarray]:
    """The layout of X under the model's names, and the place in X of each of its features."""
    layout = Layout("frame", given or positional(width), named=bool(given), operation="predict")
    layout = matched("X", layout, schema)
    places = {name: place for place, name in enumerate(layout.names)}
    return layout, np.array([places[name] for name in schema.features], np.intp)


def _empty(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    return pl.Series(column.name, [None] * len(column), dtype)


def _has_text(X: Any) -> bool:
    """NumPy would turn the numbers in a list of mixed rows into text, and None into "None"."""
    return isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US"


def _series(column: Any) -> pl.Series:
    """A column of NumPy or pandas. Python objects of any types are taken as the text they print."""
    if hasattr(column, "sparse"):
        column = column.sparse.to_dense()
    if hasattr(column, "cat") and column.cat.categories.dtype == object:
        column = column.astype(object)
    if getattr(column.dtype, "tz", None):  # polars refuses a zone that is only an offset
        column = column.dt.tz_convert("UTC")
    if column.dtype != object:
        return pl.Series(column)
    missing = column.isna() if hasattr(column, "isna") else map(is_missing, column)
    cells = [None if gone else cell for cell, gone in zip(column, missing, strict=True)]
    if any(isinstance(cell, dict | set | complex) for cell in cells):
        raise TypeError("Each cell of the argument must be a string or a real number.")
    types = set(map(type, cells)) - {type(None)}
    if types and (types <= {list, tuple, np.ndarray} or types == {bytes}):
        import pyarrow

        return pl.Series(pyarrow.array(cells))
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def is_missing(cell: Any) -> bool:
    return cell is None or (not isinstance(cell, str) and str(cell) in ("nan", "<NA>", "NaT"))
