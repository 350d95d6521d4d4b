"""`sync` reads only what changed, and `refresh` and `verify` use the same remembered table."""

import shutil
from contextlib import suppress
from itertools import count

import polars as pl
import pytest
from pyiceberg.types import DoubleType

import mr_elm
from mr_elm.errors import DataError, DriftError, UsageError, WrongDeltaError
from tests.conftest import new_bucket
from tests.lake.helpers import SMALL, Delta, Iceberg, assert_holds, batch, day, write_partitions
from tests.store.test_crashes import Crash, at_storage_call
from tests.support import ROOT, command, command_json, files_of

ROWS = batch(0, 300, range(3))
MORE = batch(300, 100, [3])
BOTH = pl.concat([ROWS, MORE])


@pytest.fixture
def delta(tmp_path, model):
    """A Delta table that the model follows."""
    lake = Delta(tmp_path / "lake", ROWS)
    mr_elm.train(lake.address, model, **SMALL)
    return lake


def test_only_the_changed_files_are_read(new_lake, model):
    lake = new_lake(ROWS)
    mr_elm.train(lake.address, model, **SMALL)
    before = files_of(model)
    assert not mr_elm.sync(model).changed
    assert files_of(model) == before
    lake.append(MORE)
    assert mr_elm.sync(model).rows_read == 100
    lake.delete(0, 1)
    synced = mr_elm.sync(model)
    assert synced.rows_read == 100 + 99  # one file, before and after it was rewritten
    assert (synced.manifest.changes["insert"], synced.manifest.changes["expire"]) == (0, 1)
    assert_holds(model, BOTH[1:])


def test_a_compaction_is_not_read(delta, model):
    delta.append(batch(400, 30, range(3)))
    mr_elm.sync(model)
    delta.compact()
    delta.vacuum()
    assert mr_elm.sync(model).rows_read == 0
    delta.append(batch(430, 30, range(3)))
    delta.compact()
    delta.append(MORE)
    assert mr_elm.sync(model).rows_read == 130
    assert_holds(model, delta.read())


@pytest.mark.parametrize("partitions", [["day"], []])
def test_a_window_reads_the_days_that_come_and_go(new_lake, model, partitions):
    lake = new_lake(ROWS.filter(day=day(0)), partitions)
    for number in (1, 2):
        lake.append(ROWS.filter(day=day(number)))
    mr_elm.train(lake.address, model, **SMALL, window="day=3d", until=day(2))
    lake.append(MORE)
    assert not mr_elm.sync(model, until=day(2)).changed
    assert mr_elm.sync(model, until=day(3)).rows_read == 200
    assert_holds(model, BOTH.filter(pl.col("day") > day(0)))
    with pytest.raises(WrongDeltaError, match="without rows"):
        mr_elm.sync(model, until=day(30))


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_folder_is_followed_by_its_listing(ending, tmp_path, model, caplog):
    folder = write_partitions(tmp_path / "t", ROWS, ending=ending)
    mr_elm.train(folder, model, **SMALL, window="day=3d", until=day(2))
    write_partitions(folder, MORE, ending=ending)
    assert mr_elm.sync(model, until=day(3)).rows_read == 200
    shutil.rmtree(folder / "day=2026-01-01")  # it has left the window
    assert not mr_elm.sync(model, until=day(3)).changed
    assert "whole table" not in caplog.text
    write_partitions(folder, MORE[1:], ending=ending)
    assert mr_elm.sync(model, until=day(3)).manifest.changes["expire"] == 1
    assert "whole table again, because files" in caplog.text
    assert_holds(model, pl.concat([ROWS.filter(pl.col("day") > day(0)), MORE[1:]]))


def test_a_vacuum_makes_it_slower_and_not_wrong(new_lake, model, caplog):
    lake = new_lake(ROWS)
    mr_elm.train(lake.address, model, **SMALL, ledger=False)
    lake.delete(0, 5)
    lake.vacuum()
    assert mr_elm.sync(model).rows_read == 295
    assert "whole table again" in caplog.text
    assert_holds(model, ROWS[5:])


def test_a_replaced_or_emptied_table_is_refused(delta, model, tmp_path):
    before = files_of(model)
    delta.delete(0, 1000)
    with pytest.raises(WrongDeltaError, match="without rows"):
        mr_elm.sync(model)
    shutil.rmtree(delta.address)
    Delta(delta.address, MORE)
    for follow in (mr_elm.sync, mr_elm.refresh):
        with pytest.raises(DataError, match="replaced by another"):
            follow(model)
    assert files_of(model) == before
    mr_elm.refresh(model, delta.address)
    assert not mr_elm.sync(model).changed
    assert_holds(model, MORE)


def test_a_model_of_one_file_follows_nothing(tmp_path, model):
    ROWS.write_csv(tmp_path / "rows.csv")
    mr_elm.train(tmp_path / "rows.csv", model, **SMALL)
    for follow in (mr_elm.sync, mr_elm.refresh, mr_elm.verify):
        with pytest.raises(UsageError, match="follows no table"):
            follow(model=model)


