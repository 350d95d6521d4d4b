"""Tables that Spark wrote give Spark's own rows. data-gen/spark_tables.py made the archive."""

import shutil
import tarfile
from pathlib import Path

import polars as pl
import pytest

import mr_elm
from tests.lake.helpers import SMALL

TABLES = ["delta_vectors", "delta_by_name", "delta_by_id", "iceberg_deletes", "iceberg_vectors"]


@pytest.fixture(autouse=True)
def _unpacked(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("spark.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)  # the Iceberg tables name their files by relative paths


def states(name):
    """Take the table through its versions. Gives Spark's rows at each."""
    table = Path("db", name)
    if name.startswith("delta"):
        shutil.move(table / "_delta_log", "log")
        (table / "_delta_log").mkdir()
    for rows in sorted(Path("rows").glob(f"{name}-*.csv")):
        version = int(rows.stem[-2:])
        if name.startswith("iceberg"):
            (table / "metadata" / "version-hint.text").write_text(str(version))
        for path in Path("log").glob("0*"):
            if int(path.name[:20]) <= version:
                shutil.move(path, table / "_delta_log")
        yield rows


@pytest.mark.parametrize("name", TABLES)
def test_a_model_follows_each_of_sparks_commits(name, model):
    read = []
    for rows in states(name):
        if not model.exists():
            mr_elm.train(f"db/{name}", model, **SMALL, ignore="id")
        elif "x" not in pl.read_csv(rows).columns:
            with pytest.raises(mr_elm.MrElmError, match=r"no column 'x'.*refresh"):
                mr_elm.sync(model)
            continue
        else:
            read.append(mr_elm.sync(model, accept_drift=True).rows_read)
        assert mr_elm.verify(rows, model), rows
    deleted, deleted_again, updated, merged, compacted = read[:5]
    assert (deleted, deleted_again, compacted) == (15, 2, 0)
    assert (updated, merged) == (2 * 6, 2 * 9 + 21)


@pytest.mark.parametrize("name", TABLES)
def test_every_version_predicts_for_sparks_rows(name, model):
    for rows in states(name):
        if not model.exists():
            mr_elm.train(rows, model, **SMALL, ignore=["id", "x"])
        theirs = pl.read_csv(rows, infer_schema=False)
        mr_elm.predict(f"db/{name}", model, "out.csv", keep=theirs.columns, raw=True)
        ours = pl.read_csv("out.csv", infer_schema=False).select(theirs.columns)
        numbers = pl.col("^(x|small)$").cast(pl.Float64)
        assert sorted(ours.with_columns(numbers).rows()) == sorted(
            theirs.with_columns(numbers).rows()
        )


@pytest.mark.parametrize("name", ["delta_vectors", "iceberg_vectors"])
@pytest.mark.parametrize("runner", ["inline", "local"])
def test_mrjobs_runners_leave_out_deleted_rows(name, runner, model):
    versions = states(name)
    next(versions)
    mr_elm.train(f"db/{name}", model, **SMALL, window="day=2d", until="2026-02-01")
    rows = [next(versions) for _ in range(4)][-1]
    mr_elm.sync(model, until="2026-02-02", runner=runner)
    pl.read_csv(rows).filter(pl.col("day") >= "2026-02-01").write_csv("expected.csv")
    assert mr_elm.verify("expected.csv", model, window="")
