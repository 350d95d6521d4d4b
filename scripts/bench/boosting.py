"""The default layer's speed, beside LightGBM's with its defaults."""

from collections.abc import Iterator
from pathlib import Path

from peers import compare, line, train
from public import ELEVEN, is_regression, paths
from timing import HERE, Bench, Run, accuracy_of, heading, once, row, shell

LIGHTGBM = f"python {HERE / 'boosters.py'}"
STEPPED = {"features": 40, "categories": 10, "classes": 2, "steps": 40}
TRAINING = [
    ("CSV to model, 1M × 50, two classes", 1_000_000, {"classes": 2}),
    ("CSV to model, 1M × 50, five classes", 1_000_000, {}),
    ("CSV to model, 1M × 50, thresholds and categories", 1_000_000, STEPPED),
]


def theirs(table: Path, task: str = "classify") -> Run:
    return Run(f"{LIGHTGBM} train {table} {task}", "")


def main(bench: Bench) -> None:
    heading(
        "work, with no options", "mr-elm", "against", "it takes", "ratio", "accuracy, ours / its"
    )
    for name, rows, shape in TRAINING:
        if bench.wants(name):
            table, test = bench.table(rows, **shape), bench.table(20_000, **shape, seed=1)
            compare(bench, name, train(table, None), theirs(table), "LightGBM", scores(test))
    if bench.wants("5M × 50"):
        five_million(bench)
    for name, shape in (
        ("predict, 1M rows", {"classes": 2}),
        ("predict, 1M rows of thresholds", STEPPED),
    ):
        if bench.wants(name):
            once(train(table := bench.table(1_000_000, **shape), None))
            once(theirs(table))
            ours = Run(f"mr-elm predict {table} --model model --output predictions.csv", "")
            compare(bench, name, ours, Run(f"{LIGHTGBM} predict {table}", ""), "LightGBM")
    if bench.wants(name := "peak memory, 10M rows"):
        large, small = bench.time(*(train(bench.table(n), None) for n in (10**7, 10**6)), most=1)
        row(name, large, "1M rows", small, f"**{large.megabytes / small.megabytes:.2f}×**", "-")
    if bench.wants("public tables"):
        public_tables(bench)


def five_million(bench: Bench) -> None:
    """Training and a sync, beside the same runs of LightGBM."""
    table, new = bench.table(5_000_000, classes=2), bench.table(50_000, classes=2, seed=2)
    shell(f"rm -rf folder base; mkdir folder; ln -s {table} folder/1.csv")
    shell(f"mr-elm train folder --model base; ln -s {new} folder/2.csv")
    sync = Run("mr-elm sync --model model", "rm -rf model; cp -rl base model")
    other, synced, trained = bench.time(theirs(table), sync, train(table, None))
    test = bench.table(20_000, classes=2, seed=1)
    line("CSV to model, 5M × 50, two classes", trained, "LightGBM", other, scores(test))
    line("a 1% `sync` of those 5M rows", synced, "LightGBM's retrain", other)


def scores(test: Path) -> Iterator[float]:
    yield accuracy_of(test)
    yield float(shell(f"{LIGHTGBM} predict {test}"))


def public_tables(bench: Bench) -> None:
    heading("table", "mr-elm", "LightGBM", "our time over its")
    for name in ELEVEN:
        table, _ = paths(bench.tables, name)
        task = "regress" if is_regression(name) else "classify"
        ours, other = bench.time(train(table, None), theirs(table, task))
        row(
            name,
            f"{ours.seconds:.2f} s",
            f"{other.seconds:.2f} s",
            f"{ours.seconds / other.seconds:.1f}",
        )
