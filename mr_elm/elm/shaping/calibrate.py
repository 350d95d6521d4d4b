"""Outputs for rows that the weights had not seen → the link, or the quantiles of the residuals."""

from typing import NamedTuple

import numpy as np

from mr_elm.elm.calibration import LEVELS, Calibration, Link, as_classes, softmax
from mr_elm.elm.shaping.outputs import Outputs

LINK_CELLS = 2**16  # rows × classes that the link is fitted on, which bounds the time
PULL = np.array([4.0, 1.0, 8.0, 0.5, 8.0])  # towards the default link, as by a few rows
BOUNDS = np.array([[-1, -8, 0, -6, -2], [1, 2, 1.5, 3.5, 2]])
BAND_ROWS, MOST_BANDS = 400, 8


class Trial(NamedTuple):
    """(outputs, n) centred targets, and the predictions of them."""

    truth: np.ndarray
    predicted: np.ndarray


def calibrate(task: str, outputs: Outputs, trial: Trial) -> Calibration:
    truth, predicted = (np.array(part, np.float64) for part in trial)
    squares = np.square(truth - predicted).mean(axis=1)
    error, spread = (
        float(np.hypot.reduce(np.sqrt(means / len(means)) * outputs.scales))
        for means in (squares, np.square(truth).mean(axis=1))
    )
    link, edges, residuals = Link(), np.empty((0, 0)), np.empty((0, 0, 0))
    if task == "regress":
        edges, residuals = _bands(
            predicted, (truth - predicted) / (np.sqrt(squares)[:, None] + 1e-30)
        )
        edges = edges * outputs.scales[:, None] + outputs.centres[:, None]
    else:
        skills = 1 - squares / np.maximum(np.square(truth).mean(axis=1), 1e-12)
        hot, scores = (part.T * outputs.scales + outputs.centres for part in (truth, predicted))
        count = max(LINK_CELLS // len(truth), 256)
        wanted = as_classes(task, np.rint(hot[:count]), outputs.centres, skills)[0]
        link = _fit_link(wanted, *as_classes(task, scores[:count], outputs.centres, skills))
    real = slice(None if task == "regress" else 0)
    return Calibration(
        error, spread, link, outputs.centres[real], outputs.scales[real], edges, residuals
    )


def _bands(predicted: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Errors often grow with the prediction, so each band of predictions has its own quantiles."""
    bands = int(np.clip(predicted.shape[1] // BAND_ROWS, 1, MOST_BANDS))
    order = np.argsort(predicted, axis=1, kind="stable")
    parts = np.array_split(np.take_along_axis(residuals, order, axis=1), bands, axis=1)
    quantiles = [np.quantile(part, LEVELS, axis=1, method="weibull").T for part in parts]
    edges = np.quantile(predicted, np.arange(1, bands) / bands, axis=1).T
    return edges, np.stack(quantiles, axis=1).astype(np.float32)


def _fit_link(wanted: np.ndarray, *arguments: np.ndarray) -> Link:
    """The least log loss, by Gauss–Newton steps. `wanted` is 1 at each row's class."""
    start, step_size = np.array(Link()), 1e-5
    counted = wanted.sum(axis=-1, keepdims=True)  # 0 for a class that has no output here

    def logits(point: np.ndarray) -> np.ndarray:
        return Link(*point).logits(*arguments)

    def loss(point: np.ndarray) -> float:
        return -np.vdot(wanted, np.log(softmax(logits(point)))) + PULL @ (point - start) ** 2 / 2

    point, least = start, loss(start)
    for _ in range(12):
        here = logits(point)
        p = softmax(here)
        slopes = np.array(
            [logits(moved) - here for moved in point + step_size * np.eye(len(point))]
        )
        slopes = (slopes - (slopes * p).sum(axis=-1, keepdims=True)).reshape(len(point), -1)
        slopes /= step_size
        gradient = PULL * (point - start) - slopes @ wanted.ravel()
        curvature = (slopes * (p * counted).ravel()) @ slopes.T + np.diag(PULL)
        step = np.linalg.solve(curvature, gradient)
        tries = ((point - step / 2**halvings).clip(*BOUNDS) for halvings in range(5))
        better = next(((value, at) for at in tries if (value := loss(at)) < least), None)
        if better is None:
            break
        gain, (least, point) = least - better[0], better
        if gain < 0.1:
            break
    return Link(*point.tolist())
