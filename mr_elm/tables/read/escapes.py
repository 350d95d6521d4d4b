r"""Text in which a backslash protects the next character, as in `north\|hill`.

Redshift, MySQL, PostgreSQL and Hive write it. Each escape is masked as the text is read, so that
rows and cells are cut as in any other file, and the cells are unmasked once they are parsed.
"""

import re
from collections.abc import Callable

import polars as pl

MARK = "\ufdd0"  # Unicode keeps this character for programs' own use
_ESCAPE = re.compile(rb"\\([\x01-/:-@\[-`{-\x7fnrt])")  # not \N, which is a missing cell
_LETTERS = bytes.maketrans(b"nrt", b"\n\r\t")
_MASKS = {f"{MARK}{code:02x}": chr(code) for code in range(128)}


def mask(data: bytes) -> bytes:
    mark = MARK.encode()
    return _ESCAPE.sub(lambda found: mark + found[1].translate(_LETTERS).hex().encode(), data)


def masking(read: Callable[[int], bytes]) -> Callable[[int], bytes]:
    def masked(size: int) -> bytes:
        data = read(size)
        if (len(data) - len(data.rstrip(b"\\"))) % 2:  # it ends in the middle of an escape
            data += read(1)
        return mask(data)

    return masked


def unmask(text: pl.Series) -> pl.Series:
    return text.str.replace_many(_MASKS) if text.dtype == pl.String else text


def unmask_text(text: str) -> str:
    return unmask(pl.Series([text]))[0] if MARK in text else text
