"""The report's plots, each as an <img> that holds its own picture. No user's text goes into one."""

import io
from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mr_elm.errors import MrElmError
from mr_elm.report import curves
from mr_elm.tasks.ranks import Ranking

try:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise MrElmError("--report needs matplotlib: install mr-elm's `report` extra.") from error

BLUE, GREY = "#2563a8", "#7b838d"
GUIDE = {"color": GREY, "linestyle": "--", "linewidth": 1}
RARE = 0.05  # if half the rows' probabilities are below this, calibration has logarithmic axes
LARGEST = 1e300  # matplotlib overflows on larger numbers


def _axes(xlabel: str, ylabel: str) -> Any:
    axes = Figure(figsize=(4.8, 3.5), layout="constrained").subplots()
    axes.set(xlabel=xlabel, ylabel=ylabel)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _image(axes: Any, description: str) -> str:
    if axes.get_legend_handles_labels()[0]:
        axes.figure.legend(loc="outside upper center", ncols=3, frameon=False)
    buffer = io.BytesIO()
    axes.figure.savefig(buffer, format="png", dpi=180, metadata={"Software": None})
    data = b64encode(buffer.getvalue()).decode()
    return f'<img width="480" alt="{description}" src="data:image/png;base64,{data}">'


def _line(count: int) -> dict[str, Any]:
    """The more curves share a plot, the fainter each is."""
    return {"color": BLUE, "linewidth": 1.6 if count == 1 else 1, "alpha": count**-0.3}


def roc(rankings: Sequence[Ranking]) -> str:
    axes = _axes("share of the other rows chosen", "recall")
    axes.plot([0, 1], [0, 1], **GUIDE, label="baseline")
    for ranking in rankings:
        axes.plot(*curves.roc(ranking), **_line(len(rankings)))
    return _image(axes, "ROC curve")


def precision_recall(rankings: Sequence[Ranking], baseline: float) -> str:
    axes = _axes("recall", "precision")
    axes.plot([0, 1], [baseline, baseline], **GUIDE, label="baseline")
    for ranking in rankings:
        recall, precision = curves.precision_recall(ranking)
        axes.step(np.r_[0, recall], np.r_[precision[0], precision], **_line(len(rankings)))
    axes.set_ylim(bottom=0)
    return _image(axes, "Precision against recall")


def calibration(groups: Sequence[Mapping[str, float]]) -> str:
    axes = _axes("predicted probability", "share that came true")
    x, y, rows = (np.array([g[key] for g in groups]) for key in ("probability", "share", "rows"))
    top = min(1.1 * max(x.max(), y.max()), 1)
    if rows[x < RARE].sum() > rows.sum() / 2:
        least = 10 ** np.floor(np.log10(max(x.min(), 1e-4)))  # the axes are linear below this
        axes.set_xscale("symlog", linthresh=least, linscale=0.4)
        axes.set_yscale("symlog", linthresh=least, linscale=0.4)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:g}")
    axes.plot([0, top], [0, top], **GUIDE, label="perfect calibration")
    axes.plot(x, y, color=BLUE, linewidth=1, marker="o")
    return _image(axes, "The share that came true against the predicted probability")


def against_truth(predicted: np.ndarray, truth: np.ndarray) -> str:
    """Two plots: the true values against the predictions, and the residuals against them."""
    drawable = np.maximum(np.abs(predicted), np.abs(truth)) < LARGEST
    predicted, truth, images = predicted[drawable], truth[drawable], []
    for name, values, slope in (("true", truth, 1), ("true − predicted", truth - predicted, 0)):
        axes = _axes("predicted", name)
        axes.scatter(predicted, values, 7, color=BLUE, alpha=0.35, linewidths=0)
        axes.plot(np.sort(predicted), slope * np.sort(predicted), **GUIDE)
        axes.xaxis.set_major_locator(MaxNLocator(5))
        images.append(_image(axes, f"{name} against predicted"))
    return "".join(images)


def over_versions(versions: Sequence[int], label: str, **lines: Sequence[float | None]) -> str:
    """A line for each keyword. The second is drawn as a baseline."""
    axes = _axes("version", label)
    styles = ({"color": BLUE, "linewidth": 1.2, "zorder": 3}, GUIDE)
    for (name, values), style in zip(lines.items(), styles, strict=False):
        drawable = np.array(values, float).clip(max=LARGEST)
        axes.plot(versions, drawable, **style, marker=".", label=name.replace("_", " "))
    axes.set_ylim(0, 1.08 * axes.get_ylim()[1])
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return _image(axes, f"{label} over the versions")
