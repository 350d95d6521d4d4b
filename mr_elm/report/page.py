"""One self-contained HTML page about a model and its measures. It runs no script.

Users' text enters only through `escape`.
"""

from collections.abc import Iterator
from html import escape
from typing import Any

import numpy as np

from mr_elm.elm.predictions import predictions
from mr_elm.model import Model
from mr_elm.report import curves, grids, measures, plots
from mr_elm.report.measures import Measures
from mr_elm.tasks.scores import Scores

Sections = Iterator[tuple[str, str]]  # each has a title, and its HTML

VERSIONS = 30  # in the table; the plots show all that are kept
POINTS = 2000  # in the plot of residuals
BARS = 25
STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c232b; max-width: 62rem;
  margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem } h2 { font-size: 1.1rem; margin: 2rem 0 .5rem }
h1, p, .facts td:last-child, .bars td:first-child { overflow-wrap: anywhere }
p { color: #55606b; margin: 0 0 .5rem } img { max-width: 100% } section { overflow-x: auto }
.verdict { color: inherit; font-size: 1.15rem; background: #eef3f9; border-radius: 6px;
  padding: .7rem 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td, th { padding: .25rem .7rem; border-bottom: 1px solid #dde2e8; text-align: right }
td:first-child, th:first-child, .facts td { text-align: left }
.history { font-size: .85rem; white-space: nowrap }
.bars td:last-child { width: min(24rem, 30vw) } .bars td div { height: .8rem; background: #2563a8 }
"""


def page(model: Model, result: Measures, scores: Scores, history: list[dict[str, Any]]) -> str:
    info, regression = model.info(), result["task"] == "regress"
    sections = [
        *_against_baseline(result),
        *(_residuals(model, scores) if regression else _probabilities(result, scores)),
        *_importance(result),
        *_breakdown(result),
        *_versions(history, grids.loss_key(result)),
        ("Model", f'<div class="facts">{_table(grids.model_facts(info), header=False)}</div>'),
        ("History", f'<div class="history">{_table(grids.history(history[-VERSIONS:]))}</div>'),
    ]
    title = escape(grids.cell(f"{grids.few(info['target'], 3)}: version {info['version']}"))
    body = "".join(f"<section><h2>{name}</h2>{part}</section>\n" for name, part in sections)
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
        f"<title>mr-elm: {title}</title><style>{STYLE}</style>\n"
        f"<h1>Evaluation of {title}</h1>\n{body}</html>\n"
    )


def _against_baseline(result: Measures) -> Sections:
    verdict = f'<p class="verdict">{escape(grids.verdict(result))}</p>'
    notes = "".join(map(_note, grids.notes(result)))
    yield "Against the baseline", verdict + notes + _table(grids.headline(result))
    if unknown := result.get("unknown_labels"):
        yield "Unknown labels", _note(f"The model has never seen {grids.few(list(unknown))}.")


def _residuals(model: Model, scores: Scores) -> Sections:
    assert scores.sample
    rows = scores.sample.draw(min(POINTS, int(scores.sample.copies.sum())))
    assert isinstance(rows.targets, np.ndarray)
    parts = predictions(model.spec, model.solution, rows)
    predicted = np.concatenate([part.decisions[:, 0] for part in parts])
    note = _note(f"A dot for each of {len(rows):,} rows, for {model.spec.schema.targets[0]}.")
    yield "Residuals", note + plots.against_truth(predicted, rows.targets[0])


def _probabilities(result: Measures, scores: Scores) -> Sections:
    rankings = list(filter(curves.is_mixed, measures.judged(scores).values()))
    if rankings:
        which = f"the class {result['positive']}" if result.get("positive") else "each class"
        note = _note(
            f"The curves show what each threshold would give for {which}. Recall is the share of "
            "its rows that are chosen. Precision is the share of the chosen rows that are its own."
        )
        images = plots.roc(rankings), plots.precision_recall(rankings, result["baseline"]["pr_auc"])
        yield "ROC and precision–recall curves", note + "".join(images)
    if rankings and result.get("positive"):
        lines = ([f"{at:g}", *rest] for at, *rest in curves.thresholds(rankings[0]))
        table = _table(grids.grid([["--threshold", "rows chosen", "precision", "recall"], *lines]))
        yield "Thresholds", table
    note = _note("Of the rows that a calibrated model gives 30%, about 30% are of that class.")
    yield "Calibration", note + plots.calibration(result["calibration"])


def _importance(result: Measures) -> Sections:
    head, *rows = grids.importance(result)
    note = f"The {head[1]} when a column's values are shuffled among the rows."
    if len(rows) > BARS:
        note += f" These are the first {BARS} of {len(rows):,} columns."
    yield "Importance", _note(note) + _bars(list(result["importance"].items())[:BARS])


def _breakdown(result: Measures) -> Sections:
    if "confusion" in result:
        whole = len(result["labels"]) <= grids.MOST_CLASSES
        title = "Confusion matrix" if whole else "Commonest confusions"
        yield title, _table(grids.confusion(result), result["confusion"] if whole else None)
    if "per_class" in result:
        yield "By class", _table(grids.breakdown(result))
    elif len(result["per_target"]) > 1:
        yield "By target", _table(grids.breakdown(result))


def _versions(history: list[dict[str, Any]], key: str) -> Sections:
    watched = [version for version in history if version["incoming"] or version["drift"]]
    if not watched:
        return
    numbers = [version["version"] for version in watched]
    scores = [version["incoming"] or {"baseline": {}} for version in watched]
    quality = plots.over_versions(
        numbers,
        f"{grids.NAMES[key]} on the new rows",
        model=[score.get(key) for score in scores],
        baseline=[score["baseline"].get(key) for score in scores],
    )
    distances = [list(version["drift"].values()) for version in watched]
    drift = plots.over_versions(
        numbers,
        "drift, from 0 to 1",
        most_moved_column=[max(found, default=None) for found in distances],
    )
    note = _note(
        "Each update scored its new rows before it learned them, and measured how far each "
        "column's values had moved from those of the rows held."
    )
    yield "Quality and drift over the versions", note + quality + drift
    if moved := watched[-1]["drift"]:
        yield f"Drift in version {numbers[-1]}", _bars(list(moved.items())[:BARS], whole=1)


def _note(text: str) -> str:
    return f"<p>{escape(grids.cell(text))}</p>"


def _bars(values: list[tuple[str, float]], whole: float = 0) -> str:
    """A bar of full length stands for `whole`, or else for the largest value."""
    whole = whole or max(value for _, value in values)
    lines = (
        f"<tr><td>{escape(grids.cell(name))}</td><td>{grids.cell(value)}</td>"
        f'<td><div style="width:{value / whole if value > 0 else 0:.1%}"></div></td></tr>'
        for name, value in values
    )
    return f'<table class="bars">{"".join(lines)}</table>'


def _table(rows: grids.Grid, counts: list[list[int]] | None = None, header: bool = True) -> str:
    """`counts` shades each cell of the body by its share of its row."""
    lines = ["".join(f"<th>{escape(text)}</th>" for text in rows[0])] if header else []
    for i, row in enumerate(rows[1:] if header else rows):
        shades = [""] * len(row)
        if counts:
            shares = (count / max(sum(counts[i]), 1) for count in counts[i])
            shades[1:] = [f' style="background:{plots.BLUE}{round(s * 130):02x}"' for s in shares]
        lines.append("".join(f"<td{s}>{escape(t)}</td>" for s, t in zip(shades, row, strict=True)))
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"
