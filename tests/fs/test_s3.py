"""S3's own names, refusals and faults. The faults come from a proxy in front of the server."""

import threading
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import boto3
import pytest

from mr_elm import fs
from mr_elm.errors import NotFoundError, StorageError
from mr_elm.fs import remote, s3
from tests.conftest import new_bucket


class FaultyProxy(BaseHTTPRequestHandler):
    """Gives each request the next of the server's ``faults``, if any is left."""

    protocol_version = "HTTP/1.1"

    def relay(self):
        self.close_connection = True
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.faults.pop(0) if self.server.faults else None
        if isinstance(fault, tuple):
            text = f"<Error><Code>{fault[1]}</Code></Error>".encode()
            self.reply(fault[0], [("Content-Length", len(text))], text)
            return
        with closing(HTTPConnection(self.server.target)) as connection:
            connection.request(self.command, self.path, body, dict(self.headers))
            response = connection.getresponse()
            data = response.read()
        if fault != "lost reply":
            self.reply(response.status, response.getheaders(), data[:1] if fault else data)

    def reply(self, status, headers, data):
        self.send_response_only(status)
        for name, value in [*headers, ("Connection", "close")]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_HEAD = do_PUT = relay


@pytest.fixture
def bucket(moto_endpoint):
    return new_bucket()


@pytest.fixture
def faults(bucket, moto_endpoint, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), FaultyProxy) as proxy:
        proxy.target, proxy.faults = moto_endpoint.removeprefix("http://"), []
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{proxy.server_port}")
        monkeypatch.setattr(remote, "PAUSES", (0, 0, 0))
        yield proxy.faults
        proxy.shutdown()
    assert proxy.faults == []


def test_a_conflict_is_retried(bucket, faults):
    faults += [(409, "ConditionalRequestConflict"), (503, "SlowDown")]
    assert fs.create(f"{bucket}/file", b"mine")
    assert fs.read(f"{bucket}/file") == b"mine"


def test_a_lost_reply_does_not_change_who_won(bucket, faults):
    for won in (True, False):
        faults.append("lost reply")
        assert fs.create(f"{bucket}/file", b"same") is won


def test_a_body_cut_short_is_read_again(bucket, faults):
    fs.create(f"{bucket}/file", b"0123456789")
    faults.append("cut short")
    assert fs.read(f"{bucket}/file", 2) == b"23456789"


def test_a_lasting_fault_is_reported(bucket, faults):
    faults += [(500, "InternalError")] * 4
    with pytest.raises(StorageError, match="file: S3 kept failing"):
        fs.read(f"{bucket}/file")


def test_a_file_that_shrinks_is_not_taken_for_complete(bucket):
    fs.create(f"{bucket}/file", b"0123456789")
    with fs.open_file(f"{bucket}/file") as reader:
        with fs.writer(f"{bucket}/file") as file:
            file.write(b"0")
        with pytest.raises(StorageError, match="shrank"):
            reader.read()


def test_a_large_write_is_streamed_and_aborted_on_failure(bucket):
    def uploads():
        client = boto3.Session().client("s3")
        return client.list_multipart_uploads(Bucket=bucket[5:]).get("Uploads", [])

    with pytest.raises(KeyError), fs.writer(f"{bucket}/file") as file:
        file.write(bytes(s3.PART_BYTES))
        assert len(uploads()) == 1
        raise KeyError
    assert uploads() == []


@pytest.mark.parametrize("choice", ["when_supported", "when_required"])
def test_a_large_write_sends_checksums_only_if_they_are_wanted(choice, minio_endpoint, monkeypatch):
    uri, headers, data = f"{new_bucket()}/file", set(), bytes(s3.PART_BYTES + 1)
    monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", choice)
    events = s3._current_client().meta.events
    events.register("before-send", lambda request, **_: headers.update(request.headers))
    with fs.writer(uri) as file:
        file.write(data)
    sent = any("checksum" in name.lower() for name in headers)
    assert sent == (choice == "when_supported")
    assert ("AWS_REQUEST_CHECKSUM_CALCULATION" in s3.variables()) != sent
    assert fs.read(uri) == data


def test_schemes_are_aliases_and_folder_markers_are_not_data(bucket):
    client = boto3.Session().client("s3")
    for key in ("d", "d/", "d/sub/", "d/sub_$folder$"):
        client.put_object(Bucket=bucket[5:], Key=key)
    files = [f"{bucket}/d//odd.csv", f"{bucket}/d/sub/a.csv"]
    for uri in files:
        fs.create(uri, b"1\n")
    aliases = [f"{scheme}{bucket[2:]}/d" for scheme in ("s3", "s3a", "s3n")]
    for patterns in (aliases, [f"{bucket}/d/*"], [f"{bucket}/**/*.csv"]):
        assert [entry.uri for entry in fs.find(patterns)] == files


ACTIONS = [fs.stat, fs.read, fs.walk, lambda uri: fs.create(uri, b"x")]


@pytest.mark.parametrize("server", ["moto_endpoint", "minio_endpoint"])
def test_a_missing_bucket_is_not_a_missing_file(server, request):
    request.getfixturevalue(server)
    for action in ACTIONS:
        with pytest.raises(StorageError, match="the bucket absent does not exist") as caught:
            action("s3://absent/file")
        assert not isinstance(caught.value, NotFoundError)


def test_a_denied_request_is_explained(minio_endpoint, monkeypatch):
    uri = f"{new_bucket()}/file"
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    for action in ACTIONS:
        with pytest.raises(StorageError, match=r"file: access is denied .* AWS credentials"):
            action(uri)


def test_missing_credentials_are_explained(bucket, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(StorageError, match=r"no AWS credentials\. Set AWS_PROFILE"):
        fs.stat(f"{bucket}/file")
