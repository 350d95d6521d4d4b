"""Read a delta again, to explain why it is refused or to tell it from a replay."""

from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from itertools import islice

import numpy as np
import polars as pl

from mr_elm.elm.hashing import fingerprints
from mr_elm.elm.spec import Schema, Spec
from mr_elm.errors import MrElmError, plural
from mr_elm.store.ledger import Audit
from mr_elm.tables.detect.columns import ID_NAME
from mr_elm.tables.faults import EXAMPLES, describe
from mr_elm.tables.read.reader import SIGNS, Reader, tables
from mr_elm.tables.read.splits import pieces, splits
from mr_elm.tables.source import Source
from mr_elm.tables.words import read_label

SMALL_BYTES = 2**16  # two larger deltas do not have the same features by chance
SEARCHED_PIECES = 1000  # the files are read again to find examples, up to some gigabytes


def explain(audit: Audit, spec: Spec, sources: list[Source]) -> str:
    wrong = audit.absent + audit.surplus
    lines = [
        f"The delta removes {plural(wrong, 'row')} that the model does not hold, of "
        f"{audit.removing:,} removed in all. The model is unchanged."
    ]
    with suppress(MrElmError):  # the refusal stands even if the files have gone
        lines += islice(_examples(audit.unknown, spec, sources), EXAMPLES)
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


def _examples(unknown: set[int], spec: Spec, sources: list[Source]) -> Iterator[str]:
    reader, keys = Reader(spec.schema), np.array(list(unknown), np.uint64)
    removing = [source for source in sources if source.layout.operation != "insert"]
    apart = (piece for split in splits(removing) for piece in pieces([split], reader.columns))
    for piece in islice(apart, SEARCHED_PIECES):
        for table, blocks in reader.read(piece):
            for block in blocks:
                if SIGNS[block.kind] < 0:
                    found = fingerprints(spec.encoding.encode(block.rows).grid, block.rows)
                    for row in np.flatnonzero(block.chosen)[np.isin(found, keys)].tolist():
                        cells = repr(table.frame.row(row)[:8])[1:-1][:100]
                        yield f"  {describe(table.place(row))}: {cells}"


def identities(schema: Schema, sources: list[Source]) -> str:
    """A hash of the delta's identifier cells, or "" if it has none or is large."""
    left_out = schema.left_out.items()
    names = [name for name, why in left_out if why == "identifier" or ID_NAME.search(name)]
    names = [name for name in names if all(name in source.layout.names for source in sources)]
    if not names or not 0 < sum(source.size for source in sources) <= SMALL_BYTES:
        return ""
    columns = dict.fromkeys(names, False)
    found = (
        table
        for piece in pieces(splits(sources), lambda _: columns)
        for table in tables(piece, columns)
    )
    rows = (row for table in found for row in table.frame[names].cast(pl.String).iter_rows())
    cells = sorted([read_label(cell or "") for cell in row] for row in rows)
    return sha256(repr(cells).encode()).hexdigest()[:8]