def test_a_metadata_file_is_one_moment(tmp_path, model, monkeypatch, caplog):
    lake = Iceberg(tmp_path / "lake", ROWS, monkeypatch)
    mr_elm.train(lake.table.metadata_location, model, **SMALL)
    lake.append(MORE)
    assert not mr_elm.sync(model).changed
    assert "never changes" in caplog.text
    assert mr_elm.sync(model, lake.address).rows_read == 100
    assert mr_elm.info(model)["table"] == lake.address


def test_an_update_by_hand_is_not_counted_twice(delta, model, tmp_path, caplog):
    MORE.write_parquet(tmp_path / "more.parquet")
    mr_elm.update(model, insert=tmp_path / "more.parquet")
    assert "next sync" in caplog.text
    delta.append(MORE)
    mr_elm.sync(model)
    assert_holds(model, BOTH)


def test_a_bad_row_can_be_mended_in_the_table(delta, model):
    delta.append(batch(300, 9, [0]).with_columns(label=pl.lit(None, pl.String)))
    delta.compact()
    with pytest.raises(DataError, match="missing label"):
        mr_elm.sync(model)
    delta.delete(300, 308)
    assert mr_elm.sync(model, max_bad_rows=1).manifest.changes["skipped"] == 1
    delta.delete(0, 1)  # the bad row is rewritten, and so is read twice
    assert mr_elm.sync(model).manifest.changes["skipped"] == 1
    assert_holds(model, ROWS[1:])


@pytest.mark.parametrize("rival", [False, True])
def test_a_kill_or_a_rival_at_any_storage_call_lands_once(delta, model, tmp_path, rival):
    delta.append(MORE)
    delta.delete(0, 1)
    shutil.copytree(model, tmp_path / "start")
    expected = mr_elm.sync(model).digest
    for number in count():
        shutil.rmtree(model)
        shutil.copytree(tmp_path / "start", model)
        event = (lambda: mr_elm.sync(model)) if rival else Crash()
        with suppress(Crash), at_storage_call(number, event) as fired:
            mr_elm.sync(model)
        found = mr_elm.sync(model)
        assert (found.version, found.digest) == (2, expected)
        if not fired:
            break
    assert number > 10


def test_a_new_column_is_named_until_a_refresh_takes_it(delta, model, tmp_path, caplog):
    MORE.with_columns(z=pl.col("y") * 2).write_parquet(tmp_path / "more.parquet")
    delta.append(pl.read_parquet(tmp_path / "more.parquet"), schema_mode="merge")
    assert mr_elm.sync(model).rows_read == 100
    assert "does not use the new column 'z'" in caplog.text
    caplog.clear()
    mr_elm.update(model, expire=tmp_path / "more.parquet")
    mr_elm.update(model, insert=tmp_path / "more.parquet")
    assert "does not use the new column 'z'" in caplog.text
    found = mr_elm.refresh(model).info()
    assert "z" in found["numbers"]
    assert found["target"] == ["label"]
    assert_holds(model, delta.read())


def test_swapped_names_change_the_rows_though_no_file_changes(tmp_path, model, monkeypatch):
    lake = Iceberg(tmp_path / "lake", ROWS, monkeypatch)
    mr_elm.train(lake.address, model, **SMALL)
    for old, new in (("x", "t"), ("y", "x"), ("t", "y")):
        lake.table.update_schema().rename_column(old, new).commit()
    mr_elm.sync(model)
    assert_holds(model, ROWS.rename({"x": "y", "y": "x"}))


def test_a_widened_column_is_read_as_its_library_reads_it(tmp_path, model, monkeypatch):
    tenths = (pl.col("id") % 3 / 10).cast(pl.Float32)
    lake = Iceberg(tmp_path / "lake", ROWS.with_columns(y=tenths), monkeypatch)
    mr_elm.train(lake.address, model, **SMALL, categorical="y")
    lake.table.update_schema().update_column("y", DoubleType()).commit()
    mr_elm.sync(model, accept_drift=True)
    assert_holds(model, lake.read())


@pytest.mark.parametrize("vacuumed", [False, True])
def test_sync_watches_the_new_rows_as_update_does(delta, model, vacuumed):
    delta.append(MORE)
    assert mr_elm.sync(model).manifest.incoming["rows"] == 100
    delta.overwrite(BOTH.with_columns(pl.col("x") * 1000))
    if vacuumed:
        delta.vacuum()
    with pytest.raises(DriftError, match="'x'"):
        mr_elm.sync(model)
    mr_elm.sync(model, accept_drift=True)
    assert_holds(model, delta.read())


def test_a_compaction_does_not_hide_broken_rows(tmp_path, model):
    lake = Delta(tmp_path / "lake", batch(0, 5000), [])
    mr_elm.train(lake.address, model, **SMALL)
    lake.append(batch(5000, 100).with_columns(pl.col("x") * 1000))
    lake.compact()
    with pytest.raises(DriftError, match="'x'"):
        mr_elm.sync(model)
    lake.delete(5000, 5100)
    assert mr_elm.sync(model).rows == 5000


