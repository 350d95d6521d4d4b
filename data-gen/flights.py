#!/usr/bin/env python3
"""Append some days of made-up flights to a Delta Lake table, which is partitioned by day."""

import argparse
from datetime import date, timedelta

import numpy as np
import polars as pl
from deltalake import write_deltalake

CARRIERS = {"north": -0.5, "south": 0.0, "east": 0.3, "west": 0.8}  # and how late each runs


def flights(day: date, count: int) -> pl.DataFrame:
    rng = np.random.default_rng(day.toordinal())
    carrier = rng.choice(list(CARRIERS), count)
    hour, wind = rng.integers(6, 23, count), rng.gamma(2, 5, count).round(1)
    risk = np.vectorize(CARRIERS.get)(carrier) + (hour - 16) / 5 + (wind / 15) ** 2 - 1
    columns = {
        "booking_id": [f"{day:%Y%m%d}-{number}" for number in range(count)],
        "day": day,
        "carrier": carrier,
        "hour": hour,
        "wind": wind,
        "late": np.where(risk + rng.normal(0, 0.5, count) > 0, "yes", "no"),
    }
    return pl.DataFrame(columns)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("first", type=date.fromisoformat, help="the first day, as 2026-01-01")
    parser.add_argument("--days", type=int, default=1)
    parser.add_argument("--rows", type=int, default=200, help="a day")
    options = parser.parse_args()
    days = (options.first + timedelta(number) for number in range(options.days))
    rows = pl.concat(flights(day, options.rows) for day in days)
    write_deltalake(options.table, rows, mode="append", partition_by=["day"])
