"""U = HᵀH, V = HᵀT and TᵀT as exact integers: a commutative group under `+`.

An array's first axis holds the digits of its integers. Narrow sums have one int64 digit. Wide
sums have two, worth low + high · 2^LOW_BITS. Either is enough for 10¹² rows.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Self

import numpy as np

from mr_elm.elm.copies import BUCKETS
from mr_elm.elm.packing import Buffers, pack, unpack
from mr_elm.elm.spec import Spec, hash_buffers

LOW_BITS = 48


@dataclass(eq=False)
class Sums:
    """Node 0 is the constant 1, so u₀₀ counts the rows and v₀ counts each class."""

    u: np.ndarray  # (digits, members, cells): the upper triangle, row after row
    v: dict[str, np.ndarray] = field(default_factory=dict)  # column of T → (digits, members, 1+L)
    squares: dict[int, int] = field(default_factory=dict)  # real target → Σt², see `targets`
    check: int = 0  # the sum of the rows' fingerprints, modulo 2⁶⁴
    buckets: np.ndarray = field(default_factory=lambda: np.zeros(BUCKETS, np.int64))  # `copies`

    @classmethod
    def zero(cls, spec: Spec) -> Self:
        layer = spec.layer
        cells = (layer.size + 1) * (layer.size + 2) // 2
        return cls(np.zeros((1 if layer.narrow else 2, layer.members, cells), np.int64))

    @property
    def side(self) -> int:
        """1 + L."""
        return int((2 * self.u.shape[2]) ** 0.5)

    @property
    def rows(self) -> int:
        return int(to_integers(self.u[:, 0, :1])[0])

    @property
    def class_counts(self) -> dict[str, int]:
        classes = ((key[2:], column) for key, column in self.v.items() if key.startswith("c:"))
        return {label: int(to_integers(column[:, 0, :1])[0]) for label, column in classes}

    def column(self, key: str) -> np.ndarray:
        """A column of V, to add to. It starts at zero."""
        if key not in self.v:
            self.v[key] = np.zeros((*self.u.shape[:2], self.side), np.int64)
        return self.v[key]

    def normalise(self) -> Self:
        """Carry, and drop what is zero, so that equal sums have equal bytes."""
        for digits in (self.u, *self.v.values()):
            carry(digits)
        self.v = {key: self.v[key] for key in sorted(self.v) if self.v[key].any()}
        self.squares = {j: square for j, square in sorted(self.squares.items()) if square}
        self.check %= 2**64
        return self

    def __iadd__(self, other: "Sums") -> Self:
        self.u += other.u
        for key, column in other.v.items():
            self.column(key)[:] += column
        for j, square in other.squares.items():
            self.squares[j] = self.squares.get(j, 0) + square
        self.check += other.check
        self.buckets += other.buckets
        return self.normalise()

    def __add__(self, other: "Sums") -> "Sums":
        total = Sums(np.zeros_like(self.u))
        total += self
        total += other
        return total

    def __neg__(self) -> "Sums":
        v = {key: -column for key, column in self.v.items()}
        squares = {j: -square for j, square in self.squares.items()}
        return Sums(-self.u, v, squares, -self.check, -self.buckets).normalise()

    def is_possible(self) -> bool:
        """False if no set of rows has these sums, by the tests that cost nothing."""
        counts = self.class_counts.values()
        diagonal = np.r_[0, np.arange(self.side, 1, -1).cumsum()]
        if self.rows == 0:
            return not (self.u.any() or self.v or self.squares)
        return (
            min(counts, default=1) > 0
            and self.buckets.min() >= 0
            and min(self.squares.values(), default=0) >= 0
            and bool((self.u[-1][:, diagonal] >= 0).all())
        )

    def digest(self, spec: Spec) -> str:
        return hash_buffers(self._pack({"spec": spec.digest}))

    def pack(self) -> Buffers:
        return self._pack({"check": f"{self.check:x}"}, buckets=self.buckets)

    def _pack(self, header: dict[str, str], **more: np.ndarray) -> Buffers:
        v = np.array(list(self.v.values()), np.int64).reshape(-1, *self.u.shape[:2], self.side)
        squares = {str(j): f"{square:x}" for j, square in self.squares.items()}
        return pack(
            {**header, "columns": list(self.v), "squares": squares}, {"u": self.u, "v": v, **more}
        )

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        header, arrays = unpack(data)
        v = dict(zip(header["columns"], arrays["v"].copy(), strict=True))
        squares = {int(j): int(square, 16) for j, square in header["squares"].items()}
        return cls(
            arrays["u"].copy(), v, squares, int(header["check"], 16), arrays["buckets"].copy()
        )


@lru_cache(maxsize=1)
def upper(side: int) -> np.ndarray:
    """The mask that takes a square matrix to the cells of `Sums.u`."""
    return np.arange(side)[:, None] <= np.arange(side)


def carry(digits: np.ndarray) -> np.ndarray:
    """Bring the low digits into [0, 2^LOW_BITS), in place."""
    if len(digits) == 2:
        digits[1] += digits[0] >> LOW_BITS
        digits[0] &= 2**LOW_BITS - 1
    return digits


def to_integers(digits: np.ndarray) -> np.ndarray:
    """Digits → Python integers, in an array of objects."""
    values = digits[0].astype(object)
    return values + (digits[1].astype(object) << LOW_BITS) if len(digits) == 2 else values


def to_floats(digits: np.ndarray) -> np.ndarray:
    """Normalised digits → the nearest float64."""
    values = digits[0].astype(np.float64)
    if len(digits) == 2:
        values += digits[1] * 2.0**LOW_BITS
    return values
