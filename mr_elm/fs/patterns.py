"""From the DATA arguments of a command to a list of files."""

import os
import re
from collections.abc import Hashable, Iterable, Iterator
from fnmatch import fnmatchcase

from mr_elm.errors import NotFoundError
from mr_elm.fs.base import Entry, FileSystem, locate
from mr_elm.fs.uris import absolute, is_hidden, split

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
        root = absolute(uri.removesuffix(path) + "/")
        entries = list(_expand(system, root, path.split("/")[1:]))
    if not entries:
        raise NotFoundError(f"{uri}: no such file or folder, and no match. Check the path.")
    return sorted(entries)


def _data_at(system: FileSystem, uri: str) -> list[Entry]:
    entry = system.stat(uri)
    if entry and entry.size:
        return [entry]
    # On S3, an empty object may be the marker of a folder with the same name.
    return list(system.files(uri, as_data=True)) or ([entry] if entry else [])


def _expand(system: FileSystem, root: str, parts: list[str]) -> Iterator[Entry]:
    """The files that ``parts`` match below ``root``. ``**`` enters no folder twice."""
    waiting, entered = [(root, parts)], set()
    while waiting:
        uri, parts = waiting.pop()
        if not parts:
            yield from _data_at(system, uri)
            continue
        part, rest = parts[0], parts[1:]
        if not _WILDCARD.search(part) or system.exists(_below(uri, part)):
            waiting.append((_below(uri, part), rest))
            continue
        if part == "**" and rest:
            if (visit := (system.identity(uri), len(rest))) in entered:
                continue
            entered.add(visit)
            waiting.append((uri, rest))
            rest = parts
        for name, entry in sorted(system.children(uri), key=lambda child: child.name, reverse=True):
            if not fnmatchcase(name, part) or (is_hidden(name) and not is_hidden(part)):
                continue
            if entry is None:
                waiting.append((_below(uri, name), rest))
            elif not rest:
                yield entry


def _below(uri: str, name: str) -> str:
    """Like ``join``, but it keeps the empty names that an S3 key with ``//`` has."""
    return uri + name if split(uri)[1:] == ("", "/") else f"{uri}/{name}"
