"""A fair sample of a table's rows that is the same however the table is split among tasks.

It holds the distinct rows with the lowest hashes, and counts the copies of each.
"""

from base64 import b64decode, b64encode
from dataclasses import dataclass
from typing import Self

import numpy as np

from mr_elm.elm.hashing import fingerprints, mix
from mr_elm.elm.packing import pack, unpack
from mr_elm.elm.rows import Labels, Rows


@dataclass(frozen=True)
class RowSample:
    size: int  # the most distinct rows that it holds
    rows: Rows
    hashes: np.ndarray
    copies: np.ndarray

    @classmethod
    def of(cls, rows: Rows, size: int) -> "RowSample":
        words = mix(rows.numbers.astype(np.float64).view(np.uint64))
        halves = np.vstack([words >> 38, words & (2**26 - 1)])  # as small as numbers on the grid
        hashes = fingerprints(halves.astype(np.float64), rows)
        return _lowest(size, rows, hashes, np.ones(len(rows), np.int64))

    def __add__(self, other: "RowSample") -> "RowSample":
        hashes, copies = np.r_[self.hashes, other.hashes], np.r_[self.copies, other.copies]
        return _lowest(self.size, Rows.join([self.rows, other.rows]), hashes, copies)

    def draw(self, count: int) -> Rows:
        """That many rows, each as often as its copies warrant. A small table is repeated."""
        ends = self.copies.cumsum()
        marks = (np.arange(count) + 0.5) * (ends[-1] / count)
        return self.rows.take(np.searchsorted(ends, marks))

    def dump(self) -> str:
        rows, arrays = self.rows, {"hashes": self.hashes, "copies": self.copies}
        labels = list(rows.categories)
        if isinstance(rows.targets, Labels):
            labels.append(rows.targets)
        elif rows.targets is not None:
            arrays["targets"] = rows.targets
        if rows.weights is not None:
            arrays["weights"] = rows.weights
        codes = np.array([column.codes for column in labels], np.int32).reshape(-1, len(rows))
        header = {"size": self.size, "names": [column.names for column in labels]}
        data = pack(header, {"numbers": rows.numbers, "codes": codes, **arrays})
        return b64encode(b"".join(data)).decode()

    @classmethod
    def parse(cls, text: str) -> Self:
        header, arrays = unpack(b64decode(text))
        labels = list(map(Labels, header["names"], arrays["codes"].astype(np.intp)))
        targets = arrays["targets"] if "targets" in arrays else labels.pop()
        rows = Rows(arrays["numbers"], labels, targets, arrays.get("weights"))
        return cls(header["size"], rows, arrays["hashes"], arrays["copies"])


def _lowest(size: int, rows: Rows, hashes: np.ndarray, copies: np.ndarray) -> RowSample:
    distinct, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
    totals = np.bincount(places, copies).astype(np.int64)
    return RowSample(size, rows.take(firsts[:size]), distinct[:size], totals[:size])
