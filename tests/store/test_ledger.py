"""Wrong removals are refused, and repeats change nothing."""

import random
from collections import Counter

import numpy as np
import pytest

import mr_elm
from mr_elm import fs
from mr_elm.elm.tally import Counts, Tally
from mr_elm.errors import WrongDeltaError
from mr_elm.store import ledger
from mr_elm.store.folder import Draft, Folder
from tests.support import HEADER, command, files_of, table, write

ROWS = table(300)


@pytest.fixture
def model(tmp_path):
    mr_elm.train(write(tmp_path / "first.csv", ROWS[:200] + ROWS[:1]), tmp_path / "model", hidden=6)
    return tmp_path / "model"


@pytest.mark.parametrize("runner", ["embedded", "inline"])
def test_unknown_rows_are_counted_shown_and_refused(model, tmp_path, runner):
    before = files_of(model)
    with pytest.raises(WrongDeltaError) as refusal:
        mr_elm.update(model, expire=write(tmp_path / "gone.csv", ROWS[190:203]), runner=runner)
    for words in ("removes 3 rows", "of 13", "gone.csv, line 12", str(ROWS[200][0]), "rounding"):
        assert words in str(refusal.value)
    assert files_of(model) == before


def test_a_refused_row_is_shown_with_its_identifier_and_column_names(tmp_path):
    rows, header = [[f"u{n}", *row] for n, row in enumerate(ROWS)], ["user", *HEADER]
    mr_elm.train(write(tmp_path / "d.csv", rows[:50], header), tmp_path / "model", hidden=4)
    for columns in (slice(None), slice(1, None)):
        gone = write(tmp_path / "gone.csv", [rows[77][columns]], header[columns])
        with pytest.raises(WrongDeltaError) as refusal:
            mr_elm.update(tmp_path / "model", expire=gone)
        assert f"x={ROWS[77][0]}, y={ROWS[77][1]}, colour='{ROWS[77][2]}'" in str(refusal.value)
        assert ("line 2: user='u77', x=" in str(refusal.value)) == ("user" in header[columns])


def test_a_correction_of_an_unknown_row_is_refused(model, tmp_path):
    rounded = [round(ROWS[5][0], 2), *ROWS[5][1:], "z"]
    with pytest.raises(WrongDeltaError, match=r"fix\.csv, line 2"):
        mr_elm.update(model, correct=write(tmp_path / "fix.csv", [rounded], [*HEADER, "new_label"]))


def test_duplicates_are_counted(model, tmp_path):
    with pytest.raises(WrongDeltaError, match="1 too many copies"):
        mr_elm.update(model, expire=write(tmp_path / "three.csv", ROWS[:1] * 3))
    assert mr_elm.update(model, expire=write(tmp_path / "two.csv", ROWS[:1] * 2)).rows == 199


def test_spelling_and_ignored_columns_do_not_matter(tmp_path):
    rows = [[*row, f"note {i}"] for i, row in enumerate(ROWS)]
    header, model = [*HEADER, "note"], tmp_path / "model"
    mr_elm.train(
        write(tmp_path / "d.csv", rows, header), model, target="label", ignore="note", hidden=4
    )
    respelled = [
        [f"{x:.7f}", f"{y:e}", f" {colour}", label, "?"] for x, y, colour, label, _ in rows[:9]
    ]
    assert mr_elm.update(model, expire=write(tmp_path / "e.csv", respelled, header)).rows == 291


def test_without_a_ledger(tmp_path):
    model, data = tmp_path / "model", write(tmp_path / "d.csv", ROWS[:100])
    command("train", data, "--model", model, "--hidden", 4, "--no-ledger")
    assert "off" in command("info", "--model", model).stdout
    assert not list(model.rglob("ledger-*"))
    with pytest.raises(WrongDeltaError, match="no set of rows"):
        mr_elm.update(model, expire=write(tmp_path / "more.csv", ROWS))
    new = write(tmp_path / "new.csv", ROWS[100:])
    steps = [{"insert": new}, {"insert": new}, {"expire": new}, {"insert": new}]
    assert [mr_elm.update(model, **step).rows for step in steps] == [300, 300, 100, 300]


def test_without_a_ledger_a_delta_that_may_have_been_undone_is_refused(tmp_path):
    model, new = tmp_path / "model", write(tmp_path / "new.csv", ROWS[100:120])
    mr_elm.train(write(tmp_path / "d.csv", ROWS[:100]), model, hidden=4, ledger=False)
    mr_elm.update(model, insert=new)
    mr_elm.update(model, insert=write(tmp_path / "more.csv", ROWS[120:130]))
    assert not mr_elm.update(model, insert=new).changed
    for half in (ROWS[100:110], ROWS[110:120]):
        mr_elm.update(model, expire=write(tmp_path / "half.csv", half))
    with pytest.raises(WrongDeltaError, match="cannot tell whether version 4 undid it"):
        mr_elm.update(model, insert=new)
    assert mr_elm.update(model, insert=new, id="again").rows == 130


