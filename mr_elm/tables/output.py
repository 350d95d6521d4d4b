"""Frames → CSV or Parquet."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np
import polars as pl

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_SIGNED_NUMBER = r"^\s*[-+](\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*$"


def is_parquet(uri: str) -> bool:
    return uri.lower().rstrip("/").endswith(".parquet")


def with_gaps(frame: pl.DataFrame, filled: np.ndarray) -> pl.DataFrame:
    """The frame's rows in the places that are `filled`, and rows of nulls in the others."""
    if filled.all():
        return frame
    places = pl.Series(np.cumsum(filled) - 1).scatter(np.flatnonzero(~filled), None)
    return frame.select(pl.all().gather(places))


@dataclass(frozen=True)
class FrameWriter:
    """Writes frames that have the columns of `empty`. Threads may call `encode` at once."""

    empty: pl.DataFrame
    parquet: bool
    raw: bool
    types: dict[str, Any] = field(default_factory=dict)  # in Parquet, these columns' Arrow types

    @cached_property
    def _schema(self) -> Any:
        import pyarrow

        columns = self.empty.to_arrow().schema
        return pyarrow.schema({c.name: self.types.get(c.name, c.type) for c in columns})

    def encode(self, frame: Any) -> Any:
        """The frame is polars' or Arrow's."""
        if not self.parquet:
            return _csv_bytes(pl.DataFrame(frame), self.raw)
        import pyarrow

        table = frame.to_arrow() if isinstance(frame, pl.DataFrame) else pyarrow.table(frame)
        return table.cast(self._schema)

    def write(self, stream: BinaryIO, encoded: Iterator[Any]) -> None:
        if self.parquet:
            from pyarrow.parquet import ParquetWriter

            with ParquetWriter(stream, self._schema) as writer:
                for table in encoded:
                    writer.write_table(table)
        else:
            first = next(encoded, b"")  # input that is refused at once leaves no header behind
            stream.write(_csv_bytes(self.empty, self.raw, header=True) + first)
            for data in encoded:
                stream.write(data)
            stream.flush()


def _csv_bytes(frame: pl.DataFrame, raw: bool, header: bool = False) -> bytes:
    """Unless `raw`, text that a spreadsheet would run as a formula gets an apostrophe before it."""
    if not raw:
        frame = pl.DataFrame([_as_text(c) if c.dtype == pl.String else c for c in frame])
        if header:
            frame.columns = _as_text(pl.Series(frame.columns)).to_list()
    buffer = io.BytesIO()
    empty = '""' if frame.width == 1 else ""  # most readers would pass over a blank line
    frame.write_csv(buffer, include_header=header, null_value=empty)
    return buffer.getvalue()


def _as_text(column: pl.Series) -> pl.Series:
    risky = column.str.contains(_FORMULA)
    if not risky.any():
        return column
    risky &= ~column.str.contains(_SIGNED_NUMBER)
    return ("'" + column).zip_with(risky.fill_null(False), column).alias(column.name)
