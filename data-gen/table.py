#!/usr/bin/env python3
"""Write a seeded synthetic table as CSV, gzip or Parquet, in memory that does not grow.

The seed picks the rows. The rule that labels them depends only on the table's shape, so tables
with different seeds serve as each other's updates and test sets.
"""

import argparse
import gzip
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

BLOCK_CELLS = 2**22
TEACHER_NODES = 24
CATEGORY_VALUES = 12


def blocks(
    rows: int,
    features: int = 20,
    classes: int = 5,
    targets: int = 0,
    categories: int = 0,
    seed: int = 0,
    steps: int = 0,
) -> Iterator[pl.DataFrame]:
    """Gaussian features and uniform categories, labelled by a small random network with noise.

    With `targets` the network's outputs are written as numbers, in place of the largest's class.
    With `steps` the numbers are skewed, and the network reads so many thresholds on pairs of them.
    """
    rule, rng = np.random.default_rng([features, categories]), np.random.default_rng(seed)
    weights = rule.normal(size=(features, TEACHER_NODES))
    effects = rule.normal(size=(categories, CATEGORY_VALUES, TEACHER_NODES))
    readout = rule.normal(size=(TEACHER_NODES, targets or classes)) / TEACHER_NODES**0.5
    pairs, edges = rule.integers(features, size=(2, steps)), rule.normal(0, 0.7, (2, steps))
    if steps:
        weights = rule.normal(size=(steps, TEACHER_NODES)) * (6 * features / steps) ** 0.5
    values = pl.Series([f"v{value}" for value in range(CATEGORY_VALUES)])
    size = max(BLOCK_CELLS // (features + categories + (targets or classes)), 1)
    for top in range(0, rows, size):
        count = min(size, rows - top)
        x = rng.normal(size=(count, features)).round(4)
        codes = rng.integers(CATEGORY_VALUES, size=(categories, count))
        read = x
        if steps:
            read = (x[:, pairs[0]] > edges[0]) * (x[:, pairs[1]] > edges[1]) - 0.25
            x = np.exp(1.5 * x).round(4)
        inputs = read @ weights + sum(effect[c] for effect, c in zip(effects, codes, strict=True))
        outputs = np.tanh(inputs / (features + categories) ** 0.5) @ readout
        outputs += rng.normal(0, 0.1, outputs.shape)
        columns = {f"x{j}": column for j, column in enumerate(x.T)}
        columns |= {f"k{j}": values.gather(column) for j, column in enumerate(codes)}
        if targets:
            columns |= {f"y{j}": column.round(4) for j, column in enumerate(outputs.T)}
        else:
            columns["label"] = pl.Series([f"c{c}" for c in range(classes)]).gather(
                outputs.argmax(1)
            )
        yield pl.DataFrame(columns)


def write(path: Path, frames: Iterator[pl.DataFrame]) -> None:
    if path.suffix == ".parquet":
        from pyarrow.parquet import ParquetWriter

        first = next(frames).to_arrow()
        with ParquetWriter(path, first.schema) as writer:
            writer.write_table(first)
            for frame in frames:
                writer.write_table(frame.to_arrow())
        return
    with gzip.open(path, "wb", 1) if path.suffix == ".gz" else open(path, "wb") as file:
        for number, frame in enumerate(frames):
            file.write(frame.write_csv(include_header=not number).encode())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="ends in .csv, .csv.gz or .parquet")
    parser.add_argument("--rows", type=int, default=100_000)
    for name, default in (("features", 20), ("classes", 5), ("targets", 0), ("categories", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--steps", type=int, default=0, help="thresholds that decide the label")
    parser.add_argument("--seed", type=int, default=0)
    options = vars(parser.parse_args())
    write(options.pop("path"), blocks(**options))
