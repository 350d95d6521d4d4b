"""Change feeds."""

import polars as pl
import pyarrow
import pytest
from deltalake import DeltaTable, write_deltalake

import mr_elm
from mr_elm.errors import MrElmError
from tests.support import HEADER, shared, table, write

ROWS = table(120)
FEED = [*HEADER, "_change_type"]


@pytest.fixture
def model(tmp_path):
    mr_elm.train(write(tmp_path / "first.csv", ROWS[:100]), tmp_path / "model", hidden=6)
    return tmp_path / "model"


@pytest.mark.parametrize("runner", ["embedded", "inline"])
def test_a_feed_written_by_deltalake(model, tmp_path, runner):
    frame, lake = pl.DataFrame(ROWS, HEADER, orient="row"), str(tmp_path / "lake")
    write_deltalake(
        lake, frame[:100].to_arrow(), configuration={"delta.enableChangeDataFeed": "true"}
    )
    write_deltalake(lake, frame[100:].to_arrow(), mode="append")
    DeltaTable(lake).update({"label": "'z'", "y": "y + 1"}, predicate="x > 0.8")
    DeltaTable(lake).delete("x > 1.2 OR colour = 'red'")
    feed = pyarrow.table(DeltaTable(lake).load_cdf(starting_version=1).read_all())
    pl.DataFrame(feed).sample(fraction=1, shuffle=True, seed=0).write_parquet(
        tmp_path / "feed.parquet"
    )
    pl.read_delta(lake).write_parquet(tmp_path / "now.parquet")
    changes = mr_elm.update(
        model, changes=tmp_path / "feed.parquet", runner=runner
    ).manifest.changes
    assert min(changes["insert"], changes["expire"], changes["correct"]) > 0
    assert mr_elm.verify(tmp_path / "now.parquet", model)


def test_an_iceberg_feed(model, tmp_path):
    new = [*ROWS[1][:3], "z"]
    feed = [
        [*new, "UPDATE_AFTER"],
        [*ROWS[0], "DELETE"],
        [*ROWS[1], "UPDATE_BEFORE"],
        [*ROWS[100], "INSERT"],
    ]
    mr_elm.update(model, changes=write(tmp_path / "feed.csv", feed, FEED))
    assert mr_elm.verify(write(tmp_path / "now.csv", [new, *ROWS[2:101]]), model)


def test_the_published_feed(tmp_path):
    feed, header = shared("raw/delta-change-feed.csv"), ["id", "x", "label"]
    first = [[7, 0.7, "a"], [8, 0.9, "b"]]
    mr_elm.train(write(tmp_path / "first.csv", first, header), tmp_path / "model", hidden=4)
    mr_elm.update(tmp_path / "model", changes=feed)
    now = write(tmp_path / "now.csv", [*first, [1, 0.1, "a"], [2, 0.2, "a"]], header)
    assert mr_elm.verify(now, tmp_path / "model")


@pytest.mark.parametrize(
    ("operation", "header", "row", "words"),
    [
        ("changes", FEED, [*ROWS[0], "update_postimage"], "both images"),
        ("changes", FEED, [*ROWS[0], "update"], "old row"),
        ("changes", ["Op", *HEADER], ["U", *ROWS[0]], "lacks the old row"),
        ("changes", None, ["U", *ROWS[0]], "lacks the old row"),
        ("changes", FEED, ["", "", "", "", "delete"], "missing label"),
        ("insert", FEED, [*ROWS[0], "delete"], "--changes"),
        ("insert", [*HEADER, "new_label"], [*ROWS[0], "z"], "--correct"),
        ("correct", HEADER, ROWS[0], "corrects nothing"),
        ("correct", [*HEADER, "new_x", "new_lable"], [*ROWS[0], 1, "z"], "'new_lable' corrects no"),
    ],
)
def test_a_delta_of_the_wrong_kind_is_refused(model, tmp_path, operation, header, row, words):
    with pytest.raises(MrElmError, match=words):
        mr_elm.update(model, **{operation: write(tmp_path / "delta.csv", [row], header)})
    assert mr_elm.load(model).version == 1


