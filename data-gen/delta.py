#!/usr/bin/env python3
"""Make a seeded day of changes to a small table whose last column is its label.

Writes expire.csv, correct.csv and survivors.csv: the table as it stands after those two and
after the rows of NEW are inserted, shuffled.
"""

import argparse
from pathlib import Path

import polars as pl


def write_delta(table: Path, new: Path, folder: Path, share: float, seed: int) -> None:
    rows = pl.read_csv(table, infer_schema=False).sample(fraction=1, shuffle=True, seed=seed)
    label, count = rows.columns[-1], round(share * rows.height)
    expired, wrong, rest = rows[:count], rows[count : 2 * count], rows[2 * count :]
    right = wrong[label].shuffle(seed)
    expired.write_csv(folder / "expire.csv")
    wrong.with_columns(right.alias(f"new_{label}")).write_csv(folder / "correct.csv")
    survivors = pl.concat([rest, wrong.with_columns(right), pl.read_csv(new, infer_schema=False)])
    survivors.sample(fraction=1, shuffle=True, seed=seed).write_csv(folder / "survivors.csv")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("new", type=Path)
    parser.add_argument("--folder", type=Path, default=Path())
    parser.add_argument("--share", type=float, default=0.01, help="expired, and as many corrected")
    parser.add_argument("--seed", type=int, default=0)
    write_delta(**vars(parser.parse_args()))
