"""A solution's outputs → predictions."""

import numpy as np

from mr_elm.elm.probabilities import probabilities
from mr_elm.elm.solve import Solution
from mr_elm.elm.spec import Spec


def decide(
    spec: Spec, solution: Solution, outputs: np.ndarray, balanced: bool = False
) -> np.ndarray:
    """Each row's place in `solution.classes`; or (n, targets) numbers, which are 0/1 for labels."""
    if spec.schema.task == "regress":
        return outputs
    if spec.schema.task == "multilabel":
        return (probabilities(spec, solution, outputs, balanced) > 0.5).astype(np.int64)
    return (probabilities(spec, solution, outputs, True) if balanced else outputs).argmax(axis=1)
