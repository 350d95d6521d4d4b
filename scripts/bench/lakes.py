"""`sync` against an `update` of the same rows, and after a compaction."""

import json
import sys

from timing import HERE, Bench, Run, heading, row, shell

ROWS, FEATURES = 10_000_000, 20
TOOL = f"python {HERE / 'lakes.py'}"
RESET = "rm -rf model; cp -rl base model"
FILE_ROWS = 500_000


def main(bench: Bench) -> None:
    heading(
        "table", "sync after a 1% append", "update of those rows", "ratio", "after a compaction"
    )
    for kind in ("Delta Lake", "Iceberg", "folder"):
        if bench.wants(name := f"{kind}, 10M × {FEATURES}"):
            row(name, *follow(bench, kind.split()[0].lower()))


def follow(bench: Bench, kind: str) -> list[str]:
    table = bench.table(ROWS, "parquet", features=FEATURES)
    new = bench.table(ROWS // 100, "parquet", features=FEATURES, seed=2)
    shell(f"rm -rf lake base; mkdir lake; {TOOL} {kind} {table}")
    shell(f"mr-elm train {'lake/db/rows' if kind == 'iceberg' else 'lake'} --model base")
    shell(f"{TOOL} {kind} {new}")
    update, sync = bench.time(
        Run(f"mr-elm update --model model --insert {new}", RESET),
        Run("mr-elm sync --model model", RESET),
    )
    cells = [str(sync), str(update), f"{sync.seconds / update.seconds:.2f}"]
    if kind != "delta":  # only deltalake can compact
        return [*cells, "-"]
    shell(f"rm -rf base; mv model base; {TOOL} compact")
    [compacted] = bench.time(Run("mr-elm sync --model model --json > sync.json", RESET))
    read = json.loads(shell("cat sync.json"))["rows_read"]
    return [*cells, f"{compacted.seconds:.2f} s, {read:,} rows read"]


def append(kind: str, path: str) -> None:
    """Add a Parquet file's rows to the table in lake/. It runs in a process of its own."""
    from pathlib import Path

    import pyarrow
    from pyarrow import parquet

    for number, batch in enumerate(parquet.ParquetFile(path).iter_batches(FILE_ROWS)):
        rows = pyarrow.table(batch)
        if kind == "folder":
            parquet.write_table(rows, f"lake/{Path(path).stem}-{number}.parquet")
        elif kind == "delta":
            from deltalake import write_deltalake

            write_deltalake("lake", rows, mode="append")
        else:
            from pyiceberg.catalog.sql import SqlCatalog

            folder = Path("lake").absolute()
            catalog = SqlCatalog("lake", uri=f"sqlite:///{folder}/db.sqlite", warehouse=str(folder))
            catalog.create_namespace_if_not_exists("db")
            table = catalog.create_table_if_not_exists("db.rows", rows.schema)
            table.append(rows)
            hint = folder / "db" / "rows" / "metadata" / "version-hint.text"
            hint.write_text(Path(table.metadata_location).name)


def compact() -> None:
    from deltalake import DeltaTable

    DeltaTable("lake").optimize.compact(target_size=2**29)


if __name__ == "__main__":
    if sys.argv[1] == "compact":
        compact()
    else:
        append(*sys.argv[1:])
