"""Class scores → probabilities. They depend on the spec and the sums alone."""

import numpy as np

from mr_elm.elm.solve import Solution
from mr_elm.elm.spec import Spec


def probabilities(
    spec: Spec, solution: Solution, outputs: np.ndarray, balanced: bool = False
) -> np.ndarray:
    """(n, classes), each row summing to 1; for a multi-label model, each label's own.

    `balanced` gives the probabilities of a world in which all classes are equally common.
    """
    if spec.schema.task == "multilabel":
        return outputs.clip(0, 1)
    logits = outputs / max(solution.error, 0.05) * 1.2
    if balanced:
        logits = logits - np.log(solution.offsets)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
