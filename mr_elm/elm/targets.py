"""Targets → the integer columns of T, each under a key that means the same in every block.

A class is a 0/1 column under "c:LABEL". A real target j is split into limbs: the column
"t:j:e" holds its signed digit of weight 2^e, so any finite float64 is held exactly.
"""

import math
from collections.abc import Callable
from operator import lshift
from typing import NamedTuple

import numpy as np

from mr_elm import limits
from mr_elm.elm.rows import Labels, Rows
from mr_elm.errors import DataError

LIMB_BITS = {"narrow": 7, "wide": 20}
POINT = 1080  # no limb weighs less than 2^−POINT, so a target times 2^POINT is an integer


class Targets(NamedTuple):
    keys: list[str]
    columns: np.ndarray  # Tᵀ: (keys, n)
    squares: dict[int, int]  # each real target's Σt² · 2^(2·POINT), in the lowest digit's steps


Gram = Callable[[np.ndarray], list[list[int]]]  # limbs → their products, summed over the rows


def plain_gram(block: np.ndarray) -> list[list[int]]:
    return list((block @ block.T).astype(np.int64).tolist())


def target_columns(rows: Rows, precision: str, gram: Gram = plain_gram) -> Targets:
    labels, dtype = rows.targets, np.int8 if precision == "narrow" else np.float64
    if not isinstance(labels, Labels):
        assert labels is not None
        return _real_columns(labels, LIMB_BITS[precision], dtype, gram)
    check_class_count(len(labels.names))
    columns: np.ndarray = np.zeros((len(labels.names), len(labels.codes)), dtype)
    columns[labels.codes, np.arange(len(labels.codes))] = 1
    return Targets([f"c:{name}" for name in labels.names], columns, {})


def check_class_count(count: int) -> None:
    if count > limits.CLASSES:
        raise DataError(
            f"The target has more than {limits.CLASSES:,} classes, which is the limit. "
            "Name another column with --target, or use --task regress."
        )


def limbs(values: np.ndarray, bits: int) -> dict[int, np.ndarray]:
    """Digits below 2^bits, by exponent, with values = Σ digit · 2^exponent exactly."""
    digits, rest = {}, values.astype(np.float64)
    with np.errstate(under="ignore"):
        while peak := float(np.abs(rest).max()):
            exponent = (math.frexp(peak)[1] - 1) // bits * bits
            digits[exponent] = np.trunc(np.ldexp(rest, -exponent))
            rest -= np.ldexp(digits[exponent], exponent)
    return digits


def _real_columns(targets: np.ndarray, bits: int, dtype: type, gram: Gram) -> Targets:
    keys, squares = [], {}
    columns: list[np.ndarray] = []
    for j, values in enumerate(targets):
        digits = limbs(values, bits)
        block = np.array(list(digits.values())).reshape(len(digits), len(values))
        products = gram(block)
        lowest = min(digits, default=0)
        shifts = [exponent - lowest for exponent in digits]
        square = sum(
            sum(map(lshift, row, shifts)) << shift
            for row, shift in zip(products, shifts, strict=True)
        )
        squares[j] = square << 2 * (lowest + POINT)
        keys += [f"t:{j}:{exponent}" for exponent in digits]
        columns.append(block.astype(dtype))
    return Targets(keys, np.vstack(columns), squares)
