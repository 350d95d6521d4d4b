"""One self-contained HTML page about a model and its measures. It runs no script."""

import io
from base64 import b64encode
from html import escape
from typing import Any

from mr_elm.errors import MrElmError
from mr_elm.report import grids
from mr_elm.store.manifest import Manifest

try:
    from matplotlib.figure import Figure
except ImportError as error:
    raise MrElmError("--report needs matplotlib: install mr-elm's `report` extra.") from error

BLUE, GREY = "#2563a8", "#8a929c"
VERSIONS = 50
STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c232b; max-width: 62rem;
  margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; overflow-wrap: anywhere } h2 { font-size: 1.1rem; margin: 2rem 0 .5rem }
p { color: #55606b; margin: 0 0 .5rem } img { max-width: 100% } section { overflow-x: auto }
.cards { display: flex; flex-wrap: wrap; gap: .6rem }
.cards div { background: #eef3f9; border-radius: 6px; padding: .6rem 1rem }
.cards b { display: block; font-size: 1.4rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td, th { padding: .25rem .7rem; border-bottom: 1px solid #dde2e8; text-align: right }
td:first-child, th:first-child, .facts td { text-align: left }
.facts td:last-child { overflow-wrap: anywhere }
"""


def page(
    info: dict[str, Any], result: dict[str, Any], points: list[list[float]], history: list[Manifest]
) -> str:
    """Users' text enters only through `escape`, and none of it goes into a plot."""
    cards = (f"<div><b>{escape(v)}</b>{escape(name)}</div>" for name, v in grids.headline(result))
    sections = {"Measures": f'<div class="cards">{"".join(cards)}</div>'}
    if unknown := result.get("unknown_labels"):
        labels = escape(grids.cell(grids.few(list(unknown))))
        sections["Unknown labels"] = f"<p>The model has never seen {labels}.</p>"
    if "confusion" in result:
        whole = len(result["labels"]) <= grids.MOST_CLASSES
        title = "Confusion matrix" if whole else "Commonest confusions"
        sections[title] = _table(grids.confusion(result), result["confusion"] if whole else None)
    if "per_target" in result:
        note = f"{len(points):,} rows, for {grids.cell(info['target'][0])}."
        sections["Residuals"] = f"<p>{escape(note)}</p>{_residuals(points)}"
    else:
        note = "A calibrated model is right as often as it is confident."
        sections["Calibration"] = f"<p>{note}</p>{_calibration(result['calibration'])}"
    sections["By target" if "per_target" in result else "By class"] = _table(
        grids.breakdown(result)
    )
    sections["Model"] = f'<div class="facts">{_table(grids.model_facts(info), header=False)}</div>'
    sections["History"] = _table(grids.history([m.summary() for m in history[-VERSIONS:]]))
    title = escape(grids.cell(f"{grids.few(info['target'], 3)}: version {info['version']}"))
    body = "".join(f"<section><h2>{name}</h2>{part}</section>\n" for name, part in sections.items())
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
        f"<title>mr-elm: {title}</title><style>{STYLE}</style>\n"
        f"<h1>Evaluation of {title}</h1>\n{body}</html>\n"
    )


def _table(rows: grids.Grid, counts: list[list[int]] | None = None, header: bool = True) -> str:
    """`counts` shades each cell of the body by its share of its row."""
    lines = ["".join(f"<th>{escape(text)}</th>" for text in rows[0])] if header else []
    for i, row in enumerate(rows[1:] if header else rows):
        shades = [""] * len(row)
        if counts:
            shares = (count / max(sum(counts[i]), 1) for count in counts[i])
            shades[1:] = [f' style="background:{BLUE}{round(share * 130):02x}"' for share in shares]
        lines.append("".join(f"<td{s}>{escape(t)}</td>" for s, t in zip(shades, row, strict=True)))
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def _axes(xlabel: str, ylabel: str) -> Any:
    axes = Figure(figsize=(6, 3.8), layout="constrained").subplots()
    axes.set(xlabel=xlabel, ylabel=ylabel)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _image(axes: Any, description: str) -> str:
    buffer = io.BytesIO()
    axes.figure.savefig(buffer, format="png", dpi=160, metadata={"Software": None})
    data = b64encode(buffer.getvalue()).decode()
    return f'<img width="560" alt="{description}" src="data:image/png;base64,{data}">'


def _calibration(bins: list[dict[str, float]]) -> str:
    axes = _axes("confidence", "accuracy")
    x, y, rows = ([part[key] for part in bins] for key in ("confidence", "accuracy", "rows"))
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    axes.plot(x, y, color=BLUE, linewidth=1)
    axes.scatter(x, y, [12 + 200 * count / max(rows) for count in rows], color=BLUE)
    return _image(axes, "Accuracy against confidence; a dot's size shows its rows")


def _residuals(points: list[list[float]]) -> str:
    axes = _axes("predicted", "true − predicted")
    drawable = [
        (guess, true - guess) for _, guess, true in points if abs(guess) + abs(true) < 1e300
    ]
    axes.axhline(0, color=GREY, linestyle="--", linewidth=1)
    axes.scatter([x for x, _ in drawable], [y for _, y in drawable], 8, color=BLUE, alpha=0.5)
    return _image(axes, "Residuals against predictions")
