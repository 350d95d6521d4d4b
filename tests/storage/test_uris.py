import subprocess
import sys
from pathlib import Path

import pytest

from mr_elm import storage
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
    assert storage.absolute(uri) == storage.absolute(expected) == expected
    assert storage.is_local(uri) == expected.startswith("/")


def test_a_relative_path_may_hold_a_colon():
    assert storage.absolute("day:1.csv") == str(Path.cwd() / "day:1.csv")


def test_join():
    assert storage.join("s3://bucket/", "a", "b") == "s3://bucket/a/b"
    assert storage.join("hdfs:///", "a") == "hdfs:///a"


def test_unusable_uris_are_explained():
    with pytest.raises(StorageError, match=r"gs:// is unknown\. Use a local path"):
        storage.stat("gs://bucket/key")
    with pytest.raises(StorageError, match="path is empty"):
        storage.find([""])
    with pytest.raises(StorageError, match="never deleted"):
        storage.delete_tree("s3://bucket/")


def test_local_files_load_no_client_library():
    script = "import sys, mr_elm.storage as s; s.stat('x'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "mr_elm.storage.disk" in loaded
    assert not {"boto3", "botocore", "hdfs_native"} & set(loaded)
