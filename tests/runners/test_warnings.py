"""Every runner gives the same warnings, once each."""

import shutil

import pytest

import mr_elm
from mr_elm.runners import through_mrjob
from mr_elm.tasks.job import Job
from mr_elm.tasks.mr_base import counters_of
from mr_elm.tasks.results import Findings
from mr_elm.tasks.unseen import CELLS
from tests.support import command_json, table, write

ROWS = table(400)
RUNNERS = [["--threads", 1], ["--threads", 3], ["-r", "inline", "--num-cores", 3], ["-r", "local"]]


@pytest.fixture
def model(tmp_path):
    mr_elm.train(write(tmp_path / "first.csv", ROWS[:200]), tmp_path / "model", hidden=6)
    return tmp_path / "model"


@pytest.mark.parametrize("name", ["predict", "evaluate", "update"])
def test_each_runner_gives_the_same_warnings(name, model, tmp_path):
    rows = [list(row) for row in ROWS[200:]]
    for number in range(0, 200, 10):
        rows[number][2] = f"shade {199 - number}"
    rows[15][0], rows[175][1] = "oops", "what"
    data, found = write(tmp_path / "new.csv", rows), []
    given = {"update": ["--insert", data], "predict": [data, "--output", tmp_path / "out.csv"]}
    for number, runner in enumerate(RUNNERS):
        copy = shutil.copytree(model, tmp_path / str(number))
        line = [name, *given.get(name, [data]), "--model", copy, "--max-bad-rows", 2, *runner]
        found.append(command_json(*line)["warnings"])
    skipped, unseen = found[0]
    assert "line 17" in skipped
    assert "line 177" in skipped
    assert "'shade 109', 'shade 119', 'shade 129' and others in 'colour' (20)" in unseen
    assert found == [found[0]] * len(RUNNERS)


def test_an_expiry_does_not_warn_of_the_categories_that_leave(model, tmp_path, caplog):
    new = write(tmp_path / "new.csv", [[0.1, 0.2, "mauve", "a"]])
    mr_elm.update(model, insert=new)
    mr_elm.update(model, expire=new)
    assert caplog.text.count("'mauve' in 'colour' (1)") == 1


@pytest.mark.parametrize("runner", ["embedded", "inline"])
def test_a_category_is_new_only_while_no_row_held_has_it(runner, model, tmp_path):
    def warnings(option, *rows):
        data = write(tmp_path / "new.csv", rows)
        line = ["update", option, data, "--model", model, "-r", runner]
        return " ".join(command_json(*line)["warnings"])

    first, second = [0.1, 0.2, "mauve", "a"], [0.3, 0.4, "mauve", "a"]
    assert "'mauve' in 'colour' (1)" in warnings("--insert", first)
    assert "have: 'teal' in 'colour' (1)." in warnings("--insert", second, [0.5, 0.6, "teal", "a"])
    assert command_json("evaluate", tmp_path / "new.csv", "--model", model)["warnings"] == []
    warnings("--expire", first, second)
    assert "'mauve' in 'colour' (1)" in warnings("--insert", [0.7, 0.8, "mauve", "a"])


def test_a_sync_of_the_whole_table_does_not_warn_of_learned_categories(tmp_path):
    folder, model = tmp_path / "table", tmp_path / "model"
    folder.mkdir()
    write(folder / "1.csv", ROWS[:200])
    mr_elm.train(folder, model, hidden=6)
    write(folder / "2.csv", [[0.1, 0.2, "mauve", "a"]])
    assert "'mauve'" in command_json("sync", "--model", model)["warnings"][0]
    write(folder / "1.csv", ROWS[:250])
    [warning] = command_json("sync", "--model", model)["warnings"]
    assert "whole table" in warning


def test_a_clusters_counters_carry_the_warnings_of_a_prediction(model, caplog):
    task = Findings()
    task.counts.update({"predict": 9, "empty": 2, f"{CELLS}0": 4})
    through_mrjob.counted(counters_of(task)).review(Job("predict", mr_elm.load(model).spec, []))
    assert "some in 'colour' (4)" in caplog.text
    assert "No prediction for 2 lines" in caplog.text
