"""The worker of the evaluation job: pieces of files in, additive scores out."""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from mr_elm.elm.decisions import decide
from mr_elm.elm.probabilities import probabilities
from mr_elm.elm.rows import Labels
from mr_elm.elm.targets import check_class_count
from mr_elm.tables.read.splits import Piece
from mr_elm.tasks.census import Worker
from mr_elm.tasks.job import Job

BINS = 10
POINTS = 1000  # kept for the residual plot
LEAST_CHANCE = 1e-15  # the log loss of a label that the model rules out is finite


@dataclass
class Scores:
    pairs: Counter[tuple[str, str]] = field(default_factory=Counter)  # (true, predicted) → rows
    sums: dict[str, np.ndarray] = field(default_factory=dict)
    points: list[list[float]] = field(default_factory=list)  # [lot, predicted, true], lowest lots

    def __iadd__(self, other: "Scores") -> Self:
        self.pairs.update(other.pairs)
        for name, values in other.sums.items():
            self.sums[name] = self.sums.get(name, 0) + values
        self.points = sorted(self.points + other.points)[:POINTS]
        return self

    def dump(self) -> str:
        sums = {name: values.tolist() for name, values in self.sums.items()}
        return json.dumps([list(self.pairs.items()), sums, self.points])

    @classmethod
    def parse(cls, text: str) -> Self:
        pairs, sums, points = json.loads(text)
        counts = Counter({(true, guess): count for (true, guess), count in pairs})
        return cls(counts, {name: np.array(values) for name, values in sums.items()}, points)


class Scorer(Worker):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        assert job.solution
        self.solution, self.scores = job.solution, Scores()
        self._places = {label: place for place, label in enumerate(self.solution.classes)}
        self._labels: set[str] = set()

    def add(self, piece: Piece) -> None:
        job = self.job
        parts = (part for _, block in self.blocks(piece) for part in self.outputs(block.rows))
        for rows, outputs in parts:
            truth = rows.targets
            assert truth is not None
            if job.spec.schema.task == "regress" and not isinstance(truth, Labels):
                self.scores += self._regression(outputs, truth.T)
                continue
            decisions = decide(job.spec, self.solution, outputs, job.balanced)
            chances = probabilities(job.spec, self.solution, outputs, job.balanced)
            if isinstance(truth, Labels):
                self.scores += self._classes(decisions, chances, truth)
            else:
                self.scores += _labels(decisions, chances, truth.T)

    def _regression(self, outputs: np.ndarray, truth: np.ndarray) -> Scores:
        """Sums are in units of the training targets' spread, about their mean."""
        with np.errstate(over="ignore", invalid="ignore"):
            errors = (outputs - truth) / self.solution.scales
            centred = (truth - self.solution.offsets) / self.solution.scales
            terms = {"squared": errors**2, "absolute": abs(errors), "t": centred, "tt": centred**2}
            sums = {name: term.sum(axis=0) for name, term in terms.items()}
        lots = np.random.default_rng(truth[:8].copy().view(np.uint32).ravel()).random(len(truth))
        points = np.c_[lots, outputs[:, 0], truth[:, 0]][lots.argsort()[:POINTS]]
        return Scores(sums=sums, points=points.tolist())

    def _classes(self, decisions: np.ndarray, chances: np.ndarray, truth: Labels) -> Scores:
        self._labels.update(truth.names)
        check_class_count(len(self._labels))
        classes, rows = self.solution.classes, np.arange(len(decisions))
        codes, counts = np.unique(truth.codes * len(classes) + decisions, return_counts=True)
        pairs = {
            (truth.names[code // len(classes)], classes[code % len(classes)]): count
            for code, count in zip(codes.tolist(), counts.tolist(), strict=True)
        }
        places = np.array([self._places.get(name, -1) for name in truth.names])[truth.codes]
        of_truth = np.where(places < 0, 0, chances[rows, places])
        return Scores(
            Counter(pairs), _chance_sums(of_truth, chances[rows, decisions], places == decisions)
        )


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
