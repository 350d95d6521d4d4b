"""The stores that tests use. Each server is on loopback, and no test can reach a real account."""

import os
import shutil
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import NoReturn

import pytest

from mr_elm import fs

ACCESS_KEY, SECRET_KEY = "testing", "testing-secret"
STORES = ["disk", "moto", "minio", pytest.param("hdfs", marks=pytest.mark.cluster)]


def unavailable(reason: str) -> NoReturn:
    """Skip a test whose service is missing. In CI, where nothing may be missing, fail it."""
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if "hdfs_root" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.cluster)


def pytest_runtest_setup(item: pytest.Item) -> None:
    # Only scripts/with-hadoop sets this, so a developer's own cluster is never used.
    if item.get_closest_marker("cluster") and "MR_ELM_TEST_HDFS" not in os.environ:
        unavailable("needs Hadoop: run `scripts/with-hadoop scripts/test`")


@contextmanager
def reserved_port() -> Iterator[int]:
    """A loopback port that refuses connections until a server asks for it by number."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture(scope="session", autouse=True)
def _no_real_aws() -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch, reserved_port() as port:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        patch.setenv("AWS_ACCESS_KEY_ID", ACCESS_KEY)
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET_KEY)
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
            patch.setenv(name, os.devnull)
        yield


@contextmanager
def _server(command: list[str], env: dict[str, str], health: str, folder: Path) -> Iterator[str]:
    """The URL of a running server. ``{port}`` in its command stands for a free port."""
    log = folder / "server.log"
    with reserved_port() as port, log.open("wb") as output:
        command = [word.replace("{port}", str(port)) for word in command]
        process = subprocess.Popen(
            command, env=os.environ | env, cwd=folder, stdout=output, stderr=output
        )
        try:
            deadline = time.monotonic() + 120
            while not _answers(port, health):
                if process.poll() is not None or time.monotonic() > deadline:
                    pytest.fail(f"{command} did not start:\n{log.read_text()}")
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()
            process.wait()


def _answers(port: int, path: str) -> bool:
    with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    return False


@pytest.fixture(scope="session")
def _moto_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", "{port}"]
    env = {"MOTO_IAM_LOAD_MANAGED_POLICIES": "true"}
    with _server(command, env, "/moto-api/", tmp_path_factory.mktemp("moto")) as url:
        yield url


@pytest.fixture(scope="session")
def _minio_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    if not shutil.which("minio"):
        unavailable("needs `minio` on PATH (conda-forge's minio-server)")
    command = ["minio", "server", "--address", "127.0.0.1:{port}", "--certs-dir", "certs", "data"]
    env = {
        "MINIO_ROOT_USER": ACCESS_KEY,
        "MINIO_ROOT_PASSWORD": SECRET_KEY,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }
    with _server(command, env, "/minio/health/cluster", tmp_path_factory.mktemp("minio")) as url:
        yield url


@pytest.fixture
def moto_endpoint(_moto_server: str, monkeypatch: pytest.MonkeyPatch) -> str:
    """The URL of moto's server, which boto3 now uses, here and in subprocesses."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", _moto_server)
    return _moto_server


@pytest.fixture
def minio_endpoint(_minio_server: str, monkeypatch: pytest.MonkeyPatch) -> str:
    """The URL of a MinIO server, which boto3 now uses, here and in subprocesses."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", _minio_server)
    return _minio_server


def new_bucket() -> str:
    """The URI of a new bucket at the current endpoint."""
    import boto3

    name = f"test-{uuid.uuid4().hex}"
    boto3.Session().client("s3").create_bucket(Bucket=name)
    return f"s3://{name}"


@pytest.fixture
def hdfs_root() -> Iterator[str]:
    """The URI of an unused folder on HDFS. A test that takes it is marked ``cluster``."""
    root = f"{os.environ['MR_ELM_TEST_HDFS']}/tests/{uuid.uuid4().hex}"
    yield root
    fs.delete_tree(root)


@pytest.fixture(params=STORES)
def store_root(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> str:
    """The URI of an unused folder on each store in turn. Subprocesses reach it too."""
    if request.param == "disk":
        return str(tmp_path_factory.mktemp("store"))
    if request.param == "hdfs":
        return request.getfixturevalue("hdfs_root")
    request.getfixturevalue(f"{request.param}_endpoint")
    return f"{new_bucket()}/root"
