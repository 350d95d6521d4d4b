"""A table's cells → the model's typed rows, leaving out those that cannot be used."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from mr_elm.elm import weights
from mr_elm.elm.rows import Labels, Rows
from mr_elm.elm.spec import Schema
from mr_elm.tables.faults import EXAMPLES, quote
from mr_elm.tables.read import cells, times, vectors
from mr_elm.tables.source import Layout, Notation
from mr_elm.tables.table import Table
from mr_elm.tables.words import NO_NUMBER, is_ambiguous

Fault = tuple[str, np.ndarray, str]  # a column, the rows at fault in it, and the cause


def convert(
    table: Table, schema: Schema, replaced: Mapping[str, str] | None = None
) -> tuple[Rows, list[Fault]]:
    """Every row of the table, and the faults. `replaced` gives other columns to read some from."""
    frame = table.frame
    replaced = {old: new for old, new in (replaced or {}).items() if new in frame.columns}
    if replaced:
        frame = frame.with_columns(frame[new].alias(old) for old, new in replaced.items())
    faults: list[Fault] = []
    numbers = _numbers(frame, schema.numbers, table.layout.notation, schema, faults)
    table.bad.has_words |= bool(faults)
    categories = [_labels(frame[name], table.layout, schema, faults) for name in schema.categories]
    targets = row_weights = None
    if table.layout.operation != "predict":
        targets = _targets(frame, table.layout, schema, faults)
        if schema.weight and schema.weight in frame.columns:  # `evaluate` can do without
            row_weights = _weights(frame[schema.weight], table.layout, schema, faults)
    faults = [(replaced.get(name, name), rows, cause) for name, rows, cause in faults]
    return Rows(numbers, categories, targets, row_weights), faults


def _numbers(
    frame: pl.DataFrame,
    names: Sequence[str],
    notation: Notation,
    schema: Schema,
    faults: list[Fault],
) -> np.ndarray:
    """A row for each of `names`, which are columns or are derived from columns."""
    plain = [name for name in names if name not in schema.derived]
    values, wrong = cells.numbers(frame, plain, notation, schema)
    faults += [(name, rows, "is not a number") for name, rows in wrong.items()]
    if len(plain) == len(names):
        return values
    found = dict(zip(plain, values, strict=True))
    parts: dict[str, dict[str, str]] = {}
    for name in names:
        if name in schema.derived:
            column, part = schema.derived[name]
            parts.setdefault(column, {})[name] = part
    for column, wanted in parts.items():
        given = cells.without_nulls(frame[column], notation, schema)
        derived, rows, cause = _derive(given, list(wanted.values()), notation, schema)
        found |= zip(wanted, derived, strict=True)
        if len(rows):
            faults.append((column, rows, cause))
    return np.stack([found[name] for name in names])


def _derive(
    column: pl.Series, parts: list[str], notation: Notation, schema: Schema
) -> tuple[list[np.ndarray], np.ndarray, str]:
    """The values of each part, the rows at fault, and the cause."""
    if parts == ["seconds"]:
        seconds, wrong = times.durations(column)
        return [seconds], wrong, "is not a duration or a time of day"
    if column.name not in schema.spans:
        values, wrong = vectors.vectors(column, len(parts))
        return [values[int(p)] for p in parts], wrong, f"is not a list of {len(parts):,} numbers"
    order, span = notation.date_order or schema.date_order, schema.spans[column.name]
    seconds, wrong = times.instants(column, order)
    cause = "is not a date, or not in a known spelling such as 2024-01-31 14:30+01:00"
    if len(wrong) and times.could_be_swapped(str(column[int(wrong[0])])):
        cause = "is not a date, unless --date-order dmy or mdy says how to read it"
    return [times.feature(part, seconds, span) for part in parts], wrong, cause


def _labels(column: pl.Series, layout: Layout, schema: Schema, faults: list[Fault]) -> Labels:
    if column.dtype == pl.Binary and schema.case:
        faults.append((column.name, cells.undecodable(column), "is not UTF-8 text"))
    return cells.labels(column, layout, schema)


def _targets(
    frame: pl.DataFrame, layout: Layout, schema: Schema, faults: list[Fault]
) -> Labels | np.ndarray:
    names = schema.targets
    if schema.task == "classify":
        labels = _labels(frame[names[0]], layout, schema, faults)
        faults += _label_faults(names[0], labels, schema.numeric_labels)
        return labels
    values = _numbers(frame, names, layout.notation, schema, [])
    usable, cause = np.isfinite(values), "is not a finite number, which a target must be"
    if schema.task == "multilabel":
        usable, cause = (values == 0) | (values == 1), "is not 0 or 1, which each label must be"
    for j in np.flatnonzero(~usable.all(axis=1)):
        faults.append((names[j], np.flatnonzero(~usable[j]), cause))
    return values


def _weights(column: pl.Series, layout: Layout, schema: Schema, faults: list[Fault]) -> np.ndarray:
    [values] = _numbers(column.to_frame(), [column.name], layout.notation, schema, [])
    legal = weights.are_legal(values)
    if not legal.all():
        cause = f"is not {weights.RULE}, which a weight must be"
        faults.append((column.name, np.flatnonzero(~legal), cause))
    return weights.rounded(np.where(legal, values, 0))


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
        value = table.frame[name].slice(row, 1).to_list()[0]
        if isinstance(value, str) and is_ambiguous(value):
            cause = "could have a decimal or a thousands mark: say which is the --decimal mark"
        shown = "an empty cell" if value in (None, "") else quote(value)
        table.bad.note(table.place(row), f"column {quote(name)}: {shown} {cause}")
    table.bad.count += len(fresh[EXAMPLES:])
    return good
