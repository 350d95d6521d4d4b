"""Row fingerprints. They are stored in ledgers, so every constant here is part of the format."""

from functools import lru_cache
from hashlib import blake2b

import numpy as np

from mr_elm.elm.rows import Labels, Rows

SHIFTS = np.arange(0, 64, 16, dtype=np.uint64)[:, None]
EXACT_COLUMNS = 2**11  # times 2¹⁶, times the largest number on the grid, 2²⁶, is 2⁵³


def mix(words: np.ndarray) -> np.ndarray:
    """The SplitMix64 finaliser: a bijection of uint64 in which each bit moves every other."""
    words = (words ^ (words >> 30)) * 0xBF58476D1CE4E5B9
    words = (words ^ (words >> 27)) * 0x94D049BB133111EB
    return words ^ (words >> 31)


@lru_cache(maxsize=2**14)
def text_hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little")


def fingerprints(grid: np.ndarray, rows: Rows) -> np.ndarray:
    """One uint64 a row, by which the ledger knows it."""
    return with_weights(unweighted_fingerprints(grid, rows), rows.weights)


def with_weights(keys: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """A row of weight 1 keeps the fingerprint that it has without one."""
    if weights is None:
        return keys
    return np.where(weights == 1, keys, mix(keys + mix(weights.view(np.uint64) + 1)))


def unweighted_fingerprints(grid: np.ndarray, rows: Rows) -> np.ndarray:
    """From each row's numbers on the grid (2²⁶ at most), its categories and its targets."""
    state = mix(_combined(grid))
    for column in rows.categories:
        state = mix(state + _label_words(column))
    if isinstance(rows.targets, Labels):
        state = mix(state + _label_words(rows.targets))
    elif rows.targets is not None:
        for target in rows.targets:
            state = mix(state + (target + 0.0).view(np.uint64))  # adding 0.0 turns −0.0 into 0.0
    return state


def _combined(grid: np.ndarray) -> np.ndarray:
    """For each row, Σ multiplier · number over the columns, modulo 2⁶⁴.

    BLAS multiplies by 16 bits of each multiplier at a time, which float64 holds exactly.
    """
    total, pieces = np.zeros(grid.shape[1], np.uint64), _multiplier_pieces(len(grid))
    for top in range(0, len(grid), EXACT_COLUMNS):
        band = slice(top, top + EXACT_COLUMNS)
        products = (pieces[:, band] @ grid[band]).astype(np.int64).view(np.uint64)
        total += (products << SHIFTS).sum(axis=0)
    return total


@lru_cache(maxsize=4)
def _multiplier_pieces(columns: int) -> np.ndarray:
    multipliers = mix(np.arange(1, columns + 1, dtype=np.uint64)) | 1
    return (multipliers >> SHIFTS & 0xFFFF).astype(np.float64)


def _label_words(column: Labels) -> np.ndarray:
    return np.array([text_hash(name) for name in column.names], np.uint64)[column.codes]
