"""What the tests on a real cluster share."""

import os

import pytest

import mr_elm
from mr_elm import fs
from tests.cluster.helpers import ROWS, put
from tests.conftest import unavailable

# For each marker, the options that the cluster must have been started with.
CLUSTERS = {"nodes": "--nodes 3 --ha", "kerberos": "--kerberos"}


def pytest_runtest_setup(item):
    for marker, options in CLUSTERS.items():
        if item.get_closest_marker(marker) and os.environ.get("MR_ELM_TEST_CLUSTER") != options:
            unavailable(f"needs `scripts/with-hadoop {options} scripts/test -m {marker}`")


@pytest.fixture
def hadoop(hdfs_root):
    """The runner's options. No test may leave scratch behind."""
    yield ["--runner", "hadoop", "--no-conf", "--hadoop-tmp-dir", f"{hdfs_root}/tmp"]
    assert fs.walk(f"{hdfs_root}/tmp") == []


@pytest.fixture
def model(tmp_path):
    mr_elm.train(put(tmp_path / "train.csv", ROWS), tmp_path / "model", hidden=12)
    return tmp_path / "model"
