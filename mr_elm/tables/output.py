"""Frames → CSV or Parquet."""

import io
from collections.abc import Iterable
from typing import BinaryIO

import polars as pl

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_SIGNED_NUMBER = r"^\s*[-+](\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*$"


def is_parquet(uri: str) -> bool:
    return uri.lower().rstrip("/").endswith(".parquet")


def csv_bytes(frame: pl.DataFrame, raw: bool, header: bool = False) -> bytes:
    """Unless `raw`, text that a spreadsheet would run as a formula gets an apostrophe before it."""
    if not raw:
        frame = pl.DataFrame([_as_text(c) if c.dtype == pl.String else c for c in frame])
        if header:
            frame.columns = _as_text(pl.Series(frame.columns)).to_list()
    buffer = io.BytesIO()
    frame.write_csv(buffer, include_header=header)
    return buffer.getvalue()


def _as_text(column: pl.Series) -> pl.Series:
    risky = column.str.contains(_FORMULA)
    if not risky.any():
        return column
    risky &= ~column.str.contains(_SIGNED_NUMBER)
    return ("'" + column).zip_with(risky.fill_null(False), column).alias(column.name)


def write_parquet(stream: BinaryIO, empty: pl.DataFrame, frames: Iterable[pl.DataFrame]) -> None:
    from pyarrow.parquet import ParquetWriter

    with ParquetWriter(stream, empty.to_arrow().schema) as writer:
        for frame in frames:
            writer.write_table(frame.to_arrow())
