"""The benchmark's parts. Run it through scripts/benchmark."""

import argparse
import os
import tempfile
from importlib import import_module
from pathlib import Path

from timing import Bench

PARTS = ("boosting", "peers", "shapes", "sweeps", "lakes", "sizing", "quality", "accuracy")

parser = argparse.ArgumentParser(prog="scripts/benchmark")
parser.add_argument(
    "parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (default: all)"
)
parser.add_argument("--only", default="", help="run the lines whose name holds this text")
parser.add_argument("--pairs", type=int, default=5, help="timed runs of each side")
parser.add_argument("--data", type=Path, help="keep the generated tables (8 GB) in this folder")
parser.add_argument("--tables", type=Path, default=Path("../shared/data"), help="the public tables")
parser.add_argument("--plot", type=Path, default=Path("docs/update.png"), help="drawn by sweeps")
options = parser.parse_args()
if unknown := set(options.parts).difference(PARTS):
    parser.error(f"no such part: {', '.join(unknown)}")

with tempfile.TemporaryDirectory(prefix="mr-elm-bench-") as scratch:
    data = (options.data or Path(scratch, "data")).resolve()
    data.mkdir(parents=True, exist_ok=True)
    bench = Bench(
        data, options.tables.resolve(), options.plot.resolve(), options.only, options.pairs
    )
    os.chdir(scratch)
    for part in options.parts or PARTS:
        import_module(part).main(bench)
