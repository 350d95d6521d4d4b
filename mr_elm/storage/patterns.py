"""From the DATA arguments of a command to a list of files."""

import os
import re
from collections.abc import Hashable, Iterable, Iterator
from fnmatch import fnmatchcase

from mr_elm.errors import NotFoundError
from mr_elm.storage.base import Entry, FileSystem, locate
from mr_elm.storage.uris import is_hidden, join, split

_WILDCARD = re.compile(r"[*?[]")


def find(patterns: Iterable[str | os.PathLike]) -> list[Entry]:
    """The files that each file name, folder or glob stands for, each file once.

    Patterns keep their order, and the files of one are sorted. A name that exists is literal.
    Folders and wildcards skip names that start with ``_`` or ``.``. ``**`` spans folders.
    """
    found: dict[Hashable, Entry] = {}
    for pattern in patterns:
        system, uri = locate(pattern)
        for entry in _matches(system, uri):
            found.setdefault(system.identity(entry.uri), entry)
    return list(found.values())


def _matches(system: FileSystem, uri: str) -> list[Entry]:
    entries = _data_at(system, uri)
    if not entries and system.exists(uri):
        raise NotFoundError(
            f"{uri}: the folder holds no data files (names that start with _ or . are skipped). "
            "Check the path, or name such files one by one."
        )
    if not entries and _WILDCARD.search(uri):
        path = split(uri)[2]
        root = uri.removesuffix(path) + "/"
        for match in _expand(system, root, path.split("/")[1:]):
            entries += _data_at(system, match)
    if not entries:
        raise NotFoundError(f"{uri}: no such file or folder, and no match. Check the path.")
    return sorted(entries)


def _data_at(system: FileSystem, uri: str) -> list[Entry]:
    entry = system.stat(uri)
    if entry and entry.size:
        return [entry]
    # On S3, an empty object may be the marker of a folder with the same name.
    return list(system.files(uri, as_data=True)) or ([entry] if entry else [])


def _expand(system: FileSystem, uri: str, parts: list[str]) -> Iterator[str]:
    """The URIs that ``parts`` may name below ``uri``."""
    if not parts:
        yield uri
        return
    part, rest = parts[0], parts[1:]
    if not _WILDCARD.search(part) or system.exists(join(uri, part)):
        yield from _expand(system, join(uri, part), rest)
        return
    spans = part == "**" and bool(rest)
    if spans:
        yield from _expand(system, uri, rest)
    for name, is_folder in system.children(uri):
        wanted = fnmatchcase(name, part) and (is_hidden(part) or not is_hidden(name))
        if wanted and (is_folder or not rest):
            yield from _expand(system, join(uri, name), parts if spans else rest)
