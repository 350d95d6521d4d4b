"""Explain a delta that removes rows which the model does not hold."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from mr_elm.elm.hashing import fingerprints
from mr_elm.elm.spec import Spec
from mr_elm.errors import MrElmError, plural
from mr_elm.store.ledger import Audit
from mr_elm.tables.faults import EXAMPLES, describe
from mr_elm.tables.read.reader import SIGNS, Reader
from mr_elm.tables.read.splits import pieces, splits
from mr_elm.tables.source import Source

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
                    prints = fingerprints(spec.encoding.encode(block.rows).grid, block.rows)
                    for row in np.flatnonzero(block.chosen)[np.isin(prints, keys)].tolist():
                        cells = repr(table.frame.row(row)[:8])[1:-1][:100]
                        yield f"  {describe(table.place(row))}: {cells}"
