"""Which files of a folder are read, and which folders are refused."""

import gzip
import os

import pytest

import mr_elm
from mr_elm import fs
from mr_elm.errors import DataError
from tests.support import table
from tests.tables.test_dialects import save, text

ROWS = table(60)
FIRST, SECOND = text(ROWS[:30]), text(ROWS[30:])
MANIFEST = '{\n  "entries": [\n    {"url":"s3://bucket/0000_part_00"}\n  ]\n}\n'
NO_DATA = {
    "part-1.csv~": SECOND,
    "part-1.csv.~2~": SECOND,
    "part-1.csv.bak": SECOND,
    "part-1.csv.orig": SECOND,
    "#part-1.csv#": SECOND,
    "~$part-1.csv": b"\x05owner",
    "manifest": MANIFEST,
    "sales_manifest": MANIFEST,
    "query-manifest.csv": "s3://bucket/part-0.csv\ns3://bucket/part-1.csv\n",
    "part-1.csv.metadata": b"\n\x1b20260101\x04hive",
    "part-1.csv.md5": "0cc175b9c0f1b6a831c399e269772661  part-1.csv\n",
    "README.md": "# Sales\n",
    "schema.json": '{"fields": []}',
    "Thumbs.db": b"\xd0\xcf\x11\xe0",
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("listing")
    mr_elm.train(save(folder / "all.csv", text(ROWS)), folder / "model", hidden=4)
    return folder / "model"


def parts(folder, more):
    for name, content in {"part-0.csv": FIRST, "part-1.csv": SECOND, **more}.items():
        fs.create(f"{folder}/{name}", content if isinstance(content, bytes) else content.encode())
    return folder


def test_backups_and_side_files_are_not_data(model, tmp_path, caplog):
    caplog.set_level("INFO", "mr_elm")
    folder = parts(tmp_path / "d", NO_DATA)
    for data in (folder, folder / "*", sorted(folder.iterdir())):  # the last is a shell's *
        assert mr_elm.verify(data, model)
    assert f"and {len(NO_DATA) - 1} more like it" in caplog.text


def test_a_file_that_is_named_is_read_whatever_it_is_called(model, tmp_path):
    folder = parts(tmp_path / "d", {"all.bak": text(ROWS), "2.old": SECOND, "2.tmp": SECOND})
    assert mr_elm.verify(folder / "all.bak", model)
    assert mr_elm.verify([folder / "part-0.csv", folder / "2.old"], model)
    assert mr_elm.verify([folder / "part-0.csv", folder / "2.tmp"], model)


def test_a_manifest_of_cargo_is_data(model, tmp_path):
    save(tmp_path / "d" / "manifest.csv", FIRST)
    save(tmp_path / "d" / "more.csv.20260101", SECOND)
    assert mr_elm.verify(tmp_path / "d", model)


def test_a_folder_of_backups_alone_is_refused(model, tmp_path):
    with pytest.raises(DataError, match="name it by itself"):
        mr_elm.update(model, insert=save(tmp_path / "d" / "day.csv~", FIRST).parent)


@pytest.mark.parametrize("name", ["part-1 (1).csv", "part-1 - Copy.csv", "part-1.csv.gz"])
def test_a_likely_copy_is_refused_until_it_is_named(model, tmp_path, name):
    folder = parts(tmp_path / "d", {name: gzip.compress(text([]).encode())})
    with pytest.raises(DataError, match=r"copy of part-1\.csv"):
        mr_elm.update(model, insert=folder)
    assert mr_elm.verify(list(folder.iterdir()), model)


@pytest.mark.parametrize(
    "name",
    [
        "_temporary/0/task_1/part-2.csv",
        "_started_42",
        ".distcp.tmp.attempt_1",
        "part-2.csv._COPYING_",
        "part-2.csv.tmp",
        "part-2.csv.crdownload",
        "part-2.csv.3fA9c01B",
    ],
)
def test_an_unfinished_folder_is_refused(model, tmp_path, name):
    folder = parts(tmp_path / "d", {name: FIRST, "_SUCCESS": ""})
    for data in (folder, folder / "part-*", tmp_path):
        with pytest.raises(DataError, match=name.partition("/")[0]):
            mr_elm.update(model, insert=data)


def test_a_running_job_is_noticed_on_every_store(model, store_root):
    parts(f"{store_root}/day=1", {"_started_1": "", "_committed_1": "{}"})
    assert mr_elm.verify(f"{store_root}/day=1", model)
    fs.create(f"{store_root}/_temporary/0/day=1/part-2.csv", b"1")
    for data in (store_root, f"{store_root}/day=1", f"{store_root}/day=1/part-0.csv"):
        with pytest.raises(DataError, match="unfinished: it holds _temporary"):
            mr_elm.update(model, insert=data)


def test_a_job_between_two_tasks_is_noticed(model, tmp_path):
    (parts(tmp_path / "d", {}) / "_temporary" / "0").mkdir(parents=True)
    with pytest.raises(DataError, match="unfinished"):
        mr_elm.update(model, insert=tmp_path / "d")


def test_deeply_nested_folders(model, tmp_path):
    deepest = parts(str(tmp_path) + "/d" * 1100, {})
    try:
        assert mr_elm.verify(tmp_path, model)
        assert mr_elm.verify(tmp_path / "**" / "*.csv", model)
    finally:  # pytest's own clean-up recurses
        for name in os.listdir(deepest):
            os.remove(f"{deepest}/{name}")
        os.removedirs(deepest)
