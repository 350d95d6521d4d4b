"""A wheel and a git URL each install outside the checkout, and run the demo's main job."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.support import ROOT


def run(*line, **options):
    done = subprocess.run(list(map(str, line)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_source(folder):
    """A build leaves files beside the source, so it is given a copy."""
    source = folder / "source"
    shutil.copytree(
        ROOT / "mr_elm", source / "mr_elm", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    return source


def check_demo(commands):
    output = run(ROOT / "scripts" / "demo", env=os.environ | {"MR_ELM_BIN": str(commands)})
    first, updated, retrained, windowed, synced = re.findall(r"digest (\w+)", output)
    assert first != updated == retrained
    assert windowed != synced
    assert "20,000 rows (4,000 inserted, 4,000 expired)" in output
    assert float(re.search(r"accuracy +([\d.]+)", output)[1]) > 0.7


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo(way, tmp_path):
    """The new environment borrows this one's libraries, so that only mr-elm itself is installed."""
    source, venv = copy_source(tmp_path), tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = (sys.executable, "-m", "pip", "--python", venv / "bin" / "python")
    if way == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
        [package] = tmp_path.glob("*.whl")
    else:
        who = (
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.org",
            "-c",
            "commit.gpgsign=false",
        )
        for step in (("init",), ("add", "."), (*who, "commit", "-m", "All")):
            run("git", *step, cwd=source)
        package = f"git+file://{source}"
    run(*pip, "install", "--no-deps", package)
    [site] = venv.glob("lib/*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    assert run(
        venv / "bin" / "python", "-c", "import mr_elm; print(mr_elm.__file__)", cwd=venv
    ).startswith(str(site))
    check_demo(venv / "bin")
