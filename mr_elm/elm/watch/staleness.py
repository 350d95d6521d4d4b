"""Tell when the frozen layer no longer suits the rows that the model holds."""

import math

import numpy as np

from mr_elm.elm.solve import Solution
from mr_elm.elm.spec import Spec
from mr_elm.elm.validation import HELD_OUT
from mr_elm.elm.watch.reference import Reference

WORSE = 0.1  # the rise in validation error that counts, past what chance gives
SIGMAS = 3  # standard errors that chance is allowed, since the test is made at every update
NORMAL_KURTOSIS = 3.0
NOTICEABLE = 0.03  # of the baseline's error: a smaller rise is not worth a refresh
FEWEST = 200  # rows held: with fewer, a refresh has little to learn from


def staleness(spec: Spec, solution: Solution, rows: int) -> str:
    """The reason to refresh, or "" if there is none."""
    if not (spec.calibration and spec.shaping) or rows < FEWEST:
        return ""
    for column, share in Reference(spec, solution.profile).outgrown().items():
        return f"{share:.0%} of the rows have a value of {column!r} that it was not shaped for"
    then, now = spec.calibration.error, solution.validation_error
    judges = min(rows, int(spec.shaping.counts.sum())) / HELD_OUT
    # Targets that vary more are harder for any layer, so that much of a rise is allowed.
    expected = then * max(solution.spread / (spec.calibration.spread or math.inf), 1)
    chance = _chance(spec.calibration.residuals, judges)
    if now > expected * (1 + WORSE + chance) + NOTICEABLE * solution.spread:
        return f"its validation error has risen from {then:.4g} to {now:.4g}"
    return ""


def _chance(residuals: np.ndarray, judges: float) -> float:
    """The share by which the error on so many held-out rows may rise by chance.

    It is larger if a few rows make most of the error. Only a regression records its residuals.
    """
    if not residuals.any():
        return 2 / math.sqrt(judges)
    squares = np.square(residuals, dtype=np.float64)
    kurtosis = max(float(np.square(squares / squares.mean()).mean()), NORMAL_KURTOSIS)
    return SIGMAS * math.sqrt((kurtosis - 1) / (2 * judges))
