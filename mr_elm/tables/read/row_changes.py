"""What each row of a change feed or of a correct file asks for."""

from dataclasses import replace

import numpy as np
import polars as pl

from mr_elm.elm.spec import Schema
from mr_elm.errors import DataError
from mr_elm.tables import feeds
from mr_elm.tables.faults import describe, quote
from mr_elm.tables.match import corrections
from mr_elm.tables.read import cells
from mr_elm.tables.table import Table
from mr_elm.tables.words import NO_NUMBER


def change_kinds(table: Table, schema: Schema) -> dict[str, np.ndarray]:
    """The mask of a feed's rows for each of "insert", "expire", "old" and "new"."""
    name = feeds.mark_columns(table.layout.names, schema)[0]
    kinds = feeds.kinds(table.frame[name])
    if (alone := kinds == "update").any():
        raise DataError(
            f"{_first(table, name, alone)}, so the feed lacks the old row of this update, which "
            "the model must subtract. Export the feed with both images of each update, or apply "
            "it to a Delta Lake or Iceberg table and use sync."
        )
    if (unknown := kinds == "").any():
        raise DataError(
            f"{_first(table, name, unknown)}, which is not a mark such as insert, delete, "
            "update_preimage or update_postimage."
        )
    masks = {kind: kinds == kind for kind in ("insert", "expire", "old", "new")}
    return {kind: mask for kind, mask in masks.items() if mask.any()}


def refuse_marked(table: Table, schema: Schema) -> None:
    """Rows are taken as plain ones only while their marks agree with what is done to them."""
    inserting = table.layout.operation == "insert"
    for name in feeds.mark_columns(table.layout.names, schema):
        agreeing = ["", "insert"] if inserting else ["", "expire"]
        if name in schema.columns:  # a row that is removed as it was learned has its first mark
            agreeing.append("insert")
        if (wrong := ~np.isin(feeds.kinds(table.frame[name]), agreeing)).any():
            remedy = "Apply it with update --changes, or export the table's present rows."
            if feeds.is_flag(name):
                remedy = "Leave the deleted rows out, and give any that were learned to --expire."
            raise DataError(
                f"{_first(table, name, wrong)}, so this file marks changes and is not plain rows. "
                f"{remedy} If the column is ordinary data, rename it, or pass it to "
                "--categorical when you train."
            )


def _first(table: Table, name: str, rows: np.ndarray) -> str:
    row = int(np.argmax(rows))
    value = quote(table.frame[name][row] or "")
    return f"{describe(table.place(row))}: column {quote(name)} is {value}"


def with_new_values(table: Table, schema: Schema) -> Table:
    """The table with each empty new_COL cell settled. It shares the table's count of bad rows."""
    frame = table.frame
    for old, new in corrections(table.layout.names, schema).items():
        if old in schema.left_out or table.layout.empty_new == "missing":
            continue
        wiped = _missing(table, schema, old, new) & ~_missing(table, schema, old, old)
        if wiped.any() and table.layout.empty_new != "keep":
            raise DataError(
                f"{describe(table.place(int(np.argmax(wiped))))}: column {quote(new)} has no "
                f"value. Say what that means: --empty-new keep leaves {quote(old)} as it is, and "
                "--empty-new missing makes it a missing value."
            )
        if wiped.any():
            was, now = frame[old], frame[new]
            if was.dtype != now.dtype:
                was, now = cells.text(was), cells.text(now)
            frame = frame.with_columns(was.zip_with(pl.Series(wiped), now).alias(new))
    return replace(table, frame=frame)


def _missing(table: Table, schema: Schema, role: str, name: str) -> np.ndarray:
    """The rows in which the column `name`, read as the model reads `role`, has no value."""
    column, layout = table.frame[name].alias(role), table.layout
    is_label = role in schema.categories or (role in schema.targets and schema.task == "classify")
    is_number = role in (*schema.numbers, *schema.targets, schema.weight)
    if is_label or not is_number or role in schema.derived:
        labels = cells.labels(column, layout, schema)
        empty = [not text or (not is_label and text.lower() in NO_NUMBER) for text in labels.names]
        return np.array(empty)[labels.codes]
    values, wrong = cells.numbers(column.to_frame(), [role], layout.notation, schema)
    missing = np.isnan(values[0])
    missing[wrong.get(role, [])] = False
    return missing
