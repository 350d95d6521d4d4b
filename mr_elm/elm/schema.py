"""The part of a spec that is about the table, not the arithmetic."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from mr_elm.errors import DataError


@dataclass(frozen=True)
class Schema:
    """Which columns of a table the model reads, and as what."""

    columns: tuple[str, ...]  # all of the first table's, in order: they name a headerless file's
    numbers: tuple[str, ...]
    categories: tuple[str, ...]
    targets: tuple[str, ...]
    task: str  # "classify", "multilabel" (several 0/1 targets) or "regress"
    numeric_labels: bool = False  # the classes are numbers, so that "NA" is a missing label
    spellings: dict[str, str] = field(default_factory=dict)  # how to print a class: true → TRUE
    left_out: dict[str, str] = field(default_factory=dict)  # column → why it is no feature
    decimal: str = "."  # the first table's mark, assumed where a later file does not prove its own

    def __hash__(self) -> int:
        """So that work that depends only on the schema can be cached."""
        return hash(self.columns)

    @classmethod
    def of(
        cls, columns: Sequence[str], kinds: dict[str, str], targets: Sequence[str], **task: Any
    ) -> Self:
        """`kinds` gives for each other column "number", "category" or why it is left out."""
        numbers = tuple(name for name, kind in kinds.items() if kind == "number")
        categories = tuple(name for name, kind in kinds.items() if kind == "category")
        left_out = {name: why for name, why in kinds.items() if why not in ("number", "category")}
        if not numbers + categories:
            reasons = "".join(f" {name!r}: {why}." for name, why in list(left_out.items())[:12])
            raise DataError(
                f"No column is left to learn {targets[0]!r} from.{reasons} Check the --separator, "
                "or keep a column with --numeric or --categorical."
            )
        return cls(tuple(columns), numbers, categories, tuple(targets), left_out=left_out, **task)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The columns that are not targets, in the table's order."""
        return tuple(name for name in self.columns if name not in self.targets)

    @property
    def features(self) -> tuple[str, ...]:
        return self.numbers + self.categories
