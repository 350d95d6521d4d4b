"""The examples in the docs run as they are written, and their links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT

NAMES = "commands quality serving updates tables input columns jobs weights python"
PAGES = ["README.md", *(f"docs/{name}.md" for name in NAMES.split())]
SETUP = f"""
ln -s {ROOT}/data-gen data-gen
python {ROOT}/data-gen/table.py table.csv --rows 4000
python {ROOT}/data-gen/table.py new.csv --rows 200 --seed 1
python {ROOT}/data-gen/table.py test.csv --rows 500 --seed 2
python {ROOT}/data-gen/delta.py table.csv new.csv
"""


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, tmp_path):
    """Blocks marked `console` install or take minutes, so other tests stand for them."""
    text = (ROOT / page).read_text()
    shell, python = (
        "".join(re.findall(rf"(?s)```{kind}\n(.*?)```", text)) for kind in ("sh", "python")
    )
    assert shell or python
    (tmp_path / "example.py").write_text(python)
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = f"{SETUP}{shell}python example.py"
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script], cwd=tmp_path, env=env, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
            assert anchor in [
                re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles
            ], page.name
