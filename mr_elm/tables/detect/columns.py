"""Make a new model's schema from a sample, and from what the user says about its columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from mr_elm.elm.schema import Schema
from mr_elm.errors import DataError, UsageError
from mr_elm.tables import feeds
from mr_elm.tables.detect.column import Column, read_columns
from mr_elm.tables.detect.derived import derive
from mr_elm.tables.detect.kinds import INDEX_NAME, kind_of
from mr_elm.tables.detect.notation import with_notation
from mr_elm.tables.detect.spelling import DIGITS, refuse_merged_codes, scale, truth_pair
from mr_elm.tables.detect.task import with_task
from mr_elm.tables.faults import quote
from mr_elm.tables.match import listing, match, positional
from mr_elm.tables.source import Reading, Source
from mr_elm.tables.table import Table


@dataclass(frozen=True)
class Roles:
    """What the user says about columns, by name or by position from 1. It overrides inference."""

    target: Sequence[str] = ()
    task: str | None = None
    ignore: Sequence[str] = ()
    numeric: Sequence[str] = ()
    categorical: Sequence[str] = ()
    weight: Sequence[str] = ()  # one column at most

    def without(self, names: Sequence[str]) -> "Roles":
        """With nothing said of the kinds of these columns."""
        kinds = (self.ignore, self.numeric, self.categorical)
        ignore, numeric, categorical = ([n for n in kind if n not in names] for kind in kinds)
        return replace(self, ignore=ignore, numeric=numeric, categorical=categorical)


def resolve(asked: Sequence[str | int], names: Sequence[str], option: str) -> tuple[str, ...]:
    found = []
    for given in map(str, asked):
        name = match(given, names)
        if name is None and given.isdecimal() and 1 <= int(given) <= len(names):
            name = names[int(given) - 1]
        if name is None:
            raise DataError(
                f"--{option} {quote(given)}: there is no such column. The columns are "
                f"{listing(names)}; a position from 1 to {len(names)} will do too."
            )
        found.append(name)
    return tuple(dict.fromkeys(found))


def row_indexes(names: Sequence[str], first: Source, roles: Roles) -> list[str]:
    """The columns that hold a data frame's row labels, unless the user has given them a role.

    pandas and R write these first, and give them no name.
    """
    nameless = len(list(takewhile(lambda name: not name, first.layout.names)))
    leading = names[:nameless] if first.layout.named else ()
    found = [name for name in names if name in leading or INDEX_NAME.fullmatch(name)]
    options = ("target", "numeric", "categorical", "weight")
    wanted = [resolve(getattr(roles, option), names, option) for option in options]
    return [name for name in found if not any(name in given for given in wanted)]


def infer(
    names: Sequence[str],
    sample: list[Table],
    roles: Roles,
    reading: Reading,
    indexes: Sequence[str],
    unlikely: Sequence[str] = (),
) -> Schema:
    """Every table of the sample has all of `names`, but for `indexes` and those to be ignored.

    The `unlikely` are no default target.
    """
    if roles.task not in (None, "classify", "regress"):
        raise UsageError(f"task must be classify or regress, not {roles.task!r}")
    ignored, numeric, categorical = (
        set(resolve(getattr(roles, option), names, option))
        for option in ("ignore", "numeric", "categorical")
    )
    unused = dict.fromkeys(indexes, "row index") | dict.fromkeys(ignored, "ignored")
    data = {*numeric, *categorical, *resolve(roles.target, names, "target")}
    weight = resolve(roles.weight, names, "weight")
    if clash := (data | ignored).intersection(weight):
        raise UsageError(f"{listing(clash)} is the weight, so it can have no other role.")
    data.update(weight)
    marks = feeds.marking((name for name in names if name not in data), sample)
    unused |= dict.fromkeys(marks, feeds.MARKS)
    rules = with_notation(_told(names, reading, sample), sample)
    columns = read_columns([name for name in names if name not in unused], sample, rules)
    blank = [
        name
        for name, unnamed in zip(names, positional(len(names)), strict=True)
        if name == unnamed and name in columns and columns[name].is_empty
    ]
    real = [name for name in names if name not in (*blank, *indexes, *marks, *weight)]
    real = [name for name in real if name not in unlikely] or real
    targets = resolve(roles.target, names, "target") or tuple(real[-1:])
    if not targets:
        raise DataError("The table has no column that could be the target.")
    if clash := ignored.intersection(targets) | (numeric & categorical):
        raise UsageError(
            f"{listing(sorted(clash))} has two roles. Give it one, or name another --target."
        )
    rules = replace(rules, targets=targets, weight=next(iter(weight), None))
    task = roles.task or ("classify" if categorical.intersection(targets) else None)
    rules = with_task(rules, list(read_columns(targets, sample, rules).values()), task)
    if categorical.intersection(targets):
        rules = replace(rules, numeric_labels=False)
    kinds = dict.fromkeys(blank, "empty") | unused
    kinds |= dict.fromkeys(numeric, "number") | dict.fromkeys(categorical, "category")
    alone = len([name for name in rules.inputs if name not in unused]) == 1
    return with_features(rules, columns, kinds, alone)


def _told(names: Sequence[str], reading: Reading, sample: list[Table]) -> Schema:
    """What is known of a new model before any cell has been judged."""
    notations = [table.layout.notation for table in sample]
    declared = {notation.decimal for notation in notations if notation.declared}
    return Schema(
        tuple(names),
        numbers=(),
        categories=(),
        targets=(),
        task="",
        case=reading.case or "auto",
        nulls=tuple(reading.null),
        date_order=reading.date_order or "",
        mark_declared=len(declared) == 1,
        mark=min(declared) if len(declared) == 1 else "",
    )


def with_features(
    rules: Schema, columns: Mapping[str, Column], given: Mapping[str, str], alone: bool
) -> Schema:
    """The whole schema. `given` has the kinds of some inputs, and the others are judged here."""
    kinds, flags, scales = {}, dict(rules.flags), dict(rules.scales)
    derived, spans, taken = dict(rules.derived), dict(rules.spans), set(rules.columns)
    if rules.weight and rules.weight in columns and (size := scale(columns[rules.weight])):
        scales[rules.weight] = size
    for name in rules.inputs:
        column, kind = columns.get(name), given.get(name)
        may_derive = column and (not kind or (kind == "number" and not column.is_numeric))
        if column and may_derive and (found := derive(column)):
            for part in found.parts:
                feature = _feature_name(name, part, taken)
                kinds[feature], derived[feature] = "number", [name, part]
            spans |= {name: found.span} if found.span else {}
            continue
        kinds[name] = kind = kind or kind_of(columns[name], alone)
        if column and kind == "category":
            refuse_merged_codes(column)
            if pair := truth_pair(column.labels.names, rules.case):
                flags[name] = pair
        elif column and kind == "number":
            if np.isin(column.numbers, (0, 1)).all():
                flags[name] = DIGITS
            if size := scale(column):
                scales[name] = size
    return replace(rules, derived=derived, spans=spans, flags=flags, scales=scales).with_kinds(
        kinds
    )


def _feature_name(column: str, part: str, taken: set[str]) -> str:
    if part == "seconds":
        return column
    name = f"{column}[{part}]" if part.isdecimal() else f"{column}.{part}"
    while name in taken:
        name += "_"
    taken.add(name)
    return name
