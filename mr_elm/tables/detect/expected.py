"""What an existing model expects of a file, which settles much that would else be a guess."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Self

from mr_elm.elm.spec import Spec
from mr_elm.tables.source import Notation
from mr_elm.tables.words import is_number, name_key, read_label, read_number


@dataclass(frozen=True)
class Expected:
    """`shapes` has each width that a headerless row may have, and what its cells hold.

    That is None for a number, or else the values that the model knows.
    """

    keys: Collection[str] = ()  # of the column names
    input_keys: Collection[str] = ()
    shapes: Mapping[int, list[Collection[str] | None]] = field(default_factory=dict)
    decimal: str = "."

    @classmethod
    def of(cls, spec: Spec, classes: Collection[str]) -> Self:
        schema = spec.schema
        holds: dict[str, Collection[str] | None] = dict.fromkeys(schema.numbers)
        holds |= {category.name: set(category.values) for category in spec.encoding.categories}
        holds |= dict.fromkeys(schema.targets, classes if schema.task == "classify" else None)
        shapes = {
            len(names): [holds.get(n, ()) for n in names]
            for names in (schema.inputs, schema.columns)
        }
        keys, input_keys = (set(map(name_key, names)) for names in (schema.columns, schema.inputs))
        return cls(keys, input_keys, shapes, schema.decimal)

    def is_header(self, cells: list[str]) -> bool:
        """Whether the row names the model's columns."""
        keys = {name_key(cell) for cell in cells if cell} if self.keys else set()
        known = keys.intersection(self.keys)
        if keys and keys in (self.keys, self.input_keys):
            return True
        words = not all(map(is_number, known)) and not any(map(is_number, keys - known))
        most = 2 * len(known) > min(len(keys), len(self.keys))
        return words and most and 2 * len(keys) >= min(len(self.keys), 4)

    def is_row(self, cells: list[str]) -> bool:
        """For a line of an expected width: whether any cell of it is as a row's is."""
        return any(
            read_number(cell, Notation(declared=True)) is not None
            if holds is None
            else read_label(cell) in holds
            for cell, holds in zip(cells, self.shapes[len(cells)], strict=True)
            if cell
        )
