"""Exact products Σ w·a·b over weighted rows, as the digits of weighted `Sums`.

The rows are put in groups. Within a group, each weight is a small whole number times one power of
two, so the group's product is one of integers, which is then shifted into place.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mr_elm.elm import kernels
from mr_elm.elm.side import SKETCH_STEP
from mr_elm.elm.spec import WEIGHTED_DIGITS
from mr_elm.elm.sums import LOW_BITS, ROWS, Columns, Sums, carry, to_integers, upper
from mr_elm.elm.targets import limbs
from mr_elm.elm.weights import FRACTION_BITS

FLOAT32_BITS = 24  # the significant bits of a weight
OCTAVES = 3  # that one group spans, so that its whole numbers are below 2²⁶
FEW = 8  # with no more distinct weights than this, the int8 kernels are the quicker way
BAND = 256  # nodes at a time: this skips most of the lower triangle, and bounds the memory


class Group(NamedTuple):
    """These rows have the weights factors · 2^(shift − FRACTION_BITS)."""

    rows: np.ndarray
    factors: np.ndarray
    shift: int


def gram(kernel: kernels.Float64, h: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(digits, cells): the upper triangle of hᵀwh."""
    mask = upper(len(h))
    total = np.zeros((WEIGHTED_DIGITS, np.count_nonzero(mask)), np.int64)
    if h.dtype == np.int8 and len(np.unique(weights)) <= FEW:
        for group in _groups(weights, weights):
            cells = kernel.gram(kernels.int8_columns(h, group.rows))[mask]
            _add_shifted(total, cells * np.int64(group.factors[0]), group.shift)
        return carry(total)
    for group in _groups(weights):
        chosen, start = h.take(group.rows, axis=1).astype(np.float64), 0
        for top in range(0, len(h), BAND):
            band = mask[top : top + BAND, top:]
            end = start + int(np.count_nonzero(band))
            for product, shift in _products(chosen[top : top + BAND], chosen[top:], group, h.dtype):
                _add_shifted(total[:, start:end], product[band], shift)
            start = end
    return carry(total)


def cross(a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(digits, len(a), len(b)), for operands as the kernels take them."""
    total = np.zeros((WEIGHTED_DIGITS, len(a), len(b)), np.int64)
    for group in _groups(weights):
        left = a.take(group.rows, axis=1)
        for top in range(0, len(b), BAND):
            right = b[top : top + BAND].take(group.rows, axis=1).astype(np.float64)
            for product, shift in _products(left, right, group, b.dtype):
                _add_shifted(total[:, :, top : top + BAND], product, shift)
    return carry(total)


def integer_gram(a: np.ndarray, weights: np.ndarray) -> list[list[int]]:
    """aᵀwa · 2^FRACTION_BITS, for a few vectors."""
    return list(to_integers(cross(a, a, weights)).tolist())


def as_weighted(sums: Sums) -> Sums:
    """The weighted sums of the same rows, each with a weight of 1."""

    def widened(digits: np.ndarray) -> np.ndarray:
        wide = np.zeros((WEIGHTED_DIGITS, *digits.shape[1:]), np.int64)
        wide[1 : 1 + len(digits)] = digits
        return wide

    v = Columns((WEIGHTED_DIGITS, *sums.v.shape[1:]))
    v.update({key: widened(column) for key, column in sums.v.items()})
    squares = Counter({j: square << FRACTION_BITS for j, square in sums.squares.items()})
    side = {ROWS: np.array([sums.rows])}
    side |= {f"{ROWS} c:{label}": np.array([rows]) for label, rows in sums.class_counts.items()}
    for name, counts in sums.side.items():
        side[name] = counts * (round(1 / SKETCH_STEP) if name.startswith("sketch") else 1)
    return Sums(widened(sums.u), v, squares, sums.check, side).normalise()


def _groups(weights: np.ndarray, by: np.ndarray | None = None) -> Iterator[Group]:
    """Rows go together if their weights are of like size, or else if they are equal in `by`."""
    whole = np.ldexp(weights, FRACTION_BITS)
    shifts = np.maximum(np.frexp(whole)[1] - FLOAT32_BITS, 0) // OCTAVES * OCTAVES
    by = shifts if by is None else by
    for value in np.unique(by[whole > 0]):
        alike = np.flatnonzero((by == value) & (whole > 0))
        shift = int(shifts[alike[0]])
        for rows in np.array_split(alike, -(-len(alike) // kernels.BLOCK)):
            yield Group(rows, np.ldexp(whole[rows], -shift), shift)


def _products(
    a: np.ndarray, b: np.ndarray, group: Group, dtype: np.dtype
) -> Iterator[tuple[np.ndarray, int]]:
    """Terms that add up to the group's product, with their shifts. No sum passes 2⁵³."""
    scaled = a * group.factors
    # Narrow: 2¹³ rows × 2⁷ × 2²⁶ × 2⁷. A wide value times its factor is cut into 20-bit limbs.
    for exponent, limb in ({0: scaled} if dtype == np.int8 else limbs(scaled, 20)).items():
        yield (limb @ b.T).astype(np.int64), group.shift + exponent


def _add_shifted(digits: np.ndarray, values: np.ndarray, shift: int) -> None:
    """digits += values · 2^shift."""
    place, bits = divmod(shift, LOW_BITS)
    if place + 1 < len(digits):
        digits[place + 1] += values >> (LOW_BITS - bits)
        values = values & (2 ** (LOW_BITS - bits) - 1)
    digits[place] += values << bits
