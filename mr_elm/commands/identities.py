"""Tell a replay from another small delta whose rows differ only in their identifiers."""

from hashlib import sha256

import polars as pl

from mr_elm.elm.spec import Schema
from mr_elm.tables.detect.columns import ID_NAME
from mr_elm.tables.read.reader import tables
from mr_elm.tables.read.splits import pieces, splits
from mr_elm.tables.source import Source
from mr_elm.tables.words import read_label

SMALL_BYTES = 2**16  # two larger deltas do not have the same features by chance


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
