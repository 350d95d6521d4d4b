"""A job's additive scores → the usual measures, as plain data."""

from typing import Any

import numpy as np

from mr_elm.elm.moments import class_order
from mr_elm.elm.solve import Solution
from mr_elm.elm.spec import Spec
from mr_elm.tasks.scores import Scores


def of(scores: Scores, rows: int, spec: Spec, solution: Solution) -> dict[str, Any]:
    task = spec.schema.task
    measure = {"classify": _classes, "multilabel": _labels, "regress": _regression}[task]
    return {"task": task, "rows": rows, **measure(scores, rows, spec, solution)}


def _regression(scores: Scores, rows: int, spec: Spec, solution: Solution) -> dict[str, Any]:
    """With several targets, the overall RMSE and MAE are over all cells, and R² is their mean."""
    means = {name: total / rows for name, total in scores.sums.items()}
    with np.errstate(all="ignore"):
        rmse, mae = np.sqrt(means["squared"]) * solution.scales, means["absolute"] * solution.scales
        variance = means["tt"] - means["t"] ** 2
        r2 = np.where(variance > 1e-14 * means["tt"], 1 - means["squared"] / variance, np.nan)
    return {
        "rmse": float(np.hypot.reduce(rmse / np.sqrt(len(rmse)))),
        "mae": float(mae.mean()),
        "r2": float(r2.mean()),
        "per_target": {
            name: {"rmse": float(rmse[j]), "mae": float(mae[j]), "r2": float(r2[j])}
            for j, name in enumerate(spec.schema.targets)
        },
    }


def _classes(scores: Scores, rows: int, spec: Spec, solution: Solution) -> dict[str, Any]:
    unknown = sorted(
        {true for true, _ in scores.pairs}.difference(solution.classes), key=class_order
    )
    places = {label: place for place, label in enumerate(solution.classes + unknown)}
    matrix = np.zeros((len(places), len(places)), np.int64)
    for (true, guess), count in scores.pairs.items():
        matrix[places[true], places[guess]] = count
    labels = [spec.schema.spellings.get(label, label) for label in places]
    hits, true = matrix.diagonal(), matrix.sum(axis=1)
    return {
        "accuracy": float(hits.sum() / rows),
        "balanced_accuracy": float((hits[true > 0] / true[true > 0]).mean()),
        **_probabilities(scores),
        "per_class": _per_class(labels, hits, matrix.sum(axis=0), true),
        "labels": labels,
        "confusion": matrix.tolist(),  # a row for each true label
        "unknown_labels": {label: int(true[places[label]]) for label in unknown},
    }


def _labels(scores: Scores, rows: int, spec: Spec, solution: Solution) -> dict[str, Any]:
    """`accuracy` counts rows with every label right; `label_accuracy` counts labels."""
    sums = scores.sums
    return {
        "accuracy": float(sums["all right"] / rows),
        "label_accuracy": float(sums["bins"][2].sum() / sums["bins"][0].sum()),
        **_probabilities(scores),
        "per_class": _per_class(
            list(spec.schema.targets), sums["hits"], sums["guessed"], sums["true"]
        ),
    }


def _probabilities(scores: Scores) -> dict[str, Any]:
    counts, confidence, right = scores.sums["bins"]
    return {
        "log_loss": float(scores.sums["loss"] / counts.sum()),
        "calibration_error": float(np.abs(confidence - right).sum() / counts.sum()),
        "calibration": [
            {"rows": int(count), "confidence": float(c / count), "accuracy": float(r / count)}
            for count, c, r in zip(counts, confidence, right, strict=True)
            if count
        ],
    }


def _per_class(
    labels: list[str], hits: np.ndarray, guessed: np.ndarray, true: np.ndarray
) -> dict[str, dict[str, float | None]]:
    return {
        label: {
            "rows": int(true[i]),
            "precision": float(hits[i] / guessed[i]) if guessed[i] else None,
            "recall": float(hits[i] / true[i]) if true[i] else None,
        }
        for i, label in enumerate(labels)
    }
