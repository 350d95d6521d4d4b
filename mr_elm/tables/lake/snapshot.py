"""A table at one moment: its files, and what it knows about each without opening it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np

from mr_elm import fs
from mr_elm.errors import DataError, MrElmError
from mr_elm.tables.source import Days

KEY_BYTES = 8


class Column(NamedTuple):
    """A column of a Delta Lake or Iceberg table. Renaming it rewrites no file."""

    name: str
    type: str
    stored_names: tuple[str, ...]  # in files that have no field ids
    field_id: int | None = None
    default: str | None = None  # its value in files that are older than the column


@dataclass(frozen=True)
class Part:
    """One file of a table, with the rows that the table has deleted from it."""

    entry: fs.Entry
    values: dict[str, str | None] = field(default_factory=dict)  # of the partition columns
    days: Callable[[str], Days | None] = lambda _: None  # the span of a column's dates, if known
    deletes: str = ""  # names its deletion vector or its delete files
    deleted: Callable[[], np.ndarray] | None = None  # reads the positions that those list

    @cached_property
    def key(self) -> bytes:
        """Equal for parts that hold the same rows. A path may hold a value, so it is hashed."""
        return sha256(repr((*self.entry, self.deletes)).encode()).digest()[:KEY_BYTES]


@dataclass
class Snapshot:
    """As it stands, this is a set of plain files, which has no identity and no history."""

    address: str  # finds the table again; empty for files that were named one by one
    parts: list[Part]
    kind: str = "folder"
    id: str = ""
    version: int | None = None
    columns: Sequence[Column] = ()  # empty if each file names its own

    def parts_at(self, version: int | None) -> list[Part]:
        """The files of an earlier version. Raises `MrElmError` if the table has forgotten it."""
        raise DataError(f"{self.address} keeps no history.")

    def compactions(self, since: int | None) -> Iterator[tuple[int, int]]:
        """The versions before and after each later commit that only moved rows between files."""
        return iter(())


def text_of(value: Any) -> str | None:
    """A partition's value, as a CSV export would hold it."""
    if value is None:
        return None
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value).lower() if isinstance(value, bool) else str(value)


def days_between(low: Any, high: Any) -> Days | None:
    """The days in UTC of a column's least and greatest value, if those are dates or times."""
    days = []
    for value in (low, high):
        if not isinstance(value, date):
            return None
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(UTC)
        days.append(value.toordinal())
    return Days(*days)


@contextmanager
def library(address: str, kind: str, extra: str) -> Iterator[None]:
    """Turn what a table's library raises, which is of many types, into our errors."""
    try:
        yield
    except (MrElmError, MemoryError):
        raise
    except ImportError as error:
        raise MrElmError(
            f"{address} is {kind} table, and reading it needs a library ({error}). "
            f"Install it with: pip install 'mr-elm[{extra}]'"
        ) from None
    except Exception as error:
        cause = " ".join(str(error).split())[:400].rstrip(".")
        raise DataError(
            f"{address} is {kind} table that cannot be read: {cause}. "
            "Check its address, and that the engine that wrote it can read it."
        ) from error
