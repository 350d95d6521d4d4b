"""Amazon S3 and stores that speak its protocol, configured as boto3 is."""

import os
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, BinaryIO, TypeVar

import boto3
from botocore import UNSIGNED, exceptions as faults
from botocore.config import Config

from mr_elm.errors import NotFoundError, StorageError
from mr_elm.fs import remote
from mr_elm.fs.base import Child, Entry, not_found
from mr_elm.fs.uris import is_hidden, split

T = TypeVar("T")

PART_BYTES = 8 << 20
_CREATOR = "mr-elm-creator"
_PASSING_FAULTS = (faults.ConnectionError, faults.HTTPClientError, faults.IncompleteReadError)
_PASSING_CODES = {"ConditionalRequestConflict", "OperationAborted", "RequestTimeout"}
_PASSING_STATUSES = {429, 500, 502, 503, 504}
_lock = threading.Lock()

open_file = remote.open_file


def stat(uri: str) -> Entry | None:
    if _key(uri):
        with suppress(NotFoundError):
            head = _call("head_object", uri)
            return Entry(uri, head["ContentLength"], head["LastModified"].timestamp(), _tag(head))
    with suppress(NotFoundError):
        _list(uri, MaxKeys=1)  # a reply to HEAD cannot say that it is the bucket that is missing
    return None


def exists(uri: str) -> bool:
    return bool(_list(uri, MaxKeys=1).get("Contents") or stat(uri))


def identity(uri: str) -> Hashable:
    return "s3", *split(uri)[1:]


def read(uri: str, start: int, length: int | None) -> bytes:
    if length == 0 or not _key(uri):
        if stat(uri) is None:
            raise not_found(uri)
        return b""
    last = "" if length is None else start + length - 1
    span = {"Range": f"bytes={start}-{last}"} if start or length else {}

    def get(client: Any) -> bytes:
        try:
            return client.get_object(Bucket=_bucket(uri), Key=_key(uri), **span)["Body"].read()
        except faults.ClientError as error:
            if _status(error) == 416:  # the range starts at or after the end
                return b""
            raise

    return _attempt(uri, get)


def children(uri: str) -> Iterator[Child]:
    for page in _pages(uri, Delimiter="/"):
        for folder in page.get("CommonPrefixes", []):
            yield Child(folder["Prefix"].removeprefix(_prefix(uri))[:-1], None)
        for name, entry in _entries(uri, page):
            yield Child(name, entry)


def files(uri: str, as_data: bool) -> Iterator[Entry]:
    for page in _pages(uri):
        for name, entry in _entries(uri, page):
            if not (as_data and any(map(is_hidden, name.split("/")))):
                yield entry


def create(uri: str, data: bytes) -> bool:
    # A request that is sent again can be refused because of its own first attempt. The mark that
    # is read back tells that from a rival's file, even one with the same bytes.
    mark = os.urandom(16).hex()

    def put(client: Any) -> bool:
        where = {"Bucket": _bucket(uri), "Key": _key(uri)}
        try:
            client.put_object(**where, Body=data, IfNoneMatch="*", Metadata={_CREATOR: mark})
        except faults.ClientError as error:
            if _status(error) != 412:
                raise
            return mark in client.head_object(**where)["Metadata"].values()
        return True

    return _attempt(uri, put)


@contextmanager
def writer(uri: str) -> Iterator[BinaryIO]:
    upload = _Upload(uri)
    try:
        yield remote.sink(upload.write)
        upload.complete()
    except BaseException:
        upload.abort()
        raise


def delete(uri: str) -> None:
    with suppress(NotFoundError):
        _call("delete_object", uri)


def delete_tree(uri: str) -> None:
    for page in _pages(uri):
        _delete_keys(uri, [item["Key"] for item in page.get("Contents", [])])


def region() -> str | None:
    """As the AWS command chooses it. boto3 by itself does not read AWS_REGION."""
    return os.environ.get("AWS_REGION") or boto3.Session().region_name


def variables() -> dict[str, str]:
    """The variables with which another machine would use S3 as this one does, less any keys."""
    ours = _current_client().meta
    plain = Config(signature_version=UNSIGNED, ignore_configured_endpoint_urls=True)
    amazons = boto3.Session().client("s3", region(), config=plain).meta
    found = {"AWS_DEFAULT_REGION": region()}
    if ours.endpoint_url != amazons.endpoint_url:
        found["AWS_ENDPOINT_URL_S3"] = ours.endpoint_url
    for name in ("request_checksum_calculation", "response_checksum_validation"):
        if getattr(ours.config, name) == "when_required":
            found[f"AWS_{name.upper()}"] = "when_required"
    return {name: value for name, value in found.items() if value}


