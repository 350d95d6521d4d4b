"""Exact products of integer matrices. Every kernel gives the same integers.

Operands are (vectors, n), with n at most BLOCK. `gram` fills at least the upper triangle.
"""

from functools import cache
from typing import Any

import numkong
import numpy as np

BLOCK = 8192  # 8192 · (2²⁰)² = 2⁵³, the last integer up to which float64 has no gaps
INT8_DEPTH = 4096  # longer vectors fall out of the first cache, and a third of the speed with them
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
        return np.asarray(numkong.dots_packed(a, numkong.dots_pack(b)))


def fastest(narrow: bool) -> Float64:
    """A kernel for one thread's use."""
    # glibc hands freed memory back unless it has seen a larger block freed, so it is shown one.
    # Otherwise each block's temporaries are faulted in afresh, which can double their cost.
    np.empty(31 * 2**20, np.uint8)
    if not narrow:
        return Float64()
    return Int8() if _int8_is_usable() else Float32()


@cache
def _int8_is_usable() -> bool:
    """Whether the processor has int8 products, and they agree with plain integers.

    The trial has the extreme values, on which a saturating instruction would differ, and sizes
    that leave ragged edges.
    """
    capabilities = numkong.get_capabilities()
    if not any(capabilities.get(name) for name in INT8_HARDWARE):
        return False
    a = int8_operand(37, 331)
    a[:] = np.arange(a.size).reshape(a.shape) ** 2 % 255 - 127
    a[0], a[1] = 127, -127
    kernel, plain = Int8(), a.astype(np.int64) @ a.T.astype(np.int64)
    same_gram = np.array_equal(np.triu(kernel.gram(a)), np.triu(plain))
    return same_gram and np.array_equal(kernel.cross(a, a[:5]), plain[:, :5])


def int8_operand(vectors: int, length: int) -> np.ndarray:
    """An empty array whose rows start on cache lines, an odd number apart so that none collide."""
    stride = (-(-length // 64) | 1) * 64
    memory = np.empty(vectors * stride + 64, np.int8)
    start = -memory.ctypes.data % 64
    return memory[start : start + vectors * stride].reshape(vectors, stride)[:, :length]


def int8_columns(a: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The chosen columns of an operand, as another."""
    result = int8_operand(len(a), len(chosen))
    result[:] = a[:, chosen]
    return result
