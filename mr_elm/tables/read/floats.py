"""float32 → the float64 of the digits that it prints as, so that 0.1 equals a CSV file's 0.1.

Those digits are the shortest decimal that gives the float32 back. Printing is far too slow, so
they are computed. Take the gap between neighbouring float32 values, and the power of ten just
above it. If the nearest multiple of that power gives the value back, it is the shortest decimal.
If not, the nearest multiple of the next smaller power is.
"""

import numpy as np
import polars as pl

BLOCK = 2**15  # values at a time, so that every step works in the processor's cache
FIRST = 64  # values of a block, which show whether the quick way is worth a try


def _scales() -> np.ndarray:
    """1 ÷ that power of ten, by a float64's sign and exponent. NaN where it would not be exact."""
    scales = np.full(2048, np.nan)
    scales[0] = 1  # for zero
    for power in range(-47, 23):
        gaps_in_one = 2 ** (23 - power)  # a float32 has 23 bits after its first
        scales[1023 + power] = 10 ** (len(str(gaps_in_one)) - 1)
    return np.tile(scales, 2)


_SCALES = _scales()


def as_printed(values: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    result = np.empty(len(values)) if out is None else out
    with np.errstate(invalid="ignore"):
        for top in range(0, len(values), BLOCK):
            block, printed = values[top : top + BLOCK], result[top : top + BLOCK]
            if not (_few_digits(block[:FIRST], printed[:FIRST]) and _few_digits(block, printed)):
                _compute(block, printed)
    return result


def _few_digits(values: np.ndarray, result: np.ndarray) -> bool:
    """Try the largest value's power of ten for all, which is enough for prices and readings."""
    peak = np.float64(max(values.max(), -values.min()))
    _round(values, _SCALES[peak.view(np.uint64) >> 52], result)
    return bool((result.astype(np.float32) == values).all())


def _compute(values: np.ndarray, result: np.ndarray) -> None:
    exact = values.astype(np.float64)
    scales = _SCALES.take((exact.view(np.uint64) >> 52).view(np.int64), mode="clip")
    _round(exact, scales, result)
    too_coarse = result.astype(np.float32) != values
    scales *= too_coarse.view(np.uint8) * np.uint8(9) + np.uint8(1)
    _round(exact, scales, result)
    if np.isnan(result.min()):  # missing cells, and very large or very small numbers
        rest = np.flatnonzero(np.isnan(result) & ~np.isnan(values))
        if len(rest):
            result[rest] = pl.Series(values[rest]).cast(pl.String).cast(pl.Float64).to_numpy()


def _round(values: np.ndarray, scales: np.ndarray | np.float64, result: np.ndarray) -> None:
    np.multiply(values, scales, out=result)
    np.rint(result, out=result)
    result /= scales
