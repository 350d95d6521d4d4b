"""The sums by which a model knows rows again: of a whole delta, and of each commit of a feed.

A mapper adds them to its counts, so they cross the shuffle as any count does.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl
from isal.isal_zlib import crc32

from mr_elm.elm.hashing import fingerprints, mix
from mr_elm.errors import DataError
from mr_elm.tables import feeds
from mr_elm.tables.faults import describe, quote
from mr_elm.tables.match import unused_columns
from mr_elm.tables.read import cells
from mr_elm.tables.read.reader import SIGNS, Block
from mr_elm.tables.table import Table
from mr_elm.tasks.job import Job

WHOLE = "whole rows"
COMMIT = "commit "  # then its number, a field of `Share`, and the file


class Share(NamedTuple):
    """Sums over the rows that one file has of one commit."""

    check: int = 0
    rows: int = 0
    whole: int = 0
    passed: int = 0  # rows that were left out, because the model has the commit


def signed(job: Job, table: Table, blocks: list[Block], counts: Counter[str]) -> list[Block]:
    """Add the blocks' signatures to `counts`. Gives them without the commits that are held."""
    layout, schema = table.layout, job.spec.schema
    unused = unused_columns(layout.names, schema) if layout.compared else []
    counter = feeds.counter(layout.names, schema) if layout.operation == "changes" else ""
    if not blocks or not (unused or counter):
        return blocks
    words = _hashes(table, unused) if unused else np.zeros(table.frame.height, np.uint64)
    numbers = _commit_numbers(table, counter) if counter else None
    kept = []
    for block in blocks:
        sign, keys = SIGNS[block.kind], _fingerprints(job, block)
        whole = mix(keys + mix(words[block.chosen]))
        counts[WHOLE] += sign * int(whole.sum()) if unused else 0
        if numbers is not None:
            held = np.isin(numbers, job.held_commits)
            distinct, places = np.unique(numbers[block.chosen], return_inverse=True)
            signs = np.full(len(keys), sign)
            terms = signs * keys.view(np.int64), signs, signs * whole.view(np.int64)
            for name, term in zip(Share._fields, (*terms, held[block.chosen]), strict=True):
                totals = np.zeros(len(distinct), np.int64)
                np.add.at(totals, places, term)
                for number, total in zip(distinct.tolist(), totals.tolist(), strict=True):
                    counts[f"{COMMIT}{number} {name} {table.start.uri}"] += total
            rows = block.rows.take(~held[block.chosen])
            block = block._replace(rows=rows, chosen=block.chosen & ~held)
        kept.append(block)
    return kept


def _fingerprints(job: Job, block: Block) -> np.ndarray:
    parts = block.rows.blocks(job.spec.block_rows)
    keys = [fingerprints(job.spec.encoding.encode(rows).grid, rows) for rows in parts]
    return np.concatenate([np.empty(0, np.uint64), *keys])


def _text(column: pl.Expr) -> pl.Expr:
    """One spelling for 7, 7.0 and 7.00, whichever program saved the file."""
    text = column.fill_null("").str.strip_chars()
    return text.str.replace(r"^(-?\d+)(?:\.0*|(\.\d*?)0+)$", "${1}${2}")


def _hashes(table: Table, names: list[str]) -> np.ndarray:
    frame = pl.DataFrame([cells.text(table.frame[name]) for name in names])
    lines = frame.select(pl.concat_str(_text(pl.all()), separator="\x1f")).to_series()
    return np.fromiter(map(crc32, lines.cast(pl.Binary)), np.uint64, len(lines))


def _commit_numbers(table: Table, counter: str) -> np.ndarray:
    text = cells.text(table.frame[counter]).to_frame()
    numbers = text.select(_text(pl.all()).cast(pl.Int64, strict=False)).to_series()
    if numbers.has_nulls():
        place = describe(table.place(numbers.is_null().arg_true()[0]))
        raise DataError(
            f"{place}: column {quote(counter)} has no whole number, so the row's commit is not "
            "known. Export the feed again."
        )
    return numbers.to_numpy()


def shares(counts: Counter[str]) -> dict[int, dict[str, Share]]:
    """What `signed` counted, by the number of the commit and then by file."""
    found: dict[int, dict[str, Share]] = {}
    for key, count in sorted(counts.items()):
        if key.startswith(COMMIT):
            _, number, name, uri = key.split(" ", 3)
            files = found.setdefault(int(number), {})
            value = count % 2**64 if name in ("check", "whole") else count
            files[uri] = files.get(uri, Share())._replace(**{name: value})
    return found
