"""HDFS's own names, refusals and faults."""

import subprocess
import sys

import hdfs_native
import pytest

from mr_elm import fs
from mr_elm.errors import StorageError
from mr_elm.fs import name_nodes
from mr_elm.fs.uris import basename, split
from tests.conftest import reserved_port


def test_the_default_name_node_is_the_same_store(hdfs_root):
    short = "hdfs://" + split(hdfs_root)[2]
    assert fs.create(f"{short}/file", b"1\n")
    assert fs.read(f"{hdfs_root}/file") == b"1\n"
    found = fs.find([short, hdfs_root, hdfs_root.replace("127.0.0.1", "localhost")])
    assert [entry.uri for entry in found] == [f"{short}/file"]


def test_a_mount_of_viewfs_is_the_same_store(hdfs_root):
    mounted = f"viewfs://mounts/linked/{basename(hdfs_root)}"
    assert fs.create(f"{mounted}/in/file", b"1\n")
    assert not fs.create(f"{hdfs_root}/in/file", b"2\n")
    found = fs.find([f"{mounted}/i*", hdfs_root])
    assert [entry.uri for entry in found] == [f"{mounted}/in/file"]
    assert subprocess.check_output(["hadoop", "fs", "-cat", found[0].uri]) == b"1\n"


def test_hadoop_reads_the_same_names_and_bytes(hdfs_root):
    uri = f"{hdfs_root}/a b%20é.csv"
    fs.create(uri, b"1\n")
    listing = subprocess.check_output(["hadoop", "fs", "-ls", "-C", hdfs_root], text=True)
    assert listing == uri + "\n"
    assert subprocess.check_output(["hadoop", "fs", "-cat", f"{hdfs_root}/*"]) == b"1\n"


def test_a_lost_reply_does_not_change_who_won(hdfs_root, monkeypatch):
    def rename_twice(*arguments, real=hdfs_native.Client.rename):
        real(*arguments)
        real(*arguments)

    monkeypatch.setattr(hdfs_native.Client, "rename", rename_twice)
    assert fs.create(f"{hdfs_root}/file", b"same")
    assert not fs.create(f"{hdfs_root}/file", b"same")


def test_refusals_are_explained(hdfs_root, monkeypatch):
    fs.create(f"{hdfs_root}/file", b"x")
    with pytest.raises(StorageError, match="no colon"):
        fs.create(f"{hdfs_root}/a:b", b"x")
    with pytest.raises(StorageError, match="A file is in the place of one of its folders"):
        fs.create(f"{hdfs_root}/file/below", b"x")
    with monkeypatch.context() as patch:
        patch.setenv("HADOOP_USER_NAME", "guest")
        with pytest.raises(StorageError, match=r"other: Permission denied: user=guest.* Check"):
            fs.create(f"{hdfs_root}/other", b"x")
    assert len(fs.walk(hdfs_root)) == 1


def test_a_fork_is_refused_and_does_not_hang(hdfs_root):
    script = (
        "import multiprocessing, sys; from mr_elm.fs import stat\n"
        "stat(sys.argv[1]); multiprocessing.get_context('fork').Pool(1).apply(stat, sys.argv[1:])"
    )
    command = [sys.executable, "-c", script, hdfs_root]
    done = subprocess.run(command, capture_output=True, timeout=60)
    assert b"'spawn' start method" in done.stderr


@pytest.fixture
def conf_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    return tmp_path


def write_site(path, properties, more=""):
    entries = (f"<property><name>{k}</name><value>{v}</value></property>" for k, v in properties)
    path.write_text(f"<configuration>{''.join(entries)}{more}</configuration>")


def test_each_way_to_name_a_name_node(conf_dir):
    include = '<include xmlns="http://www.w3.org/2001/XInclude" href="mounts.xml"/>'
    write_site(conf_dir / "core-site.xml", [("fs.defaultFS", "viewfs://all")], include)
    write_site(conf_dir / "hdfs-site.xml", [("dfs.ha.namenodes.pair", "a,b")])
    links = {
        "all.link./data": "hdfs://pair/d",
        "all.link./data/old": "hdfs://localhost:9000/",
        "all.linkFallback": "hdfs://localhost/rest",
        "few.link./data": "hdfs://pair/d",
    }
    write_site(conf_dir / "mounts.xml", [(f"fs.viewfs.mounttable.{k}", links[k]) for k in links])
    for uri, expected in {
        "hdfs://localhost/a": ("localhost:8020", "/a"),
        "hdfs://localhost:9000": ("localhost:9000", "/"),
        "hdfs://pair/a": ("pair", "/a"),
        "viewfs:///data/a": ("pair", "/d/a"),
        "viewfs://all/data/old/a": ("localhost:9000", "/a"),
        "viewfs://all/database": ("localhost:8020", "/rest/database"),
    }.items():
        assert name_nodes.resolve(uri) == expected
    with pytest.raises(StorageError, match="mount table 'few'"):
        fs.stat("viewfs://few/other")


@pytest.mark.parametrize(("use_ip", "host"), [("", "127.0.0.1"), ("false", "localhost")])
def test_a_task_spells_an_address_as_its_token_does(conf_dir, monkeypatch, use_ip, host):
    write_site(conf_dir / "core-site.xml", [("hadoop.security.token.service.use_ip", use_ip)])
    monkeypatch.setenv("HADOOP_TOKEN_FILE_LOCATION", str(conf_dir / "tokens"))
    assert name_nodes.as_in_tokens("localhost:8020") == f"{host}:8020"


def test_a_missing_configuration_is_explained(conf_dir):
    with pytest.raises(StorageError, match="Set HADOOP_CONF_DIR"):
        fs.stat("hdfs:///file")


def test_a_name_node_that_is_down_is_explained(conf_dir):
    write_site(conf_dir / "hdfs-site.xml", [("dfs.client.failover.max.attempts", 1)])
    with reserved_port() as port, pytest.raises(StorageError, match="that HDFS is running"):
        fs.stat(f"hdfs://127.0.0.1:{port}/file")


def test_a_missing_extra_is_explained(conf_dir, monkeypatch):
    monkeypatch.setitem(sys.modules, "hdfs_native", None)
    with pytest.raises(StorageError, match="`hdfs` extra"):
        fs.stat("hdfs://localhost/file")
