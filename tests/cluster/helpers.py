"""Tables, commands and Pythons for the tests of Hadoop and EMR."""

import os
import re
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import polars as pl

import mr_elm
from mr_elm import fs
from tests.support import ROOT

HEADER = "x,y,colour,label\n"
MR_ELM = [sys.executable, "-m", "mr_elm"]


def rows(count, seed):
    points = np.random.default_rng(seed).normal(size=(count, 2))
    colours = ("red", "green", "blue")
    return [
        f"{x:.5f},{y:.5f},{colours[i % 3]},{'yes' if x * y > 0 else 'no'}\n"
        for i, (x, y) in enumerate(points)
    ]


ROWS = rows(3000, 0)


def put(uri, lines, header=HEADER):
    fs.create(str(uri), (header + "".join(lines)).encode())
    return str(uri)


def retrained(folder, lines, like):
    """The digest that the embedded runner gives for these rows."""
    name = folder / os.urandom(4).hex()
    return mr_elm.train(put(f"{name}.csv", lines), name, like=like).digest


def counter(report, name):
    return int(re.search(rf"{name}[:=] ?([\d,]+)", report, re.IGNORECASE)[1].replace(",", ""))


def csv_rows(folder):
    """The lines below the header in each of a folder's parts, sorted."""
    parts = (fs.read(part.uri).decode() for part in fs.find([folder]))
    return sorted(line for part in parts for line in part.splitlines()[1:])


def parquet_rows(uri):
    """The rows of a Parquet file or of a folder's parts, sorted."""
    return sorted(
        row for part in fs.find([uri]) for row in pl.read_parquet(fs.read(part.uri)).rows()
    )


def bare_python(folder):
    """A Python with nothing installed."""
    venv.create(folder, symlinks=True)
    python = str(folder / "bin" / "python")
    assert subprocess.run([python, "-I", "-c", "import mr_elm"], capture_output=True).returncode
    return python


def bundle(tmp_path_factory):
    """It is made once in a session."""
    path = tmp_path_factory.getbasetemp() / "bundle.tar.gz"
    return str(path) if path.exists() else mr_elm.bundle(path)


def page_tables(folder):
    """Write the files that the docs name. Gives the rows that their models hold in the end."""
    train, new, test = rows(3000, 1), rows(300, 2), rows(200, 3)
    for name, lines in {"train": train, "new": new, "old": train[:100], "test": test}.items():
        put(folder / f"{name}.csv", lines)
    return train[100:] + new + test


def run_page(page, folder, **variables):
    """Run each of a page's shell blocks, and yield what it printed."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path} | variables
    for block in re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL):
        done = subprocess.run(
            ["bash", "-ec", block], cwd=folder, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{block}\n{done.stderr}"
        yield done
