"""A solution applied to a table in memory."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mr_elm.elm import threads
from mr_elm.elm.predictions import Predictions, check_choices, intervals
from mr_elm.elm.rows import Index, Rows
from mr_elm.elm.schema import Schema
from mr_elm.elm.solve import Solution
from mr_elm.elm.spec import Spec
from mr_elm.elm.watch import drift, profiles
from mr_elm.errors import DriftWarning
from mr_elm.tables import dicts
from mr_elm.tables.frames import Features

GLANCE = 4096  # rows that are compared with those learned
EVERY_ROW = slice(None)


def slices(spec: Spec, height: int) -> tuple[list[slice], int]:
    """Blocks of rows, and the number of threads that they can keep busy."""
    if height <= spec.block_rows // 2:
        return [EVERY_ROW], 1
    count = threads.thread_count(spec)
    size = min(spec.block_rows, -(-height // count))
    return [slice(top, top + size) for top in range(0, height, size)], count


def predict(
    spec: Spec,
    solution: Solution,
    X: Any,
    balanced: bool = False,
    proba: bool = False,
    threshold: float | None = None,
) -> np.ndarray:
    """Probabilities; or each row's place among the classes; or its targets, as a vector if one."""
    check_choices(spec, solution, proba, threshold)

    def answer(rows: Rows, outputs: np.ndarray) -> np.ndarray:
        found = Predictions(spec, solution, rows, outputs, balanced, threshold)
        return found.probabilities if proba else found.decisions

    found = _answers(spec, solution, X, answer)
    return found if proba else _flat_if_one(found)


def predict_interval(
    spec: Spec, solution: Solution, X: Any, coverage: float
) -> tuple[np.ndarray, np.ndarray]:
    check_choices(spec, solution, False, interval=coverage)
    outputs = _answers(spec, solution, X, lambda _, outputs: outputs)
    lower, upper = intervals(spec, solution, outputs, coverage)
    return _flat_if_one(lower), _flat_if_one(upper)


def _flat_if_one(values: np.ndarray) -> np.ndarray:
    return values[:, 0] if values.shape[1:] == (1,) else values


def _answers(
    spec: Spec, solution: Solution, X: Any, answer: Callable[[Rows, np.ndarray], np.ndarray]
) -> np.ndarray:
    """`answer` is given each block of rows, and their outputs."""
    height, read = _reader(X, spec.schema)
    blocks, count = slices(spec, height)
    if len(blocks) == 1:  # then its cells need be read only once
        read = _taking(read(blocks[0]))

    def work(index: slice) -> np.ndarray:
        rows = read(index)
        return answer(rows, solution.outputs(spec, rows))

    found = np.concatenate(list(threads.in_order(work, blocks, count)))
    if height >= drift.FEWEST:
        glanced = profiles.glance(spec, height, read, min(GLANCE, spec.block_rows))
        warn_of_drift(spec, solution.profile, glanced)
    return found


def _reader(X: Any, schema: Schema) -> tuple[int, Callable[[Index], Rows]]:
    """The number of rows, and a function that gives some of them."""
    if dicts.are_dicts(X, schema):
        rows = dicts.rows_of(X, schema)
        return len(rows), _taking(rows)
    features = X if isinstance(X, Features) else Features(X)
    return features.height, partial(features.rows, schema)


def _taking(rows: Rows) -> Callable[[Index], Rows]:
    return lambda index: rows if index is EVERY_ROW else rows.take(index)


def warn_of_drift(spec: Spec, held: np.ndarray, profile: np.ndarray) -> None:
    if warning := drift.warning(spec, held, profile):
        warnings.warn(warning, DriftWarning, stacklevel=2)
