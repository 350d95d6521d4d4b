"""`elm.hashing.text_hash` in ONNX: BLAKE2b, as RFC 7693 defines it, of one block of 128 bytes."""

from math import isqrt

import numpy as np

from mr_elm.serving.graph import Tensor

# The first 64 bits of the fractions of the primes' square roots.
START = np.array([[isqrt(p << 128) % 2**64] for p in (2, 3, 5, 7, 11, 13, 17, 19)], np.uint64)
PARAMETERS = 0x01010008  # no tree, no key, and a digest of 8 bytes
# The order in which each round takes the 16 words of the block, a hexadecimal digit for each.
ORDERS = (
    *("0123456789abcdef", "ea489fd61c02b753", "b8c052fdae367194", "7931dcbe265a40f8"),
    *("905724afe1bc683d", "2c6a0b834d75fe19", "c51fed4a0763928b", "db7ec13950f4862a"),
    *("6fe9b308c2d714a5", "a2847615fb9e3cd0", "0123456789abcdef", "ea489fd61c02b753"),
)


def text_hash(data: Tensor, lengths: Tensor) -> Tensor:
    """(n, 128) bytes that end in zeros, and their (n, 1) lengths → (n, 1) uint64."""
    octets = data.cast(np.uint64).transposed()
    words = octets.slice(0, step=8)
    for place in range(1, 8):
        words += _shifted(octets.slice(place, step=8), 8 * place, "LEFT")
    first = START.copy()
    first[0] ^= PARAMETERS
    last = START[4:].copy()
    last[2] = ~last[2]  # this is the final block
    a, b, c = map(data.graph.tensor, (first[:4], first[4:], START[:4]))
    d = _xor(lengths.cast(np.uint64).transposed() * [[1], [0], [0], [0]], last)
    for digits in ORDERS:
        order = [int(digit, 16) for digit in digits]
        for taken, turn in ((order[:8], 1), (order[8:], -1)):  # the columns, then the diagonals
            for some, bits in ((taken[0::2], (32, 24)), (taken[1::2], (16, 63))):
                a += b + words.take(some)
                d = _rotated(_xor(d, a), bits[0])
                c += d
                b = _rotated(_xor(b, c), bits[1])
            b, c, d = (
                row.take(np.roll(range(4), -turn * steps))
                for steps, row in enumerate((b, c, d), start=1)
            )
    return _xor(_xor(a, c).slice(0, 1), first[0]).transposed()


def _xor(words: Tensor, others: Tensor | np.ndarray) -> Tensor:
    return words.op("BitwiseXor", others)


def _shifted(words: Tensor, bits: int, direction: str) -> Tensor:
    return words.op("BitShift", words.like(bits), direction=direction)


def _rotated(words: Tensor, bits: int) -> Tensor:
    return _xor(_shifted(words, bits, "RIGHT"), _shifted(words, 64 - bits, "LEFT"))
