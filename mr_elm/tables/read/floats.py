"""float32 → the float64 of the digits that it prints as, so 0.1 in Parquet equals 0.1 in CSV."""

import numpy as np
import polars as pl

_TENS = np.array([float(10**power) for power in range(23)])  # all exact in float64
_EDGES = np.array([float(f"1e{power}") for power in range(-12, 7)])


def as_printed(values: np.ndarray) -> np.ndarray:
    """The nearest decimal of 6, 7, 8 or 9 digits that gives the value back, or else by text.

    Going through text for all would cost several times what parsing a CSV file does.
    """
    result = values.astype(np.float64)
    sizes = np.abs(result)
    rest = np.flatnonzero((sizes >= _EDGES[0]) & (sizes < _EDGES[-1]))
    powers = len(_EDGES) - 1 - np.searchsorted(_EDGES, sizes[rest], "right")
    for more in range(4):
        tens = _TENS[powers + more]
        rounded = np.rint(result[rest] * tens) / tens
        fits = rounded.astype(np.float32) == values[rest]
        result[rest] = np.where(fits, rounded, result[rest])
        rest, powers = rest[~fits], powers[~fits]
    others = np.flatnonzero((sizes >= _EDGES[-1]) | ((sizes > 0) & (sizes < _EDGES[0])))
    if len(others):
        result[others] = pl.Series(values[others]).cast(pl.String).cast(pl.Float64).to_numpy()
    return result
