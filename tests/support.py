"""Small tables and shortcuts that many tests share."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from hypothesis import settings

from mr_elm.elm.network import Network
from mr_elm.elm.shaping.freeze import freeze
from mr_elm.elm.spec import Schema
from mr_elm.estimators.learner import sum_rows
from tests.conftest import unavailable

ROOT = Path(__file__).resolve().parent.parent
HEADER = ["x", "y", "colour", "label"]
SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=40)


def shared(name):
    """A real table. They are third-party data, so they are kept beside the checkout."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        unavailable(f"needs the public table ../shared/data/{name}")
    return path


def table(count, seed=0):
    """Rows of two numbers, a category and a class that depends on all three."""
    rng = np.random.default_rng(seed)
    rows = []
    for x, y, colour in zip(
        *rng.normal(size=(2, count)).round(4), rng.integers(3, size=count), strict=True
    ):
        label = "abc"[int(x + y > 0) + int(x - y + colour > 1.5)]
        rows.append([float(x), float(y), ["red", "green", "blue"][colour], label])
    return rows


def write(path, rows, header=HEADER, **dialect):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, **{"lineterminator": "\n", **dialect})
        writer.writerows(([header] if header else []) + list(rows))
    return path


def read(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def command(*arguments, code=0, **options):
    """Run `mr-elm` in a process of its own. A user's mistake never shows a traceback."""
    line = [sys.executable, "-m", "mr_elm", *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, **options)
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done


def command_json(*arguments, **options):
    return json.loads(command(*arguments, "--json", **options).stdout)


def spec_for(rows, task="regress", **network):
    """A spec for typed rows."""
    numbers = tuple(f"x{i}" for i in range(len(rows.numbers)))
    categories = tuple(f"k{i}" for i in range(len(rows.categories)))
    targets = tuple(f"t{j}" for j in range(1 if task == "classify" else len(rows.targets)))
    schema = Schema(numbers + categories + targets, numbers, categories, targets, task)
    return freeze(schema, rows, Network(**network))


def sums_of(spec, *blocks, sign=1):
    return sum_rows(spec, blocks, sign)[0]


def files_of(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
