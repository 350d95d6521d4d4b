"""A file's text as UTF-8 bytes, whatever its compression and encoding."""

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

from isal import igzip, igzip_lib

from mr_elm import fs
from mr_elm.errors import DataError
from mr_elm.tables.faults import undecodable

_DAMAGE: tuple[Any, ...] = (EOFError, OSError, igzip_lib.IsalError)


@contextmanager
def open_text(uri: str, compression: str, recode: str) -> Iterator[Callable[[int], bytes]]:
    """Gives `read(size)`. Every member of an archive is read, and a truncated one is an error."""
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(fs.open_file(uri))
        if compression == "gzip":
            file = stack.enter_context(igzip.open(file))
        elif compression == "bzip2":
            import bz2

            file = stack.enter_context(bz2.open(file))
        text = io.TextIOWrapper(file, recode) if recode else None

        def read(size: int) -> bytes:
            try:
                return text.read(size).encode() if text else file.read(size)
            except UnicodeError:
                raise undecodable(uri, recode) from None
            except _DAMAGE as error:
                what = f"the {compression} archive is truncated or damaged"
                cause = what if compression else "the file cannot be read"
                raise DataError(f"{uri}: {cause} ({error}). Fetch or write it again.") from None

        yield read
