"""Give the columns of a file or a data frame the model's names, or say why they do not fit."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from mr_elm.elm.spec import Schema
from mr_elm.errors import DataError
from mr_elm.tables import feeds
from mr_elm.tables.faults import quote
from mr_elm.tables.feeds import CHANGE_TYPE
from mr_elm.tables.source import Layout, Source
from mr_elm.tables.words import name_key

NEW = "new_"


def positional(count: int) -> tuple[str, ...]:
    """The names of columns that have none."""
    return tuple(f"c{i + 1}" for i in range(count))


def _filled(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(name or blank for name, blank in zip(names, positional(len(names)), strict=True))


def first_columns(sources: Sequence[Source]) -> tuple[tuple[str, ...], Source]:
    """The columns of a new model, which are those of all the files; and the file with the most."""
    named = {source.layout.names: source for source in sources[::-1] if source.layout.named}
    source = max(reversed(named.values()), key=lambda s: len(s.layout.names), default=sources[0])
    names = source.layout.names
    if source.layout.format == "libsvm":
        layouts = [s.layout for s in sources if s.layout.format == "libsvm"]
        last = max(layout.first_index + len(layout.names) - 1 for layout in layouts)
        first = min(layout.first_index for layout in layouts)
        return ("label", *(f"f{index}" for index in range(first, last))), source
    names = _filled(names)
    _refuse_repeats(source.uri, names, names)
    for given in sorted(named):
        known, theirs = set(names), zip(by_name(given, names), given, strict=True)
        names += tuple(name for name, written in theirs if written and name not in known)
    return names, source


def refuse_unclear_target(sources: Sequence[Source], target: str, passed: Sequence[str]) -> None:
    """The default target is the last column, so the files must agree on which that is.

    `passed` are columns that may follow it, since they could be no target.
    """
    for names, uri in {s.layout.names: s.uri for s in sources if s.layout.named}.items():
        after = by_name(names, [target, *passed])
        after = after[after.index(target) + 1 :] if target in after else ()
        if later := [n for n in after if n not in passed and n not in positional(len(names))]:
            raise DataError(
                f"The files do not end with the same column: {uri} has {listing(later)} after "
                f"{quote(target)}. Name the column to predict with --target."
            )


def match(name: str, names: Sequence[str]) -> str | None:
    """The one of `names` that `name` means."""
    alike = [name] if name in names else [n for n in names if name_key(n) == name_key(name)]
    return alike[0] if len(alike) == 1 else None


def listing(names: Iterable[str]) -> str:
    names = list(names)
    shown = ", ".join(map(quote, names[:12]))
    return f"{shown} and {len(names) - 12:,} more" if len(names) > 12 else shown


def conform(
    sources: Iterable[Source], schema: Schema, operation: str, keep: Sequence[str] = ()
) -> list[Source]:
    """`keep` names more columns that every file must have."""
    layouts: dict[Layout, Layout] = {}
    conformed = []
    for source in sources:
        if source.layout not in layouts:
            layout = replace(source.layout, operation=operation)
            layouts[source.layout] = matched(source.uri, layout, schema, keep)
        conformed.append(replace(source, layout=layouts[source.layout]))
    return conformed


def matched(uri: str, layout: Layout, schema: Schema, keep: Sequence[str] = ()) -> Layout:
    """The layout with the model's names, once it is known to have every column that is needed."""
    layout = _renamed(uri, layout, schema, keep)
    _check_kind(uri, layout, schema)
    names, present = layout.names, set(layout.names)
    needed = [*schema.features, *(() if layout.operation == "predict" else schema.targets), *keep]
    weighs = schema.weight in present or layout.operation not in ("predict", "evaluate")
    needed += [schema.weight] if schema.weight and weighs else []
    if missing := [name for name in needed if name not in present]:
        remedy = "Add the column, or mend its name."
        if layout.format == "delimited":
            remedy = "Add the column, or mend the header. If that line is a row, pass --no-header."
        if layout.operation == "insert":
            remedy += " If the table has changed for good, run refresh."
        if missing == [schema.weight]:
            remedy = "It holds each row's weight. Add it, with 1 for a row of ordinary weight."
        if not schema.task:  # a new model's columns are being gathered from its files
            remedy = "Other files have it. Add it to this one, or leave it out with --ignore."
        raise DataError(
            f"{uri} has no column {listing(missing)}. Its columns are {listing(names)}. {remedy}"
        )
    _refuse_repeats(uri, names, [*needed, CHANGE_TYPE, *corrections(names, schema).values()])
    return layout


def corrections(names: Sequence[str], schema: Schema) -> dict[str, str]:
    """For each of the model's columns that a correct file changes, the column of new values."""
    present = set(names).difference(schema.columns)
    return {name: NEW + name for name in schema.columns if NEW + name in present}


def unused_columns(names: tuple[str, ...], schema: Schema) -> list[str]:
    """The columns of a file that are no part of what the model reads, nor of a feed's marks."""
    used = set(schema.columns).difference(schema.left_out)
    read = {*used, *(NEW + name for name in used), *feeds.mark_columns(names, schema)}
    return sorted(name for name, count in Counter(names).items() if count == 1 and name not in read)


