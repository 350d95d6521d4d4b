"""Outputs → decisions, probabilities and intervals. They depend on the spec and the sums alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mr_elm.elm.calibration import LEVELS, Link, as_classes, softmax
from mr_elm.elm.rows import Rows
from mr_elm.elm.solve import Solution
from mr_elm.elm.spec import Spec
from mr_elm.errors import MrElmError, UsageError

OUTPUT_CELLS = 2**18  # rows × outputs that are worked out at a time
LEAD = 1e-6  # of the probability of the class with the best score, where it had to be raised


@dataclass
class Predictions:
    """With a `threshold`, the rarer of two classes, or a label, is chosen from that probability."""

    spec: Spec
    solution: Solution
    rows: Rows
    outputs: np.ndarray
    balanced: bool = False
    threshold: float | None = None

    @cached_property
    def probabilities(self) -> np.ndarray:
        return probabilities(self.spec, self.solution, self.outputs, self.balanced)

    @cached_property
    def decisions(self) -> np.ndarray:
        """Each row's place in `solution.classes`; or (n, targets) numbers, 0/1 for labels."""
        task, threshold = self.spec.schema.task, self.threshold
        if task == "regress":
            return self.outputs.clip(*self.solution.limits)
        if task == "multilabel":
            p = self.probabilities
            return (p > 0.5 if threshold is None else p >= threshold).astype(np.int64)
        if threshold is not None:
            rarer = rarer_class(self.solution)
            return np.where(self.probabilities[:, rarer] >= threshold, rarer, 1 - rarer)
        by_score = self.spec.layer.name == "random" and not self.balanced
        return (self.outputs if by_score else self.probabilities).argmax(axis=1)


def check_choices(
    spec: Spec,
    solution: Solution,
    of_classes: bool,
    threshold: float | None = None,
    interval: float | None = None,
) -> None:
    """Refuse options that do not suit the model. `of_classes` is whether any asks for classes."""
    regression = spec.schema.task == "regress"
    if regression and (of_classes or threshold is not None):
        raise UsageError(
            "Probabilities, --balanced and --threshold are for classes, and this model is a "
            "regression."
        )
    if threshold is not None and not 0 <= threshold <= 1:
        raise UsageError(f"The threshold is a probability from 0 to 1, not {threshold}.")
    if threshold is not None and len(solution.classes) not in (0, 2):
        raise UsageError(
            f"A threshold chooses between two classes, and this model has {len(solution.classes)}. "
            "Use --balanced to favour rare classes, or --proba to decide for yourself."
        )
    if interval is not None and not regression:
        raise UsageError("Intervals are for a regression. For classes, use --proba.")
    if interval is not None and not 0 < interval < 1:
        raise UsageError(f"The interval is a share between 0 and 1, such as 0.9, not {interval}.")


def rarer_class(solution: Solution) -> int:
    """Of two classes, the place of the one with fewer rows; of equals, the second."""
    return int(solution.offsets[-1] <= solution.offsets[0])


def predictions(
    spec: Spec,
    solution: Solution,
    rows: Rows,
    balanced: bool = False,
    threshold: float | None = None,
) -> Iterator[Predictions]:
    """In parts whose size does not follow the number of classes."""
    for part in rows.blocks(max(OUTPUT_CELLS // len(solution.offsets), 512)):
        yield Predictions(spec, solution, part, solution.outputs(spec, part), balanced, threshold)


def probabilities(
    spec: Spec, solution: Solution, outputs: np.ndarray, balanced: bool = False
) -> np.ndarray:
    """(n, classes), each row summing to 1; for a multi-label model, each label's own.

    `balanced` gives the probabilities of a world in which all classes are equally common.
    """
    link = spec.calibration.link if spec.calibration else Link()
    scores, shares, skills = as_classes(
        spec.schema.task, outputs, solution.offsets, solution.skills
    )
    logits = link.logits(scores, shares, skills)
    if balanced:
        logits -= log_shares(shares)
    p = softmax(logits)
    if spec.layer.name == "random" and not balanced:
        p = _best_score_first(p, scores)
    return p[..., 1] if spec.schema.task == "multilabel" else p


def log_shares(shares: np.ndarray) -> np.ndarray:
    """What balancing takes off the logits. A label that is never or always set loses nothing."""
    return np.log(np.where(shares.all(axis=-1, keepdims=True), shares, 1))


def _best_score_first(p: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The papers' ELM chooses the class with the best score, so that must be the most probable.

    Where the link disagrees, that class gets just enough more.
    """
    best = scores.argmax(axis=-1, keepdims=True)
    chosen = np.take_along_axis(p, best, axis=-1)
    more = np.where(p.argmax(axis=-1, keepdims=True) == best, 0, LEAD)
    more += p.max(axis=-1, keepdims=True) - chosen
    np.put_along_axis(p, best, chosen + more, axis=-1)
    return p / (1 + more)


def intervals(
    spec: Spec, solution: Solution, outputs: np.ndarray, coverage: float
) -> tuple[np.ndarray, np.ndarray]:
    """The lower and upper ends, each (n, targets), that hold this share of new rows' targets.

    Their shape is that of the sample's held-out residuals, and their size follows the model's
    present validation error.
    """
    if spec.calibration is None:
        raise MrElmError("A model of format 1 has no intervals. Run refresh to make it format 2.")
    ends = np.empty((2, *outputs.shape))
    levels = (1 - coverage) / 2, (1 + coverage) / 2
    for j, edges in enumerate(spec.calibration.edges):
        table = np.array([np.interp(levels, LEVELS, q) for q in spec.calibration.residuals[j]])
        offsets = table[np.searchsorted(edges, outputs[:, j])].T * solution.validation_errors[j]
        ends[:, :, j] = outputs[:, j] + [np.minimum(offsets[0], 0), np.maximum(offsets[1], 0)]
    lower, upper = ends.clip(*solution.limits)
    return lower, upper
