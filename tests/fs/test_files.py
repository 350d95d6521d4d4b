"""The contract that every store keeps."""

import gzip
import io
import os
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mr_elm import fs
from mr_elm.errors import NotFoundError, StorageError

ODD_NAMES = [
    "a b",
    "a,b",
    "g[1]",
    "{a,b}",
    "100%",
    "a%20b",
    "a+b",
    "a#b",
    "a?b",
    "*",
    "it's",
    "é字",
]


def uris(root):
    return [entry.uri for entry in fs.walk(root)]


def test_create_makes_parents_and_never_overwrites(store_root):
    uri = f"{store_root}/a/b/file"
    assert fs.create(uri, b"first")
    assert not fs.create(uri, b"second")
    assert not fs.create(uri, b"first")
    assert fs.read(uri) == b"first"
    assert uris(store_root) == [uri]


@pytest.mark.parametrize("same_bytes", [False, True])
def test_racing_threads_have_one_winner(store_root, same_bytes):
    rivals = [b"same" if same_bytes else b"rival %d" % n for n in range(4)]
    start = threading.Barrier(len(rivals))

    def enter(uri, data):
        start.wait()
        return fs.create(uri, data)

    races = [f"{store_root}/{n}/commit" for n in range(8)]
    with ThreadPoolExecutor(len(rivals)) as pool:
        for uri in races:
            won = list(pool.map(enter, [uri] * len(rivals), rivals))
            assert won.count(True) == 1
            assert fs.read(uri) == rivals[won.index(True)]
    assert uris(store_root) == races


def test_racing_processes_each_land_once(store_root):
    script = (
        "import sys; from mr_elm import fs; root, me = sys.argv[1:]\n"
        "any(fs.create(f'{root}/{n}', me.encode()) for n in range(9))"
    )
    rivals = [subprocess.Popen([sys.executable, "-c", script, store_root, me]) for me in "abcd"]
    assert [rival.wait() for rival in rivals] == [0] * 4
    assert sorted(map(fs.read, uris(store_root))) == [b"a", b"b", b"c", b"d"]


def test_only_a_file_has_an_entry(store_root):
    uri = f"{store_root}/folder/file"
    fs.create(uri, b"12345")
    entry = fs.stat(uri)
    assert (entry.uri, entry.size) == (uri, 5)
    assert abs(entry.modified - time.time()) < 120
    for other in ("folder", "fold", "folder/file/below"):
        assert fs.stat(f"{store_root}/{other}") is None
        with pytest.raises(StorageError, match=other):
            fs.read(f"{store_root}/{other}")


@pytest.mark.parametrize("data", [b"0123456789", b""])
def test_ranges_are_slices(store_root, data):
    uri = f"{store_root}/file"
    assert fs.create(uri, data)
    for start in (0, 3, 9, 10, 50):
        assert fs.read(uri, start) == data[start:]
        for length in (0, 1, 7, 1 << 40):
            assert fs.read(uri, start, length) == data[start : start + length]


def test_a_missing_file_is_named(store_root):
    uri = f"{store_root}/missing"
    for action in (fs.read, fs.open_file, lambda uri: fs.read(uri, 0, 0)):
        with pytest.raises(NotFoundError, match="missing: there is no such file"):
            action(uri)


def test_open_file_seeks_and_reads_lines(store_root):
    data = b"".join(b"%d\n" % n for n in range(400_000))
    fs.create(f"{store_root}/file", data)
    with fs.open_file(f"{store_root}/file") as file:
        assert [file.readline(), file.tell()] == [b"0\n", 2]
        assert file.seek(-7, os.SEEK_END) == len(data) - 7
        assert [file.read(), file.read(1)] == [b"399999\n", b""]
        file.seek(5)
        assert file.read(2_000_000) == data[5:2_000_005]
        file.seek(0)
        assert b"".join(file) == data


def test_writer_replaces_a_file_only_on_success(store_root):
    uri = f"{store_root}/new/file"
    data = random.Random(0).randbytes(18 << 20)
    with fs.writer(uri) as file:
        file.write(b"old")
    with pytest.raises(KeyError), fs.writer(uri) as file:
        file.write(data)
        raise KeyError
    assert uris(store_root) == [uri]
    with fs.writer(uri) as file:
        for start in range(0, len(data), 1 << 20):
            file.write(data[start : start + (1 << 20)])
        assert fs.read(uri) == b"old"
    assert fs.read(uri) == data
    assert uris(store_root) == [uri]


def test_writer_works_under_wrappers_that_close_it(store_root):
    with fs.writer(f"{store_root}/text") as file, io.TextIOWrapper(file) as text:
        text.write("words")
    with fs.writer(f"{store_root}/zip") as file, gzip.open(file, "wb") as packed:
        packed.write(b"words")
    with fs.writer(f"{store_root}/empty"):
        pass
    assert fs.read(f"{store_root}/text") == b"words"
    assert gzip.decompress(fs.read(f"{store_root}/zip")) == b"words"
    assert fs.read(f"{store_root}/empty") == b""


def test_walk_and_delete_keep_to_their_folder(store_root):
    inside = [f"{store_root}/d/{name}" for name in (".hidden", "_marker", "a.csv", "a/b/c", "z")]
    beside = f"{store_root}/d2/file"
    for uri in [*inside, beside]:
        fs.create(uri, b"x")
    assert uris(f"{store_root}/d/") == inside
    assert uris(f"{store_root}/absent") == uris(beside) == []
    for _ in range(2):
        fs.delete(inside[0])
        assert uris(f"{store_root}/d") == inside[1:]
    for _ in range(2):
        fs.delete_tree(f"{store_root}/d")
        assert uris(store_root) == [beside]


def test_odd_names_are_literal(store_root):
    files = {fs.join(store_root, name, name + ".csv"): name.encode() for name in ODD_NAMES}
    with ThreadPoolExecutor(len(files)) as pool:
        assert all(pool.map(fs.create, files, files.values()))
    assert uris(store_root) == sorted(files)
    for uri, data in files.items():
        assert fs.read(uri) == data
        assert [entry.uri for entry in fs.find([uri])] == [uri]
    fs.delete_tree(f"{store_root}/*")
    assert len(uris(store_root)) == len(files) - 1
    fs.delete_tree(store_root)
    assert uris(store_root) == []


def test_two_thousand_files_are_all_listed(store_root):
    parts = [f"{store_root}/parts/part-{n:05}" for n in range(2000)]
    with ThreadPoolExecutor(64) as pool:
        assert all(pool.map(fs.create, parts, [b"1\n"] * len(parts)))
    assert uris(store_root) == parts
    for pattern in ("parts", "parts/part-*"):
        assert [entry.uri for entry in fs.find([f"{store_root}/{pattern}"])] == parts
    fs.delete_tree(f"{store_root}/parts")
    assert uris(store_root) == []
