"""A feed's commits are applied once each, and none is skipped unnoticed."""

import polars as pl
import pytest
from deltalake import write_deltalake

import mr_elm
from mr_elm.errors import WrongDeltaError
from tests.support import HEADER, command, table, write

ROWS = table(200)
DELTA = [*HEADER, "_change_type", "_commit_version"]
DUCKLAKE = [*HEADER, "change_type", "snapshot_id"]
ICEBERG = [*HEADER, "_change_type", "_commit_snapshot_id"]


def changes_of(commit):
    """Commit n inserts ten rows and deletes row n of the first table."""
    new = ROWS[100 + 10 * commit : 110 + 10 * commit]
    return [*([*row, "insert", commit] for row in new), [*ROWS[commit], "delete", commit]]


@pytest.fixture
def model(tmp_path):
    mr_elm.train(write(tmp_path / "first.csv", ROWS[:100]), tmp_path / "model", hidden=6)
    return tmp_path / "model"


@pytest.fixture
def feed(tmp_path):
    def written(*commits, header=DELTA):
        rows = [row for commit in commits for row in changes_of(commit)]
        return write(tmp_path / f"{commits}.csv", rows[::-1], header)

    return written


def has(model, *commits, more=()):
    rows = [row for number, row in enumerate(ROWS[:100]) if number not in commits]
    rows += [row[:4] for commit in commits for row in changes_of(commit)[:-1]]
    return mr_elm.verify(write(model.parent / "now.csv", [*rows, *more]), model)


@pytest.mark.parametrize(
    ("header", "runner"),
    [(DELTA, "embedded"), (DELTA, "inline"), (DUCKLAKE, "embedded"), (ICEBERG, "embedded")],
)
def test_commits_that_the_model_has_are_passed_over(model, feed, header, runner, caplog):
    mr_elm.update(model, changes=feed(1, 2, header=header), id="mon", runner=runner)
    mr_elm.prune(model)
    tuesday = {"changes": feed(2, 3, header=header), "id": "tue", "runner": runner}
    assert mr_elm.update(model, **tuesday).manifest.changes["insert"] == 10
    assert "Passed over commit 2" in caplog.text
    assert not mr_elm.update(model, **tuesday).changed
    assert not mr_elm.update(model, changes=feed(1, 2, 3, header=header), id="all").changed
    assert has(model, 1, 2, 3)


def test_files_of_one_update_that_overlap_are_refused(model, feed):
    with pytest.raises(WrongDeltaError, match="Commit 2 is in both"):
        mr_elm.update(model, changes=[feed(1, 2), feed(2, 3)])


def test_a_gap_is_refused_until_it_is_confirmed(model, feed):
    mr_elm.update(model, changes=feed(1))
    for commits, words in (((4,), "skips commits 2 to 3"), ((2, 4), "skips commit 3")):
        with pytest.raises(WrongDeltaError, match=words):
            mr_elm.update(model, changes=feed(*commits))
    command("update", "--model", model, "--changes", feed(4), "--accept-gap")
    mr_elm.update(model, changes=feed(5))
    mr_elm.update(model, changes=feed(3))  # it was not empty after all
    with pytest.raises(WrongDeltaError, match="older than the first"):
        mr_elm.update(model, changes=feed(0, 1))
    assert has(model, 1, 3, 4, 5)


def test_a_model_of_a_delta_table_has_that_tables_commits(feed, tmp_path):
    model, lake = tmp_path / "model", tmp_path / "lake"
    for part in (ROWS[:50], ROWS[50:100]):
        write_deltalake(lake, pl.DataFrame(part, HEADER, orient="row").to_arrow(), mode="append")
    mr_elm.train(lake, model, hidden=6)
    with pytest.raises(WrongDeltaError, match="skips commit 2"):
        mr_elm.update(model, changes=feed(3))
    second = [[*row, "insert", 1] for row in ROWS[50:100]]
    mr_elm.update(model, changes=write(tmp_path / "feed.csv", second + changes_of(2), DELTA))
    assert has(model, 2)


def test_icebergs_numbers_have_no_order(model, feed):
    for commit in (7, 2):
        mr_elm.update(model, changes=feed(commit, header=ICEBERG))
    assert has(model, 2, 7)


def test_a_commit_without_effect_leaves_no_gap(model, feed, tmp_path):
    same = [[*ROWS[50], mark, 2] for mark in ("update_preimage", "update_postimage")]
    for changes in (feed(1), write(tmp_path / "same.csv", same, DELTA), feed(3)):
        mr_elm.update(model, changes=changes)
    assert has(model, 1, 3)


def test_the_rest_of_a_commit_is_not_passed_over(model, tmp_path):
    mr_elm.update(model, changes=write(tmp_path / "a.csv", changes_of(1)[:5], DELTA))
    with pytest.raises(WrongDeltaError, match="Commit 1 was applied in version 2, with other"):
        mr_elm.update(model, changes=write(tmp_path / "b.csv", changes_of(1)[5:10], DELTA))


def test_a_rollback_takes_its_commits_back(model, feed):
    mr_elm.update(model, changes=feed(1))
    mr_elm.update(model, changes=feed(2))
    mr_elm.rollback(model, 2)
    mr_elm.update(model, changes=feed(1, 2, 3))
    assert has(model, 1, 2, 3)


def test_a_first_feed_that_starts_before_the_training_is_refused(model, tmp_path):
    creation = [[*row, "insert", 0] for row in ROWS[:100]]
    with pytest.raises(WrongDeltaError, match="trained on"):
        mr_elm.update(model, changes=write(tmp_path / "all.csv", creation + changes_of(1), DELTA))


def test_so_is_one_that_starts_before_a_refresh(model, feed, tmp_path):
    mr_elm.update(model, changes=feed(1))
    mr_elm.refresh(model, write(tmp_path / "export.csv", ROWS[3:130]))
    with pytest.raises(WrongDeltaError, match="trained on"):
        mr_elm.update(model, changes=feed(2, 3))
    assert mr_elm.update(model, changes=feed(3), accept_gap=True).rows == 136


def test_a_retry_beside_other_files_applies_neither_twice(model, feed, tmp_path):
    delta = {"changes": feed(1), "insert": write(tmp_path / "new.csv", ROWS[190:]), "id": "mon"}
    assert [mr_elm.update(model, **delta).changed for _ in "12"] == [True, False]
    assert not mr_elm.update(model, **delta | {"id": None}).changed
    assert has(model, 1, more=ROWS[190:])


def test_a_feed_that_loses_a_race_to_an_overlapping_one(model, feed, monkeypatch):
    commit = mr_elm.driver.commit

    def after_a_rival(*arguments, **options):
        monkeypatch.undo()
        mr_elm.update(model, changes=feed(1))
        return commit(*arguments, **options)

    monkeypatch.setattr(mr_elm.driver, "commit", after_a_rival)
    with pytest.raises(WrongDeltaError, match="Run the update again"):
        mr_elm.update(model, changes=feed(1, 2))
    mr_elm.update(model, changes=feed(1, 2))
    assert has(model, 1, 2)
