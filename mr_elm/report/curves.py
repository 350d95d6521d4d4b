"""What follows from the order of one class's probabilities: ROC, PR and calibration."""

from collections.abc import Sequence

import numpy as np

from mr_elm.tasks.ranks import Ranking

GROUPS = 10  # points of the calibration plot
THRESHOLDS = (0.9, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001)
WALK_RANGE = (8 / np.pi) ** 0.5  # the expected range of a random walk whose variance ends at 1


def roc(ranking: Ranking) -> tuple[np.ndarray, np.ndarray]:
    """The shares of other rows and of the class's rows that are chosen, as the threshold falls."""
    misses, hits = np.r_[0, ranking.misses.cumsum()], np.r_[0, ranking.hits.cumsum()]
    return misses / misses[-1], hits / hits[-1]


def precision_recall(ranking: Ranking) -> tuple[np.ndarray, np.ndarray]:
    """Recall and precision, as the threshold falls."""
    hits = ranking.hits.cumsum()
    return hits / hits[-1], hits / (hits + ranking.misses.cumsum())


def thresholds(ranking: Ranking) -> list[tuple[float, int, float, float]]:
    """For some round thresholds: the rows that each chooses, their precision and the recall."""
    lines, before = [], 0
    for threshold in THRESHOLDS:
        chosen = ranking.chances >= threshold
        hits = ranking.hits[chosen].sum()
        if (rows := round(hits + ranking.misses[chosen].sum())) > before:
            lines.append((threshold, rows, float(hits / rows), float(hits / ranking.hits.sum())))
        before = rows
    return lines


def is_mixed(ranking: Ranking) -> bool:
    """The curves need rows of the class, and other rows."""
    return bool(ranking.hits.any() and ranking.misses.any())


def areas(ranking: Ranking | None) -> dict[str, float | None]:
    """ROC-AUC by trapezia, and PR-AUC as average precision: scikit-learn's definitions."""
    if ranking is None or not is_mixed(ranking):
        return {"roc_auc": None, "pr_auc": None}
    (misses, hits), (recall, precision) = roc(ranking), precision_recall(ranking)
    return {
        "roc_auc": float(np.diff(misses) @ (hits[1:] + hits[:-1]) / 2),
        "pr_auc": float(np.diff(recall, prepend=0) @ precision),
    }


def calibration_error(ranking: Ranking) -> float:
    """The largest gap between the expected and the true rows of the class, over any range of
    probabilities, less the gap that chance makes (Kuiper's statistic).

    It is a share of the class's rows, not of all rows, so a rare class's fault shows in full.
    """
    chances, rows = ranking.chances, ranking.hits + ranking.misses
    expected, true = float(chances @ rows), float(ranking.hits.sum())
    gap = np.ptp(np.r_[0, (ranking.hits - chances * rows).cumsum()])
    by_chance = WALK_RANGE * np.sqrt(rows @ (chances * (1 - chances)))
    size = min(max(expected, true), rows.sum() - min(expected, true))  # or the others', if fewer
    return float(np.clip((gap - by_chance) / max(size, 1), 0, 1))


def calibration(rankings: Sequence[Ranking]) -> list[dict[str, float]]:
    """Rows of similar probability in groups: their mean probability, and the share that came true.

    A group is closed by its rows or by its expected hits, so that both ends are seen.
    """
    pooled = np.hstack(rankings)
    chances, hits, misses = pooled[:, pooled[0].argsort(kind="stable")]
    rows = hits + misses
    weights = rows / rows.sum() + chances * rows / (chances @ rows)
    groups = np.minimum((weights.cumsum() - weights / 2) * GROUPS / 2, GROUPS - 1).astype(int)
    totals = np.array([np.bincount(groups, terms) for terms in (rows, chances * rows, hits)])
    return [
        {"rows": int(count), "probability": expected / count, "share": true / count}
        for count, expected, true in totals.T.tolist()
        if count
    ]
