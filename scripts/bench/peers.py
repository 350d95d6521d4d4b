"""A random layer beside other ELM libraries, and beside itself."""

from collections.abc import Iterable
from pathlib import Path

from timing import CONTENDER, Bench, Run, Timing, accuracy_of, heading, once, row, shell

TRAINING = [
    ("CSV to model, 1M × 50, 200 nodes", 1_000_000, 200, "auto", "float32"),
    ("CSV to model, 300k × 50, 2,000 nodes", 300_000, 2000, "auto", "float32"),
    ("wide precision, 1M × 50, 200 nodes", 1_000_000, 200, "wide", "float64"),
    ("wide precision, 300k × 50, 2,000 nodes", 300_000, 2000, "wide", "float64"),
]
BATCHES = (1000, 4000, 16000)
ONE_CORE = "taskset -c 0 "


def fastest(programs: Iterable[str], before: str = "") -> Run:
    """A peer's best set-up: the quickest of its programs, on one BLAS thread or on all."""
    lines = [
        f"{threads}{CONTENDER} {p}" for p in programs for threads in ("", "OPENBLAS_NUM_THREADS=1 ")
    ]
    return min((Run(line, before) for line in lines), key=once)


def compare(
    bench: Bench, name: str, ours: Run, theirs: Run, peer: str, scores: Iterable[float] = ()
) -> None:
    """`scores` are taken after the timing."""
    other, own = bench.time(theirs, ours)
    line(name, own, peer, other, scores)


def line(name: str, own: Timing, peer: str, other: Timing, scores: Iterable[float] = ()) -> None:
    accuracies = " / ".join(f"{score:.1%}" for score in scores) or "-"
    row(name, own, peer, other, f"**{other.seconds / own.seconds:.1f}×**", accuracies)


def printed(test: Path, *runs: Run) -> Iterable[float]:
    return (float(shell(f"{run.line} {test}").split()[-1]) for run in runs)


def train(table: Path, nodes: int | None = 200, more: str = "") -> Run:
    """With so many random nodes, or else with no options."""
    layer = f"--hidden {nodes} --ridge 1" if nodes else ""
    return Run(f"mr-elm train {table} --model model {layer} {more}")


def plan(table: Path, nodes: int | None) -> None:
    shell(f"rm -rf model plan; {train(table, nodes).line} --plan plan")


def mapper() -> str:
    return f"{ONE_CORE}python -m mr_elm.jobs.mr_train --job plan/job.bin --mapper"


def main(bench: Bench) -> None:
    heading("work", "mr-elm", "against", "it takes", "ratio", "accuracy, ours / its")
    against_peers(bench)
    against_itself(bench)
    if bench.wants("1,000-row update"):
        small_updates(bench)


def against_peers(bench: Bench) -> None:
    test, million = bench.table(20_000, seed=1), bench.table(1_000_000)
    for name, rows, nodes, precision, dtype in TRAINING:
        if bench.wants(name):
            table = bench.table(rows)
            ours = train(table, nodes, f"--precision {precision}")
            theirs = fastest(f"hpelm_train {table} {nodes} {dtype} {batch}" for batch in BATCHES)
            once(ours)
            scores = [accuracy_of(test), *printed(test, theirs)]
            compare(bench, name, ours, theirs, f"hpelm {dtype}", scores)
    if bench.wants(name := "float32 Parquet to model, 1M × 50, 200 nodes"):
        shell(f"{CONTENDER} to_float32 {million} table.parquet")
        ours = train(Path("table.parquet"))
        theirs = fastest(f"hpelm_train table.parquet 200 float32 {batch}" for batch in BATCHES)
        once(ours)
        compare(
            bench, name, ours, theirs, "hpelm float32", [accuracy_of(test), *printed(test, theirs)]
        )
    if bench.wants(name := "`fit` on arrays, 1M × 50, 1,000 nodes"):
        shell(f"{CONTENDER} to_array {million} table.npy")
        programs = [f"hpelm_train table.npy 1000 float32 {batch}" for batch in BATCHES]
        theirs = fastest([*programs, "skelm_fit table.npy 1000 16000"])
        ours, peer = Run(f"{CONTENDER} our_fit table.npy 1000"), "hpelm float32"
        peer = "scikit-elm" if "skelm" in theirs.line else peer
        compare(bench, name, ours, theirs, peer, printed(test, ours, theirs))
    if bench.wants(name := "predict, CSV to CSV, 1M rows, 200 nodes"):
        once(train(million))
        shell(f"{CONTENDER} hpelm_train {million} 200 float32 4000")
        ours = Run(f"mr-elm predict {million} --model model --output predictions.csv", "")
        theirs = fastest(f"hpelm_predict {million} {batch}" for batch in BATCHES)
        compare(bench, name, ours, theirs, "hpelm with polars")
    if bench.wants(name := "OS-ELM, 20,000 single rows, 200 nodes"):
        trial, table = bench.table(2000), bench.table(21_000)
        theirs = fastest(f"pyoselm_rows {trial} {mode}" for mode in ("woodbury", "iterative"))
        theirs, ours = (
            Run(theirs.line.replace(str(trial), str(table))),
            Run(f"{CONTENDER} our_rows {table}"),
        )
        compare(bench, name, ours, theirs, "pyoselm", printed(test, ours, theirs))


def against_itself(bench: Bench) -> None:
    million = bench.table(1_000_000)
    if bench.wants(name := "a 1% update of 10M rows, 200 nodes"):
        table = bench.table(10_000_000)
        once(train(table))
        shell("rm -rf base; mv model base")
        compare(
            bench, name, update("base", bench.delta(table, 100_000)), train(table), "our retrain"
        )
    if bench.wants(name := "the streaming mapper, 1M rows, one core"):
        plan(million, 200)
        ours, worker = Run(f"cat {million} | {mapper()}", ""), Run(ONE_CORE + train(million).line)
        compare(bench, name, ours, worker, "one embedded worker")


def update(base: str, delta: str) -> Run:
    return Run(f"mr-elm update --model model {delta}", f"rm -rf model; cp -rl {base} model")


def small_updates(bench: Bench) -> None:
    """Its cost must follow the delta: not the model's rows, nor the length of its history."""
    runs = {}
    for rows, updates in ((1_000_000, 0), (10_000_000, 0), (1_000_000, 10), (1_000_000, 1000)):
        table, base = bench.table(rows), f"base-{rows}-{updates}"
        once(train(table))
        shell(f"{CONTENDER} age {bench.table(1_000_000, seed=3)} {updates}; mv model {base}")
        runs[f"{rows:,} rows, after {updates:,} updates"] = update(base, bench.delta(table, 1000))
    heading("a 1,000-row update at 200 nodes, on", "takes")
    for name, timing in zip(runs, bench.time(*runs.values()), strict=True):
        row(name, f"{timing.seconds:.3f} s")
