"""The command's contract: JSON keys, exit codes, streams and progress."""

import json
import os
import pty
import subprocess
import sys

import pytest

from tests.support import command, command_json, table, write

KEYS = {"version", "rows", "digest", "task", "classes", "hidden", "members", "ridge", "precision"}


def test_json_objects_and_exit_codes(tmp_path):
    data, new = write(tmp_path / "d.csv", table(200)), write(tmp_path / "n.csv", table(9, seed=1))
    model = ("--model", tmp_path / "model")
    assert command_json("train", *model, "--hidden", 8, data).keys() >= KEYS
    assert command_json("update", *model, "--insert", new).keys() >= KEYS
    assert command_json("info", *model, "--version", 1)["rows"] == 200
    assert command_json("evaluate", data, *model).keys() >= {"rows", "accuracy"}
    assert command_json("verify", data, *model, new, "-r", "inline", "--num-cores", 3)["equal"]
    assert "different" in command("verify", data, *model, code=1).stdout
    assert len(command("predict", data, *model).stdout.splitlines()) == 201
    assert "bytes; only version 3 is kept" in command("prune", *model).stdout


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("", 2, "COMMAND"),
        ("train d.csv", 2, "--model"),
        ("train d.csv --model m --hidden 0", 2, "hidden"),
        ("train d.csv --model m --ridge -1", 2, "ridge"),
        ("train d.csv --model m --ridge nan", 2, "ridge"),
        ("train d.csv --model m --nodes cubic", 2, "sigmoid"),
        ("train d.csv --model m --encoding rot13", 2, "encoding"),
        ("train d.csv --model m --tile 0", 2, "tile"),
        ("train d.csv --model m --num-cores 2", 2, "unrecognized"),
        ("train d.csv --model m --ignore label", 2, "two roles"),
        ("update --model m", 2, "--insert"),
        ("train absent.csv --model m", 1, "absent.csv"),
        ("train d.csv --model m --target lable", 1, "'label'"),
        ("train d.csv --model m --task regress", 1, "not a number"),
        ("train d.csv --model d.csv --hidden 2", 1, "d.csv"),
        ("train d.csv --model gs://bucket/m", 1, "gs"),
        ("info --model m", 1, "no model"),
    ],
)
def test_a_mistake_gets_a_message(arguments, code, words, tmp_path):
    write(tmp_path / "d.csv", table(30))
    done = command(*arguments.split(), code=code, cwd=tmp_path)
    assert (words in done.stderr, done.stdout) == (True, "")


@pytest.mark.parametrize(
    ("arguments", "code", "kind"),
    [
        ("train d.csv", 2, "usage"),
        ("predict d.csv --model m", 2, "usage"),
        ("train absent.csv --model m", 1, "not_found"),
        ("train d.csv --model m --task regress", 1, "data"),
    ],
)
def test_a_failure_is_json_too(arguments, code, kind, tmp_path):
    write(tmp_path / "d.csv", table(30))
    done = command(*arguments.split(), "--json", code=code, cwd=tmp_path)
    answer = json.loads(done.stdout)
    assert (answer["error"]["kind"], answer["warnings"]) == (kind, [])
    assert answer["error"]["message"] in done.stderr


def test_warnings_are_json_too(tmp_path):
    data = write(tmp_path / "d.csv", [*table(30), [1, 2, "red", ""]])
    model = ("--model", tmp_path / "model")
    [warning] = command_json("train", data, *model, "--hidden", 4, "--max-bad-rows", 1)["warnings"]
    assert "Skipped 1 bad row" in warning
    assert command_json("history", *model)["warnings"] == []
    answer = command_json("predict", data, *model, "--output", tmp_path / "out.csv")
    assert (answer["rows"], answer["warnings"]) == (31, [])


def test_progress_shows_on_a_terminal_alone(tmp_path):
    data = write(tmp_path / "d.csv", table(50))
    code = "from mr_elm import cli; from mr_elm.runners import embedded; "
    code += "embedded.PAUSE = -1; cli.main()"
    terminal, attached = pty.openpty()
    line = [sys.executable, "-c", code, "train", data, "--hidden", "4", "--model"]
    subprocess.run([*line, tmp_path / "a"], stderr=attached, stdout=subprocess.DEVNULL, check=True)
    assert b"50 rows read" in os.read(terminal, 4096)
    assert b"rows read" not in subprocess.run([*line, tmp_path / "b"], capture_output=True).stderr
    subprocess.run([*line, tmp_path / "c", "-q"], stderr=attached, stdout=attached, check=True)
    assert os.read(terminal, 4096).startswith(b"version 1")


def test_fitting_a_layer_shows_its_stages_on_a_terminal_alone(tmp_path):
    data = write(tmp_path / "d.csv", table(1200))
    terminal, attached = pty.openpty()
    line = [sys.executable, "-m", "mr_elm", "train", data, "--model"]
    subprocess.run([*line, tmp_path / "a"], stderr=attached, stdout=subprocess.DEVNULL, check=True)
    shown = os.read(terminal, 4096)
    assert b"Fitting the layer to 1,200 rows: training the nodes (100%)" in shown
    assert b"choosing the penalties\x1b[K\r\x1b[K" in shown  # and then the line is wiped
    assert b"Fitting" not in subprocess.run([*line, tmp_path / "b"], capture_output=True).stderr


@pytest.mark.parametrize("fault", ["full disk", "closed pipe"])
def test_the_exit_code_tells_of_the_model_when_nothing_can_be_printed(fault, tmp_path):
    data, gone = write(tmp_path / "d.csv", table(50)), write(tmp_path / "e.csv", table(50)[:1])
    if fault == "full disk":
        broken = os.open("/dev/full", os.O_WRONLY)
    else:
        closed, broken = os.pipe()
        os.close(closed)

    def code(*words):
        line = [sys.executable, "-m", "mr_elm", *words, "--model", tmp_path / "m"]
        return subprocess.run(line, stdout=broken, stderr=broken).returncode

    assert code("train", data, "--hidden", "4") == 0
    assert code("update", "--expire", gone) == 0
    assert code("update", "--expire", data, "--json") == 1
    assert code("verify", data) == 1
    assert code("info") == (1 if fault == "full disk" else 0)
    assert command_json("info", "--model", tmp_path / "m")["rows"] == 49
