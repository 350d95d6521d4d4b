"""Results as tables of text, which the terminal and the HTML report both lay out."""

import math
from collections.abc import Sequence
from typing import Any

from mr_elm.errors import plural

Grid = list[list[str]]
MOST_CLASSES = 20  # a larger confusion matrix is shown as its commonest errors
NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "label_accuracy": "label accuracy",
    "log_loss": "log loss",
    "roc_auc": "ROC-AUC",
    "pr_auc": "PR-AUC",
    "calibration_error": "calibration error",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
}


def cell(value: Any) -> str:
    """Control characters in users' text are spelled out, so that they cannot drive a terminal."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:#.4g}"
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def grid(rows: Sequence[Sequence[Any]]) -> Grid:
    return [[cell(value) for value in row] for row in rows]


def few(items: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(items[:most])
    return f"{shown}, and {len(items) - most:,} more" if len(items) > most else shown


def model_facts(info: dict[str, Any]) -> Grid:
    classes = [f"{c} ({n:,})" for c, n in zip(info["classes"], info["class_rows"], strict=True)]
    nodes = f"{info['hidden']:,}"
    if info["hidden"] != info["hidden_stored"]:
        nodes += f" of {info['hidden_stored']:,}"
    ridge = cell(info["ridge"])
    shaping, left = cell(info["shaping_rows"]), cell(info["shaping_rows_removed"])
    facts = {
        "model": info["model"],
        "version": f"{info['version']}, made {info['time']}",
        "rows": info["rows"],
        "follows": info["table"] or "",
        "table version": "" if info["table_version"] is None else str(info["table_version"]),
        "where": info["where"] or "",
        "window": f"{info['window']}, until {info['until']}" if info["window"] else "",
        "task": f"{info['task']} {few(info['target'])}",
        "weight": info["weight"] or "",
        "classes": few(classes),
        "numbers": few(info["numbers"]),
        "categories": few(info["categories"]),
        "left out": few([f"{name} ({why})" for name, why in info["left_out"].items()]),
        "layer": info["layer"],
        "nodes": f"{nodes} ({info['nodes']}), {info['precision']} precision",
        "members": info["members"],
        "ridge": f"{ridge}, chosen by validation" if info["ridge_auto"] else ridge,
        "training RMSE": info["training_error"],
        "validation RMSE": info["validation_error"],
        "shaped by": f"{shaping} rows, of which {left} have left" if info["shaping_rows"] else "",
        "stale": "yes: run refresh" if info["stale"] else "",
        "ledger": "on" if info["ledger"] else "off: removals are not checked",
        "digest": info["digest"],
    }
    return grid([fact for fact in facts.items() if fact[1] != ""])


def history(versions: list[dict[str, Any]]) -> Grid:
    keys = ["version", "time", "action", "id", "insert", "expire", "correct", "rows"]
    lines = ([*(version[key] for key in keys), version["training_error"]] for version in versions)
    rows = grid([[*keys, "training RMSE"], *lines])
    for row, version in zip(rows[1:], versions, strict=True):
        if version.get("pruned"):
            row[keys.index("action")] += " (pruned)"
    if scored := [version["incoming"] for version in versions if version["incoming"]]:
        key = loss_key(scored[-1])
        rows[0] += [f"incoming {NAMES[key]}", "baseline"]
        for row, version in zip(rows[1:], versions, strict=True):
            incoming = version["incoming"] or {"baseline": {}}
            row += [cell(incoming.get(key)), cell(incoming["baseline"].get(key))]
    return rows


def loss_key(result: dict[str, Any]) -> str:
    """The one measure by which models and versions are compared. Lower is better."""
    return "rmse" if "rmse" in result else "log_loss"


def verdict(result: dict[str, Any]) -> str:
    key = loss_key(result)
    ours, theirs = result[key], result["baseline"][key]
    start = f"On {plural(result['rows'], 'row')}, the model"
    if not ours < 0.995 * theirs:
        return (
            f"{start} does not beat the baseline: its {NAMES[key]} is {cell(ours)}, against "
            f"{cell(theirs)}."
        )
    text = f"{start} beats the baseline: its {NAMES[key]} is {1 - ours / theirs:.0%} lower."
    if "accuracy" in result and result["accuracy"] <= result["baseline"]["accuracy"]:
        text += " But its accuracy is no higher."
    return text


def notes(result: dict[str, Any]) -> list[str]:
    """What a reader of `headline` must know."""
    constant = "the mean" if result["task"] == "regress" else "the classes' shares"
    lines = [f"The baseline ignores the columns, and gives every row {constant} in training."]
    if positive := result.get("positive"):
        lines.append(f"ROC-AUC, PR-AUC and calibration are for the rarer class, {cell(positive)}.")
    elif "roc_auc" in result:
        lines.append("ROC-AUC, PR-AUC and calibration are means over the classes.")
    return lines


def headline(result: dict[str, Any]) -> Grid:
    lines = ([NAMES[key], result[key], value] for key, value in result["baseline"].items())
    return grid([["measure", "model", "baseline"], *lines])


def importance(result: dict[str, Any]) -> Grid:
    return grid([["column", f"rise in {NAMES[loss_key(result)]}"], *result["importance"].items()])


def breakdown(result: dict[str, Any]) -> Grid:
    """A line for each class, label or target."""
    if "per_target" in result:
        head, parts = ["target", "RMSE", "MAE", "R²"], result["per_target"]
    else:
        head = ["class", "rows", "precision", "recall", "ROC-AUC", "PR-AUC"]
        parts = result["per_class"]
    return grid([head, *([name, *part.values()] for name, part in parts.items())])


def confusion(result: dict[str, Any]) -> Grid:
    labels, matrix = result["labels"], result["confusion"]
    if len(labels) <= MOST_CLASSES:
        rows = ([label, *counts] for label, counts in zip(labels, matrix, strict=True))
        return grid([["true \\ predicted", *labels], *rows])
    errors = [(n, i, j) for i, row in enumerate(matrix) for j, n in enumerate(row) if n and i != j]
    worst = sorted(errors, reverse=True)[:MOST_CLASSES]
    return grid([["true", "predicted", "rows"], *([labels[i], labels[j], n] for n, i, j in worst)])
