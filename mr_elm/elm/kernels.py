"""Exact products of integer matrices. Every kernel gives the same integers.

Operands are (vectors, n), with n at most BLOCK, or LONG_BLOCK for int8.
`gram` fills at least the upper triangle.
"""

from functools import cache
from typing import Any

import numkong
import numpy as np

BLOCK = 8192  # 8192 · (2²⁰)² = 2⁵³, the last integer up to which float64 has no gaps
LONG_BLOCK = 2**15  # 2¹⁵ · 127² fits int32
INT8_DEPTH = 4096  # longer vectors fall out of the first cache, and a third of the speed with them
PACKED_VECTORS, PACKED_CELLS = 64, 2**17  # of the right operand at a time, likewise
FEWEST_BITS = 256  # fewer vectors of bits do not repay a product of their own
FLOAT32_BLOCK = 1024  # 1024 · 127² < 2²⁴

# numkong's names for processors that multiply int8 faster than BLAS multiplies float32.
INT8_HARDWARE = ("icelake", "alder", "sierra", "sapphireamx", "neonsdot", "svesdot", "sme")


class Float64:
    """For wide operands. A kernel's result is valid until its next call."""

    def gram(self, a: np.ndarray) -> np.ndarray:
        return self.cross(a, a)

    def cross(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return a @ b.T


class Float32(Float64):
    """For int8 operands, on any processor."""

    def cross(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        total = np.zeros((len(a), len(b)), np.int32)
        for start in range(0, a.shape[1], FLOAT32_BLOCK):
            left = a[:, start : start + FLOAT32_BLOCK].astype(np.float32)
            right = left if b is a else b[:, start : start + FLOAT32_BLOCK].astype(np.float32)
            np.add(total, left @ right.T, out=total, dtype=np.int32, casting="unsafe")
        return total


class Int8(Float64):
    """For int8 operands, on a processor that has dot products for them."""

    def __init__(self) -> None:
        self._results: list[Any] = []  # kept, since fresh pages cost a quarter of the product

    def gram(self, a: np.ndarray) -> np.ndarray:
        if not self._results or self._results[0].shape[0] != len(a):
            self._results = [numkong.empty((len(a), len(a)), dtype="int32") for _ in range(2)]
        steps = -(-a.shape[1] // INT8_DEPTH)
        depth = -(-a.shape[1] // (steps * 64)) * 64
        total = np.asarray(numkong.dots_symmetric(a[:, :depth], out=self._results[0]))
        for top in range(depth, a.shape[1], depth):
            total += np.asarray(
                numkong.dots_symmetric(a[:, top : top + depth], out=self._results[1])
            )
        return total

    def cross(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        total = np.zeros((len(a), len(b)), np.int32)
        depth = PACKED_CELLS // min(len(b), PACKED_VECTORS) // 64 * 64
        for start in range(0, a.shape[1], depth):
            left, right = a[:, start : start + depth], b[:, start : start + depth]
            for top in range(0, len(b), PACKED_VECTORS):
                packed = numkong.dots_pack(right[top : top + PACKED_VECTORS])
                product = numkong.dots_packed(left, packed)
                total[:, top : top + PACKED_VECTORS] += np.asarray(product)
        return total


class WithBits(Float64):
    """For int8 operands whose last vectors are 0 or 1. Among those, a product counts bits."""

    def __init__(self, kernel: Float64, binary: int) -> None:
        self._kernel, self._binary = kernel, binary

    def gram(self, a: np.ndarray) -> np.ndarray:
        dense = len(a) - self._binary
        total = np.zeros((len(a), len(a)), np.int32)
        total[:dense, :dense] = self._kernel.gram(a[:dense])
        total[:dense, dense:] = self._kernel.cross(a[dense:], a[:dense]).T
        total[dense:, dense:] = numkong.dots_symmetric(np.packbits(a[dense:], 1), dtype="uint1")
        return total

    def cross(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self._kernel.cross(a, b)


def fastest(narrow: bool, binary: int = 0) -> Float64:
    """A kernel for one thread's use, for operands whose last `binary` vectors are 0 or 1."""
    if not narrow:
        return Float64()
    kernel = Int8() if _int8_is_usable() else Float32()
    return WithBits(kernel, binary) if binary >= FEWEST_BITS and _bits_are_usable() else kernel


@cache
def _int8_is_usable() -> bool:
    capabilities = numkong.get_capabilities()
    return any(capabilities.get(name) for name in INT8_HARDWARE) and _is_right(Int8())


@cache
def _bits_are_usable() -> bool:
    return _is_right(WithBits(Float32(), 19))


def _is_right(kernel: Float64) -> bool:
    """Whether it agrees with plain integers on this processor.

    The trial has the extreme values, on which a saturating instruction would differ, and sizes
    that leave ragged edges.
    """
    a = int8_operand(37, 587)
    a[:] = np.arange(a.size).reshape(a.shape) ** 2 % 255 - 127
    a[0], a[1], a[-19:] = 127, -127, a[-19:] > 0
    plain = a.astype(np.int64) @ a.T.astype(np.int64)
    same_gram = np.array_equal(np.triu(kernel.gram(a)), np.triu(plain))
    return same_gram and np.array_equal(kernel.cross(a, a[:18]), plain[:, :18])


def int8_operand(vectors: int, length: int) -> np.ndarray:
    """An empty array whose rows start on cache lines, an odd number apart so that none collide."""
    stride = (-(-length // 64) | 1) * 64
    memory = np.empty(vectors * stride + 64, np.int8)
    start = -memory.ctypes.data % 64
    return memory[start : start + vectors * stride].reshape(vectors, stride)[:, :length]


def int8_columns(a: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The chosen columns of an operand, as another."""
    result = int8_operand(len(a), len(chosen))
    result[:] = a.take(chosen, axis=1)
    return result
