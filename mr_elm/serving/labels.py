"""Raw text → the category that `tables.read.meanings` takes it for.

Each cell gets a *code*. That is its value's place in the column, if the spec names the value.
Otherwise it is the column's last place plus the value's hash. It is UNREAD where the graph cannot
be sure of the value. The usual spellings are looked up, and only the others are taken apart.
"""

import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, product

import numpy as np

from mr_elm.elm.encoding import SPARE, Category
from mr_elm.elm.hashing import text_hash
from mr_elm.elm.spec import Spec
from mr_elm.serving import hashing
from mr_elm.serving.characters import LONGEST, Characters, one_of
from mr_elm.serving.graph import Tensor, stack
from mr_elm.tables import words
from mr_elm.tables.read.meanings import Meanings
from mr_elm.tables.source import Notation

UNREAD, UNLISTED = -1, -2
SCRIPTS = (  # every graph knows these characters, besides those of its model's values
    range(1, 0x500),  # Latin, Greek and Cyrillic
    range(0x1E00, 0x1F00),  # more Latin, as for Vietnamese
    range(0x2000, 0x20C0),  # punctuation and currency signs
    range(0xFEFF, 0xFF5F),  # the byte order mark, and full-width ASCII
    [0x3000],  # the full-width space
)
JAMO = range(0x1160, 0x1200)  # the parts of a Korean syllable that join the part before them
PLAIN_NUMBER = r"[-+]?\d{1,40}(\.\d{0,40})?"


