"""Links, devices and permissions, which only a disk has."""

import errno
import os
import subprocess
import sys

import pytest

from mr_elm import fs
from mr_elm.errors import StorageError


@pytest.fixture
def data(tmp_path):
    folder = tmp_path / "data"
    folder.mkdir()
    (folder / "a.csv").write_text("1\n")
    return folder


def names(*patterns):
    return [os.path.basename(entry.uri) for entry in fs.find(patterns)]


def test_links_are_followed_and_each_file_is_found_once(data, tmp_path):
    fs.create(f"{tmp_path}/elsewhere/b.csv", b"2\n")
    (data / "folder").symlink_to(tmp_path / "elsewhere")
    (data / "loop").symlink_to(data)
    (data / "same.csv").symlink_to(data / "a.csv")
    assert names(data, f"file://{data}/a.csv") == names(data / "**/*.csv") == ["a.csv", "b.csv"]
    assert fs.absolute(data / "folder/../x") == str(tmp_path / "x")


def test_a_dangling_link_is_refused_where_it_could_be_data(data):
    (data / "gone").symlink_to("nowhere")
    for pattern in ("", "*", "gone", "*/x.csv", "*/*.csv"):
        with pytest.raises(StorageError, match="gone: the link's target is missing"):
            names(data / pattern)
    assert names(data / "*.csv") == ["a.csv"]


def test_pipes_and_devices_are_refused_as_data(data):
    os.mkfifo(data / "pipe")
    for pattern in (data, data / "pipe", data / "p*", os.devnull):
        with pytest.raises(StorageError, match="a pipe or a device"):
            names(pattern)


def test_an_unreadable_folder_is_refused(data, monkeypatch):
    def listdir(path, real=os.listdir):  # permissions would not stop root
        if path.endswith("locked"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path)

    (data / "locked").mkdir()
    monkeypatch.setattr(os, "listdir", listdir)
    for pattern in (data, data / "*/*.csv"):
        with pytest.raises(StorageError, match=r"locked: Permission denied\. Check the perm"):
            names(pattern)


def test_a_full_disk_is_explained_and_leaves_nothing(tmp_path, monkeypatch):
    def fsync(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(StorageError, match=r"file: No space left on device\. The disk is full"):
        fs.create(f"{tmp_path}/file", b"x")
    assert list(tmp_path.iterdir()) == []


def test_a_commit_syncs_the_file_and_each_changed_folder(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    fs.create(f"{tmp_path}/new/file", b"x")
    assert synced == [(tmp_path / name).stat().st_ino for name in ("", "new/file", "new")]


def test_a_file_in_place_of_a_folder_is_not_a_lost_race(data):
    with pytest.raises(StorageError, match="A file is in the place of one of its folders"):
        fs.create(f"{data}/a.csv/file", b"x")


def test_writer_keeps_a_link_and_the_permissions(data):
    (data / "a.csv").chmod(0o600)
    (data / "link").symlink_to("a.csv")
    with fs.writer(f"{data}/link") as file:
        file.write(b"new")
    assert (data / "a.csv").read_bytes() == b"new"
    assert (data / "a.csv").stat().st_mode & 0o777 == 0o600


def test_writer_writes_a_pipe_in_place(data):
    os.mkfifo(data / "pipe")
    with open(os.open(data / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with fs.writer(f"{data}/pipe") as file:
            file.write(b"rows")
        assert reader.read() == b"rows"
    assert (data / "pipe").is_fifo()


def test_writer_appends_to_redirected_standard_output(data):
    script = "from mr_elm.fs import writer\nwith writer('/dev/fd/1') as f: f.write(b'2')"
    with open(data / "a.csv", "ab") as output:
        subprocess.run([sys.executable, "-c", script], stdout=output, check=True)
    assert (data / "a.csv").read_text() == "1\n2"
