"""How the time of a retrain and of an update follow rows, features, nodes and the delta."""

from pathlib import Path

from peers import train, update
from timing import CONTENDER, Bench, heading, once, row, shell

Curve = list[tuple[float, float, float]]  # x, then the seconds of a retrain and of an update

BASE = {"rows": 1_000_000, "features": 50, "nodes": 500, "delta": 0.01}
SWEEPS = {
    "rows": (100_000, 300_000, 1_000_000, 3_000_000, 10_000_000),
    "features": (10, 50, 200),
    "nodes": (100, 500, 1000, 2000),
    "delta": (0.001, 0.01, 0.1, 0.3, 1.0),
}
LABELS = {"delta": "delta, as a share of the rows"}


def measure(bench: Bench, rows: int, features: int, nodes: int, delta: float) -> list[float]:
    table = bench.table(rows, features=features)
    once(train(table, nodes))
    shell("rm -rf base; mv model base")
    options = bench.delta(table, round(rows * delta), features=features)
    return [t.seconds for t in bench.time(train(table, nodes), update("base", options), most=3)]


def main(bench: Bench) -> None:
    heading("varied", "value", "retrain", "update", "ratio")
    curves: dict[str, Curve] = {}
    for name, values in SWEEPS.items():
        for value in values if bench.wants(name) else ():
            retrain, delta = measure(bench, **BASE | {name: value})
            curves.setdefault(name, []).append((value, retrain, delta))
            row(name, f"{value:,}", f"{retrain:.2f} s", f"{delta:.2f} s", f"{retrain / delta:.1f}×")
    if bench.wants("kernel"):
        heading("Gram kernel on one core, 2,000 nodes", "G operations a second")
        for precision in ("narrow", "wide"):
            rate = shell(f"OPENBLAS_NUM_THREADS=1 {CONTENDER} kernel_rate 2000 {precision}")
            row(precision, f"{float(rate) / 1e9:.0f}")
    if len(curves) == len(SWEEPS):
        plot(curves, bench.plot)


def plot(curves: dict[str, Curve], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter, NullFormatter, PercentFormatter

    figure = Figure(figsize=(10, 3), layout="constrained")
    panels = figure.subplots(1, len(curves), sharey=True)
    for axes, (name, curve) in zip(panels, curves.items(), strict=True):
        x, retrain, delta = zip(*curve, strict=True)
        axes.loglog(x, retrain, "o-", color="#8a929c", label="retrain")
        axes.loglog(x, delta, "o-", color="#2563a8", label="update")
        axes.set_xlabel(LABELS.get(name, name))
        axes.set_xticks(
            x if name in ("features", "nodes") else [v for v in x if str(v).strip("0.") == "1"]
        )
        axes.xaxis.set_major_formatter(
            PercentFormatter(1, 1) if name == "delta" else EngFormatter(sep="")
        )
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.yaxis.set_major_formatter("{x:g} s")
        axes.set_yticks([0.3, 1, 3, 10])
        axes.yaxis.set_minor_formatter(NullFormatter())
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].legend(frameon=False)
    figure.suptitle(
        "Unless varied: 1M rows, 50 features, 500 nodes, a delta of 1%; 2 cores", size=10
    )
    figure.savefig(path, dpi=120, metadata={"Software": None})
