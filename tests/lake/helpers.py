"""Real tables that tests change through their own libraries, and a retrain to compare with."""

import os
import shutil
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pyiceberg.catalog
from deltalake import DeltaTable, write_deltalake
from pyiceberg.utils.config import Config

import mr_elm

FIRST = date(2026, 1, 1)
SMALL = {"hidden": 6, "ridge": 1.0, "target": "label"}


def day(number):
    return FIRST + timedelta(number)


def batch(start, count, days=(0,)):
    """The rows with ids from `start`, spread over these days."""
    rng = np.random.default_rng(start)
    x, y = rng.normal(size=(2, count)).round(4)
    columns = {
        "id": np.arange(start, start + count),
        "day": [day(days[i % len(days)]) for i in range(count)],
        "region": rng.choice(["eu", "us", "a/b c%"], count),
        "x": x,
        "y": y,
        "label": np.where(x * y > 0, "yes", "no"),
    }
    return pl.DataFrame(columns)


def retrained(model, rows):
    """The digest of a new model of the same spec, trained on a plain file of these rows."""
    scratch = Path(model).parent / os.urandom(4).hex()
    scratch.mkdir()
    rows.write_parquet(scratch / "rows.parquet")
    digest = mr_elm.train(scratch / "rows.parquet", scratch / "model", like=model).digest
    shutil.rmtree(scratch)
    return digest


def assert_holds(model, rows):
    found = mr_elm.load(model)
    assert (found.rows, found.digest) == (len(rows), retrained(model, rows))


class Delta:
    def __init__(self, address, rows, partitions=("day",), **options):
        self.address, self._options = str(address), options
        write_deltalake(self.address, rows, partition_by=list(partitions) or None, **options)

    @property
    def table(self):
        return DeltaTable(self.address, storage_options=self._options.get("storage_options"))

    def read(self):
        return pl.DataFrame(self.table.scan())

    def append(self, rows, **options):
        write_deltalake(self.table, rows, mode="append", **options)

    def overwrite(self, rows):
        write_deltalake(self.table, rows, mode="overwrite")

    def delete(self, low, high):
        self.table.delete(f"id >= {low} AND id < {high}")

    def update(self, low, high):
        self.table.update({"x": "-x"}, predicate=f"id >= {low} AND id < {high}")

    def merge(self, rows):
        merger = self.table.merge(rows, "s.id = t.id", source_alias="s", target_alias="t")
        merger.when_matched_update_all().when_not_matched_insert_all().execute()

    def compact(self):
        self.table.optimize.compact()

    def mark(self):
        return self.table.version()

    def restore(self, mark):
        if mark != self.mark():
            self.table.restore(mark)

    def vacuum(self):
        self.table.vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)


class Iceberg:
    """A table in a SQLite catalog that pyiceberg's own configuration names."""

    def __init__(self, folder, rows, patch, partitions=("day",), **properties):
        folder.mkdir()
        patch.setenv("PYICEBERG_CATALOG__LAKE__URI", f"sqlite:///{folder}/catalog.db")
        patch.setenv("PYICEBERG_CATALOG__LAKE__WAREHOUSE", folder.as_uri())
        patch.setattr(pyiceberg.catalog, "_ENV_CONFIG", Config())  # it is read on import
        self.address, self.folder = "iceberg://lake/db.rows", folder
        self.catalog = pyiceberg.catalog.load_catalog("lake", **properties)
        self.catalog.create_namespace("db")
        self.table = self.catalog.create_table("db.rows", rows.to_arrow().schema)
        with self.table.update_spec() as spec:
            for name in partitions:
                spec.add_identity(name)
        self.append(rows)

    def read(self):
        return pl.DataFrame(self.table.scan().to_arrow())

    def append(self, rows):
        self.table.append(rows.to_arrow())

    def overwrite(self, rows):
        self.table.overwrite(rows.to_arrow())

    def delete(self, low, high):
        self.table.delete(f"id >= {low} AND id < {high}")

    def update(self, low, high):
        rows = self.read().filter(pl.col("id").is_between(low, high, "left"))
        changed = rows.with_columns(x=-pl.col("x")).to_arrow()
        self.table.overwrite(changed, f"id >= {low} AND id < {high}")

    def merge(self, rows):
        self.table.upsert(rows.to_arrow(), join_cols=["id"])

    def compact(self):
        """pyiceberg has no compaction. Spark's tables have a real one."""
        self.overwrite(self.read())

    def mark(self):
        return self.table.current_snapshot().snapshot_id

    def restore(self, mark):
        self.table.manage_snapshots().set_current_snapshot(mark).commit()

    def vacuum(self):
        """pyiceberg expires snapshots, but leaves their files for others to remove."""
        old = [s.snapshot_id for s in self.table.snapshots() if s.snapshot_id != self.mark()]
        self.table.maintenance.expire_snapshots().by_ids(old).commit()
        live = {Path(task.file.file_path).name for task in self.table.scan().plan_files()}
        for path in self.folder.rglob("*.parquet"):
            if path.name not in live:
                path.unlink()


def write_partitions(folder, rows, keys=("day",), ending="parquet", name="part", **options):
    """A folder as Hive lays it out: the keys are in the folders' names, and not in the files."""
    for values, part in rows.group_by(keys):
        names = (f"{key}={_escaped(value)}" for key, value in zip(keys, values, strict=True))
        path = Path(folder, *names, f"{name}.{ending}")
        path.parent.mkdir(parents=True, exist_ok=True)
        getattr(part.drop(keys), f"write_{ending}")(path, **options)
    return folder


def _escaped(value):
    if value is None:
        return "__HIVE_DEFAULT_PARTITION__"
    return str(value).replace("%", "%25").replace("/", "%2F")
