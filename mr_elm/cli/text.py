"""Results as plain text for a terminal."""

import re
import unicodedata
from typing import Any

from mr_elm.errors import plural
from mr_elm.report import grids
from mr_elm.report.grids import Grid, cell

_FIGURE = re.compile(r"-|-?[\d,.]+(e[-+]\d+)?|inf")
_DONE = {"insert": "inserted", "expire": "expired", "correct": "corrected", "skipped": "skipped"}


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )


def table(rows: Grid, header: bool = True) -> str:
    """Columns of figures are set right, and others left."""
    columns = []
    for column in zip(*rows, strict=True):
        width = max(map(_width, column))
        right = header and all(_FIGURE.fullmatch(text) for text in column[1:])
        padding = (" " * (width - _width(text)) for text in column)
        columns.append([p + t if right else t + p for t, p in zip(column, padding, strict=True)])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def info(result: dict[str, Any]) -> str:
    return table(grids.model_facts(result), header=False)


def change(result: dict[str, Any]) -> str:
    rows = plural(result["rows"], "row")
    if done := ", ".join(f"{n:,} {_DONE[kind]}" for kind, n in result["changes"].items() if n):
        rows += f" ({done})"
    if classes := len(result["classes"]):
        rows += ", 1 class" if classes == 1 else f", {classes:,} classes"
    lines = [f"version {result['version']}: {rows}, training RMSE {cell(result['training_error'])}"]
    if incoming := result["incoming"]:
        key = grids.loss_key(incoming)
        lines.append(
            f"new rows, before they were learned: {grids.NAMES[key]} {cell(incoming[key])} "
            f"(baseline {cell(incoming['baseline'][key])})"
        )
    return "\n".join([*lines, f"digest {result['digest']}"])


def history(result: dict[str, Any]) -> str:
    return table(grids.history(result["versions"]))


def measures(result: dict[str, Any]) -> str:
    parts = ["\n".join([grids.verdict(result), *grids.notes(result)])]
    parts.append(table(grids.headline(result)))
    if len(result.get("per_target", ())) != 1:
        parts.append(table(grids.breakdown(result)))
    if "confusion" in result:
        parts.append(table(grids.confusion(result)))
    if "importance" in result:
        parts.append(table(grids.importance(result)))
    return "\n\n".join(parts)


def comparison(result: dict[str, Any]) -> str:
    if result["equal"]:
        return f"equal: version {result['version']} has the sums of these {result['rows']:,} rows"
    lines = [
        f"different: version {result['version']} does not have the sums of these rows",
        f"model  {result['model_rows']:,} rows, digest {result['model_digest']}",
        f"data   {result['rows']:,} rows, digest {result['digest']}",
    ]
    sides = {"missing": "missing from the model", "extra": "extra in the model"}
    for side, words in sides.items():
        if result[side] is not None:
            lines.append(f"{plural(result[side], 'row')} {words}")
            lines += (f"  {example}" for example in result[f"{side}_examples"])
    return "\n".join(lines)


def curve(result: dict[str, Any]) -> str:
    rows: list[list[Any]] = [["nodes", "ridge", "relative error", ""]]
    for point in result["curve"]:
        bar = "#" * round(40 * min(point["error"], 1))
        chosen = point["hidden"] == result["hidden"]
        rows.append([*point.values(), f"{bar} <- chosen" if chosen else bar])
    choice = f"{plural(result['hidden'], 'node')}, ridge {cell(result['ridge'])}"
    return f"{table(grids.grid(rows))}\n\nversion {result['version']}: {choice}"


def exported(result: dict[str, Any]) -> str:
    rows = [
        [side.removesuffix("s"), name, kind]
        for side in ("inputs", "outputs")
        for name, kind in result[side].items()
    ]
    return f"Version {result['version']} is in {result['output']}\n{table(rows, header=False)}"


def pruned(result: dict[str, Any]) -> str:
    oldest, latest = result["oldest"], result["version"]
    kept = f"only version {latest} is" if oldest == latest else f"versions {oldest} to {latest} are"
    return f"freed {plural(result['freed_bytes'], 'byte')}; {kept} kept"
