"""Predictions beside the truth, as scores that can be added up in any order."""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from mr_elm import limits
from mr_elm.elm.predictions import Predictions
from mr_elm.elm.rows import Labels
from mr_elm.elm.targets import check_class_count

BINS = 10
POINTS = 1000  # kept for the residual plot
LEAST_CHANCE = 1e-15  # the log loss of a label that the model rules out is finite


@dataclass
class Scores:
    pairs: Counter[tuple[str, str]] = field(default_factory=Counter)  # (true, predicted) → rows
    sums: dict[str, np.ndarray] = field(default_factory=dict)
    points: list[list[float]] = field(default_factory=list)  # [random key, predicted, true]

    def __iadd__(self, other: "Scores") -> Self:
        self.pairs.update(other.pairs)
        for name, values in other.sums.items():
            self.sums[name] = self.sums.get(name, 0) + values
        self.points = sorted(self.points + other.points)[:POINTS]
        if len(self.pairs) > limits.CLASSES:
            check_class_count(len({true for true, _ in self.pairs}))
        return self

    @staticmethod
    def of(found: Predictions) -> "Scores":
        truth = found.rows.targets
        assert truth is not None
        if isinstance(truth, Labels):
            return _classes(found, truth)
        if found.spec.schema.task == "regress":
            return _regression(found, truth.T)
        return _labels(found.decisions, found.probabilities, truth.T)

    def dump(self) -> str:
        sums = {name: values.tolist() for name, values in self.sums.items()}
        return json.dumps([list(self.pairs.items()), sums, self.points])

    @classmethod
    def parse(cls, text: str) -> Self:
        pairs, sums, points = json.loads(text)
        counts = Counter({(true, guess): count for (true, guess), count in pairs})
        return cls(counts, {name: np.array(values) for name, values in sums.items()}, points)


def _regression(found: Predictions, truth: np.ndarray) -> Scores:
    """Sums are in units of the training targets' spread, about their mean."""
    outputs, solution = found.outputs, found.solution
    with np.errstate(over="ignore", invalid="ignore"):
        errors = (outputs - truth) / solution.scales
        centred = (truth - solution.offsets) / solution.scales
        terms = {"squared": errors**2, "absolute": abs(errors), "t": centred, "tt": centred**2}
        sums = {name: term.sum(axis=0) for name, term in terms.items()}
    # The rows with the lowest random keys are a fair sample, however the scores are added.
    keys = np.random.default_rng(truth[:8].copy().view(np.uint32).ravel()).random(len(truth))
    points = np.c_[keys, outputs[:, 0], truth[:, 0]][keys.argsort()[:POINTS]]
    return Scores(sums=sums, points=points.tolist())


def _classes(found: Predictions, truth: Labels) -> Scores:
    classes, decisions, chances = found.solution.classes, found.decisions, found.probabilities
    codes, counts = np.unique(truth.codes * len(classes) + decisions, return_counts=True)
    pairs = {
        (truth.names[code // len(classes)], classes[code % len(classes)]): count
        for code, count in zip(codes.tolist(), counts.tolist(), strict=True)
    }
    known, rows = {label: place for place, label in enumerate(classes)}, np.arange(len(decisions))
    places = np.array([known.get(name, -1) for name in truth.names])[truth.codes]
    of_truth = np.where(places < 0, 0, chances[rows, places])
    sums = _chance_sums(of_truth, chances[rows, decisions], places == decisions)
    return Scores(Counter(pairs), sums)


def _labels(decisions: np.ndarray, chances: np.ndarray, truth: np.ndarray) -> Scores:
    right = decisions == truth
    of_truth, confidence = np.where(truth, chances, 1 - chances), np.maximum(chances, 1 - chances)
    sums = _chance_sums(of_truth.ravel(), confidence.ravel(), right.ravel())
    sums |= {"hits": (decisions * truth).sum(axis=0), "all right": right.all(axis=1).sum()}
    return Scores(sums=sums | {"guessed": decisions.sum(axis=0), "true": truth.sum(axis=0)})


def _chance_sums(
    of_truth: np.ndarray, confidence: np.ndarray, right: np.ndarray
) -> dict[str, np.ndarray]:
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    return {
        "loss": -np.log(np.maximum(of_truth, LEAST_CHANCE)).sum(),
        "bins": np.array([np.bincount(bins, w, BINS) for w in (None, confidence, right)]),
    }
