"""The lines that cross the shuffle. Keys are plain ASCII, and the same bytes on every node."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from zlib import crc32

import numpy as np

from mr_elm.elm.sums import LOW_BITS, carry

SEAL_PRIME = 2**61 - 1


@dataclass(frozen=True, eq=False)
class Tile:
    """A rectangle of U or V, as (digits, rows, columns) int64."""

    digits: np.ndarray

    def __add__(self, other: "Tile") -> "Tile":
        return Tile(carry(self.digits + other.digits))


Value = int | Tile | str  # text is passed on, not summed
Record = tuple[str, Value]


class RecordProtocol:
    """`key TAB value`, where a value is an integer, `DxRxC:base64` or `=text`."""

    def write(self, key: str, value: Value) -> bytes:
        if isinstance(value, Tile):
            shape = "x".join(map(str, value.digits.shape))
            return f"{key}\t{shape}:".encode() + b64encode(value.digits.astype("<i8").tobytes())
        return f"{key}\t{'=' if isinstance(value, str) else ''}{value}".encode()

    def read(self, line: bytes) -> Record:
        key, value = line.split(b"\t")
        if value.startswith(b"="):
            return key.decode(), value[1:].decode()
        shape, packed, data = value.partition(b":")
        if not packed:
            return key.decode(), int(value)
        digits = np.frombuffer(b64decode(data), "<i8")
        return key.decode(), Tile(digits.reshape([int(size) for size in shape.split(b"x")]))


def add_up(key: str, values: Iterable[Value]) -> Iterator[Record]:
    """Sum the values of a key. Text passes through; under "job", repeats of it are dropped."""
    total, seen = None, set()
    for value in values:
        if not isinstance(value, str):
            total = value if total is None else total + value  # type: ignore[operator]
        elif value not in seen:
            if key.startswith("job"):
                seen.add(value)
            yield key, value
    if total is not None:
        yield key, total


def seal(key: str, value: Value) -> int:
    """A hash whose sum over records, modulo SEAL_PRIME, is the same before and after `add_up`.

    So the mappers' total is that of the output, unless a record was lost or altered.
    """
    if key.startswith("job") or key == "seal":
        return 0
    if isinstance(value, str):
        return crc32(f"{key}{value}".encode()) + 1
    if isinstance(value, Tile):
        # Weights of 8 bits and half-digits of 32 keep the sums of 2²² cells within int64.
        digits = value.digits.reshape(len(value.digits), -1)
        weights = np.arange(digits.shape[1]) % 251 + 1
        halves = zip((digits & 0xFFFFFFFF) @ weights, (digits >> 32) @ weights, strict=True)
        value = sum((int(a) + (int(b) << 32)) << LOW_BITS * i for i, (a, b) in enumerate(halves))
    return (crc32(key.encode()) + 1) * value % SEAL_PRIME