def test_refresh_keeps_options_history_ids_and_the_way_back(tmp_path, model):
    lake = Delta(tmp_path / "lake", ROWS)
    options = {"hidden": 7, "nodes": "tanh", "ignore": "y", "target": 3, "where": "x > -1"}
    first = mr_elm.train(lake.address, model, **options, window="day=9d", until=day(5))
    MORE.write_parquet(tmp_path / "more.parquet")
    mr_elm.update(model, insert=tmp_path / "more.parquet", id="monday")
    lake.append(MORE)
    found = mr_elm.refresh(model, hidden=9).info()
    kept = (found["hidden"], found["nodes"], found["target"], found["left_out"]["y"])
    assert kept == (9, "tanh", ["region"], "ignored")
    assert_holds(model, BOTH.filter(pl.col("x") > -1))
    assert not mr_elm.update(model, insert=tmp_path / "more.parquet", id="monday").changed
    assert mr_elm.refresh(model, where="", window="").rows == 400
    assert mr_elm.info(model)["hidden"] == 9
    actions = [line["action"] for line in mr_elm.history(model)]
    assert actions == ["train", "update", "refresh", "refresh"]
    assert mr_elm.rollback(model, 1).digest == first.digest
    assert mr_elm.sync(model, until=day(5)).rows_read == MORE.filter(pl.col("x") > -1).height


def test_refresh_follows_columns_that_move_or_go(tmp_path, model):
    ROWS.with_columns(pl.col("y").round()).write_csv(tmp_path / "old.csv")
    mr_elm.train(tmp_path / "old.csv", tmp_path / "first", hidden=5, categorical=5, ignore="region")
    mr_elm.train(tmp_path / "old.csv", model, like=tmp_path / "first")
    MORE.select("label", pl.col("y").round(), width="x").write_csv(tmp_path / "new.csv")
    found = mr_elm.refresh(model, tmp_path / "new.csv").info()
    kept = (found["hidden"], found["target"], found["categories"], found["numbers"])
    assert kept == (5, ["label"], ["y"], ["width"])


def test_refresh_turns_format_1_into_format_2(model):
    old = ROOT / "tests" / "store" / "format-1"
    shutil.copytree(old / "classes", model)
    before = mr_elm.load(model)
    after = mr_elm.refresh(model, old / "rows.csv")
    assert (before.spec.format, after.spec.format) == (1, 2)
    assert after.spec.schema.targets == before.spec.schema.targets
    assert mr_elm.verify(old / "rows.csv", model)
    assert mr_elm.rollback(model, before.version).digest == before.digest


def test_verify_says_which_rows_differ(delta, model):
    assert command("verify", "--model", model).stdout.startswith("equal")
    delta.append(MORE[:2])
    delta.delete(7, 8)
    found = command_json("verify", "--model", model, code=1)
    assert (found["missing"], found["extra"]) == (2, 1)
    assert ["id=300" in line for line in found["missing_examples"]] == [True, False]
    text = command("verify", "--model", model, code=1).stdout
    assert "2 rows missing" in text
    assert "id=7," in text
    synced = command_json("sync", "--model", model)
    assert (synced["changed"], synced["rows"], synced["table"]) == (True, 301, delta.address)
    assert command_json("sync", "--model", model)["rows_read"] == 0


def test_no_file_of_the_model_keeps_an_erased_partitions_name(tmp_path, model):
    erased = batch(300, 40).with_columns(region=pl.lit("alice@example.org"))
    lake = Delta(tmp_path / "lake", pl.concat([ROWS, erased]), ["region"])
    mr_elm.train(lake.address, model, **SMALL)
    assert any(b"alice" in data for data in files_of(model).values())
    lake.delete(300, 400)
    mr_elm.sync(model)
    mr_elm.prune(model)
    assert not any(b"alice" in data for data in files_of(model).values())
    lake.append(MORE)
    assert mr_elm.sync(model).rows_read == 100


def test_a_delta_table_and_its_model_on_minio(minio_endpoint, tmp_path):
    bucket = new_bucket()
    lake = Delta(f"{bucket}/lake", ROWS, ["region"], storage_options={"AWS_ALLOW_HTTP": "true"})
    mr_elm.train(lake.address.replace("s3:", "s3a:"), f"{bucket}/model", **SMALL)
    lake.append(MORE)
    lake.delete(0, 5)
    mr_elm.sync(f"{bucket}/model")
    BOTH[5:].write_parquet(tmp_path / "rows.parquet")
    assert mr_elm.verify(tmp_path / "rows.parquet", f"{bucket}/model")
    with pytest.raises(DataError, match="a Delta Lake table"):
        mr_elm.train(f"{lake.address}/region=eu", tmp_path / "other")


def test_an_iceberg_table_on_minio(minio_endpoint, tmp_path, model, monkeypatch):
    on_s3 = {"warehouse": new_bucket(), "s3.endpoint": minio_endpoint, "s3.region": "us-east-1"}
    lake = Iceberg(tmp_path / "lake", ROWS, monkeypatch, **on_s3)
    mr_elm.train(lake.address, model, **SMALL)
    lake.append(MORE)
    lake.delete(0, 5)
    mr_elm.sync(model)
    assert_holds(model, BOTH[5:])
