"""Each command and runner on tables of many shapes, to find where we are slow."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from timing import CONTENDER, HERE, Bench, Run, heading, row, shell

FIXED = "--hidden 200 --ridge 1"
MANY_TARGETS = " ".join(f"--target y{j}" for j in range(50))
# name, rows, the table's shape, train's options
SHAPES: list[tuple[str, int, dict, str]] = [
    ("1,000 rows, no options", 1000, {}, ""),
    ("1M × 50, no options", 1_000_000, {}, ""),
    ("1M × 5", 1_000_000, {"features": 5}, FIXED),
    ("50k × 1,000", 50_000, {"features": 1000}, FIXED),
    ("1M rows, 30 category columns", 1_000_000, {"features": 2, "categories": 30}, FIXED),
    ("1M × 50, 500 classes", 1_000_000, {"classes": 500}, FIXED),
    ("500k × 50, 50 targets", 500_000, {"targets": 50}, f"{FIXED} {MANY_TARGETS}"),
    ("1M × 50, RBF nodes", 1_000_000, {}, f"{FIXED} --nodes rbf"),
    ("300k × 50, 30 members", 300_000, {}, f"{FIXED} --members 30"),
    ("50k × 50, 10,000 nodes", 50_000, {}, "--hidden 10000 --ridge 1"),
    ("50k × 50, 10,000 nodes, automatic ridge", 50_000, {}, "--hidden 10000"),
    ("1M × 50, Parquet", 1_000_000, {"ending": "parquet"}, FIXED),
    ("1M × 50, gzip", 1_000_000, {"ending": "csv.gz"}, FIXED),
]


def commands(
    bench: Bench, name: str, table: object, delta: object, options: str, more: str = ""
) -> None:
    if bench.wants(name):
        model = f"--model model {more}"
        [trained] = bench.time(Run(f"mr-elm train {table} {model} {options}"), most=3)
        shell("rm -rf base; cp -rl model base")
        others = bench.time(
            Run(f"mr-elm predict {table} {model}", ""),
            Run(f"mr-elm evaluate {table} {model}", ""),
            Run(f"mr-elm update --insert {delta} {model}", "rm -rf model; cp -rl base model"),
            most=3,
        )
        row(name, trained, *(f"{timing.seconds:.2f} s" for timing in others))


def main(bench: Bench) -> None:
    heading("table", "train", "predict", "evaluate", "insert 1,000 rows")
    for name, rows, shape, options in SHAPES:
        if bench.wants(name):
            commands(
                bench, name, bench.table(rows, **shape), bench.table(1000, **shape, seed=2), options
            )
    million, delta = bench.table(1_000_000), bench.table(1000, seed=2)
    if bench.wants(name := "1M × 50 in 4,000 files"):
        shell(f"rm -rf parts; mkdir parts; tail -n +2 {million} | split -l 250 -a 4 - parts/")
        commands(bench, name, "parts", delta, FIXED)
    for kinds, distinct in (("two weights", 2), ("all weights distinct", 10**6)):
        if bench.wants(name := f"1M × 50, {kinds}"):
            shell(f"{CONTENDER} with_weights {million} weighted.csv {distinct}")
            shell(f"{CONTENDER} with_weights {delta} new-weighted.csv {distinct}")
            commands(bench, name, "weighted.csv", "new-weighted.csv", f"{FIXED} --weight w")
    for runner in ("inline", "local"):
        commands(bench, f"1M × 50, {runner} runner", million, delta, FIXED, f"--runner {runner}")
    if bench.wants(name := "1M × 50 on S3 (MinIO on loopback)"):
        with minio():
            shell(f"{CONTENDER} upload {million} bench table.csv")
            commands(bench, name, "s3://bench/table.csv", delta, FIXED)
    if bench.wants("one row"):
        heading("one row as a dict, 20 number and 3 category columns", "Model.predict")
        table = bench.table(20_000, features=20, categories=3)
        print(shell(f"{CONTENDER} one_row {table}"), end="")
    if bench.wants("onnxruntime"):
        many = ("20,000 rows", "Model.predict_proba of those")
        heading("onnxruntime, 20 number and 3 category columns", "one row", *many)
        table = bench.table(20_000, features=20, categories=3)
        print(shell(f"python {HERE / 'serving.py'} {table}"), end="")
    if bench.wants("estimator"):
        heading("estimator, without start-up", "fit", "predict_proba", "partial_fit of 1,000 rows")
        print(shell(f"{CONTENDER} estimators"), end="")


@contextmanager
def minio() -> Iterator[None]:
    """A server on loopback, with dummy credentials in this process's environment."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    keys = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "MINIO_ROOT_USER", "MINIO_ROOT_PASSWORD")
    os.environ.update(dict.fromkeys(keys, "benchmark"), MINIO_BROWSER="off", MINIO_UPDATE="off")
    os.environ.update(AWS_ENDPOINT_URL=f"http://127.0.0.1:{port}", AWS_DEFAULT_REGION="us-east-1")
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    line = [
        "minio",
        "server",
        "--quiet",
        "--address",
        f"127.0.0.1:{port}",
        "--certs-dir",
        "certs",
        "s3",
    ]
    try:
        server = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    except FileNotFoundError:
        sys.exit("The S3 line needs `minio` on PATH (conda-forge's minio-server).")
    try:
        for _ in range(100):
            time.sleep(0.2)
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
        yield
    finally:
        server.kill()
        server.wait()
