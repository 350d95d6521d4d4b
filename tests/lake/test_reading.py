"""Tables and partitioned folders as DATA, and the rows that `--where` and `--window` choose."""

import json
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb
import polars as pl
import pytest

import mr_elm
from mr_elm.errors import DataError, UsageError
from tests.lake.helpers import SMALL, Delta, Iceberg, assert_holds, batch, day, write_partitions

ROWS = batch(0, 300, range(6))


def test_a_table_is_its_live_rows_in_every_command(new_lake, model, tmp_path):
    lake = new_lake(ROWS, ["region", "day"])
    lake.delete(0, 10)
    found = mr_elm.train(lake.address, model, hidden=6)
    assert found.info()["target"] == ["label"]
    assert "region" in found.info()["categories"]
    assert_holds(model, ROWS[10:])
    assert mr_elm.verify(lake.address, model)
    assert mr_elm.evaluate(lake.address, model)["rows"] == 290
    mr_elm.predict(lake.address, model, tmp_path / "out.csv", keep=["id", "region"])
    kept = pl.read_csv(tmp_path / "out.csv").sort("id")
    assert kept["id", "region"].equals(ROWS[10:]["id", "region"])
    assert mr_elm.evaluate(lake.address, model, window="day=1d", until=day(5))["rows"] == 49
    assert mr_elm.predict(lake.address, model, tmp_path / "out.csv", where="id < 30") == 20
    assert mr_elm.update(model, expire=lake.address, where="id >= 100").rows == 90


@pytest.mark.parametrize(
    "inside",
    ["*/*.parquet", "day=2026-01-01", "day=2026-01-01/*", "_change_data", "_delta_log", ".."],
)
def test_a_piece_of_a_delta_table_is_refused(inside, tmp_path, model):
    feed = {"delta.enableChangeDataFeed": "true"}
    Delta(tmp_path / "lake" / "t", ROWS, configuration=feed).delete(0, 10)
    with pytest.raises(DataError, match=f"inside {tmp_path}/lake/t, a Delta Lake table"):
        mr_elm.train(f"{tmp_path}/lake/t/{inside}", model)


def test_an_iceberg_folder_needs_to_say_what_is_current(tmp_path, model, monkeypatch):
    lake = Iceberg(tmp_path / "lake", ROWS, monkeypatch)
    lake.delete(0, 10)
    root = Path(lake.table.location().removeprefix("file://"))
    for path in (root, root / "data", next(root.rglob("*.parquet"))):
        with pytest.raises(DataError, match=r"an Iceberg table.*iceberg://CATALOG"):
            mr_elm.train(path, model)
    mr_elm.train(lake.table.metadata_location, model, **SMALL)
    assert_holds(model, ROWS[10:])
    (root / "metadata" / "version-hint.text").write_text(
        f"{Path(lake.table.metadata_location).name}\n"
    )
    assert mr_elm.verify(root, model)


def test_what_is_not_read_is_refused_by_name(tmp_path, model, monkeypatch):
    write_partitions(tmp_path / "hudi", ROWS)
    (tmp_path / "hudi" / ".hoodie").mkdir()
    (tmp_path / "hudi" / ".hoodie" / "hoodie.properties").write_text("")
    with pytest.raises(DataError, match="Hudi"):
        mr_elm.train(tmp_path / "hudi", model)

    Delta(tmp_path / "delta", ROWS)
    features = {"readerFeatures": ["telepathy"], "writerFeatures": ["telepathy"]}
    protocol = {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}}
    (tmp_path / "delta" / "_delta_log" / f"{1:020}.json").write_text(json.dumps(protocol))
    with pytest.raises(DataError, match="telepathy"):
        mr_elm.train(tmp_path / "delta", model)

    location = Iceberg(tmp_path / "lake", ROWS, monkeypatch).table.metadata_location
    metadata = json.loads((path := Path(location.removeprefix("file://"))).read_text())
    metadata["snapshots"][-1]["summary"]["total-equality-deletes"] = "1"
    path.write_text(json.dumps(metadata))
    with pytest.raises(DataError, match="equality delete"):
        mr_elm.train(path, model)


