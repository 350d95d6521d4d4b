"""The node kinds, and the tables that stand in for their functions.

`exp`, `tanh` and `sin` differ in the last bit between machines. They are called once, here,
and the table is stored with the model.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

SPAN = 16  # a table covers pre-activations in [−SPAN, SPAN], and is flat beyond
DENSITY = 256  # cells in one unit of pre-activation
CELLS = 2 * SPAN * DENSITY
PEAK = {"narrow": 127, "wide": 2**20}  # the largest hidden value


class Activation(NamedTuple):
    """A function, less a constant that the intercept absorbs, and the size at which it is cut."""

    function: Callable[[np.ndarray], np.ndarray]
    narrow_reach: float
    wide_reach: float
    gain: float = 1.0  # the spread of the smoothest node's pre-activation: where it starts to bend


KINDS = {
    "sigmoid": Activation(lambda p: np.tanh(p / 2) / 2, 0.5, 0.5),
    "tanh": Activation(np.tanh, 1, 1, 0.5),
    "sine": Activation(np.sin, 1, 1, 0.5),
    "hardlim": Activation(lambda p: (p >= 0) - 0.5, 0.5, 0.5),
    "relu": Activation(lambda p: np.maximum(p, 0) - 4, 4, SPAN, 0.35),
    "linear": Activation(lambda p: p, 8, SPAN, 0.25),
    "rbf": Activation(lambda p: np.exp(np.minimum(p, 0)) - 0.5, 0.5, 0.5),  # p = −‖x−a‖²/b
}


def tabulate(kind: str, precision: str) -> tuple[np.ndarray, float]:
    """A table of CELLS + 1 integers, and the activation that one integer step is worth.

    A narrow table holds the middle of each cell. A wide one holds the edges, for interpolation.
    """
    function, narrow_reach, wide_reach, _ = KINDS[kind]
    reach, offset = (narrow_reach, 0.5) if precision == "narrow" else (wide_reach, 0.0)
    unit = reach / PEAK[precision]
    values = function((np.arange(CELLS + 1) + offset) / DENSITY - SPAN).clip(-reach, reach)
    return np.rint(values / unit).astype(np.int32), unit