class _Upload:
    """One request for a small file, and a multipart upload for a large one."""

    def __init__(self, uri: str) -> None:
        self._uri = uri
        self._pending = bytearray()
        self._id: str | None = None
        self._parts: list[dict[str, Any]] = []

    def write(self, data: bytes) -> None:
        self._pending += data
        # Parts grow, because an upload may have only 10,000.
        while len(self._pending) >= (size := PART_BYTES << len(self._parts) // 1000):
            self._send(size)

    def complete(self) -> None:
        if self._id is None:
            _call("put_object", self._uri, Body=bytes(self._pending))
            return
        if self._pending:
            self._send(len(self._pending))
        parts = {"Parts": self._parts}
        _call("complete_multipart_upload", self._uri, UploadId=self._id, MultipartUpload=parts)

    def abort(self) -> None:
        if self._id is not None:
            with suppress(StorageError):
                _call("abort_multipart_upload", self._uri, UploadId=self._id)

    def _send(self, size: int) -> None:
        # Some stores refuse checksums, and their users turn them off in boto3's configuration.
        config = _attempt(self._uri, lambda client: client.meta.config)
        wanted = config.request_checksum_calculation == "when_supported"
        checked = {"ChecksumAlgorithm": "CRC32"} if wanted else {}
        if self._id is None:
            self._id = _call("create_multipart_upload", self._uri, **checked)["UploadId"]
        part = {"PartNumber": len(self._parts) + 1}
        body = bytes(self._pending[:size])
        reply = _call("upload_part", self._uri, UploadId=self._id, Body=body, **part, **checked)
        self._parts.append(part | {k: reply[k] for k in ("ETag", "ChecksumCRC32") if k in reply})
        del self._pending[:size]


def _bucket(uri: str) -> str:
    return split(uri)[1]


def _key(uri: str) -> str:
    return split(uri)[2][1:]


def _prefix(uri: str) -> str:
    return _key(uri + "/")


def _list(uri: str, **options: Any) -> dict[str, Any]:
    where = {"Bucket": _bucket(uri), "Prefix": _prefix(uri)}
    return _attempt(uri, lambda client: client.list_objects_v2(**where, **options))


def _pages(uri: str, **options: Any) -> Iterator[dict[str, Any]]:
    page = _list(uri, **options)
    yield page
    while page["IsTruncated"]:
        page = _list(uri, ContinuationToken=page["NextContinuationToken"], **options)
        yield page


def _entries(uri: str, page: dict[str, Any]) -> Iterator[tuple[str, Entry]]:
    """A page's files and their names below ``uri``, without the objects that mark folders."""
    prefix = _prefix(uri)
    for item in page.get("Contents", []):
        if item["Size"] or not item["Key"].endswith(("/", "_$folder$")):
            name = item["Key"].removeprefix(prefix)
            yield (
                name,
                Entry(f"{uri}/{name}", item["Size"], item["LastModified"].timestamp(), _tag(item)),
            )


def _tag(reply: dict[str, Any]) -> str:
    """The ETag, which follows an object's bytes. Not every store quotes it in every reply."""
    return reply.get("ETag", "").strip('"')


def _delete_keys(uri: str, keys: list[str]) -> None:
    if not keys:
        return
    batch = {"Objects": [{"Key": key} for key in keys], "Quiet": True}
    reply = _attempt(uri, lambda client: client.delete_objects(Bucket=_bucket(uri), Delete=batch))
    if failures := reply.get("Errors"):
        raise StorageError(
            f"{uri}: {failures[0]['Key']} was not deleted ({failures[0]['Code']}). "
            "Check that your credentials allow s3:DeleteObject."
        )


def _call(operation: str, uri: str, **options: Any) -> dict[str, Any]:
    where = {"Bucket": _bucket(uri), "Key": _key(uri)}
    return _attempt(uri, lambda client: getattr(client, operation)(**where, **options))


def _attempt(uri: str, request: Callable[[Any], T]) -> T:
    try:
        client = _current_client()
        return remote.retried(lambda: request(client), _is_passing)
    except (faults.BotoCoreError, faults.ClientError, ValueError) as error:
        raise _explain(uri, error) from error


def _current_client() -> Any:
    settings = frozenset((k, os.environ.get(k)) for k in list(os.environ) if k.startswith("AWS_"))
    with _lock:
        return _client(os.getpid(), settings)


@lru_cache(maxsize=4)
def _client(process: int, settings: Hashable) -> Any:
    """One client for each process and environment. Retries are ours, to cover a body's bytes."""
    retries = {"mode": "standard", "total_max_attempts": 1}
    config = Config(retries=retries, connect_timeout=10, max_pool_connections=32)
    return boto3.Session().client("s3", region(), config=config)


def _status(error: faults.ClientError) -> int:
    return error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)


def _code(error: faults.ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


def _is_passing(error: Exception) -> bool:
    if isinstance(error, faults.ClientError):
        return _status(error) in _PASSING_STATUSES or _code(error) in _PASSING_CODES
    return isinstance(error, _PASSING_FAULTS)


def _explain(uri: str, error: Exception) -> StorageError:
    cause = " ".join(str(error).split()).rstrip(".")
    remedy = "Check the URI and your AWS configuration."
    if isinstance(error, faults.NoCredentialsError | faults.PartialCredentialsError):
        cause = "there are no AWS credentials"
        remedy = "Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
    elif _is_passing(error):
        cause = f"S3 kept failing ({cause})"
        remedy = "Check the network and AWS_ENDPOINT_URL, then try again."
    elif isinstance(error, faults.ClientError):
        if _code(error) == "NoSuchBucket":
            cause = f"the bucket {_bucket(uri)} does not exist"
            remedy = "Check its name, or create it."
        elif _code(error) in ("NoSuchKey", "404"):
            return not_found(uri)
        elif _status(error) == 403:
            cause = f"access is denied ({_code(error)})"
            remedy = "Check your AWS credentials, and that they may list and use this bucket."
        elif _status(error) == 507:
            remedy = "The store is full: free some space."
    return StorageError(f"{uri}: {cause}. {remedy}")