def test_a_tables_own_path_may_have_odd_characters(tmp_path, model):
    Delta(tmp_path / "plain", ROWS)
    odd = (tmp_path / "plain").rename(tmp_path / "100%25 [é] #1?")
    assert mr_elm.train(odd, model, **SMALL).rows == 300


def test_a_missing_library_names_its_extra(tmp_path, model, monkeypatch):
    Delta(tmp_path / "lake", ROWS)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(mr_elm.MrElmError, match=r"mr-elm\[delta\]"):
        mr_elm.train(tmp_path / "lake", model)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_partition_folders_are_columns(ending, tmp_path, model):
    rows = ROWS.with_columns(pl.when(pl.col("id") > 20).then("region").alias("region"))
    folder = write_partitions(tmp_path / "seed=1" / "t", rows, ["region", "day"], ending)
    (folder / "region=none").mkdir()
    found = mr_elm.train(folder, model, hidden=6).info()
    assert (found["target"], found["categories"][0]) == (["label"], "region")
    assert "seed" not in mr_elm.load(model).spec.schema.columns
    assert_holds(model, rows)
    for data in (f"{folder}/*/*/*.{ending}", list(folder.rglob("part.*")), list(folder.iterdir())):
        assert mr_elm.verify(data, model)
    mr_elm.update(model, expire=folder / "region=eu", insert=folder / "region=none")
    assert_holds(model, rows.filter(pl.col("region").ne_missing("eu")))


def test_files_without_a_header_get_their_partitions_too(tmp_path, model):
    folder = write_partitions(tmp_path / "t", ROWS, ["label"], "csv", include_header=False)
    assert mr_elm.train(folder, model, hidden=6).classes == ["no", "yes"]
    left = mr_elm.update(model, expire=folder / "label=no")
    assert (left.classes, left.rows) == (["yes"], (ROWS["label"] == "yes").sum())


def test_a_folder_that_duckdb_wrote_gives_its_rows(tmp_path, model):
    ROWS.write_parquet(tmp_path / "rows.parquet")
    duckdb.sql(
        f"COPY '{tmp_path}/rows.parquet' TO '{tmp_path}/t' (FORMAT parquet, PARTITION_BY (region))"
    )
    mr_elm.train(tmp_path / "t", model, **SMALL)
    assert_holds(model, duckdb.sql(f"FROM '{tmp_path}/t/*/*.parquet'").pl())


def test_a_partition_that_may_be_the_target_is_not_guessed(tmp_path, model):
    rows = ROWS.rename({"label": "late"})
    with pytest.raises(UsageError, match=r"'late'.*'region'.*--target"):
        mr_elm.train(write_partitions(tmp_path / "a", rows, ["region"]), model)
    by_day = write_partitions(tmp_path / "b", rows)
    assert mr_elm.train(by_day, model, hidden=6).info()["target"] == ["late"]


CONDITIONS = [
    "x > 0",
    "region = 'a/b c%' or y < -1 and x > 0",
    "region in ('eu', 'us') AND x BETWEEN -1 AND 1 AND day >= '2026-01-03'",
    "day between DATE '2026-01-02' and DATE '2026-01-04' and not (region like 'e%' and x < y)",
    'id % 3 = 0 and "Region" is not null and abs(x + y) < 2',
    "case when x > 0 and y > 0 then region else 'eu' end = 'eu' and extract(day from day) > 1",
]


