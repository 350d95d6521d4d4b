"""Compressed files → streams of their bytes. Every member is read, and a cut one is an error."""

import io
from collections.abc import Iterator
from typing import IO, Any

from isal import igzip, igzip_lib, isal_zlib

DAMAGE: tuple[Any, ...] = (EOFError, OSError, igzip_lib.IsalError, isal_zlib.error)
HADOOP_CODECS = ("Snappy", "LZ4")
LARGEST_PART = 2**26  # Hadoop's own default is 256 KB
STEP = 2**20


def unpacked(file: IO[bytes], compression: str) -> IO[bytes]:
    if compression == "gzip":
        return igzip.open(file)
    if compression == "bzip2":
        import bz2

        return bz2.open(file)
    if compression == "xz":
        return _stream(_xz(file))
    if compression == "deflate":
        return _stream(_inflated(file))
    if compression in HADOOP_CODECS:
        return _stream(_hadoop_blocks(file, compression))
    return _stream(_frames(file, {"zstd": "zstd", "framed LZ4": "lz4"}[compression]))


def _xz(file: IO[bytes]) -> Iterator[bytes]:
    import lzma

    try:
        with lzma.open(file) as stream:
            while data := stream.read(STEP):
                yield data
    except lzma.LZMAError as error:
        raise OSError(error) from None


def _frames(file: IO[bytes], codec: str) -> Iterator[bytes]:
    import pyarrow

    with pyarrow.CompressedInputStream(file, codec) as stream:
        while data := stream.read(STEP):
            yield data


def _inflated(file: IO[bytes]) -> Iterator[bytes]:
    """Hadoop's default codec writes zlib streams."""
    data = file.read(STEP)
    while data:
        member = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)
        yield member.decompress(data, STEP)
        while not member.eof:
            data = file.read(STEP) if member.needs_input else b""
            if member.needs_input and not data:
                raise EOFError("it ends too early")
            yield member.decompress(data, STEP)
        data = member.unused_data or file.read(STEP)


def _hadoop_blocks(file: IO[bytes], codec: str) -> Iterator[bytes]:
    """A block is its unpacked length, then compressed parts, each after its own length."""
    import cramjam

    unpack: Any = cramjam.lz4.decompress_block_into
    if codec == "Snappy":
        unpack = cramjam.snappy.decompress_raw_into
    while start := file.read(1):
        left = int.from_bytes(start + _exactly(file, 3))
        room = bytearray(min(left, LARGEST_PART))
        while left > 0:
            part = _exactly(file, int.from_bytes(_exactly(file, 4)))
            told = {} if codec == "Snappy" else {"output_len": len(room)}
            try:
                size = unpack(part, room, **told)
            except cramjam.DecompressionError as error:
                raise OSError(error) from None
            left -= size
            if left < 0 or not size:
                raise OSError("a block is not as long as it says")
            yield bytes(memoryview(room)[:size])


def _exactly(file: IO[bytes], size: int) -> bytes:
    if size > LARGEST_PART:
        raise OSError("a block's length is impossible")
    data = file.read(size)
    if len(data) < size:
        raise EOFError("it ends too early")
    return data


def _stream(pieces: Iterator[bytes]) -> IO[bytes]:
    return io.BufferedReader(_Pieces(pieces))


class _Pieces(io.RawIOBase):
    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._rest = filter(None, pieces), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size
