"""The arithmetic of Algorithm 1's mapper: add rows to u and v, a block at a time."""

from collections.abc import Callable

import numpy as np

from mr_elm.elm import kernels, targets
from mr_elm.elm.copies import bucket_counts
from mr_elm.elm.hashing import fingerprints
from mr_elm.elm.rows import Labels, Rows
from mr_elm.elm.spec import Spec
from mr_elm.elm.sums import Sums, upper
from mr_elm.elm.tally import Counts

CARRY_EVERY = 512  # blocks, each of which adds at most 2⁵³ to an int64 digit


def block_rows(spec: Spec) -> int:
    """The rows in one product: as many as are exact, unless the inputs would be too large."""
    return min(kernels.BLOCK, max(2**23 // spec.encoding.width, 512))


def _keep_freed_memory() -> None:
    """glibc hands freed memory back unless it has seen a larger block freed, so show it one.

    Otherwise each block's temporaries are faulted in afresh, which can double their cost.
    """
    np.empty(31 * 2**20, np.uint8)


class Accumulator:
    """Sums over the rows added with sign +1, less those added with sign −1.

    `record` is given each block's fingerprints, for the ledger.
    """

    def __init__(self, spec: Spec, record: Callable[[Counts], None] | None = None) -> None:
        self.spec = spec
        self.clipped = 0  # cells of added rows that lay beyond the encoding's range
        self._record = record
        self._sums = Sums.zero(spec)
        self._kernel = kernels.fastest(spec.layer.narrow)
        self._block_rows = block_rows(spec)
        self._blocks = 0
        _keep_freed_memory()
        self._waiting: dict[int, list[Rows]] = {1: [], -1: []}
        self._waiting_rows = {1: 0, -1: 0}

    def add(self, rows: Rows, sign: int = 1) -> None:
        """Small blocks wait for more, since a product has a cost of L² whatever its length."""
        self._waiting[sign].append(rows)
        self._waiting_rows[sign] += len(rows)
        if self._waiting_rows[sign] >= self._block_rows // 2 or len(self._waiting[sign]) >= 1024:
            self._flush(sign)

    def finish(self) -> Sums:
        self._flush(1)
        self._flush(-1)
        return self._sums.normalise()

    def _flush(self, sign: int) -> None:
        waiting, self._waiting[sign], self._waiting_rows[sign] = self._waiting[sign], [], 0
        if waiting:
            for block in Rows.join(waiting).blocks(self._block_rows):
                self._add_block(block, sign)

    def _add_block(self, rows: Rows, sign: int) -> None:
        sums, add = self._sums, np.add if sign > 0 else np.subtract
        inputs = self.spec.encoding.encode(rows)
        keys, t = self._target_columns(rows, sign)
        for member, h in enumerate(self.spec.layer.hidden(inputs)):
            u = sums.u[0, member]
            add(u, self._kernel.gram(h)[upper(len(h))], out=u, dtype=np.int64, casting="unsafe")
            if keys:
                v = self._kernel.cross(h, t).T.astype(np.int64, order="C") * sign
                for key, column in zip(keys, v, strict=True):
                    sums.column(key)[0, member] += column
        if isinstance(rows.targets, Labels):
            targets.check_class_count(len(sums.v))
        prints = fingerprints(inputs.grid, rows)
        sums.check += sign * int(prints.sum())
        add(sums.buckets, bucket_counts(prints), out=sums.buckets)
        if self._record:
            self._record(Counts.each(prints, sign))
        self.clipped += inputs.clipped if sign > 0 else 0
        self._blocks += 1
        if self._blocks % CARRY_EVERY == 0:
            sums.normalise()

    def _target_columns(self, rows: Rows, sign: int) -> tuple[list[str], np.ndarray]:
        """Tᵀ and its keys. A real target's squares are added on the way."""
        layer = self.spec.layer
        if isinstance(rows.targets, Labels):
            return targets.class_columns(rows.targets, layer.dtype)
        if rows.targets is None:
            raise TypeError("rows without targets cannot be learned")
        bits = targets.LIMB_BITS[layer.precision]
        keys, columns, squares = targets.real_columns(rows.targets, bits, layer.dtype)
        for j, square in enumerate(squares):
            self._sums.squares[j] = self._sums.squares.get(j, 0) + sign * square
        return keys, columns