def test_receipts_do_not_grow_with_the_square_of_the_history(model, tmp_path):
    deltas = [write(tmp_path / f"{n}.csv", [ROWS[200 + n]]) for n in range(64)]
    for number, delta in enumerate(deltas):
        mr_elm.update(model, insert=delta, id=f"day {number}")
    files = mr_elm.load(model).manifest.files
    needed = [file.size for kind, file in files.items() if kind.startswith("receipts")]
    written = sum(path.stat().st_size for path in model.rglob("receipts*"))
    assert len(needed) <= 6
    assert written < 8 * sum(needed)  # a whole copy in each version would make it 32 times
    for number in (0, 31, 63):
        assert not mr_elm.update(model, insert=deltas[number], id=f"day {number}").changed


def test_an_id_applies_once_and_names_one_delta(model, tmp_path):
    new = write(tmp_path / "new.csv", ROWS[200:])
    assert mr_elm.update(model, insert=new, id="monday").rows == 301
    mr_elm.update(model, expire=new)
    mr_elm.prune(model)
    shuffled = write(tmp_path / "shuffled.csv", ROWS[:199:-1])
    assert (
        "already applied"
        in command("update", "--model", model, "--insert", shuffled, "--id", "monday").stderr
    )
    assert mr_elm.load(model).rows == 201
    with pytest.raises(WrongDeltaError, match="for other rows"):
        mr_elm.update(model, insert=write(tmp_path / "other.csv", ROWS[250:]), id="monday")


def test_a_replay_without_an_id(model, tmp_path, caplog):
    new, other = write(tmp_path / "new.csv", ROWS[200:250]), write(tmp_path / "o.csv", ROWS[250:])
    assert not mr_elm.update(model, insert=tmp_path / "first.csv").changed
    assert mr_elm.update(model, insert=[new, new, tmp_path / "ne*.csv"]).rows == 251
    mr_elm.update(model, insert=other)
    assert not mr_elm.update(model, insert=new).changed
    assert "--id" in caplog.text
    mr_elm.update(model, expire=write(tmp_path / "half.csv", ROWS[200:225]))
    with pytest.raises(WrongDeltaError, match="only part"):
        mr_elm.update(model, insert=new)
    mr_elm.update(model, expire=write(tmp_path / "rest.csv", ROWS[225:250]))
    assert mr_elm.update(model, insert=new).rows == 301
    assert mr_elm.update(model, insert=new, id="on purpose").rows == 351


def test_a_replayed_expiry_spares_the_second_copy(model, tmp_path):
    one = write(tmp_path / "one.csv", ROWS[:1])
    assert [mr_elm.update(model, expire=one).rows for _ in range(2)] == [200, 200]


def test_a_delta_is_judged_by_its_net_effect(model, tmp_path):
    new = write(tmp_path / "new.csv", ROWS[200:])
    assert not mr_elm.update(model, insert=new, expire=new).changed
    assert (
        mr_elm.update(model, insert=new, expire=write(tmp_path / "x.csv", ROWS[150:250])).rows
        == 201
    )


def tally_of(keys, count=1):
    tally = Tally()
    tally.add(Counts.each(np.array(keys, np.uint64), count))
    return tally


def append(folder, runs, tally):
    return ledger.append(Draft(folder, 1), runs, tally)


def test_runs_stay_few_and_equal_a_counter(tmp_path, monkeypatch):
    monkeypatch.setattr(ledger, "BATCH", 700)
    folder, runs, expected, rng = Folder(tmp_path), [], Counter(), random.Random(0)
    pool = [0, 2**64 - 1, *(rng.getrandbits(64) for _ in range(3000))]
    for step in range(60):
        keys, count = rng.choices(pool, k=rng.choice([1, 40, 900])), rng.choice([1, 1, 200, 2**33])
        if step % 3 == 2:
            keys, count = rng.sample(sorted(+expected), min(30, len(+expected))), -1
        runs = append(folder, runs, tally_of(keys, count))
        for key in keys:
            expected[key] += count
        assert len(runs) < 9
        probe = set(rng.sample(pool, 20))
        assert ledger.audit(folder, runs, tally_of(list(probe))).adding_held == sum(
            expected[k] for k in probe
        )


def test_it_costs_eight_bytes_a_row_and_a_check_reads_little(tmp_path, monkeypatch):
    keys = np.random.default_rng(0).integers(2**64, size=1_500_000, dtype=np.uint64)
    folder = Folder(tmp_path)
    runs = append(folder, [], tally_of(keys))
    assert sum(entry.size for entry in fs.walk(folder.uri)) < 8.1 * len(keys)
    sizes, read = [], fs.read
    monkeypatch.setattr(fs, "read", lambda *a: sizes.append(len(data := read(*a))) or data)
    assert not ledger.audit(folder, runs, tally_of(keys[:10], -1)).unknown
    assert sum(sizes) < 100_000


def test_an_overlap_and_a_new_class_are_told(model, tmp_path, caplog):
    mr_elm.update(model, insert=write(tmp_path / "n.csv", [*ROWS[150:249], [1, 2, "red", "z"]]))
    assert "50 of the 100 rows" in caplog.text
    assert "New classes: 'z'" in caplog.text