def _renamed(uri: str, layout: Layout, schema: Schema, keep: Sequence[str]) -> Layout:
    """Columns go by name if both sides have names, and otherwise by position."""
    columns, inputs, operation = schema.columns, schema.inputs, layout.operation
    if layout.format == "libsvm":
        return _renamed_libsvm(uri, layout, schema)
    if layout.named:
        names = by_name(layout.names, [*keep, CHANGE_TYPE, *(NEW + c for c in columns), *columns])
        if columns != positional(len(columns)) or not set(names).isdisjoint(columns):
            return replace(layout, names=names)
    width = len(layout.names)
    if operation == "changes" and not layout.named:  # AWS DMS puts its marks first
        marked = columns if feeds.mark_columns(columns, schema) else (CHANGE_TYPE, *columns)
        return replace(layout, names=marked) if width == len(marked) else layout
    if operation in ("changes", "correct"):
        return layout  # `_check_kind` says which column it lacks
    filled = tuple(name for name in columns if schema.left_out.get(name) != "empty")
    orders = [columns, inputs, filled] if operation == "predict" else [columns, filled]
    if schema.weight and operation in ("predict", "evaluate"):
        orders += _without_weight(schema, operation)
    if layout.format == "frame":
        orders = [inputs, tuple(name for name in inputs if name not in schema.left_out)]
    for names in orders:
        if len(names) == width:
            return replace(layout, names=names)
    if layout.format == "frame":  # scikit-learn's checks ask for these very words
        raise DataError(
            f"X has {width} features, but ELM is expecting {len(inputs)} features as input."
        )
    if layout.format != "delimited":
        raise DataError(
            f"{uri} has {width:,} columns, but the model's table has {len(columns):,}. They had "
            "no names, so they are matched by position: write the same columns in the same order."
        )
    feed = operation in ("insert", "expire") and width == len(columns) + 1
    raise DataError(
        f"{uri} has {width:,} columns and no header that the model knows, but the model's "
        f"table has {len(columns):,}. Add a header that names them: {listing(columns)}."
        + (" If its first column marks changes with I, U and D, use --changes." if feed else "")
    )


def _without_weight(schema: Schema, operation: str) -> list[tuple[str, ...]]:
    """The columns of a headerless file that lacks the weight or, to be predicted, the targets.

    If both are as wide and put the features in other places, a header must say which it is.
    """
    unweighted = tuple(name for name in schema.columns if name != schema.weight)
    unlabelled = tuple(name for name in schema.columns if name not in schema.targets)
    if operation == "evaluate":
        return [unweighted]
    alike = all(unweighted.index(name) == unlabelled.index(name) for name in schema.features)
    return [unweighted, unlabelled] if alike or len(unweighted) != len(unlabelled) else []


def _renamed_libsvm(uri: str, layout: Layout, schema: Schema) -> Layout:
    """The indexes follow the model's columns. A file that lacks both ends may start at 0 or 1."""
    inputs = tuple(name for name in schema.columns if name not in schema.targets)  # and the weight
    first = layout.first_index
    if schema.columns[:2] in (("label", "f0"), ("label", "f1")):  # the model came from LIBSVM
        first = int(schema.columns[1][1])
    elif not layout.first_index_known and len(layout.names) <= len(inputs):
        raise DataError(
            f"{uri} has neither index 0 nor index {len(inputs)}, so it does not show which "
            "index is the model's first column. Say which, with --first-index 0 or 1."
        )
    return replace(layout, names=(schema.targets[0], *inputs), first_index=first)


def by_name(names: Sequence[str], expected: Sequence[str]) -> tuple[str, ...]:
    """Exact names are taken first, so that a table may have both `a` and `A`."""
    names = _filled(names)
    exact, present = set(expected), set(names)
    by_key = {name_key(name): name for name in expected if name not in present}
    return tuple(name if name in exact else by_key.get(name_key(name), name) for name in names)


def _check_kind(uri: str, layout: Layout, schema: Schema) -> None:
    """A feed or a correction that is taken for plain rows would teach the model the wrong ones."""
    operation, names = layout.operation, layout.names
    changed = corrections(names, schema)
    sign = CHANGE_TYPE if CHANGE_TYPE in names else feeds.counter(names, schema)
    if operation in ("insert", "expire", "correct") and sign:
        raise DataError(f"{uri} is a change feed: it has {sign}. Use update --changes.")
    if operation in ("insert", "expire") and changed:
        raise DataError(
            f"{uri} holds corrections: it has {listing(changed.values())}. Use update --correct, "
            "or drop that column."
        )
    if operation == "changes" and all(map(feeds.is_flag, feeds.mark_columns(names, schema))):
        raise DataError(
            f"{uri} has no column such as {CHANGE_TYPE} or Op that says whether each row was "
            "inserted, updated or deleted. Export a feed that has one, or give the new rows to "
            "--insert and the deleted ones to --expire."
        )
    if operation == "correct":
        known = {*schema.columns, *changed.values(), *(NEW + name for name in names)}
        if stray := [n for n in names if n not in known and _seems_to_correct(n, schema)]:
            raise DataError(
                f"{uri}: {listing(stray)} corrects no column. Call it {NEW}COL, or drop it. "
                "The model's columns are "
                f"{listing(schema.columns)}."
            )
        if not changed:
            raise DataError(
                f"{uri} has no {NEW}COL column, so it corrects nothing. A correct file has each "
                f"row as it was learned, plus {NEW}COL for each column COL that changes."
            )


def _seems_to_correct(name: str, schema: Schema) -> bool:
    """Whether the name has "new" at either end, or has the name of a column among its words."""
    words = _spaced(name)
    return bool(re.search(r"^ new|new $| new ", words)) or any(
        _spaced(column) in words for column in schema.columns
    )


def _spaced(name: str) -> str:
    """`unitPrice_2` becomes " unit price 2 "."""
    words = re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    return f" {' '.join(words).casefold()} "


def _refuse_repeats(uri: str, names: Sequence[str], needed: Iterable[str]) -> None:
    counts = Counter(names)
    if repeated := {name for name in needed if counts[name] > 1}:
        raise DataError(f"{uri} has two columns named {listing(sorted(repeated))}. Rename one.")
