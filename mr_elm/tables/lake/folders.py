"""Plain files as a table. A folder named key=value gives the files below it a column."""

import re
from collections.abc import Collection, Sequence
from functools import partial
from itertools import takewhile
from urllib.parse import unquote

from mr_elm import fs
from mr_elm.errors import UsageError
from mr_elm.fs.base import locate
from mr_elm.fs.uris import basename, is_hidden
from mr_elm.tables.detect.listing import data_files
from mr_elm.tables.faults import quote
from mr_elm.tables.lake.snapshot import Part, Snapshot, days_between
from mr_elm.tables.read import parquet
from mr_elm.tables.source import Days, Layout
from mr_elm.tables.words import name_key

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
TARGET_NAMES = {"label", "class", "target"}

_PARTITION = re.compile(r"([^=]+)=(.*)")
_PERIOD = re.compile(r"(^|_)(year|quarter|month|week|day|date|dt|ds|hour|time|ts)$")
_DATE = re.compile(r"\d{4}-?\d\d-?\d\d")


def snapshot(patterns: Sequence[str], known: Collection[str]) -> Snapshot:
    """Folders below the one that all `patterns` share are partitions.

    So are those further up that a model knows, since a delta is often one partition.
    """
    levels = zip(*map(_fixed_folders, patterns), strict=False)
    depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    parts = []
    for entry in data_files([pattern for pattern in patterns if not _is_empty_partition(pattern)]):
        values = {}
        for level, folder in enumerate(entry.uri.split("/")[:-1]):
            if found := _PARTITION.fullmatch(folder):
                name, value = map(unquote, found.groups())
                if level >= depth or name_key(name) in known:
                    values[name] = None if value in (HIVE_NULL, "") else value
        parts.append(Part(entry, values, partial(_days, entry.uri)))
    one_folder = len(patterns) == 1 and not fs.stat(patterns[0])
    return Snapshot(patterns[0] if one_folder else "", parts)


def _fixed_folders(pattern: str) -> list[str]:
    """The names in a path, up to its first wildcard."""
    if re.search(r"[*?[]", pattern) and not locate(pattern)[0].exists(pattern):
        return re.split(r"[*?[]", pattern)[0].split("/")[:-1]
    return pattern.split("/")


def _is_empty_partition(pattern: str) -> bool:
    if not _PARTITION.fullmatch(basename(pattern)) or fs.stat(pattern):
        return False
    system, _ = locate(pattern)
    markers = (is_hidden(name) and entry for name, entry in system.children(pattern))
    return system.exists(pattern) and all(markers)


def _days(uri: str, name: str) -> Days | None:
    return days_between(*parquet.bounds(uri, name)) if uri.endswith(".parquet") else None


def unlikely_targets(layout: Layout, dated: str) -> list[str]:
    """The columns that are not the target just because they stand last.

    Partition columns stand last, as in Hive, but most tables are not partitioned by their target.
    """
    view, names = layout.view, layout.names
    unlikely = [name for name in names if name_key(name) == name_key(dated)] if dated else []
    if not view or view.places:
        return unlikely
    values = {names[place]: value for place, value in view.values}
    own = [name for name in names if name not in values]
    doubtful = [
        name
        for name, value in values.items()
        if not (name in unlikely or _PERIOD.search(name_key(name)) or _DATE.match(value or ""))
    ]
    if not doubtful:
        return [*unlikely, *values]
    named = [name for name in (own[-1], *doubtful) if name_key(name) in TARGET_NAMES]
    if not named:
        raise UsageError(
            f"The target could be {quote(own[-1])}, the files' last column, or "
            f"{quote(doubtful[-1])}, which names their folders. Say which, with --target."
        )
    return [*unlikely, *(name for name in values if name != named[-1])]
