"""The programs that are timed against each other, each run as `contenders.py NAME ARGUMENTS`.

Each imports only what it needs. Given a test table, a program prints its accuracy.
"""

import sys
from functools import partial
from typing import Any

import numpy as np

RIDGE = 1.0
CLASSES = 5


def read(path: str, dtype: str) -> tuple[np.ndarray, np.ndarray]:
    """Features and class numbers, by polars, which is the fastest reader that a peer could have."""
    if path.endswith(".npy"):
        table = np.load(path, mmap_mode="r")
        return np.array(table[:, :-1]), table[:, -1].astype(int)
    import polars as pl

    if path.endswith(".parquet"):
        frame = pl.read_parquet(path)
        labels = frame["label"].cast(pl.Enum([f"c{c}" for c in range(CLASSES)]))
        return frame.drop("label").to_numpy(), labels.to_physical().to_numpy()
    with open(path) as file:
        *names, label = file.readline().strip().split(",")
    number = pl.Float32 if dtype == "float32" else pl.Float64
    schema = dict.fromkeys(names, number) | {label: pl.Enum([f"c{c}" for c in range(CLASSES)])}
    frame = pl.read_csv(path, schema=schema)
    return frame.drop(label).to_numpy(), frame[label].to_physical().to_numpy()


def report(predict: Any, test: str, dtype: str = "float32") -> None:
    if test:
        x, y = read(test, dtype)
        print(np.mean(predict(x) == y))


def to_array(path: str, output: str) -> None:
    np.save(output, np.column_stack(read(path, "float32")))


def to_float32(path: str, output: str) -> None:
    import polars as pl

    pl.read_csv(path).cast({pl.Float64: pl.Float32}).write_parquet(output)


def with_weights(path: str, output: str, distinct: str) -> None:
    """The table with a first column `w`, which has up to so many distinct weights."""
    import polars as pl

    frame = pl.read_csv(path, infer_schema=False)
    weights = 1 + 9 * np.random.default_rng(0).integers(int(distinct), size=len(frame)) / int(
        distinct
    )
    frame.insert_column(0, pl.Series("w", weights)).write_csv(output)


def hpelm_train(path: str, nodes: str, dtype: str, batch: str, test: str = "") -> None:
    """hpelm's batch kernel, called directly: its `train` adds checks, copies and an error pass."""
    import hpelm

    x, y = read(path, dtype)
    np.random.seed(0)
    model = hpelm.ELM(
        x.shape[1], CLASSES, precision="single" if dtype == "float32" else "double", norm=RIDGE
    )
    model.add_neurons(int(nodes), "tanh")
    hot = np.eye(CLASSES, dtype=dtype)
    for top in range(0, len(x), int(batch)):
        model.nnet.add_batch(x[top : top + int(batch)], hot[y[top : top + int(batch)]])
    model.nnet.solve()
    model.save("hpelm.model")
    report(lambda x: model.predict(x).argmax(axis=1), test, dtype)


def hpelm_predict(path: str, batch: str) -> None:
    import hpelm
    import polars as pl

    model = hpelm.ELM(1, 1, precision="single")
    model.load("hpelm.model")
    x, _ = read(path, "float32")
    tops = range(0, len(x), int(batch))
    best = [model.nnet._predict(x[top : top + int(batch)]).argmax(axis=1) for top in tops]
    labels = pl.Series("prediction", [f"c{c}" for c in range(CLASSES)])
    labels.gather(np.concatenate(best)).to_frame().write_csv("predictions.csv")


def skelm_fit(path: str, nodes: str, batch: str, test: str = "") -> None:
    from skelm import ELMClassifier

    model = ELMClassifier(n_neurons=int(nodes), alpha=RIDGE, batch_size=int(batch), random_state=0)
    report(model.fit(*read(path, "float32")).predict, test)


def our_fit(path: str, nodes: str, test: str = "") -> None:
    from mr_elm import ELMClassifier

    report(ELMClassifier(hidden=int(nodes), ridge=RIDGE).fit(*read(path, "float32")).predict, test)


def row_by_row(model: Any, path: str, test: str) -> None:
    x, y = read(path, "float64")
    model.fit(x[:1000], y[:1000])
    for i in range(1000, len(x)):
        model.partial_fit(x[i : i + 1], y[i : i + 1])
    report(model.predict, test, "float64")


def pyoselm_rows(path: str, mode: str, test: str = "") -> None:
    from pyoselm import OSELMClassifier

    row_by_row(OSELMClassifier(200, use_woodbury=mode == "woodbury"), path, test)


def our_rows(path: str, test: str = "") -> None:
    from mr_elm import OSELMClassifier

    row_by_row(OSELMClassifier(hidden=200, ridge=RIDGE), path, test)


def age(path: str, updates: str) -> None:
    """Give the model a history of updates, each of 1,000 new rows."""
    from itertools import islice
    from pathlib import Path

    import mr_elm

    with open(path) as file:
        header = file.readline()
        for number in range(int(updates)):
            Path("day.csv").write_text(header + "".join(islice(file, 1000)))
            mr_elm.update("model", insert="day.csv", id=f"day {number}")


def upload(path: str, bucket: str, key: str) -> None:
    import boto3

    s3 = boto3.client("s3")
    s3.create_bucket(Bucket=bucket)
    s3.upload_file(path, bucket, key)


def estimators() -> None:
    """A line of a table for each kind of input, at 200 nodes."""
    from timeit import timeit

    import pandas as pd
    import scipy.sparse

    from mr_elm import ELMClassifier

    rng = np.random.default_rng(0)
    array = rng.normal(size=(1_000_000, 50))
    words = pd.DataFrame(rng.choice(list("abcdefgh"), (len(array), 10))).add_prefix("k")
    inputs = {
        "array, 1,000 × 50": array[:1000],
        "array, 1M × 50": array,
        "pandas, 1M rows, 10 number and 10 text columns": words.join(
            pd.DataFrame(array[:, :10]).add_prefix("x")
        ),
        "sparse, 100k × 2,000, 1% filled": scipy.sparse.random_array(
            (100_000, 2000), density=0.01, rng=rng
        ).tocsr(),
    }
    for name, x in inputs.items():
        model, y = ELMClassifier(hidden=200), rng.integers(CLASSES, size=x.shape[0])
        calls = (
            partial(model.fit, x, y),
            partial(model.predict_proba, x),
            partial(model.partial_fit, x[:1000], y[:1000]),
        )
        print(f"| {name} |", *(f"{timeit(call, number=3) / 3:.3f} s |" for call in calls))


def one_row(table: str) -> None:
    """A line of a table for each layer: `Model.predict` of one row that is given as a dict."""
    from timeit import repeat

    import polars as pl

    import mr_elm

    row = pl.read_csv(table, n_rows=1).row(0, named=True)
    for name, hidden in (("default layer", None), ("200 random nodes", 200)):
        call = partial(mr_elm.train(table, f"one-row-{hidden}", hidden=hidden).predict, row)
        print(f"| {name} | {np.median(repeat(call, number=1, repeat=2000)) * 1e6:.0f} µs |")


def kernel_rate(nodes: str, precision: str) -> None:
    """Operations a second of the Gram kernel alone on one core, counting a triangle's n·L²."""
    import timeit

    from mr_elm.elm import kernels

    narrow = precision == "narrow"
    kernel = kernels.fastest(narrow)
    h = kernels.int8_operand(int(nodes), 4096) if narrow else np.empty((int(nodes), 4096))
    h[:] = 1
    print(h.size * len(h) / min(timeit.repeat(lambda: kernel.gram(h), number=1, repeat=10)))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
