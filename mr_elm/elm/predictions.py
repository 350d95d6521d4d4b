"""Outputs → decisions and probabilities. They depend on the spec and the sums alone.

A least-squares score estimates its class's probability, but it strays below 0 and is too timid
where classes are well apart. So a probability is proportional to softplus(score / knee)^power.
With nothing learned the knee is near 0 and the power near 1, which leaves the class shares. The
link is the same rising function for every class, so the best score stays the most probable.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mr_elm.elm.rows import Rows
from mr_elm.elm.solve import Solution
from mr_elm.elm.spec import Spec

# log(power − 1) and log(knee) are linear in the terms of `_link`. The coefficients are fitted for
# log loss and bias on held-out rows of 96 models: real and synthetic tables, 2 to 500 classes,
# 37 to 32,561 rows. They suit noisy tables; on noise-free ones they err towards caution.
POWER = np.array([-1.28, 1.24, -1.25, -1.07, 0.82, 0.9])
KNEE = np.array([-2.58, 2.26, -1.23, -1.23, 0.5, 0.11])
SKILLS = (0.01, 0.99)  # the range of R² over which the coefficients hold
SURE = 0.92  # past this R² the fitted link levels off, but confidence must go on rising
OUTPUT_CELLS = 2**18  # rows × outputs that are worked out at a time


@dataclass
class Predictions:
    spec: Spec
    solution: Solution
    rows: Rows
    outputs: np.ndarray
    balanced: bool = False

    @cached_property
    def probabilities(self) -> np.ndarray:
        return probabilities(self.spec, self.solution, self.outputs, self.balanced)

    @cached_property
    def decisions(self) -> np.ndarray:
        """Each row's place in `solution.classes`; or (n, targets) numbers, 0/1 for labels."""
        if self.spec.schema.task == "regress":
            return self.outputs
        if self.spec.schema.task == "multilabel":
            return (self.probabilities > 0.5).astype(np.int64)
        return (self.probabilities if self.balanced else self.outputs).argmax(axis=1)


def predictions(
    spec: Spec, solution: Solution, rows: Rows, balanced: bool = False
) -> Iterator[Predictions]:
    """In parts whose size does not follow the number of classes."""
    for part in rows.blocks(max(OUTPUT_CELLS // len(solution.offsets), 512)):
        yield Predictions(spec, solution, part, solution.outputs(spec, part), balanced)


def probabilities(
    spec: Spec, solution: Solution, outputs: np.ndarray, balanced: bool = False
) -> np.ndarray:
    """(n, classes), each row summing to 1; for a multi-label model, each label's own.

    `balanced` gives the probabilities of a world in which all classes are equally common.
    """
    if spec.schema.task == "multilabel":
        labels = [
            _link(
                np.c_[1 - scores, scores], np.array([1 - share, share]), skill, solution, balanced
            )
            for scores, share, skill in zip(
                outputs.T, solution.offsets, solution.skills, strict=True
            )
        ]
        return np.stack([pair[:, 1] for pair in labels], axis=1)
    shares = solution.offsets
    skill = float(np.average(solution.skills, weights=shares * (1 - shares) + 1e-300))
    return _link(outputs, shares, skill, solution, balanced)


def _link(
    scores: np.ndarray, shares: np.ndarray, skill: float, solution: Solution, balanced: bool
) -> np.ndarray:
    skill = float(np.clip(skill, *SKILLS))
    clarity = min(skill * solution.focus, SKILLS[1])  # the R² of the contrasts that are learned
    logs = np.log([clarity, 1 - skill, clarity / skill, 1 / (shares @ shares)])
    terms = np.r_[1, logs, np.sqrt(solution.leverage)]
    power, knee = 1 + np.exp(POWER @ terms), np.exp(KNEE @ terms)
    power *= max((1 - SURE) / (1 - skill), 1) ** 0.5
    logits = np.maximum(scores / knee, -700)  # exp(−700) > 0
    softplus = np.log1p(np.exp(np.minimum(logits, 40)))
    logits = np.log(np.maximum(softplus, logits, out=softplus), out=softplus)
    logits *= power
    if balanced and shares.all():  # a label that is never or always set has nothing to balance
        logits -= np.log(shares)
    logits -= logits.max(axis=1, keepdims=True)
    odds = np.exp(np.maximum(logits, -700, out=logits), out=logits)  # underflow is slow
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
