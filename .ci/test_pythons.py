"""The wheel, with libraries of its own, on newer Pythons and at the lowest versions allowed.

`.ci/run pythons` runs this. It is slow and downloads much, so it is not among the other tests.
"""

import configparser
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

import mr_elm
from tests.cluster.helpers import bare_python
from tests.support import ROOT, table, write
from tests.test_install import check_demo, copy_source, run

PYTHONS = Path(os.environ["MR_ELM_TEST_PYTHONS"])


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, copy_source(folder))
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A table, and the default model of it that this Python makes."""
    folder = tmp_path_factory.mktemp("trained")
    mr_elm.train(write(folder / "table.csv", table(3000)), folder / "model")
    return folder


def install(python, folder, *requirements):
    """The folder of commands in a new environment."""
    run(python, "-m", "venv", folder)
    run(folder / "bin" / "pip", "install", "--no-compile", "--prefer-binary", *requirements)
    return folder / "bin"


def check_agreement(command, trained, *options, **variables):
    """mrjob's processes there must give the very sums that this Python did."""
    line = ["verify", "table.csv", "--model", "model", "--runner", "local", "--no-conf", *options]
    run(*command, *line, cwd=trained, env=os.environ | variables)


@pytest.mark.parametrize("version", ["3.12", "3.13"])
def test_a_newer_python(version, wheel, trained, tmp_path):
    commands = install(PYTHONS / f"python{version}/bin/python", tmp_path / "venv", f"{wheel}[hdfs]")
    assert run(commands / "python", "--version").startswith(f"Python {version}.")
    check_demo(commands)
    check_agreement([commands / "mr-elm"], trained)

    # EMR's nodes have Python 3.11, and nothing else.
    run(commands / "mr-elm", "bundle", tmp_path / "bundle.tar.gz", "--python-version", "3.11")
    with tarfile.open(tmp_path / "bundle.tar.gz") as archive:
        archive.extractall(tmp_path / "bundle", filter="data")
    node = [bare_python(tmp_path / "bare"), "-m", "mr_elm"]
    check_agreement(node, trained, PYTHONPATH=str(tmp_path / "bundle"))
    subprocess.run([node[0], "-c", "import hdfs_native"], cwd=tmp_path / "bundle", check=True)


def test_the_lowest_versions(wheel, trained, tmp_path):
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    extras = dict(setup["options.extras_require"])
    del extras["test"], extras["bench"]
    wanted = "\n".join([setup["options"]["install_requires"], *extras.values()])
    lowest = re.findall(r"^([\w.-]+(?:\[.*\])?)>=([\d.]+)", wanted, re.MULTILINE)
    pins = [f"{name}=={version}" for name, version in lowest]
    assert any(pin.startswith("numpy==") for pin in pins)
    commands = install(sys.executable, tmp_path / "venv", f"{wheel}[{','.join(extras)}]", *pins)
    check_demo(commands)
    check_agreement([commands / "mr-elm"], trained)
