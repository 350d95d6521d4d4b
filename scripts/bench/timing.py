"""Time whole processes. This process stays small, since a child inherits its peak memory."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
GENERATOR = HERE.parent.parent / "data-gen" / "table.py"
CONTENDER = f"python {HERE / 'contenders.py'}"


class Run(NamedTuple):
    """Shell lines. `before` is not timed."""

    line: str
    before: str = "rm -rf model"


class Timing(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def shell(line: str) -> str:
    done = subprocess.run(["bash", "-ec", line], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{line}\n{done.stderr}")
    return done.stdout


def once(run: Run) -> Timing:
    shell(f"{run.before}\nsync")
    with open("stderr", "w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(["bash", "-c", run.line], stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, status
    if status:
        sys.exit(f"{run.line}\n{Path('stderr').read_text()}")
    return Timing(seconds, usage.ru_maxrss / 1024)


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*names: str) -> None:
    print()
    row(*names)
    print("|" + "---|" * len(names))


def accuracy_of(test: Path, model: str = "model") -> float:
    return float(json.loads(shell(f"mr-elm evaluate {test} --model {model} --json"))["accuracy"])


@dataclass
class Bench:
    data: Path
    tables: Path
    plot: Path
    only: str
    pairs: int

    def wants(self, name: str) -> bool:
        return self.only in name

    def time(self, *runs: Run, most: int = 99) -> list[Timing]:
        """Medians of each run, taken in turn so that a slow spell hits all alike."""
        rounds = [[once(run) for run in runs] for _ in range(min(self.pairs, most))]
        return [Timing(*map(median, zip(*side, strict=True))) for side in zip(*rounds, strict=True)]

    def table(self, rows: int, ending: str = "csv", **shape: int) -> Path:
        """A generated table, of 50 features unless `shape` says otherwise."""
        shape = {"features": 50, **shape}
        path = self.data / (
            "-".join([str(rows), *(f"{k}{v}" for k, v in shape.items())]) + f".{ending}"
        )
        if not path.exists():
            options = " ".join(f"--{key} {value}" for key, value in shape.items())
            shell(
                f"python {GENERATOR} new.{ending} --rows {rows} {options}; mv new.{ending} {path}"
            )
        return path

    def delta(self, table: Path, rows: int, features: int = 50) -> str:
        """The options of an update of `rows` rows: half are new, and half expire from `table`."""
        shell(f"head -n {rows // 2 + 1} {table} > expire-{rows}.csv")
        new = self.table(rows // 2, features=features, seed=2)
        return f"--insert {new} --expire expire-{rows}.csv"