@pytest.mark.parametrize("where", CONDITIONS)
def test_where_chooses_what_duckdb_chooses(where, tmp_path):
    rows = ROWS.with_columns(pl.when(pl.col("id") > 20).then("region").alias("region"))
    rows.write_csv(tmp_path / "rows.csv")
    folder = write_partitions(tmp_path / "t", rows, ["region", "day"], "csv")
    lake = Delta(tmp_path / "lake", rows)
    expected = duckdb.sql(f"FROM '{tmp_path}/rows.csv' WHERE {where}").pl()
    for number, data in enumerate([tmp_path / "rows.csv", folder, lake.address]):
        mr_elm.train(data, tmp_path / f"model{number}", **SMALL, where=where)
        assert_holds(tmp_path / f"model{number}", expected)


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ("zip = '007'", range(7, 300, 50)),
        ("zip in (7)", range(7, 300, 50)),
        ("flag", range(0, 300, 2)),
        ("flag = false and not flag", range(1, 300, 2)),
        ("stamp >= '2026-01-06'", range(5, 300, 6)),
        ("stamp >= 20260106", range(5, 300, 6)),
        ("big > 9007199254741281", range(290, 300)),
    ],
)
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_where_reads_a_column_as_its_condition_needs(where, ids, ending, tmp_path, model):
    rows = ROWS.with_columns(
        zip=(pl.col("id") % 50).cast(pl.String).str.zfill(3),
        flag=pl.col("id") % 2 == 0,
        stamp=pl.col("day").dt.strftime("%Y%m%d").cast(pl.Int64),
        big=pl.col("id") + 2**53,
    )
    getattr(rows, f"write_{ending}")(tmp_path / "rows")
    mr_elm.train(tmp_path / "rows", model, **SMALL, where=where)
    assert_holds(model, rows[list(ids)])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "x > avg(x)"}, "avg is not allowed"),
        ({"where": "day > current_date"}, "use --window"),
        ({"where": "x in (select 1)"}, "select is not allowed"),
        ({"where": "x > 0) or (1 = 1"}, "cannot be used|brackets"),
        ({"where": "z > 0 and x > 0"}, "The columns are 'id'"),
        ({"where": "region = eu"}, "single quotes"),
        ({"where": "day >= 2026-01-03"}, "single quotes"),
        ({"where": "region in (1, 2)"}, "another kind of value"),
        ({"where": "x > 100"}, "no rows"),
        ({"where": "day < '2020-01-01'"}, "no rows"),
        ({"window": "day=30"}, "day=30d"),
        ({"window": "night=30d"}, "no column 'night'"),
        ({"window": "region=30d"}, "is not a date"),
        ({"window": "day=30d", "until": "soon"}, "2026-01-31"),
        ({"window": "day=30d", "until": "2020-01-01"}, "no rows.*2019-12-03 to 2020-01-01"),
        ({"until": "2026-01-01"}, "there is none"),
    ],
)
def test_a_wrong_choice_is_explained(options, message, tmp_path, model):
    with pytest.raises(mr_elm.MrElmError, match=message):
        mr_elm.train(write_partitions(tmp_path / "t", ROWS), model, **SMALL, **options)


def test_excluded_partitions_are_never_opened(new_lake, tmp_path, model):
    lake = new_lake(ROWS, ["day", "region"])
    folder = write_partitions(tmp_path / "t", ROWS, ["day", "region"])
    for path in tmp_path.rglob("*.parquet"):
        if "region=us" in path.parts or "day=2026-01-01" in path.parts:
            path.write_bytes(b"not to be read")
    rules = {"where": "x > -1 and region <> 'us'", "window": "day=4d", "until": day(4)}
    expected = ROWS.filter(
        pl.col("x") > -1, pl.col("region") != "us", pl.col("day").is_between(day(1), day(4))
    )
    mr_elm.train(lake.address, model, **SMALL, **rules)
    assert_holds(model, expected)
    assert mr_elm.verify(folder, model)


def test_a_window_counts_days_in_utc_up_to_today(tmp_path, model):
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    times = pl.Series([midnight + timedelta(hours=hours) for hours in range(-200, 100)])
    rows = ROWS.drop("day").with_columns(at=times.dt.convert_time_zone("Asia/Tokyo"))
    rows.write_parquet(tmp_path / "rows.parquet")
    found = mr_elm.train(tmp_path / "rows.parquet", model, hidden=6, window="at=1w")
    assert (found.rows, found.info()["target"]) == (7 * 24, ["label"])
    assert_holds(model, rows[200 - 6 * 24 : 200 + 24])


def test_a_rare_condition_still_gives_a_full_sample(tmp_path, model):
    rows = batch(0, 260_000)
    rows.write_csv(tmp_path / "rows.csv")
    found = mr_elm.train(tmp_path / "rows.csv", model, **SMALL, where="id between 1000 and 1099")
    assert found.rows == 100
    assert len(found.spec.encoding.categories[0].values) == 3
