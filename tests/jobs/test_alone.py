"""The job classes by themselves, and the merge of what they write."""

import re
import shlex
import subprocess
import sys

import numpy as np
import pytest

import mr_elm
from mr_elm.elm.rows import Labels, Rows
from mr_elm.errors import MrElmError
from tests.support import HEADER, table, write

ROWS = table(300)
TRAIN, DELTA = (
    f"{shlex.quote(sys.executable)} -m mr_elm.jobs.mr_{name}" for name in ("train", "delta")
)


def shell(line, folder):
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", line], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def model(tmp_path):
    return mr_elm.train(write(tmp_path / "first.csv", ROWS[:200]), tmp_path / "model", hidden=5)


def test_records_are_the_papers_elements(model, tmp_path):
    output = shell(f"{TRAIN} -r inline --model model first.csv", tmp_path)
    columns = dict(zip(HEADER, zip(*ROWS[:200], strict=True), strict=True))
    rows = Rows(
        np.array([columns[name] for name in model.spec.schema.numbers]),
        [Labels.of(columns["colour"])],
    )
    h = next(model.spec.layer.hidden(model.spec.encoding.encode(rows))).astype(np.int64)
    u = {
        (int(i), int(j)): int(n) for i, j, n in re.findall(r"(?m)^U,(\d+),(\d+)\t(-?\d+)$", output)
    }
    assert u == {(i, j): h[i] @ h[j] for i in range(6) for j in range(i, 6)}
    v = {
        (int(i), label): int(n)
        for i, label, n in re.findall(r"(?m)^V,(\d+),c:(\w)\t(-?\d+)$", output)
    }
    assert v == {(i, c): h[i] @ (np.array(columns["label"]) == c) for i in range(6) for c in "abc"}


def test_a_shell_pipeline_trains_a_model(model, tmp_path):
    write(tmp_path / "a.csv", ROWS[:80])
    write(tmp_path / "b.csv", ROWS[80:200])
    mappers = f"cat a.csv | {TRAIN} --model model --mapper; {TRAIN} --model model --mapper b.csv"
    shell(f"({mappers}) | sort | {TRAIN} --reducer > sums", tmp_path)
    assert mr_elm.merge(tmp_path / "sums", tmp_path / "piped").digest == model.digest


def test_the_training_job_needs_no_model(model, tmp_path):
    shell(f"{TRAIN} -r inline --hidden 5 --tile 4 first.csv --output-dir out", tmp_path)
    assert mr_elm.merge(tmp_path / "out", tmp_path / "new").digest == model.digest


@pytest.mark.parametrize("ending", ["-r inline", f"--mapper | sort | {DELTA} --reducer"])
def test_the_delta_job(model, tmp_path, ending):
    write(tmp_path / "in.csv", ROWS[200:])
    write(tmp_path / "out.csv", ROWS[:10])
    write(tmp_path / "fix.csv", [[*ROWS[10], "z"]], [*HEADER, "new_label"])
    files = "--insert in.csv --expire out.csv --correct fix.csv"
    lines = shell(f"{DELTA} --model model {files} {ending}", tmp_path).splitlines(keepends=True)
    for lost in range(0, len(lines), 3):
        if not lines[lost].endswith("\t0\n"):
            (tmp_path / "delta").write_text("".join(lines[:lost] + lines[lost + 1 :]))
            with pytest.raises(MrElmError, match="incomplete"):
                mr_elm.merge(tmp_path / "delta", tmp_path / "model")
    (tmp_path / "delta").write_text("".join(lines))
    assert [mr_elm.merge(tmp_path / "delta", tmp_path / "model").changed for _ in "12"] == [
        True,
        False,
    ]
    assert mr_elm.verify(
        write(tmp_path / "now.csv", [[*ROWS[10][:3], "z"], *ROWS[11:]]), tmp_path / "model"
    )
    mr_elm.train(tmp_path / "first.csv", tmp_path / "other", hidden=5, seed=1)
    with pytest.raises(MrElmError, match="another spec"):
        mr_elm.merge(tmp_path / "delta", tmp_path / "other")
