"""Exact products of integer matrices. Every kernel gives the same integers.

Operands are (vectors, n), with n at most BLOCK. `gram` fills at least the upper triangle.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

BLOCK = 8192  # 8192 · (2²⁰)² = 2⁵³, the last integer up to which float64 has no gaps
FLOAT32_BLOCK = 1024  # 1024 · 127² < 2²⁴

# numkong's names for processors that multiply int8 faster than BLAS multiplies float32.
INT8_HARDWARE = ("icelake", "alder", "sierra", "sapphireamx", "neonsdot", "svesdot", "sme")


class Kernel(NamedTuple):
    gram: Callable[[np.ndarray], np.ndarray]  # a → a·aᵀ
    cross: Callable[[np.ndarray, np.ndarray], np.ndarray]  # a, b → a·bᵀ


def _float32_cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    total = np.zeros((len(a), len(b)), np.int32)
    for start in range(0, a.shape[1], FLOAT32_BLOCK):
        left = a[:, start : start + FLOAT32_BLOCK].astype(np.float32)
        right = left if b is a else b[:, start : start + FLOAT32_BLOCK].astype(np.float32)
        np.add(total, left @ right.T, out=total, dtype=np.int32, casting="unsafe")
    return total


def _int8_gram(a: np.ndarray) -> np.ndarray:
    import numkong

    return np.asarray(numkong.dots_symmetric(a))


def _int8_cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    import numkong

    return np.asarray(numkong.dots_packed(a, numkong.dots_pack(b)))


FLOAT64 = Kernel(lambda a: a @ a.T, lambda a, b: a @ b.T)
FLOAT32 = Kernel(lambda a: _float32_cross(a, a), _float32_cross)
INT8 = Kernel(_int8_gram, _int8_cross)


@cache
def narrow_kernel() -> Kernel:
    """The fastest kernel for int8 operands on this machine."""
    import numkong

    capabilities = numkong.get_capabilities()
    return INT8 if any(capabilities.get(name) for name in INT8_HARDWARE) else FLOAT32
