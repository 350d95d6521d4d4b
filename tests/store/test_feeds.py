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
