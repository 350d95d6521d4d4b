"""A piece of a file → blocks of typed rows, each with what is to be done with it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mr_elm.elm.rows import Rows
from mr_elm.elm.spec import Schema
from mr_elm.errors import DataError
from mr_elm.tables import feeds
from mr_elm.tables.faults import BadRows
from mr_elm.tables.match import corrections, unused_columns
from mr_elm.tables.read import delimited, json_lines, libsvm, row_changes, views
from mr_elm.tables.read.chunks import count_lines, shortened
from mr_elm.tables.read.convert import convert, good_rows
from mr_elm.tables.read.splits import Piece
from mr_elm.tables.source import Chunk, Layout
from mr_elm.tables.table import Columns, Table

# "old" and "new" are the two halves of a correction.
SIGNS = {"insert": 1, "expire": -1, "old": -1, "new": 1}


class Block(NamedTuple):
    kind: str  # a key of SIGNS, or "predict" or "evaluate"
    rows: Rows
    chosen: np.ndarray  # the mask of the table's rows that it holds
    marked: int  # rows of this kind in the table, the bad ones included


@dataclass(frozen=True)
class Reader:
    """`keep` names columns that are wanted as text, beside the model's."""

    schema: Schema
    keep: Sequence[str] = ()

    def columns(self, layout: Layout) -> Columns:
        schema = self.schema
        columns = {schema.source(name): name not in schema.derived for name in schema.numbers}
        columns |= dict.fromkeys(schema.categories, False)
        if layout.operation != "predict":
            real = schema.task != "classify"
            columns |= {name: real and name not in schema.derived for name in schema.targets}
            if schema.weight and schema.weight in layout.names:
                columns[schema.weight] = True
        if layout.operation == "correct":
            changed = corrections(layout.names, schema)
            columns |= {new: columns[old] for old, new in changed.items() if old in columns}
        if layout.operation not in ("predict", "evaluate"):
            texts = [*feeds.mark_columns(layout.names, schema), feeds.counter(layout.names, schema)]
            texts += unused_columns(layout.names, schema) if layout.compared else []
            columns |= {name: False for name in texts if name}
        return columns | dict.fromkeys(self.keep, False)

    def read(self, piece: Piece) -> Iterator[tuple[Table, list[Block]]]:
        """Each table's `bad` holds the rows that its blocks leave out."""
        results = map(self._typed, tables(piece, self.columns(piece.layout)))
        if isinstance(piece, Table) or not piece.parts:
            yield from results
            return
        with suppress(DataError):
            found = []
            for table, blocks in results:
                if table.bad.count:
                    break
                found.append((table, blocks))
            else:
                yield from found
                return
        for part in piece.parts:  # only the parts know which file and line a fault is in
            yield from self.read(part)

    def _typed(self, table: Table) -> tuple[Table, list[Block]]:
        blocks = self._blocks(table)
        if table.layout.view and table.layout.view.learned:
            table.bad = BadRows()
        return table, blocks

    def _blocks(self, table: Table) -> list[Block]:
        operation, height = table.layout.operation, table.frame.height
        if not height:
            return []
        kinds = row_changes.change_kinds(table, self.schema) if operation == "changes" else {}
        if operation in ("insert", "expire", "correct"):
            row_changes.refuse_marked(table, self.schema)
        rows, faults = convert(table, self.schema)
        good = good_rows(table, faults)
        if operation == "changes":
            return [
                _block(kind, rows, good & mask, int(mask.sum())) for kind, mask in kinds.items()
            ]
        if operation != "correct":
            return [_block(operation, rows, good, height)]
        table = row_changes.with_new_values(table, self.schema)
        new, faults = convert(table, self.schema, corrections(table.layout.names, self.schema))
        good &= good_rows(table, faults, counted=~good)
        return [_block("old", rows, good, height), _block("new", new, good, height)]


def tables(piece: Piece, columns: Columns) -> Iterator[Table]:
    if isinstance(piece, Table):
        yield piece
    elif piece.layout.view:
        stored = piece._replace(layout=views.stored_layout(piece.layout))
        for table in tables(stored, views.stored_columns(piece.layout, columns, piece.place.uri)):
            yield views.shown(table, piece.layout, columns)
    elif _is_blank(piece):
        table = Table.without_rows(piece.layout, piece.place)
        table.empty = count_lines(piece.data)
        yield table
    else:
        for chunk in shortened(piece):
            yield from _parsed(chunk, columns)


def _is_blank(chunk: Chunk) -> bool:
    """Whether it has no row. In a prediction, a row of empty cells counts, and has a separator."""
    layout, filler = chunk.layout, b" \r\n"
    if layout.format == "delimited" and layout.operation != "predict":
        filler += layout.dialect.separator.encode()
    parts = (chunk.data[:256], chunk.data)  # the first nearly always settles it
    return len(layout.names) > 1 and not any(part.translate(None, filler) for part in parts)


def _parsed(chunk: Chunk, columns: Columns) -> Iterator[Table]:
    if chunk.layout.format == "libsvm":
        yield from libsvm.parse(chunk)
    elif chunk.layout.format == "jsonl":
        yield json_lines.parse(chunk, columns)
    else:
        yield delimited.parse(chunk, columns)


def _block(kind: str, rows: Rows, chosen: np.ndarray, marked: int) -> Block:
    return Block(kind, rows if chosen.all() else rows.take(chosen), chosen, marked)
