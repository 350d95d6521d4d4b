"""The examples in the docs run as written, their links lead somewhere, and they miss no name."""

import os
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from mr_elm.cli import arguments
from mr_elm.elm.schema import Schema
from mr_elm.store.manifest import Manifest
from mr_elm.store.receipts import Receipt
from tests.support import ROOT

DOCS = sorted((ROOT / "docs").glob("*.md"))
ON_CLUSTERS = ("hadoop.md", "emr.md")  # the tests of those runners run these pages
# The README's window ends with today.
RECENT_FLIGHTS = "python data-gen/flights.py flights $(date -u -d '9 days ago' +%F) --days 10\n"


def blocks(page, kind):
    return re.findall(rf"(?s)```{kind}\n(.*?)```", page.read_text())


def setup_for(page):
    example_files = blocks(ROOT / "docs/commands.md", "sh")[0]
    own = {"README.md": example_files + RECENT_FLIGHTS, "tutorial.md": "", "commands.md": ""}
    return own.get(page.name, example_files)


EXAMPLES = [
    page
    for page in (ROOT / "README.md", *DOCS)
    if page.name not in ON_CLUSTERS and blocks(page, "sh") + blocks(page, "python")
]


@pytest.mark.parametrize("page", EXAMPLES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    """Blocks marked `console` install or take minutes, so other tests stand for them."""
    (tmp_path / "data-gen").symlink_to(ROOT / "data-gen")
    (tmp_path / "example.py").write_text("".join(blocks(page, "python")))
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = "".join([setup_for(page), *blocks(page, "sh"), "python example.py"])
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script], cwd=tmp_path, env=env, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *DOCS]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
            assert anchor in anchors, f"{page.name}: {path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in DOCS if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("command", arguments.COMMANDS)
def test_every_option_is_in_the_manual(command, capsys):
    with pytest.raises(SystemExit):
        arguments.parse([command, "--help"])
    options = set(re.findall(r"(?m)(?:^  |, )(--\w[\w-]*)", capsys.readouterr().out))
    documented = re.findall(r"--\w[\w-]*", "".join(page.read_text() for page in DOCS))
    assert "--json" in options
    assert options <= set(documented)


@pytest.mark.parametrize("stored", [Manifest, Schema, Receipt])
def test_the_format_names_every_stored_field(stored):
    text = (ROOT / "docs/format.md").read_text()
    assert [field.name for field in fields(stored) if f"`{field.name}`" not in text] == []
