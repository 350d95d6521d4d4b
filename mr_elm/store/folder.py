"""A model's folder: immutable data files, and numbered manifests that are created once."""

import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from hashlib import sha256
from typing import TypeVar

from mr_elm import fs
from mr_elm.elm.packing import Buffers
from mr_elm.elm.spec import hash_buffers
from mr_elm.errors import DamagedError, MrElmError, NotFoundError, StorageError
from mr_elm.fs.uris import basename
from mr_elm.store.manifest import File, Manifest

T = TypeVar("T")

_VERSION_FILE = re.compile(r"(\d{8,})\.(json|seen)")


class Folder:
    def __init__(self, uri: str | os.PathLike[str]) -> None:
        self.uri = fs.absolute(uri)

    def path(self, name: str) -> str:
        return fs.join(self.uri, name)

    def manifest_path(self, version: int) -> str:
        return self.path(f"versions/{version:08}.json")

    def latest(self) -> int:
        """The newest version's number, or 0. Its `.seen` file counts, if the manifest is lost."""
        names = (basename(entry.uri) for entry in fs.walk(self.path("versions")))
        return max((int(m[1]) for name in names if (m := _VERSION_FILE.fullmatch(name))), default=0)

    def manifest(self, version: int) -> Manifest:
        uri = self.manifest_path(version)
        manifest = Manifest.parse(self.read_range(uri), uri)
        if manifest.version != version:
            raise DamagedError(uri, f"holds version {manifest.version}")
        return manifest

    def read(self, file: File) -> bytes:
        data = self.read_range(uri := self.path(file.name))
        if sha256(data).hexdigest() != file.sha256:
            raise DamagedError(uri, "does not match its checksum")
        return data

    @staticmethod
    def read_range(uri: str, start: int = 0, length: int | None = None) -> bytes:
        try:
            data = fs.read(uri, start, length)
        except NotFoundError:
            raise DamagedError(uri, "is missing") from None
        if length is not None and len(data) < length:
            raise DamagedError(uri, "is cut short")
        return data

    def at_latest(self, action: Callable[[int], T]) -> T:
        """Call `action(latest version)`. If it fails while the model moves on, call it again.

        A prune may take files from under a reader, but only after it has committed a version.
        """
        latest = self.latest()
        if not latest:
            raise NotFoundError(f"There is no model at {self.uri}. Make one with train.")
        while True:
            try:
                return action(latest)
            except MrElmError:
                stale, latest = latest, self.latest()
                if latest <= stale:
                    raise

    def kept(self, version: int | None, latest: int) -> Manifest:
        """The manifest of `version`, or of the latest, unless it is pruned or yet to come."""
        if version is None or version == latest:
            return self.manifest(latest)
        pruned = fs.stat(self.manifest_path(version)) if 1 <= version < latest else None
        oldest = 1
        with suppress(DamagedError):  # a way back from a damaged version must stay open
            oldest = self.manifest(latest).oldest
        if not oldest <= version < latest or (pruned and not pruned.size):
            raise MrElmError(
                f"{self.uri} has no version {version}: it keeps versions {oldest} to {latest}."
            )
        return self.manifest(version)


class LostRaceError(MrElmError):
    """Another writer took the version's number."""


class Draft:
    """The files of a version that is not yet committed. They are removed unless it may have been.

    They lie under the version's number. Once that number is taken, no other file under it can
    ever be committed, which is how prune tells an orphan from a running writer's file.
    """

    def __init__(self, folder: Folder, version: int) -> None:
        self.folder, self.version = folder, version
        self._written: list[str] = []

    def __enter__(self) -> "Draft":
        return self

    def __exit__(self, *_: object) -> None:
        for uri in self._written:
            with suppress(StorageError):
                fs.delete(uri)

    def write(self, kind: str, buffers: Buffers, hashed: int | None = None) -> File:
        """The checksum covers the first `hashed` buffers, or all."""
        name = f"objects/{self.version:08}/{kind}-{os.urandom(8).hex()}"
        self._written.append(self.folder.path(name))
        with ThreadPoolExecutor(1) as pool, fs.writer(self._written[-1]) as stream:
            checksum = pool.submit(hash_buffers, buffers[:hashed])
            for buffer in buffers:
                stream.write(buffer)
        return File(name, sum(map(len, buffers)), checksum.result())

    def commit(self, manifest: Manifest) -> Manifest:
        time = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        manifest = replace(manifest, version=self.version, time=time)
        uri = self.folder.manifest_path(self.version)
        written, self._written = self._written, []  # if `create` fails, it may yet have landed
        if not _create(uri, manifest.dump()):
            self._written = written
            raise LostRaceError(f"{uri} was taken by another writer.")
        with suppress(MrElmError, OSError):  # the version stands, with or without its mark
            fs.create(self.folder.path(f"versions/{self.version:08}.seen"), b"")
            fs.delete(self.folder.path(f"versions/{self.version - 1:08}.seen"))
        return manifest


def _create(uri: str, data: bytes) -> bool:
    """A store may fail after the file has landed, and then the version stands."""
    try:
        return fs.create(uri, data)
    except StorageError:
        with suppress(StorageError):
            if fs.read(uri) == data:
                return True
        raise
