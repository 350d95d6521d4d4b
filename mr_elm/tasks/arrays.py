"""A solution applied to a table in memory."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mr_elm.elm import threads
from mr_elm.elm.predictions import Predictions
from mr_elm.elm.rows import Rows
from mr_elm.elm.schema import Schema
from mr_elm.elm.solve import Solution
from mr_elm.elm.spec import Spec
from mr_elm.errors import UsageError
from mr_elm.tables import dicts
from mr_elm.tables.frames import Features


def slices(spec: Spec, height: int) -> tuple[list[slice], int]:
    """Blocks of rows, and the number of threads that they can keep busy."""
    if height <= spec.block_rows // 2:
        return [slice(None)], 1
    count = threads.thread_count(spec)
    size = min(spec.block_rows, -(-height // count))
    return [slice(top, top + size) for top in range(0, height, size)], count


def predict(
    spec: Spec, solution: Solution, X: Any, balanced: bool = False, proba: bool = False
) -> np.ndarray:
    """Probabilities; or each row's place among the classes; or its targets, as a vector if one."""
    if proba and spec.schema.task == "regress":
        raise UsageError("Probabilities are for classes, and this model is a regression.")
    height, read = _reader(X, spec.schema)

    def work(index: slice) -> np.ndarray:
        rows = read(index)
        found = Predictions(spec, solution, rows, solution.outputs(spec, rows), balanced)
        return found.probabilities if proba else found.decisions

    found = np.concatenate(list(threads.in_order(work, *slices(spec, height))))
    return found[:, 0] if found.shape[1:] == (1,) and not proba else found


def _reader(X: Any, schema: Schema) -> tuple[int, Callable[[slice], Rows]]:
    """The number of rows, and a function that gives some of them."""
    if dicts.are_dicts(X, schema):
        rows = dicts.rows_of(X, schema)
        return len(rows), lambda index: rows if index == slice(None) else rows.take(index)
    features = X if isinstance(X, Features) else Features(X)
    return features.height, partial(features.rows, schema)
