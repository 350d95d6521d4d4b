"""The part of a spec that is about the table, not the arithmetic."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from mr_elm.errors import DataError


@dataclass(frozen=True)
class Schema:
    """Which columns of a table the model reads, and as what. The defaults are format 1's."""

    columns: tuple[str, ...]  # all of the first table's, in order: they name a headerless file's
    numbers: tuple[str, ...]  # columns, and features that are `derived` from columns
    categories: tuple[str, ...]
    targets: tuple[str, ...]
    task: str  # "classify", "multilabel" (several 0/1 targets) or "regress"
    numeric_labels: bool = False  # the classes are numbers, so that "NA" is a missing label
    spellings: dict[str, str] = field(default_factory=dict)  # how to print a class: true → TRUE
    left_out: dict[str, str] = field(default_factory=dict)  # column → why it is no feature
    decimal: str = "."  # the first table's mark, assumed where a later file does not prove its own

    # A number that is worked out from a column → [that column, the part]. The part is a place in
    # a vector, "seconds" of a duration, or a date's "weekday", "time", "day", "month" or "trend".
    derived: dict[str, list[str]] = field(default_factory=dict)
    spans: dict[str, list[float]] = field(default_factory=dict)  # date column → its trend's ends
    date_order: str = ""  # "dmy" or "mdy", if the first table showed one

    case: str = ""  # "fold" or "keep"; "auto" folds categories only; "" has format 1's spellings
    nulls: tuple[str, ...] = ()  # more texts that mean missing
    flags: dict[str, list[str]] = field(default_factory=dict)  # column → [its false, its true]
    scales: dict[str, str] = field(default_factory=dict)  # column → "large" or "small" numbers
    mark: str = ""  # the decimal mark, if the first table or the user settled it
    mark_declared: bool = False  # whether the other mark is known to group thousands
    guessed: bool = False  # only the first sample says that the target's numbers are classes
    y_columns: tuple[str, ...] = ()  # the targets' names in an estimator's y, if it was a frame

    weight: str | None = None  # the column that holds each row's weight
    class_weights: dict[str, float] = field(default_factory=dict)  # they multiply a row's own
    usual_weight: float = 1.0  # this much weight counts as one row when a ridge is chosen
    label_type: str = ""  # the Arrow type of the target, if the first table stored one

    def __hash__(self) -> int:
        """So that work that depends only on the schema can be cached."""
        return hash(self.columns)

    def with_kinds(self, kinds: dict[str, str]) -> Self:
        """`kinds` gives for each input "number", "category" or why it is left out."""
        numbers = tuple(name for name, kind in kinds.items() if kind == "number")
        categories = tuple(name for name, kind in kinds.items() if kind == "category")
        left_out = {name: why for name, why in kinds.items() if why not in ("number", "category")}
        if not numbers + categories:
            reasons = "".join(f" {name!r}: {why}." for name, why in list(left_out.items())[:12])
            remedy = "Keep a column with --categorical, or name another --target."
            if not left_out:
                remedy = "The table has no other. If it is text, check the --separator."
            raise DataError(
                f"No column is left to learn {self.targets[0]!r} from.{reasons} {remedy}"
            )
        return replace(self, numbers=numbers, categories=categories, left_out=left_out)

    def with_weight(self, name: str | None) -> Self:
        """With weights in this column, which is added if the table had none of that name."""
        if name in self.targets or name in self.features:
            raise DataError(f"The model learns from {name!r}, so it cannot be the weight as well.")
        left_out = {column: why for column, why in self.left_out.items() if column != name}
        if self.weight and self.weight != name:
            left_out[self.weight] = "ignored"
        columns = (*self.columns, name) if name and name not in self.columns else self.columns
        return replace(self, weight=name, columns=columns, left_out=left_out)

    @property
    def weighted(self) -> bool:
        return bool(self.weight or self.class_weights)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The columns that are neither a target nor the weight, in the table's order."""
        return tuple(name for name in self.columns if name not in (*self.targets, self.weight))

    @cached_property
    def features(self) -> tuple[str, ...]:
        """The columns that the model learns from."""
        return tuple(dict.fromkeys(map(self.source, self.numbers + self.categories)))

    @cached_property
    def places(self) -> dict[str, tuple[int, int]]:
        """Sorts columns in the table's order, and derived numbers where their columns stand."""
        places = {name: (place, 0) for place, name in enumerate(self.columns)}
        derived = enumerate(self.derived.items())
        return places | {name: (places[column][0], n) for n, (name, (column, _)) in derived}

    def source(self, name: str) -> str:
        """The column that one of `numbers` or `categories` is read from."""
        return self.derived[name][0] if name in self.derived else name
