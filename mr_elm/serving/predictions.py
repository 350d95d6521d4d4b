"""Outputs → decisions and probabilities, as in `elm.predictions`. The first axis is the row."""

import numpy as np

from mr_elm.elm.calibration import DOUBT, SCORES, Link, as_classes
from mr_elm.elm.predictions import LEAD, log_shares, rarer_class
from mr_elm.elm.solve import Solution
from mr_elm.elm.spec import Spec
from mr_elm.serving.graph import Tensor, stack


def probabilities(spec: Spec, solution: Solution, outputs: Tensor, balanced: bool) -> Tensor:
    task, scores = spec.schema.task, outputs
    if task == "multilabel":
        scores = outputs.op("Unsqueeze", [-1])
        scores = stack([1 - scores, scores], axis=-1)
    _, shares, skills = as_classes(task, solution.offsets, solution.offsets, solution.skills)
    link = spec.calibration.link if spec.calibration else Link()
    origins, knees, power, leanings = link.terms(shares, skills)
    logits = (_arcsinh((scores.clip(*SCORES) - origins) / knees) + np.log(knees / 2)) * power
    logits += leanings
    if balanced:
        logits -= log_shares(shares)
    p = logits.op("Softmax") * (1 - DOUBT) + DOUBT / shares.shape[-1]
    if spec.layer.name == "random" and not balanced:
        p = _best_score_first(p, scores, shares.shape[-1])
    return p.take(1, axis=-1) if task == "multilabel" else p


def choices(
    spec: Spec,
    solution: Solution,
    outputs: Tensor,
    p: Tensor,
    balanced: bool,
    threshold: float | None,
) -> Tensor:
    """Each row's place among the classes, or 0 or 1 for each label."""
    if spec.schema.task == "multilabel":
        return (p > 0.5 if threshold is None else p >= threshold).cast(np.int64)
    if threshold is not None:
        rarer = rarer_class(solution)
        return (p.take([rarer], axis=1) >= threshold).pick(np.array([1 - rarer, rarer]))
    return _best(outputs if spec.layer.name == "random" and not balanced else p)


def _arcsinh(values: Tensor) -> Tensor:
    """onnxruntime has its own only for single precision."""
    return (values.op("Abs") + (values * values + 1).op("Sqrt")).op("Log") * values.op("Sign")


def _best(values: Tensor) -> Tensor:
    return values.op("ArgMax", axis=-1, dtype=np.int64)


def _best_score_first(p: Tensor, scores: Tensor, classes: int) -> Tensor:
    best = _best(scores)
    more = (~_best(p).equals(best)).cast(float) * LEAD
    more += p.op("ReduceMax", [-1]) - p.op("GatherElements", best, axis=-1)
    return (p + best.equals(np.arange(classes)).cast(float) * more) / (more + 1)
