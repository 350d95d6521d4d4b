"""A file's text as UTF-8 bytes, whatever its compression and encoding."""

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

from mr_elm import fs
from mr_elm.errors import DataError
from mr_elm.tables.faults import undecodable
from mr_elm.tables.read.compression import DAMAGE, unpacked
from mr_elm.tables.read.escapes import masking
from mr_elm.tables.source import Source


@contextmanager
def open_text(source: Source) -> Iterator[Callable[[int], bytes]]:
    """Gives `read(size)`. Every member of an archive is read, and a truncated one is an error."""
    uri, compression, recode = source.uri, source.compression, source.recode
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(fs.open_file(uri))
        if compression:
            file = stack.enter_context(unpacked(file, compression))
        text = io.TextIOWrapper(file, recode) if recode else None

        def read(size: int) -> bytes:
            try:
                return text.read(size).encode() if text else file.read(size)
            except UnicodeError:
                raise undecodable(uri, recode) from None
            except DAMAGE as error:
                what = f"the {compression} archive is truncated or damaged"
                cause = what if compression else "the file cannot be read"
                raise DataError(f"{uri}: {cause} ({error}). Fetch or write it again.") from None

        yield masking(read) if source.layout.dialect.escape else read
