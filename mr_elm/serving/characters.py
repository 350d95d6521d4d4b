"""Text ↔ arrays of characters.

ONNX cannot index into a text, but it can test one with a regular expression. So a number is read
out of a text one bit at a time, and each bit is one test.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np

from mr_elm.serving.graph import Tensor, stack

LONGEST = 128  # characters of a text that is taken apart
STRETCHES = (0, 16, 32, LONGEST)  # a stretch of characters is read only if some text reaches it


def choice(numbers: Collection[int], is_among: Callable[[list[int]], Tensor]) -> Tensor:
    """Which of the numbers each text stands for, or 0, from a test for each of their bits."""
    bits = [1 << place for place in range(max(numbers).bit_length())]
    parts = [is_among([n for n in numbers if n & bit]).cast(float) * bit for bit in bits]
    return parts[0].op("Sum", *parts[1:])


def one_of(letters: Iterable[str]) -> str:
    return "[" + "".join(c if c.isalnum() else f"\\x{{{ord(c):x}}}" for c in letters) + "]"


def pack_left(values: Tensor, kept: Tensor) -> Tensor:
    """Each row's kept values, then zeros: (n, LONGEST). Any more than that are lost."""
    ones = kept.cast(np.int64)
    places = ones.op("CumSum", 1, exclusive=1).clip(0, LONGEST - 1)
    zeros = ones.sum(1) * np.zeros(LONGEST)
    return zeros.op("ScatterElements", places, values * ones, axis=1, reduction="add")


@dataclass(frozen=True)
class Characters:
    """Texts as (n, LONGEST) places in an alphabet. Place 0 is "", which follows a text's end."""

    alphabet: Sequence[str]
    places: Tensor

    @classmethod
    def of(cls, text: Tensor, alphabet: Sequence[str]) -> Self:
        """`text` is (n, 1). Characters that the alphabet lacks are left out."""
        places = _places(text, alphabet, *STRETCHES[:2])
        for start, stop in pairwise(STRETCHES[1:]):
            longer = ~text.matches(f"(?s).{{0,{start}}}")
            more = partial(_places, text, alphabet, start, stop)
            places = stack([places, text.graph.when(longer, more, places.slice(0, 0, axis=1))], 1)
        return cls(alphabet, pack_left(places, places > 0))

    def are(self, test: Callable[[str], bool]) -> Tensor:
        return self.places.pick(np.array([bool(c) and test(c) for c in self.alphabet]))

    def leading(self, mask: Tensor) -> Tensor:
        """The part of the mask that runs from the start of each text."""
        return self._others(mask).op("CumSum", 1).equals(0)

    def trailing(self, mask: Tensor) -> Tensor:
        return self._others(mask).op("CumSum", 1, reverse=1).equals(0)

    def _others(self, mask: Tensor) -> Tensor:
        return (~mask & (self.places > 0)).cast(np.int64)

    def without(self, mask: Tensor) -> Self:
        return type(self)(self.alphabet, pack_left(self.places, ~mask))

    def stripped(self) -> Self:
        spaces = self.are(str.isspace)
        return self.without(self.leading(spaces) | self.trailing(spaces))

    def text(self, spell: Callable[[str], str] = str) -> Tensor:
        """(n, 1), with each character as `spell` writes it."""
        parts = self.places.pick(np.array([c and spell(c) for c in self.alphabet], object))
        for _ in range(LONGEST.bit_length() - 1):
            even, odd = (parts.slice(start, step=2, axis=1) for start in (0, 1))
            parts = even.op("StringConcat", odd)
        return parts

    def utf8(self, spell: Callable[[str], str]) -> tuple[Tensor, Tensor]:
        """The (n, LONGEST) bytes of `text(spell)`, and their (n, 1) number, which may be more."""
        encoded = [(c and spell(c)).encode() for c in self.alphabet]
        width = max(map(len, encoded))
        table = self.places.like([list(code.ljust(width, b"\0")) for code in encoded])
        spread = table.take(self.places).reshape(-1, LONGEST * width)
        return pack_left(spread, spread > 0), (spread > 0).cast(np.int64).sum(1)


def _places(text: Tensor, alphabet: Sequence[str], start: int, stop: int) -> Tensor:
    """Of the characters from `start` to `stop`. Padding brings each in turn to one position."""
    padding = text.like([" " * (stop - 1 - position) for position in range(start, stop)])
    padded = padding.op("StringConcat", text)

    def is_among(places: list[int]) -> Tensor:
        return padded.matches(f"(?s).{{{stop - 1}}}{one_of(alphabet[p] for p in places)}.*")

    return choice(range(len(alphabet)), is_among).cast(np.int64)