# For each source: its own columns, and their cells in a deleted row and in an inserted one.
SOURCES = {
    "DMS": (["Op"], ["D"], ["I"]),
    "Debezium": (["__op", "__deleted"], ["d", "true"], ["c", "false"]),
    "DuckLake": (["snapshot_id", "rowid", "change_type"], [2, 1, "delete"], [2, 1, "insert"]),
    "Snowflake": (
        ["METADATA$ACTION", "METADATA$ISUPDATE"],
        ["DELETE", "FALSE"],
        ["INSERT", "FALSE"],
    ),
    "SQL Server": (["__$start_lsn", "__$operation"], ["0x01", 1], ["0x02", 2]),
    "Flink": (["rowkind"], ["-D"], ["+I"]),
    "GoldenGate": (["op_ts", "op_type"], ["2024-01-01", "D"], ["2024-01-01", "I"]),
}
FLAGS = {
    "Fivetran": (["_fivetran_deleted"], ["TRUE"], ["FALSE"]),
    "Airbyte": (["_ab_cdc_deleted_at"], ["2024-01-01T10:00:00Z"], [""]),
}


def feed_from(source, path, deleted=ROWS[:3], inserted=ROWS[100:], header=True):
    names, gone, new = (SOURCES | FLAGS)[source]
    rows = [[*new, *row] for row in inserted] + [[*gone, *row] for row in deleted]
    return write(path, rows, [*names, *HEADER] if header else None)


@pytest.mark.parametrize("source", [*SOURCES, *FLAGS])
def test_a_marked_feed_is_never_taken_as_plain_rows(model, tmp_path, source):
    feed = feed_from(source, tmp_path / "feed.csv")
    with pytest.raises(MrElmError, match=r"marks changes|is a change feed"):
        mr_elm.update(model, insert=feed, max_bad_rows=100)
    with pytest.raises(MrElmError, match=r"marks changes|is a change feed"):
        mr_elm.train(feed, tmp_path / "other", hidden=4)


@pytest.mark.parametrize(("source", "header"), [*((s, True) for s in SOURCES), ("DMS", False)])
def test_a_feed_that_has_its_old_rows_is_applied(model, tmp_path, source, header):
    mr_elm.update(model, changes=feed_from(source, tmp_path / "feed.csv", header=header))
    assert mr_elm.verify(write(tmp_path / "now.csv", ROWS[3:]), model)


def test_a_flag_alone_cannot_tell_an_update_from_an_insert(model, tmp_path):
    with pytest.raises(MrElmError, match="inserted, updated or deleted"):
        mr_elm.update(model, changes=feed_from("Fivetran", tmp_path / "feed.csv"))


@pytest.mark.parametrize(("source", "header"), [("DMS", True), ("DMS", False), ("Debezium", True)])
def test_a_model_of_a_full_load_takes_the_feed_that_follows(tmp_path, source, header):
    model, load = (
        tmp_path / "model",
        feed_from(source, tmp_path / "load.csv", [], ROWS[:100], header),
    )
    assert "change marks" in mr_elm.train(load, model, hidden=4).info()["left_out"].values()
    feed = feed_from(source, tmp_path / "feed.csv", header=header)
    with pytest.raises(MrElmError, match="marks changes"):
        mr_elm.update(model, insert=feed)
    assert mr_elm.update(model, changes=feed).rows == 117


def test_a_column_that_only_looks_like_marks_can_be_data(tmp_path):
    for number, (values, options) in enumerate(
        [(["insert", "delete"], {"categorical": "action"}), (["view", "delete"], {})]
    ):
        rows = [[values[n % 2], *row] for n, row in enumerate(ROWS)]
        data = write(tmp_path / "log.csv", rows, ["action", *HEADER])
        assert mr_elm.train(data, tmp_path / str(number), hidden=4, **options).rows == 120
