"""An estimate for 10⁹ rows on a cluster, from one mapper's speed and output and one merge's."""

from pathlib import Path

from boosting import STEPPED
from peers import mapper, plan
from timing import Bench, Run, heading, once, row, shell

ROWS = 10**9
TASK_BYTES = 2**27
# Assumed, not measured: a node's mappers, a task's start, and a node's network in bytes a second.
CORES, TASK_SECONDS, NETWORK = 8, 5, 100e6
CLUSTERS = (10, 30, 100)


def merge_seconds(bench: Bench) -> float:
    """The driver's share, which is to sort the fingerprints. It is linear in the rows."""
    table, rows = bench.table(10_000_000), 10_000_000
    plan(table, 200)
    shell(f"cat {table} | {mapper()} > output")
    [merge] = bench.time(Run("mr-elm merge output --model model"))
    return merge.seconds * ROWS / rows


def main(bench: Bench) -> None:
    rows, merging = 1_000_000, merge_seconds(bench)
    smooth, stepped = bench.table(rows), bench.table(rows, **STEPPED)
    sizes = (f"{count} machines" for count in CLUSTERS)
    heading("layer", "a mapper's rows a second", "shuffle", *sizes)
    for name, table, nodes in (
        ("default, smooth table", smooth, None),
        ("default, table of thresholds", stepped, None),
        ("200 random nodes", smooth, 200),
        ("4,000 random nodes", smooth, 4000),
    ):
        tasks = table.stat().st_size * ROWS / rows / TASK_BYTES
        plan(table, nodes)
        speed = rows / once(Run(f"cat {table} | {mapper()} > output")).seconds
        lines = Path("output").read_bytes().splitlines()
        ledger, sums = (
            sum(len(s) for s in lines if s.startswith(k)) for k in (b"L,", (b"U,", b"V,", b"S,"))
        )
        shuffle = tasks * sums + ledger * ROWS / rows
        seconds = (ROWS / speed + tasks * TASK_SECONDS) / CORES + shuffle / NETWORK
        minutes = (f"{seconds / count / 60:.1f} min" for count in CLUSTERS)
        row(name, f"{round(speed, -3):,.0f}", f"{shuffle / 1e9:,.0f} GB", *minutes)
    print(f"\n{tasks:,.0f} tasks. The merge then takes {merging / 60:.1f} min.")
