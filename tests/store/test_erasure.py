"""After an expiry and a prune nothing names the erased rows, and the history shows the erasure."""

import json
import shutil
from hashlib import sha256
from pathlib import Path

import pytest

import mr_elm
from tests.support import HEADER, command, files_of, table, write

ROWS = [[1000 + n, *row] for n, row in enumerate(table(200))]
COLUMNS = ["id", *HEADER]


def stored_bytes(model):
    return b"\n".join(files_of(model).values()).lower()


def receipts_of(model):
    return [entry for path in model.rglob("receipts*") for entry in json.loads(path.read_text())]


@pytest.fixture
def model(tmp_path):
    mr_elm.train(write(tmp_path / "d.csv", ROWS, COLUMNS), tmp_path / "model", hidden=6)
    return tmp_path / "model"


@pytest.mark.parametrize("label", ["Rare Disease", "TRUE"])
def test_a_class_that_only_erased_rows_had_is_in_no_file(tmp_path, label):
    model, person = tmp_path / "model", [4711, 0.5, 0.5, "red", label]
    mr_elm.train(write(tmp_path / "d.csv", [*ROWS, person], COLUMNS), model, hidden=6)
    # A writer that is killed during its commit leaves this.
    shutil.copy(model / "versions" / "00000001.json", model / "versions" / ".killed.tmp")
    digest = mr_elm.update(model, expire=write(tmp_path / "e.csv", [person], COLUMNS)).digest
    mr_elm.prune(model)
    assert f'{label}"'.lower().encode() not in stored_bytes(model)
    assert mr_elm.load(model).digest == digest
    assert mr_elm.verify(write(tmp_path / "rest.csv", ROWS, COLUMNS), model)
    assert mr_elm.prune(model)["freed_bytes"] == 0


def test_no_stored_hash_depends_on_an_erased_identifier(tmp_path):
    def receipts_after_erasing(identifier):
        model = tmp_path / str(identifier)
        person = write(tmp_path / "p.csv", [[identifier, 0.5, 0.5, "red", "a"]], COLUMNS)
        mr_elm.train(write(tmp_path / "d.csv", ROWS, COLUMNS), model, hidden=6)
        mr_elm.update(model, insert=person)
        mr_elm.update(model, expire=person)
        mr_elm.prune(model)
        assert not mr_elm.update(model, expire=person).changed
        return [receipt | {"token": ""} for receipt in receipts_of(model)]

    assert receipts_after_erasing(4711) == receipts_after_erasing(4712)


def test_a_prune_drops_the_hashes_of_identifiers_that_format_1_kept(tmp_path):
    model = shutil.copytree(Path(__file__).parent / "format-1" / "classes", tmp_path / "model")
    old = mr_elm.load(model).manifest
    [first, second] = json.loads((model / old.files["receipts"].name).read_text())
    data = json.dumps([first, [*second[:6], "c0ffee42"]]).encode()
    (model / old.files["receipts"].name).write_bytes(data)
    file = old.files["receipts"]._replace(size=len(data), sha256=sha256(data).hexdigest())
    old.files["receipts"] = file
    (model / "versions" / "00000002.json").write_bytes(old.dump())
    mr_elm.prune(model)
    assert b"c0ffee42" not in stored_bytes(model)
    assert [line["id"] for line in mr_elm.history(model)] == ["monday", None]


def test_the_history_still_shows_a_refresh_after_a_prune(model, tmp_path):
    mr_elm.refresh(model, write(tmp_path / "left.csv", ROWS[2:], COLUMNS))
    mr_elm.prune(model)
    assert [line["action"] for line in mr_elm.history(model)] == ["refresh", "prune"]


def test_the_history_keeps_erasures_and_rollbacks_through_prunes(model, tmp_path):
    mr_elm.update(model, expire=write(tmp_path / "a.csv", ROWS[:2], COLUMNS), id="ticket 1")
    mr_elm.update(model, insert=write(tmp_path / "new.csv", table(5, seed=1)))
    mr_elm.update(model, expire=write(tmp_path / "b.csv", ROWS[2:5], COLUMNS), id="ticket 2")
    mr_elm.prune(model, keep=2)
    mr_elm.rollback(model, 3)
    mr_elm.prune(model)
    lines = [(v["action"], v["id"], v["expire"], v["pruned"]) for v in mr_elm.history(model)]
    assert lines == [
        ("update", "ticket 1", 2, True),
        ("update", "ticket 2", 3, True),
        ("rollback to 3", None, 0, True),
        ("prune", None, 0, False),
    ]
    assert "ticket 1" in command("history", "--model", model).stdout


def test_a_rollback_says_when_it_brings_back_expired_rows(model, tmp_path, caplog):
    def warning_of_rollback(version):
        caplog.clear()
        mr_elm.rollback(model, version)
        return caplog.text

    mr_elm.update(model, expire=write(tmp_path / "a.csv", ROWS[:2], COLUMNS), id="ticket 1")
    mr_elm.update(model, insert=write(tmp_path / "new.csv", table(5, seed=1)))
    assert not warning_of_rollback(2)  # makes version 4
    assert "brings back 2 rows" in warning_of_rollback(1)  # 5
    assert not warning_of_rollback(1)  # 6: they are back already
    assert not warning_of_rollback(3)  # 7: they leave again
    assert "version 2 (id 'ticket 1')" in warning_of_rollback(5)
