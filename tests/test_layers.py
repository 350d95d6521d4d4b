"""Imports point inward, and nothing heavy loads before it is needed."""

import ast
import subprocess
import sys

import pytest

from tests.support import ROOT, table, write

EVERYWHERE = {"errors", "limits", "__version__"}
MAY_IMPORT = {
    "elm": set(),
    "fs": set(),
    "tables": {"elm", "fs"},
    "store": {"elm", "fs"},
    "tasks": {"elm", "fs", "tables", "jobs"},
    "runners": {"elm", "fs", "tables", "tasks", "jobs"},
}
HEAVY = {"scipy", "sklearn", "matplotlib", "boto3", "pyarrow", "pandas"}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_a_package_loads_only_those_below_it(package):
    for path in (ROOT / "mr_elm" / package).glob("*.py"):
        imports = [
            node for node in ast.parse(path.read_text()).body if isinstance(node, ast.ImportFrom)
        ]
        names = [
            f"{node.module}.{alias.name}".split(".") for node in imports for alias in node.names
        ]
        used = {name[1] for name in names if name[0] == "mr_elm"}
        assert used <= MAY_IMPORT[package] | EVERYWHERE | {package}, path


def loaded(code):
    line = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    return set(subprocess.run(line, capture_output=True, text=True, check=True).stdout.split())


def test_a_mapper_is_light():
    assert not loaded("import mr_elm.jobs.mr_delta") & {*HEAVY, "mr_elm.store"}


def test_the_package_and_the_default_runner_are_light(tmp_path):
    assert not loaded("import mr_elm") & {*HEAVY, "numpy"}
    data = write(tmp_path / "d.csv", table(50))
    assert not loaded(f"import mr_elm; mr_elm.train({str(data)!r}, {str(tmp_path / 'm')!r})") & {
        *HEAVY,
        "mrjob",
    }
