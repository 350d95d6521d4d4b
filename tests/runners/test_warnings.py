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


def test_a_clusters_counters_carry_the_warnings_of_a_prediction(model, caplog):
    task = Findings()
    task.counts.update({"predict": 9, "empty": 2, f"{CELLS}0": 4})
    through_mrjob.counted(counters_of(task)).review(Job("predict", mr_elm.load(model).spec, []))
    assert "some in 'colour' (4)" in caplog.text
    assert "No prediction for 2 lines" in caplog.text
