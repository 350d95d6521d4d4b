"""The papers' random network on public tables, beside the published figures."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from timing import Bench, heading, row

import mr_elm

Split = tuple[pd.DataFrame, pd.Series, pd.DataFrame, pd.Series]

TRIALS = 20
# Liang, Huang, Saratchandran and Sundararajan, IEEE Transactions on Neural Networks 17(6), 2006.
# table: training rows, nodes, then batch ELM with sigmoid, OS-ELM with sigmoid, OS-ELM with RBF
PUBLISHED = {
    "segment": (1500, 180, 95.07, 94.88, 94.53),
    "satimage": (4435, 400, 88.97, 88.93, 89.01),
    "dna": (2000, 200, 94.30, 93.43, 94.37),
    "abalone": (3000, 25, 0.0771, 0.0777, 0.0783),
    "auto-mpg": (320, 25, 0.0694, 0.0745, 0.0759),
    "california-housing": (8000, 50, 0.1333, 0.1332, 0.1341),
    "mackey-glass": (4000, 120, 0.0187, 0.0183, 0.0186),
}
REGRESSIONS = ("abalone", "auto-mpg", "california-housing", "mackey-glass")
TARGETS = {"auto-mpg": "mpg"}
NO_FEATURES = ["car_name"]


def mackey_glass() -> pd.DataFrame:
    """dx/dt = 0.2·x(t−17)/(1 + x(t−17)¹⁰) − 0.1·x(t), in trapezoidal steps of 1 from 0.3."""
    x = [0.3] * 18
    for _ in range(4600):
        pushes = sum(0.2 * past / (1 + past**10) for past in x[-18:-16])
        x.append((1.9 * x[-1] + pushes) / 2.1)
    series = pd.Series(x)
    lagged = {f"lag{lag}": series.shift(lag) for lag in (50, 56, 62, 68)}
    return pd.DataFrame(lagged | {"now": series})[-4500:]


def split(folder: Path, name: str, seed: int, rows: int | None = None) -> Split:
    """A table's own split if it has one, else a shuffle with `rows`, or three in four, to train."""
    if (folder / f"{name}.train.csv").exists():
        train, test = (pd.read_csv(folder / f"{name}.{part}.csv") for part in ("train", "test"))
        train = train.sample(frac=1, random_state=seed)
    else:
        series = name == "mackey-glass"
        table = mackey_glass() if series else pd.read_csv(folder / f"{name}.csv")
        table = table if series else table.sample(frac=1, random_state=seed)
        rows = rows or len(table) * 3 // 4
        train, test = table[:rows], table[rows:]
    target = TARGETS.get(name, train.columns[-1])
    features = [column for column in train.columns if column not in (target, *NO_FEATURES)]
    return train[features], train[target], test[features], test[target]


def paper_scores(
    bench: Bench, name: str, online: bool, fixed_split: bool = False, **options: object
) -> Iterator[float]:
    """Accuracy in percent, or the RMSE of targets scaled to [0, 1]. OS-ELM gets chunks of 20."""
    (rows, nodes, *_), real = PUBLISHED[name], name in REGRESSIONS
    kind = getattr(mr_elm, ("OSELM" if online else "ELM") + ("Regressor" if real else "Classifier"))
    first = nodes + (1500 if name == "mackey-glass" else 50 if real else 100) if online else rows
    for seed in range(TRIALS):
        x, y, test_x, test_y = split(bench.tables / "clean", name, 0 if fixed_split else seed, rows)
        span = np.ptp(np.r_[y, test_y]) if real else 0
        x, y, test_x = x.to_numpy(), y.to_numpy(), test_x.to_numpy()
        model = kind(hidden=nodes, random_state=seed, **options).fit(x[:first], y[:first])
        for top in range(first, rows, 20):
            model.partial_fit(x[top : top + 20], y[top : top + 20])
        guesses = model.predict(test_x)
        yield (
            np.sqrt(np.mean((guesses - test_y) ** 2)) / span
            if real
            else 100 * np.mean(guesses == test_y)
        )


def published(bench: Bench) -> None:
    heading("table", "nodes", "batch, sigmoid", "OS-ELM, sigmoid", "OS-ELM, RBF")
    for name, (_, nodes, *theirs) in PUBLISHED.items():
        digits, cells = 4 if name in REGRESSIONS else 2, []
        for (online, kind), figure in zip(
            ((False, "sigmoid"), (True, "sigmoid"), (True, "rbf")), theirs, strict=True
        ):
            ours = np.mean(list(paper_scores(bench, name, online, nodes=kind)))
            cells.append(f"**{ours:.{digits}f}** / {figure:.{digits}f}")
        row(name, nodes, *cells)


def ensembles(bench: Bench) -> None:
    """The split is fixed, so the spread is that of the hidden layers alone."""
    heading("members", "segment, accuracy %", "california-housing, RMSE")
    for members in (1, 5, 10, 15, 20, 25, 30):
        cells = []
        for name, digits in (("segment", 2), ("california-housing", 5)):
            scores = list(paper_scores(bench, name, True, fixed_split=True, members=members))
            cells.append(f"{np.mean(scores):.{digits}f} ± {np.std(scores, ddof=1):.{digits}f}")
        row(members, *cells)


def main(bench: Bench) -> None:
    for part in (published, ensembles):
        if bench.wants(part.__name__):
            part(bench)
