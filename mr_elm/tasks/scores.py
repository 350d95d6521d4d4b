"""Predictions beside the truth, as scores that can be added up in any order."""

import json
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from mr_elm.elm.predictions import Predictions, rarer_class
from mr_elm.elm.rows import Labels
from mr_elm.elm.targets import check_class_count
from mr_elm.tasks.ranks import Ranks, ranked_places
from mr_elm.tasks.row_sample import RowSample

LEAST_CHANCE = 1e-15  # the log loss of a label that the model rules out is finite


class Basis(NamedTuple):
    """What the measures need to know of the solution that was scored."""

    classes: list[str]
    offsets: np.ndarray
    scales: np.ndarray
    positive: int | None  # the place of the rarer of two classes


@dataclass
class Scores:
    basis: Basis | None = None
    pairs: Counter[tuple[str, str]] = field(default_factory=Counter)  # (true, predicted) → rows
    sums: dict[str, np.ndarray] = field(default_factory=dict)  # of each of `terms`, weighted
    pair_weights: Counter[tuple[str, str]] = field(default_factory=Counter)
    ranks: Ranks = field(default_factory=Ranks)
    sample: RowSample | None = None

    @cached_property
    def labels(self) -> set[str]:
        """The true ones."""
        return {true for true, _ in self.pairs}

    def __iadd__(self, other: "Scores") -> Self:
        self.basis = self.basis or other.basis
        self.pairs.update(other.pairs)
        self.pair_weights.update(other.pair_weights)
        for name, values in other.sums.items():
            self.sums[name] = self.sums.get(name, 0) + values
        self.ranks += other.ranks
        if other.sample:
            self.sample = self.sample + other.sample if self.sample else other.sample
        self.labels |= other.labels
        check_class_count(len(self.labels))
        return self

    @property
    def weight(self) -> float:
        """Of all the rows. Without weights, it is their number."""
        return float(self.sums.get("weight", 0))

    @property
    def usual_weight(self) -> float:
        """The weight that is worth one row of evidence, as `Schema.usual_weight` is."""
        return float(self.sums["weight²"] / self.weight)

    @classmethod
    def of(cls, found: Predictions) -> Self:
        weights = np.ones(len(found.rows)) if found.rows.weights is None else found.rows.weights
        sums = {
            "rows": np.array(len(weights)),
            "weight": weights.sum(),
            "weight²": weights @ weights,
        }
        with np.errstate(over="ignore", invalid="ignore"):
            sums |= {name: (term.T * weights).sum(axis=-1) for name, term in terms(found).items()}
        solution, truth = found.solution, found.rows.targets
        assert truth is not None
        positive = rarer_class(solution) if len(solution.classes) == 2 else None
        scores = cls(
            Basis(solution.classes, solution.offsets, solution.scales, positive), sums=sums
        )
        if found.spec.schema.task != "regress":
            places = ranked_places(solution.offsets)
            if isinstance(truth, Labels):
                scores.pairs = _pairs(found, truth, None)
                scores.pair_weights = scores.pairs.copy()
                if found.rows.weights is not None:
                    scores.pair_weights = _pairs(found, truth, weights)
                hits = _true_places(found, truth)[:, None] == places
            else:
                hits = truth.T[:, places]
                sums["true rows"] = truth.sum(axis=1)
            scores.ranks = Ranks.of(
                places, found.probabilities[:, places], hits, found.rows.weights
            )
        return scores

    def dump(self) -> str:
        sample = self.sample and self.sample.dump()
        pairs = [(*pair, rows, self.pair_weights[pair]) for pair, rows in self.pairs.items()]
        parts = [self.basis, pairs, self.sums, self.ranks.dump(), sample]
        return json.dumps(parts, default=lambda array: array.tolist())

    @classmethod
    def parse(cls, text: str) -> Self:
        basis, pairs, sums, ranks, sample = json.loads(text)
        return cls(
            basis and Basis(basis[0], np.array(basis[1]), np.array(basis[2]), basis[3]),
            Counter({(true, guess): count for true, guess, count, _ in pairs}),
            {name: np.array(values) for name, values in sums.items()},
            Counter({(true, guess): weight for true, guess, _, weight in pairs}),
            Ranks.parse(*ranks),
            sample and RowSample.parse(sample),
        )


def terms(found: Predictions) -> dict[str, np.ndarray]:
    """What each row adds to each sum. The first axis is the row."""
    truth = found.rows.targets
    assert truth is not None
    if isinstance(truth, Labels):
        places = _true_places(found, truth)
        chances = found.probabilities[np.arange(len(places)), places]
        return {"loss": surprise(np.where(places < 0, 0, chances))}
    of_targets = _regression if found.spec.schema.task == "regress" else _labels
    return of_targets(found, truth.T)


def surprise(chances: np.ndarray) -> np.ndarray:
    """The log loss of outcomes that were given these probabilities."""
    return -np.log(np.maximum(chances, LEAST_CHANCE))


def _regression(found: Predictions, truth: np.ndarray) -> dict[str, np.ndarray]:
    """In units of the training targets' spread. t is the truth, about their mean."""
    errors = (found.decisions - truth) / found.solution.scales
    t = (truth - found.solution.offsets) / found.solution.scales
    return {"squared": errors**2, "absolute": abs(errors), "t": t, "tt": t**2, "|t|": abs(t)}


def _labels(found: Predictions, truth: np.ndarray) -> dict[str, np.ndarray]:
    decisions, chances = found.decisions, found.probabilities
    return {
        "loss": surprise(np.where(truth, chances, 1 - chances)).mean(axis=1),
        "all right": (decisions == truth).all(axis=1),
        "all usual": ((found.solution.offsets > 0.5) == truth).all(axis=1),
        "hits": decisions * truth,
        "guessed": decisions,
        "true": truth,
    }


def _true_places(found: Predictions, truth: Labels) -> np.ndarray:
    """Each row's place among the model's classes, or −1 if the model does not know its class."""
    known = {label: place for place, label in enumerate(found.solution.classes)}
    return np.array([known.get(name, -1) for name in truth.names])[truth.codes]


def _pairs(
    found: Predictions, truth: Labels, weights: np.ndarray | None
) -> Counter[tuple[str, str]]:
    classes = found.solution.classes
    codes, places = np.unique(truth.codes * len(classes) + found.decisions, return_inverse=True)
    counts = np.bincount(places, weights)
    true, guessed = (part.tolist() for part in np.divmod(codes, len(classes)))
    pairs = ((truth.names[i], classes[j]) for i, j in zip(true, guessed, strict=True))
    return Counter(dict(zip(pairs, counts.tolist(), strict=True)))
