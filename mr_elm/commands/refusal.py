"""Read a delta again, to explain why it is refused."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from mr_elm.elm.hashing import fingerprints
from mr_elm.elm.spec import Schema, Spec
from mr_elm.errors import MrElmError, plural
from mr_elm.report.grids import cell
from mr_elm.store.ledger import Audit
from mr_elm.tables.detect.kinds import ID_NAME
from mr_elm.tables.faults import EXAMPLES, describe, quote
from mr_elm.tables.read.reader import SIGNS, Reader
from mr_elm.tables.read.splits import pieces, splits
from mr_elm.tables.source import Source
from mr_elm.tables.table import Table

SHOWN_CELLS = 8
SEARCHED_PIECES = 1000  # the files are read again to find examples, up to some gigabytes


def explain(audit: Audit, spec: Spec, sources: list[Source]) -> str:
    wrong = audit.absent + audit.surplus
    lines = [
        f"The delta removes {plural(wrong, 'row')} that the model does not hold, of "
        f"{audit.removing:,} removed in all. The model is unchanged."
    ]
    with suppress(MrElmError):  # the refusal stands even if the files have gone
        lines += islice(find_rows(audit.unknown, spec, sources, -1), EXAMPLES)
    if audit.surplus:
        lines.append(
            f"Likely cause: the delta lists a row more often than it was learned, or two of its "
            f"files overlap ({audit.surplus:,} too many copies)."
        )
    if audit.absent:
        lines.append(
            "Likely cause: the rows were exported with other rounding or values than those "
            "learned, or were expired or corrected already, or were never inserted. Remove rows "
            "exactly as they were learned."
        )
    return "\n".join(lines)


def find_rows(unknown: set[int], spec: Spec, sources: list[Source], sign: int) -> Iterator[str]:
    """A line for each row that has one of these fingerprints, and is added (1) or removed (−1)."""
    reader = Reader(spec.schema, _identifiers(spec.schema))
    keys = np.array(list(unknown), np.uint64)
    searched = [source for source in sources if sign > 0 or source.layout.operation != "insert"]
    apart = (piece for split in splits(searched) for piece in pieces([split], reader.columns))
    for piece in islice(apart, SEARCHED_PIECES):
        for table, blocks in reader.read(piece):
            for block in blocks:
                if SIGNS[block.kind] == sign:
                    found = fingerprints(spec.encoding.encode(block.rows).grid, block.rows)
                    for row in np.flatnonzero(block.chosen)[np.isin(found, keys)].tolist():
                        yield f"  {describe(table.place(row))}: {_cells(table, row, reader.keep)}"


def _identifiers(schema: Schema) -> list[str]:
    """The unused columns by which a user would know a row, the likeliest first."""
    unused = schema.left_out
    return sorted(unused, key=lambda n: not (unused[n] == "identifier" or ID_NAME.search(n)))[:2]


def _cells(table: Table, row: int, first: Sequence[str]) -> str:
    cells = table.frame.row(row, named=True)
    names = sorted(cells, key=lambda name: name not in first)
    shown = [f"{cell(name)}={_value(cells[name])}" for name in names[:SHOWN_CELLS]]
    return ", ".join([*shown, "…"] if len(names) > SHOWN_CELLS else shown)


def _value(value: object) -> str:
    return quote(value) if isinstance(value, str) else "" if value is None else str(value)
