"""A table's cells → the model's typed rows, leaving out those that cannot be used."""

from collections.abc import Iterator, Mapping

import numpy as np

from mr_elm.elm.rows import Labels, Rows
from mr_elm.elm.spec import Schema
from mr_elm.tables.faults import EXAMPLES, quote
from mr_elm.tables.read import cells
from mr_elm.tables.table import Table
from mr_elm.tables.words import NO_NUMBER, is_ambiguous

Fault = tuple[str, np.ndarray, str]  # a column, the rows at fault in it, and the cause


def convert(
    table: Table, schema: Schema, replaced: Mapping[str, str] | None = None
) -> tuple[Rows, list[Fault]]:
    """Every row of the table, and the faults. `replaced` gives other columns to read some from."""
    frame, notation = table.frame, table.layout.notation
    numeric, categorical, targets = (
        [replaced.get(name, name) for name in names] if replaced else names
        for names in (schema.numbers, schema.categories, schema.targets)
    )
    numbers, wrong = cells.numbers(frame, numeric, notation)
    table.bad.has_words |= bool(wrong)
    faults = [(name, rows, "is not a number") for name, rows in wrong.items()]
    categories = [cells.labels(frame[name], table.layout) for name in categorical]
    if table.layout.operation == "predict":
        return Rows(numbers, categories), faults
    if schema.task == "classify":
        labels = cells.labels(frame[targets[0]], table.layout)
        faults += _label_faults(targets[0], labels, schema.numeric_labels)
        return Rows(numbers, categories, labels), faults
    values, _ = cells.numbers(frame, targets, notation)
    usable, cause = np.isfinite(values), "is not a finite number, which a target must be"
    if schema.task == "multilabel":
        usable, cause = (values == 0) | (values == 1), "is not 0 or 1, which each label must be"
    for j in np.flatnonzero(~usable.all(axis=1)):
        faults.append((targets[j], np.flatnonzero(~usable[j]), cause))
    return Rows(numbers, categories, values), faults


def _label_faults(name: str, labels: Labels, numeric: bool) -> Iterator[Fault]:
    missing = [not text or (numeric and text.lower() in NO_NUMBER) for text in labels.names]
    if any(missing):
        yield name, np.flatnonzero(np.array(missing)[labels.codes]), "is a missing label"


def good_rows(table: Table, faults: list[Fault], counted: np.ndarray | None = None) -> np.ndarray:
    """The mask of rows without a fault. The others are added to `table.bad`, unless `counted`."""
    good = np.ones(table.frame.height, bool)
    for _, rows, _ in faults:
        good[rows] = False
    fresh = np.flatnonzero(~good if counted is None else ~good & ~counted)
    for row in fresh[:EXAMPLES].tolist():
        name, _, cause = next(fault for fault in faults if row in fault[1])
        value = table.frame[name][row]
        if isinstance(value, str) and is_ambiguous(value):
            cause = "could have a decimal or a thousands mark: say which is the --decimal mark"
        shown = "an empty cell" if value in (None, "") else quote(value)
        table.bad.note(table.place(row), f"column {quote(name)}: {shown} {cause}")
    table.bad.count += len(fresh[EXAMPLES:])
    return good
