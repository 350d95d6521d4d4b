"""Notice a file that changes between being listed and being read to its end."""

from collections.abc import Iterator
from contextlib import contextmanager

from mr_elm import fs
from mr_elm.errors import DataError, MrElmError
from mr_elm.tables.source import Source


def changed(uri: str) -> DataError:
    return DataError(
        f"{uri} changed after the run began, so its rows may be a mix of old and new. Run again "
        "once nothing writes to it."
    )


def is_same(source: Source, entry: fs.Entry) -> bool:
    return entry.size == source.size and source.stamp in ("", entry.stamp)


def check_unchanged(source: Source) -> None:
    entry = fs.stat(source.uri)
    if entry is None or not is_same(source, entry):
        raise changed(source.uri) from None


@contextmanager
def watching(source: Source) -> Iterator[None]:
    """Check the file once it has been read. A change is also the likely cause of any error."""
    try:
        yield
    except MrElmError:
        check_unchanged(source)
        raise
    check_unchanged(source)
