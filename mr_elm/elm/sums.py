"""U = HᵀH, V = HᵀT and TᵀT as exact integers: a commutative group under `+`.

An array's first axis holds the digits of its integers. Narrow sums have one int64 digit. Wide
sums have two, worth low + high · 2^LOW_BITS. Either is enough for 10¹² rows.
Weighted sums, U = HᵀWH and so on, have three, of which the first is a fraction.
"""

from collections import Counter
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Self

import numpy as np

from mr_elm.elm.packing import Buffers, pack, unpack
from mr_elm.elm.spec import WEIGHTED_DIGITS, Spec, hash_buffers

LOW_BITS = 48
ROWS = "rows"  # the side sum that counts weighted rows; "rows c:LABEL" counts those of a class


class Columns(dict[str, np.ndarray]):
    """V, by the key of each column of T. A column is zero until something is added to it."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape  # of a column: (digits, parts, 1 + L)

    def __missing__(self, key: str) -> np.ndarray:
        return self.setdefault(key, np.zeros(self.shape, np.int64))


def zero_u(spec: Spec) -> np.ndarray:
    """(digits, parts, cells): each part's upper triangle, row after row. See `Spec.parts`."""
    digits, parts, order = zero_v(spec).shape
    return np.zeros((digits, parts, order * (order + 1) // 2), np.int64)


def zero_v(spec: Spec) -> Columns:
    return Columns((spec.digits, spec.parts, 1 + spec.layer.size))


@dataclass(eq=False)
class Sums:
    """Node 0 is the constant 1, so u₀₀ is the weight of all the rows, and v₀ that of each class.

    `squares` has each real target's Σt² under its place j, and that of held-out rows under ~j.
    """

    u: np.ndarray
    v: Columns
    squares: Counter[int] = field(default_factory=Counter)  # in the unit of `Targets.squares`
    check: int = 0  # the sum of the rows' fingerprints, modulo 2⁶⁴
    side: dict[str, np.ndarray] = field(default_factory=dict)  # see `side`

    @classmethod
    def zero(cls, spec: Spec) -> Self:
        return cls(zero_u(spec), zero_v(spec))

    @property
    def order(self) -> int:
        """The rows of U: 1 + L."""
        return self.v.shape[2]

    @property
    def weighted(self) -> bool:
        return len(self.u) == WEIGHTED_DIGITS

    @property
    def weight(self) -> float:
        """Of all the rows. Unless they are weighted, it is their number."""
        return float(to_floats(self.u[:, 0, :1])[0])

    @property
    def rows(self) -> int:
        return self._count(ROWS, self.u)

    @property
    def class_counts(self) -> dict[str, int]:
        """The rows of each class. One whose rows all weigh 0 is no class of the model."""
        classes = ((key, column) for key, column in self.v.items() if key.startswith("c:"))
        return {key[2:]: self._count(f"{ROWS} {key}", column) for key, column in classes}

    def _count(self, name: str, digits: np.ndarray) -> int:
        if self.weighted:
            return int(np.sum(self.side.get(name, 0)))
        return int(to_integers(digits[:, 0, :1])[0])

    def add_side(self, side: Mapping[str, np.ndarray], add: np.ufunc = np.add) -> None:
        for name, counts in side.items():
            self.side[name] = add(self.side.get(name, 0), counts, dtype=np.int64)

    def normalise(self) -> Self:
        """Carry, and drop what is zero, so that equal sums have equal bytes."""
        for digits in (self.u, *self.v.values()):
            carry(digits)
        for named in (self.v, self.side):
            for key in sorted(named):  # each is taken out and put back, which sorts them in place
                if (values := named.pop(key)).any():
                    named[key] = values
        self.squares = Counter({j: square for j, square in sorted(self.squares.items()) if square})
        self.check %= 2**64
        return self

    def _combine(self, other: "Sums", sign: int) -> Self:
        add = np.add if sign > 0 else np.subtract
        add(self.u, other.u, out=self.u)
        for key, column in other.v.items():
            add(self.v[key], column, out=self.v[key])
        self.squares.update({j: sign * square for j, square in other.squares.items()})
        self.check += sign * other.check
        self.add_side(other.side, add)
        return self.normalise()

    def __iadd__(self, other: "Sums") -> Self:
        return self._combine(other, 1)

    def __isub__(self, other: "Sums") -> Self:
        return self._combine(other, -1)

    def __add__(self, other: "Sums") -> "Sums":
        return deepcopy(self)._combine(other, 1)

    def __neg__(self) -> "Sums":
        return Sums(np.zeros_like(self.u), Columns(self.v.shape))._combine(self, -1)

    def is_possible(self) -> bool:
        """False if no set of rows has these sums, by the tests that cost nothing."""
        counts = self.class_counts.values()
        diagonal = np.r_[0, np.arange(self.order, 1, -1).cumsum()]
        if self.rows == 0:
            return not (self.u.any() or self.v or self.squares)
        return (
            min(self.rows, *counts, 1) > 0
            and self.side.get("buckets", np.zeros(1)).min() >= 0
            and min(self.squares.values(), default=0) >= 0
            and bool((self.u[-1][:, diagonal] >= 0).all())
        )

    def digest(self, spec: Spec) -> str:
        return hash_buffers(self._pack({"spec": spec.digest}))

    def pack(self) -> Buffers:
        return self._pack({"check": f"{self.check:x}"}, **self.side)

    def _pack(self, header: dict[str, str], **more: np.ndarray) -> Buffers:
        v = np.array(list(self.v.values()), np.int64).reshape(-1, *self.v.shape)
        squares = {str(j): f"{square:x}" for j, square in self.squares.items()}
        return pack(
            {**header, "columns": list(self.v), "squares": squares}, {"u": self.u, "v": v, **more}
        )

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        header, arrays = unpack(data)
        u, stacked = arrays.pop("u").copy(), arrays.pop("v").copy()
        v = Columns(stacked.shape[1:])
        v.update(zip(header["columns"], stacked, strict=True))
        squares = Counter({int(j): int(square, 16) for j, square in header["squares"].items()})
        return cls(u, v, squares, int(header["check"], 16), arrays)


@lru_cache(maxsize=1)
def upper(order: int) -> np.ndarray:
    """The mask that takes a square matrix to the cells of `Sums.u`."""
    return np.arange(order)[:, None] <= np.arange(order)


def carry(digits: np.ndarray) -> np.ndarray:
    """Bring the low digits into [0, 2^LOW_BITS), in place."""
    for place in range(len(digits) - 1):
        digits[place + 1] += digits[place] >> LOW_BITS
        digits[place] &= 2**LOW_BITS - 1
    return digits


def to_integers(digits: np.ndarray) -> np.ndarray:
    """Digits → Python integers, in an array of objects. They count the lowest digit's steps."""
    values = digits[-1].astype(object)
    for digit in digits[-2::-1]:
        values = (values << LOW_BITS) + digit.astype(object)
    return values


def lowest_step(digits: np.ndarray) -> float:
    """What 1 in the lowest digit is worth."""
    return 2.0**-LOW_BITS if len(digits) == WEIGHTED_DIGITS else 1.0


def to_floats(digits: np.ndarray) -> np.ndarray:
    """Normalised digits → the nearest float64."""
    values = digits[-1].astype(np.float64)
    for digit in digits[-2::-1]:
        values *= 2.0**LOW_BITS
        values += digit
    if len(digits) == WEIGHTED_DIGITS:
        values *= lowest_step(digits)
    return values