class Labels:
    def __init__(self, spec: Spec) -> None:
        self.schema, self.columns = spec.schema, spec.encoding.categories
        self.meanings = Meanings(Notation(), spec.schema)
        self.folds = spec.schema.case in ("auto", "fold")

    def codes(self, cells: Tensor) -> Tensor:
        """(n, category columns) texts → codes. One table serves all columns, by a prefix."""
        prefixes = cells.like([f"{number}:" for number in range(len(self.columns))])
        keys = prefixes.op("StringConcat", cells).reshape(-1)
        codes = keys.look_up(self._spellings, UNLISTED)
        unlisted = codes.equals(UNLISTED)

        def with_the_rest() -> Tensor:
            graph, places = cells.graph, unlisted.op("NonZero", dtype=np.int64).reshape(-1)
            dtypes = [object, np.int64, np.int64]
            _, firsts, copies = graph.ops("Unique", [keys.take(places)], dtypes)
            distinct = places.take(firsts).reshape(-1, 1)
            columns = distinct.op("Mod", len(self.columns))
            texts = cells.reshape(-1).take(distinct)
            found = graph.in_blocks(self._read, texts, prefixes.take(columns), columns)
            return codes.op("ScatterElements", places, found.reshape(-1).take(copies))

        return cells.graph.when(unlisted, with_the_rest, codes).reshape(-1, len(self.columns))

    def is_readable(self, value: str) -> bool:
        """Whether the graph can take this value apart, and so knows it in any case and spacing."""
        return len(value) <= LONGEST and self._letters.issuperset(value)

    def _read(self, text: Tensor, prefixes: Tensor, columns: Tensor) -> Tensor:
        """The codes of (n, 1) texts whose spellings are not listed."""
        stripped = Characters.of(text, self._alphabet).stripped()
        kept, folded, sure = self._tidied(stripped)
        label, spell = (folded, self._folded) if self.folds else (kept, self._kept)

        def look_up(text: Tensor, table: dict[str, int]) -> Tensor:
            return prefixes.op("StringConcat", text).look_up(table, UNLISTED)

        # The first of these that has an answer is right.
        whole = text.matches(f"{one_of(self._alphabet[1:])}*")
        whole &= text.matches(f"(?s).{{0,{LONGEST}}}")
        codes = look_up(stripped.text(), self._spellings).replace(~whole, UNREAD)
        for answer in (
            look_up(folded.text(self._folded), self._reserved).replace(~sure, UNREAD),
            look_up(label.text(spell), self._named),
        ):
            codes = codes.replace(codes.equals(UNLISTED), answer)
        unnamed = codes.equals(UNLISTED)

        def hashed() -> Tensor:
            data, lengths = label.utf8(spell)
            bits = hashing.text_hash(data, lengths).op("Mod", np.uint64(2**SPARE)).cast(np.int64)
            found = columns.pick(np.array([column.size - 1 for column in self.columns])) + bits
            return codes.replace(unnamed, found.replace(lengths > LONGEST, UNREAD))

        return text.graph.when(unnamed, hashed, codes)

    def _tidied(self, text: Characters) -> tuple[Characters, Characters, Tensor]:
        """What `tidy_label` keeps of each text, what `fold` then keeps, and where both are sure."""
        if self.schema.case:
            text = text.without(text.are(lambda c: ord(c) in words.INVISIBLE)).stripped()
            spaces = text.are(str.isspace)
            following = stack([spaces.slice(1, axis=1), spaces.slice(0, 1, axis=1)], axis=1)
            text = text.without(spaces & following)
        tidy = text.text(self._kept)
        number, code = (tidy.matches(kind.pattern) for kind in (words.LABEL_NUMBER, words.CODE))
        if self.schema.case:
            number &= ~code
        folded = _as_number(text, number | code)
        folded = folded.without(folded.trailing(folded.are(".".__eq__)))
        sure = ~number | (tidy.matches(PLAIN_NUMBER) & ~tidy.matches(r"-0\.?0*"))
        sure &= ~folded.text(self._folded).matches(words.CODE.pattern)  # `fold` would trim it now
        if self.schema.decimal == ",":  # 1,5 is a number in the model's files, but not in a frame
            sure &= ~tidy.matches(r"[-+]?\d*,\d*([eE][-+]?\d+)?")
        return _as_number(text, number), folded, sure

    def _kept(self, letter: str) -> str:
        is_space = letter.isspace() if self.schema.case else letter == "\xa0"
        return " " if is_space else unicodedata.normalize("NFC", letter)

    def _folded(self, letter: str) -> str:
        return words.fold(f"x{self._kept(letter)}x")[1:-1]

    @cached_property
    def _letters(self) -> frozenset[str]:
        """The characters that mean the same whatever stands beside them."""
        named = set().union(*(value for column in self.columns for value in column.known))
        letters = {*map(chr, chain(*SCRIPTS)), *"".join(named), *"".join(named).upper()}

        def stands_alone(letter: str) -> bool:
            first = unicodedata.normalize("NFKD", letter)[0]
            joins = unicodedata.category(first).startswith("M") or ord(first) in JAMO
            return not joins and (letter == "." or "." not in self._folded(letter))

        doubtful = {"\0"} if self.schema.case else {"\0", "\r"}  # format 1 drops it before "\n"
        return frozenset(filter(stands_alone, letters - doubtful))

    @cached_property
    def _alphabet(self) -> list[str]:
        return ["", *sorted(self._letters)]

    @cached_property
    def _spellings(self) -> dict[str, int]:
        table = {}
        for number, column in enumerate(self.columns):
            special = chain.from_iterable(map(_in_any_case, self._special(column)))
            for text in _usual_spellings([*column.known, *special]):
                table[f"{number}:{text}"] = _code(column, self.meanings.label(column.name, text))
        return table

    @cached_property
    def _named(self) -> dict[str, int]:
        columns = enumerate(self.columns)
        named = {f"{n}:{value}": place for n, c in columns for value, place in c.known.items()}
        return named or {"": UNLISTED}  # ONNX takes no empty table

    @cached_property
    def _reserved(self) -> dict[str, int]:
        """A text that folds to a special word, but is no listed spelling of it, is not read."""
        return {
            f"{number}:{text}": UNREAD
            for number, column in enumerate(self.columns)
            for word in self._special(column)
            for text in (word.lower(), words.fold(word), words.fold(words.tidy_label(word)))
        }

    def _special(self, column: Category) -> list[str]:
        """The words that have rules of their own."""
        truths = words.TRUTHS if column.name in self.schema.flags else words.BOOLEANS
        return sorted({*words.NULLS, *self.schema.nulls, *truths, ".", "..", "..."})


def _code(column: Category, value: str) -> int:
    if value in column.known:
        return column.known[value]
    return column.size - 1 + text_hash(value) % 2**SPARE


def _as_number(text: Characters, chosen: Tensor) -> Characters:
    """In the chosen texts, `+1.50` becomes `1.5` and `1.0` becomes `1`."""
    fractions = chosen & text.are(".".__eq__).any(1)
    text = text.without(chosen & text.are("+".__eq__))
    for mark in "0.":
        text = text.without(fractions & text.trailing(text.are(mark.__eq__)))
    return text


def _in_any_case(word: str) -> Iterator[str]:
    yield from (word, f"{word}.")
    if len(word) <= len("false"):
        yield from map("".join, product(*zip(word.lower(), word.upper(), strict=False)))


def _usual_spellings(values: Iterable[str]) -> list[str]:
    cased = {spell(v) for v in values for spell in (str, str.upper, str.title, str.capitalize)}
    floats = {f"{text}.0" for text in cased if text.removeprefix("-").isdecimal()}
    return sorted(cased | floats | {unicodedata.normalize("NFD", text) for text in cased})
