"""A solution applied to a table in memory."""

from typing import Any

import numpy as np

from mr_elm.elm import threads as pool
from mr_elm.elm.accumulator import block_rows
from mr_elm.elm.decisions import decide
from mr_elm.elm.probabilities import probabilities
from mr_elm.elm.solve import Solution
from mr_elm.elm.spec import Spec
from mr_elm.errors import UsageError
from mr_elm.tables.frames import Features


def slices(spec: Spec, height: int) -> tuple[list[slice], int]:
    """Blocks of rows, and the number of threads that they can keep busy."""
    size = block_rows(spec)
    if height <= size // 2:
        return [slice(None)], 1
    threads = pool.thread_count(spec)
    size = min(size, -(-height // threads))
    return [slice(top, top + size) for top in range(0, height, size)], threads


def outputs(spec: Spec, solution: Solution, X: Any) -> np.ndarray:
    features = X if isinstance(X, Features) else Features(X)

    def work(index: slice) -> np.ndarray:
        return solution.outputs(spec, features.rows(spec.schema, index))

    return np.concatenate(list(pool.in_order(work, *slices(spec, features.height))))


def decisions(spec: Spec, solution: Solution, X: Any, balanced: bool = False) -> np.ndarray:
    """Each row's place among the classes; or its targets, as a vector if there is one."""
    found = decide(spec, solution, outputs(spec, solution, X), balanced)
    return found[:, 0] if found.shape[1:] == (1,) else found


def chances(spec: Spec, solution: Solution, X: Any, balanced: bool = False) -> np.ndarray:
    if spec.schema.task == "regress":
        raise UsageError("Probabilities are for classes, and this model is a regression.")
    return probabilities(spec, solution, outputs(spec, solution, X), balanced)
