import subprocess
import sys
from pathlib import Path

import pytest

from mr_elm import fs
from mr_elm.errors import StorageError


@pytest.mark.parametrize(
    ("uri", "expected"),
    [
        ("/a//b/./c/", "/a/b/c"),
        (Path("/a"), "/a"),
        ("file:///a%20b#c", "/a%20b#c"),
        ("file:/a", "/a"),
        ("file://localhost/a", "/a"),
        ("hdfs:/a//b/", "hdfs:///a/b"),
        ("hdfs:///", "hdfs:///"),
        ("hdfs://host:8020/a/", "hdfs://host:8020/a"),
        ("S3A://bucket/a//b?c/", "s3a://bucket/a//b?c"),
        ("s3://bucket/", "s3://bucket"),
    ],
)
def test_absolute(uri, expected):
    assert fs.absolute(uri) == fs.absolute(expected) == expected
    assert fs.is_local(uri) == expected.startswith("/")


def test_a_relative_path_may_hold_a_colon():
    assert fs.absolute("day:1.csv") == str(Path.cwd() / "day:1.csv")


def test_join():
    assert fs.join("s3://bucket/", "a", "b") == "s3://bucket/a/b"
    assert fs.join("hdfs:///", "a") == "hdfs:///a"


def test_unusable_uris_are_explained():
    with pytest.raises(StorageError, match=r"gs:// is unknown\. Use a local path"):
        fs.stat("gs://bucket/key")
    with pytest.raises(StorageError, match="path is empty"):
        fs.find([""])
    with pytest.raises(StorageError, match="never deleted"):
        fs.delete_tree("s3://bucket/")


def test_local_files_load_no_client_library():
    script = "import sys, mr_elm.fs as s; s.stat('x'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "mr_elm.fs.disk" in loaded
    assert not {"boto3", "botocore", "hdfs_native"} & set(loaded)
