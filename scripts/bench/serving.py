"""An exported model in onnxruntime, beside `Model.predict`. It runs in a process of its own."""

import sys
from functools import partial
from statistics import median
from timeit import repeat

import onnxruntime
import polars as pl
from timing import row

import mr_elm


def main(table: str) -> None:
    """A line of a table for each layer."""
    frame = pl.read_csv(table)
    for name, hidden in (("default layer", None), ("200 random nodes", 200)):
        model = mr_elm.train(table, f"served-{hidden}", hidden=hidden)
        mr_elm.export(f"served-{hidden}", "model.onnx")
        session = onnxruntime.InferenceSession("model.onnx")
        many = {i.name: frame[i.name].to_numpy()[:, None] for i in session.get_inputs()}
        one = {column: cells[:1] for column, cells in many.items()}
        single = median(repeat(partial(session.run, None, one), number=1, repeat=2000))
        calls = partial(session.run, None, many), partial(model.predict_proba, frame)
        batches = (median(repeat(call, number=1, repeat=5)) for call in calls)
        row(name, f"{single * 1e6:.0f} µs", *(f"{seconds:.3f} s" for seconds in batches))


if __name__ == "__main__":
    main(sys.argv[1])
