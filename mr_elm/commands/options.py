"""Sort the keyword options that the commands' functions share."""

import os
from collections.abc import Iterable
from dataclasses import fields
from typing import Any, TypeVar

from mr_elm.runners.running import Running
from mr_elm.tables.source import Reading

T = TypeVar("T")
Names = str | int | Iterable[str | int]


def take(kind: type[T], options: dict[str, Any]) -> T:
    """Build a dataclass from its own keys, which leave `options`. None means the default."""
    given = {item.name: options.pop(item.name, None) for item in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in given.items() if value is not None})


def reading_and_running(options: dict[str, Any]) -> tuple[Reading, Running]:
    """The last options to be taken: any that are left over are mistakes."""
    if isinstance(options.get("bundle"), os.PathLike):
        options["bundle"] = os.fspath(options["bundle"])
    both = take(Reading, options), take(Running, options)
    if options:
        raise TypeError(f"unknown option: {', '.join(options)}")
    return both


def names(given: Names | None) -> list[str]:
    """One column or several, as a list."""
    if given is None:
        return []
    return [str(given)] if isinstance(given, str | int) else [str(name) for name in given]
