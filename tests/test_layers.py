"""Imports point inward, and nothing heavy loads before it is needed."""

import ast
import inspect
import subprocess
import sys
from graphlib import TopologicalSorter

import pandas as pd
import polars as pl
import pytest
from mrjob.job import MRJob

import mr_elm
from tests.support import ROOT, table, write

# A package may import those on earlier lines.
LAYERS = [
    {"errors", "limits"},
    {"fs", "elm"},
    {"tables"},
    {"store", "tasks", "serving"},
    {"model"},
    {"runners"},
    {"jobs"},
    {"report"},
    {"commands"},
    {"driver"},
    {"estimators", "cli"},
    {"__main__"},
]
HEAVY = {"scipy", "sklearn", "matplotlib", "boto3", "pyarrow", "pandas"}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "mr_elm").rglob("*.py")
    if path != ROOT / "mr_elm" / "__init__.py"  # it only lists the public names
}


def imports_of(module):
    """Our modules that it imports anywhere, inside functions too."""
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name in MODULES else node.module for name in names}
    return found & MODULES.keys()


def test_a_package_loads_only_those_below_it():
    level = {package: place for place, layer in enumerate(LAYERS) for package in layer}
    for module in MODULES:
        own = module.split(".")[1]
        used = {name.split(".")[1] for name in imports_of(module)} - {own}
        assert [name for name in used if level[name] >= level[own]] == [], module
    assert len(list((ROOT / "mr_elm").glob("*.py"))) <= 6


def test_there_is_no_import_cycle():
    order = TopologicalSorter({module: imports_of(module) for module in MODULES}).static_order()
    assert set(order) == MODULES.keys()


def loaded(code):
    line = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    return set(subprocess.run(line, capture_output=True, text=True, check=True).stdout.split())


def test_a_mapper_is_light():
    assert not loaded("from mr_elm.jobs.mr_delta import MRDelta") & {*HEAVY, "mr_elm.store"}


def test_the_package_and_the_default_runner_are_light(tmp_path):
    assert not loaded("import mr_elm") & {*HEAVY, "numpy"}
    data = write(tmp_path / "d.csv", table(50))
    assert not loaded(f"import mr_elm; mr_elm.train({str(data)!r}, {str(tmp_path / 'm')!r})") & {
        *HEAVY,
        "mrjob",
    }


def test_the_jobs_are_mrjobs():
    from mr_elm.jobs.mr_delta import MRDelta
    from mr_elm.jobs.mr_train import Algorithm1, MRTrain

    for job in (MRTrain, MRDelta):
        assert issubclass(job, MRJob)
        assert issubclass(job, Algorithm1)


def test_the_front_door_shows_its_options():
    for name in mr_elm.__all__:
        assert inspect.getdoc(getattr(mr_elm, name)), name
    assert {"hidden", "ledger", "runner"} <= inspect.signature(mr_elm.train).parameters.keys()
    with pytest.raises(TypeError, match="hiden"):
        mr_elm.train("d.csv", "m", hiden=3)
    assert "pydoc" in loaded(
        "import sys; sys.modules['sklearn'] = None; import mr_elm; help(mr_elm)"
    )


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, dict])
def test_a_frame_is_refused_plainly(frame, tmp_path):
    with pytest.raises(mr_elm.MrElmError, match="Data is a path"):
        mr_elm.train(frame({"x": [1, 2]}), tmp_path / "m")
    with pytest.raises(mr_elm.MrElmError, match="Data is a path"):
        mr_elm.update(tmp_path / "m", insert=frame({"x": [1, 2]}))
