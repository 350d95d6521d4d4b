"""The keyword options of the public functions. They have the names of the commands' options."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from datetime import date
from functools import wraps
from typing import Any, ParamSpec, TypedDict, TypeVar, get_args

from mr_elm.elm.network import Ridge
from mr_elm.errors import UsageError
from mr_elm.model import URI
from mr_elm.runners.running import Running
from mr_elm.tables.detect.files import Data
from mr_elm.tables.forks import refuse_if_forked
from mr_elm.tables.source import Reading

P = ParamSpec("P")
T = TypeVar("T")
Names = str | int | Iterable[str | int]


class JobOptions(TypedDict, total=False):
    """Files are read as they show, unless `encoding`, `separator`, `decimal`, `header`, `quotes`,
    `escape`, `multiline`, `first_index` or `date_order` says otherwise. `null` lists more texts
    that mean missing, and `case` is "fold" or "keep". Up to `max_bad_rows` bad rows are skipped.

    `runner` is "embedded", which uses `threads` of this process, or "inline", "local", "hadoop"
    or "emr". Those take `tile`, `bundle`, and mrjob's own options as the list `mrjob_args`.
    """

    encoding: str
    separator: str | None
    decimal: str | None
    header: bool | None
    quotes: bool
    escape: bool | None
    multiline: bool
    first_index: int | None
    null: Sequence[str]
    case: str | None
    date_order: str | None
    max_bad_rows: int
    runner: str
    threads: int | None
    tile: int | None
    bundle: URI | None
    mrjob_args: Sequence[str]


class ChoiceOptions(JobOptions, total=False):
    """Only those rows count for which the SQL condition `where` is true. A `window` such as
    "day=30d" keeps the 30 days that end with `until`, which is today in UTC by default.
    """

    where: str | None
    window: str | None
    until: date | str | None


class SyncOptions(JobOptions, total=False):
    """`until` is the last day of the model's window, and is today in UTC by default.
    `accept_drift` learns the new rows even if a column looks broken.
    """

    until: date | str | None
    accept_drift: bool


class TrainOptions(ChoiceOptions, total=False):
    """`target` names the column to predict, by default the last, and `task` is "classify" or
    "regress". `ignore`, `numeric` and `categorical` override what is inferred about columns.
    `weight` names a column that says how much each row counts.

    The hidden `layer` is "fitted" to a sample, or "random". By default it is fitted, unless the
    table is small or a random one is described: `hidden` nodes of the kinds `nodes`, in each of
    `members` networks, at a `precision`. Either is made from `seed`.
    `ridge` is a number or "auto". `like` takes all of these from another model.
    Without a `ledger`, removals are not checked.
    """

    target: Names | None
    task: str | None
    weight: str | int | None
    ignore: Names | None
    numeric: Names | None
    categorical: Names | None
    layer: str | None
    hidden: int | None
    nodes: str | None
    members: int | None
    precision: str | None
    seed: int | None
    ridge: Ridge | None
    like: URI | None
    ledger: bool


class UpdateOptions(ChoiceOptions, total=False):
    """`insert` has new rows, and `expire` has rows as they were learned. `correct` has such rows
    with a new_COL for each column COL that changes. `changes` is a change feed. An `id` names the
    delta, so that a retry applies it once. `empty_new` says whether an empty new_COL cell means
    "keep" or "missing". `accept_gap` applies a feed even if it skips commits. `accept_drift` learns
    the new rows even if a column looks broken.
    """

    insert: Data
    expire: Data
    correct: Data
    changes: Data
    id: str | None
    accept_drift: bool
    empty_new: str | None
    accept_gap: bool


_DEFAULTS: dict[str, Any] = {f.name: f.default for f in (*fields(Reading), *fields(Running))}
_DEFAULTS["accept_gap"] = False
_DEFAULTS |= {"ledger": True, "insert": (), "expire": (), "correct": (), "changes": ()}


def lists_options(function: Callable[P, T]) -> Callable[P, T]:
    """Spell out `**options: Unpack[...]` in the signature and the docstring, and refuse others."""
    *named, rest = inspect.signature(function).parameters.values()
    [group] = get_args(rest.annotation)
    shared = JobOptions.__annotations__
    named += [
        inspect.Parameter(name, rest.KEYWORD_ONLY, default=_DEFAULTS.get(name), annotation=kind)
        for name, kind in sorted(group.__annotations__.items(), key=lambda item: item[0] in shared)
    ]
    signature = inspect.signature(function).replace(parameters=named)

    @wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> T:
        signature.bind(*arguments, **keywords)
        refuse_if_forked()
        return function(*arguments, **keywords)

    groups = [group, ChoiceOptions] if "where" in group.__annotations__ else [group]
    texts = (inspect.getdoc(part) or "" for part in dict.fromkeys([function, *groups, JobOptions]))
    checked.__doc__, vars(checked)["__signature__"] = "\n\n".join(texts), signature
    return checked


def take(kind: type[T], options: Mapping[str, Any]) -> T:
    """Build a dataclass from the options that are its fields. None means the default."""
    given = {item.name: options.get(item.name) for item in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in given.items() if value is not None})


def is_default(name: str, value: Any) -> bool:
    return value is None or value == [] or value == _DEFAULTS.get(name)


def names(given: Names | None) -> list[str]:
    """One column or several, as a list."""
    if given is None:
        return []
    return [str(given)] if isinstance(given, str | int) else [str(name) for name in given]


def paths(data: Data | None) -> list[URI]:
    """One path or several, as a list."""
    if isinstance(data, str | os.PathLike):
        return [data]
    if not hasattr(data, "shape") and not hasattr(data, "collect"):
        found = list(data or ())
        if not isinstance(data, Mapping) and all(isinstance(p, str | os.PathLike) for p in found):
            return found
    raise UsageError(
        f"Data is a path or a list of paths, not a {type(data).__name__}. Write a data frame to "
        "a Parquet file first, or pass it to ELMClassifier, ELMRegressor or Model.predict."
    )
