"""A job's additive scores → the usual measures, as plain data.

The baseline is the model that knows no column: it gives every row the mean target, or the classes'
shares, of the rows that the model holds. If the rows have weights, every measure is weighted, and
counts of rows are not.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mr_elm.elm.moments import class_order
from mr_elm.elm.spec import Spec
from mr_elm.errors import DataError
from mr_elm.report import curves
from mr_elm.tasks.ranks import Ranking
from mr_elm.tasks.scores import Basis, Scores, surprise

Measures = dict[str, Any]


def of(scores: Scores, spec: Spec) -> Measures:
    task, rows, basis = spec.schema.task, float(scores.sums["rows"]), scores.basis
    assert basis
    if not scores.weight:
        raise DataError("Every row has a weight of zero, so there is nothing to measure.")
    means = {name: total / scores.weight for name, total in scores.sums.items()}
    if task == "regress":
        measures = _regression(means, spec, basis)
    elif task == "classify":
        measures = _classes(scores, means, spec, basis)
    else:
        measures = _labels(scores, means, spec, basis)
    return {"task": task, "rows": round(rows), **measures}


def brief(measures: Measures) -> Measures:
    """The overall figures alone, which hold no text of any row."""
    return {key: measures[key] for key in ("rows", *measures["baseline"], "baseline")}


def judged(scores: Scores) -> dict[int, Ranking]:
    """The rankings that the overall measures are the mean of: of two classes, only the rarer."""
    assert scores.basis
    rankings, positive = scores.ranks.rankings(), scores.basis.positive
    chosen, usual = rankings if positive is None else [positive], scores.usual_weight
    return {place: rankings[place].in_rows_of(usual) for place in chosen}


def _regression(means: Measures, spec: Spec, basis: Basis) -> Measures:
    """With several targets, the overall RMSE and MAE are over all cells, and R² is their mean."""

    def of_errors(squared: np.ndarray, absolute: np.ndarray) -> tuple[Measures, np.ndarray]:
        with np.errstate(all="ignore"):
            rmse, mae = np.sqrt(squared) * basis.scales, absolute * basis.scales
            variance = means["tt"] - means["t"] ** 2
            r2 = np.where(variance > 1e-14 * means["tt"], 1 - squared / variance, np.nan)
        overall = np.hypot.reduce(rmse / np.sqrt(len(rmse))), mae.mean(), r2.mean()
        return named(overall), np.c_[rmse, mae, r2]

    def named(values: Iterable[float]) -> Measures:
        return dict(zip(("rmse", "mae", "r2"), map(float, values), strict=True))

    overall, by_target = of_errors(means["squared"], means["absolute"])
    return overall | {
        "baseline": of_errors(means["tt"], means["|t|"])[0],
        "per_target": dict(zip(spec.schema.targets, map(named, by_target), strict=True)),
    }


def _classes(scores: Scores, means: Measures, spec: Spec, basis: Basis) -> Measures:
    unknown = sorted({true for true, _ in scores.pairs}.difference(basis.classes), key=class_order)
    places = {label: place for place, label in enumerate(basis.classes + unknown)}
    matrix, weights = (np.zeros((len(places), len(places)), kind) for kind in (np.int64, float))
    for (true_label, guess), count in scores.pairs.items():
        cell = places[true_label], places[guess]
        matrix[cell], weights[cell] = count, scores.pair_weights[true_label, guess]
    labels = [spec.schema.spellings.get(label, label) for label in places]
    hits, true, rows = weights.diagonal(), weights.sum(axis=1), matrix.sum(axis=1)
    shares = np.r_[basis.offsets, np.zeros(len(unknown))]
    rankings = judged(scores)

    def of_hits(hits: np.ndarray) -> Measures:
        recalls = hits[true > 0] / true[true > 0]
        return {"accuracy": float(hits.sum() / true.sum()), "balanced_accuracy": _mean(recalls)}

    baseline = of_hits(true * (np.arange(len(true)) == shares.argmax()))
    baseline |= _chances(surprise(shares) @ true / true.sum(), _constant(rankings, basis))
    return {
        **of_hits(hits),
        **_chances(means["loss"], list(rankings.values())),
        "positive": None if basis.positive is None else labels[basis.positive],
        "baseline": baseline,
        "calibration": curves.calibration(list(rankings.values())),
        "per_class": _per_class(scores, labels, hits, weights.sum(axis=0), true, rows),
        "labels": labels,
        "confusion": matrix.tolist(),  # a row for each true label
        "unknown_labels": {label: int(rows[places[label]]) for label in unknown},
    }


def _labels(scores: Scores, means: Measures, spec: Spec, basis: Basis) -> Measures:
    """`accuracy` counts rows with every label right; `label_accuracy` counts labels."""
    rankings, shares, true = judged(scores), basis.offsets, means["true"]
    constant_loss = surprise(shares) * true + surprise(1 - shares) * (1 - true)
    counts = (scores.sums[name] for name in ("hits", "guessed", "true", "true rows"))
    return {
        "accuracy": float(means["all right"]),
        "label_accuracy": _mean(1 - true - means["guessed"] + 2 * means["hits"]),
        **_chances(means["loss"], list(rankings.values())),
        "baseline": {
            "accuracy": float(means["all usual"]),
            "label_accuracy": _mean(np.where(shares > 0.5, true, 1 - true)),
            **_chances(constant_loss.mean(), _constant(rankings, basis)),
        },
        "calibration": curves.calibration(list(rankings.values())),
        "per_class": _per_class(scores, list(spec.schema.targets), *counts),
    }


def _constant(rankings: dict[int, Ranking], basis: Basis) -> list[Ranking]:
    """The baseline's rankings: all the rows are in one bin."""
    return [
        Ranking(*np.c_[[basis.offsets[place], ranking.hits.sum(), ranking.misses.sum()]])
        for place, ranking in rankings.items()
    ]


def _chances(log_loss: float, rankings: list[Ranking]) -> Measures:
    areas = [curves.areas(ranking) for ranking in rankings if curves.is_mixed(ranking)]
    return {
        "log_loss": float(log_loss),
        **{name: _mean(area[name] for area in areas) for name in ("roc_auc", "pr_auc")},
        "calibration_error": _mean(map(curves.calibration_error, rankings)),
    }


def _mean(values: Iterable[Any]) -> float | None:
    found = list(values)
    return float(np.mean(found)) if found else None


def _per_class(
    scores: Scores,
    labels: list[str],
    hits: np.ndarray,
    guessed: np.ndarray,
    true: np.ndarray,
    rows: np.ndarray,
) -> dict[str, Measures]:
    rankings = scores.ranks.rankings()
    return {
        label: {
            "rows": int(rows[i]),
            "precision": float(hits[i] / guessed[i]) if guessed[i] else None,
            "recall": float(hits[i] / true[i]) if true[i] else None,
            **curves.areas(rankings.get(i)),
        }
        for i, label in enumerate(labels)
    }
