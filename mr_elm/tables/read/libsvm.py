"""LIBSVM text, `label index:value …`, → tables. A feature that is not listed is 0."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from mr_elm.tables.faults import BadRows, quote
from mr_elm.tables.read.delimited import decode
from mr_elm.tables.read.records import tidy
from mr_elm.tables.read.structure import line_ends
from mr_elm.tables.source import WHITESPACE, Chunk, Dialect
from mr_elm.tables.table import Table

TABLE_CELLS = 2**22  # a short line may stand for many zeros, so a chunk makes several tables


def index_range(chunk: Chunk) -> tuple[int, int]:
    """The lowest and highest index, or (1, 0) if there is none."""
    indexes = _pairs(_rows(chunk))["index"].drop_nulls().to_numpy()
    return int(indexes.min(initial=1)), int(indexes.max(initial=0))


def parse(chunk: Chunk) -> Iterator[Table]:
    rows = _rows(chunk)
    for part in rows.iter_slices(max(TABLE_CELLS // len(chunk.layout.names), 1)):
        yield _table(chunk, part)


def _rows(chunk: Chunk) -> pl.DataFrame:
    line_ends(chunk)
    text = decode(chunk._replace(data=tidy(chunk.data, Dialect(WHITESPACE, False))))
    lines = pl.DataFrame({"text": text.splitlines()}, {"text": pl.String}).with_row_index("line")
    if "#" in text or "qid:" in text:
        bare = pl.col("text").str.replace_all(r"#.*| qid:\S+", "").str.strip_chars()
        lines = lines.with_columns(bare)
    return lines.filter(pl.col("text") != "").with_columns(pl.col("text").str.split(" "))


def _pairs(rows: pl.DataFrame) -> pl.DataFrame:
    words = rows.select(pl.col("text").list.slice(1)).with_row_index("row").explode("text")
    halves = pl.col("text").str.splitn(":", 2).struct
    return words.drop_nulls().with_columns(
        index=halves[0].cast(pl.UInt32, strict=False),
        value=halves[1].cast(pl.Float64, strict=False),
    )


def _table(chunk: Chunk, rows: pl.DataFrame) -> Table:
    layout, pairs = chunk.layout, _pairs(rows)
    label, *features = layout.names
    row, lines = pairs["row"].to_numpy(), rows["line"].to_numpy()
    column = pairs["index"].cast(pl.Int64).fill_null(-1).to_numpy() - layout.first_index
    beyond = column >= len(features)
    causes = {
        "is not an index:value pair": (
            pairs["index"].is_null() | pairs["value"].is_null()
        ).to_numpy(),
        "is out of order: indexes must rise": np.r_[
            False, (np.diff(row) == 0) & (np.diff(column) <= 0)
        ],
        f"has an index outside the model's {layout.first_index} to "
        f"{layout.first_index + len(features) - 1}": (column < 0)
        | (beyond & (layout.operation not in ("predict", "evaluate"))),
    }
    bad, good = BadRows(), np.ones(rows.height, bool)
    for cause, mask in causes.items():
        for i in np.flatnonzero(mask[: len(row)]):
            if good[row[i]]:
                good[row[i]] = False
                bad.note(
                    chunk.place.after(lines[row[i]]), f"{quote(pairs['text'][int(i)])} {cause}"
                )
    values, used = np.zeros((len(features), rows.height)), good[row] & ~beyond
    values[column[used], row[used]] = pairs["value"].to_numpy()[used]
    frame = pl.DataFrame(
        [rows["text"].list.first().alias(label), *map(pl.Series, features, values)]
    )
    frame = frame.filter(good) if bad.count else frame
    return Table(layout, frame, chunk.place, lines[good], bad, dropped=lines[~good].tolist())
