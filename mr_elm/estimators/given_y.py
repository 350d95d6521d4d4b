"""An estimator's y ↔ the model's targets."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from mr_elm.elm.rows import Labels
from mr_elm.elm.spec import Schema
from mr_elm.errors import DataError
from mr_elm.tables.classes import refuse_clashes
from mr_elm.tables.detect.spelling import class_rules
from mr_elm.tables.frames import is_missing
from mr_elm.tables.match import by_name, listing
from mr_elm.tables.read.meanings import Meanings
from mr_elm.tables.read.parquet import as_printed
from mr_elm.tables.source import Notation
from mr_elm.tables.words import BOOLEANS

_MISSING = "Input y contains NaN or a missing label. Every row needs a class."


def values_of(y: Any) -> np.ndarray:
    if y is None:
        raise DataError("This estimator requires y to be passed, but the target y is None.")
    values = np.asarray(y.toarray() if hasattr(y, "toarray") else y)
    if values.ndim not in (1, 2) or values.dtype.kind == "c":
        raise DataError("y must be a vector or a matrix. Complex data not supported.")
    return values


def column_names(y: Any) -> tuple[str, ...]:
    """Those of a frame of several targets, or else none."""
    names = tuple(map(str, getattr(y, "column_names", getattr(y, "columns", ()))))
    return names if len(names) > 1 else ()


def in_order(y: Any, schema: Schema) -> np.ndarray:
    """`reals`, in the order of the model's targets. A frame's columns go by name."""
    values, expected = reals(y), schema.y_columns or schema.targets
    if len(values) != len(expected):
        raise DataError(f"y has {len(values)} columns, but the model has {len(expected)} targets.")
    names = by_name(column_names(y), expected)
    if not names or not (schema.y_columns or set(names).intersection(expected)):
        return values
    if sorted(names) != sorted(expected):
        raise DataError(
            f"y has the columns {listing(names)}, but the model's targets are {listing(expected)}."
        )
    return values[[names.index(name) for name in expected]]


def reals(y: Any) -> np.ndarray:
    """(targets, n) finite numbers, in memory of their own."""
    values = values_of(y)
    if values.dtype.kind == "m":
        values = values / np.timedelta64(1, "s")
    if values.dtype == np.float32:
        values = as_printed(values.ravel()).reshape(values.shape)
    try:
        targets = np.array(values.T, np.float64, order="C", ndmin=2)
    except (TypeError, ValueError) as error:
        raise DataError(f"y must hold numbers: {error}") from None
    if not np.isfinite(targets).all():
        raise DataError("Input y contains NaN or infinity. A target must be a finite number.")
    return targets


def binary(targets: Any) -> np.ndarray:
    if not np.isin(targets, (0, 1)).all():
        raise DataError("A y of several columns is multi-label, so each cell must be 0 or 1.")
    return np.asarray(targets)


def first_labels(values: np.ndarray, rules: Schema) -> tuple[Labels, Schema, dict[str, Any]]:
    """The classes of a new model, the rules with what they say of them, and each one's value."""
    distinct, codes = _distinct(values)
    written = Counter(dict(zip(map(str, distinct), np.bincount(codes).tolist(), strict=True)))
    numeric = all(isinstance(value, Real | np.bool_) for value in distinct)
    rules = replace(rules, task="classify", numeric_labels=numeric, **class_rules(written, rules))
    originals: dict[str, Any] = {}
    found = labels(values, originals, rules)
    if not numeric:  # so that the text "1.0" comes back as it was
        spelled = {name: str(value) for name, value in originals.items() if str(value) != name}
        rules = replace(rules, spellings=spelled | rules.spellings)
    return found, rules, originals


def labels(values: np.ndarray, originals: dict[str, Any], schema: Schema) -> Labels:
    """Classes, named as a file's cells would be. `originals` learns each name's value."""
    distinct, codes = _distinct(values)
    [target], meanings = schema.targets, Meanings(Notation(), schema)
    names = [meanings.label(target, str(value)) for value in distinct]
    if "" in names:
        raise DataError(_MISSING)
    if schema.case == "auto":
        refuse_clashes(target, names, originals)
    if len(set(names)) < len(names) and schema.case != "fold" and target not in schema.flags:
        alike = [
            value for value, name in zip(distinct, names, strict=True) if names.count(name) > 1
        ]
        raise DataError(f"The labels {alike[0]!r} and {alike[1]!r} would be one class. Rename one.")
    for name, value in zip(names, distinct, strict=True):
        usual = schema.spellings.get(name, value) if isinstance(value, str) else value
        originals.setdefault(name, usual)
    return Labels.of(names, codes)


def _distinct(values: np.ndarray) -> tuple[list[Any], np.ndarray]:
    if values.dtype.kind == "O" or len(values) < 16:
        places: dict[Any, int] = {}
        codes = np.array(
            [places.setdefault(value, len(places)) for value in values.tolist()], np.intp
        )
        distinct = list(places)
    else:
        unique = np.unique(values)
        distinct, codes = unique.tolist(), np.searchsorted(unique, values)
    if any(map(is_missing, distinct)):
        raise DataError(_MISSING)
    if any(isinstance(value, float) and not value.is_integer() for value in distinct):
        raise DataError("Unknown label type: continuous. For such a y, use a regressor.")
    return distinct, codes


def originals_of(classes: list[str], schema: Schema) -> dict[str, Any]:
    """A stored model's classes as booleans, numbers or text."""
    words = {label: schema.spellings.get(label, label).lower() for label in classes}
    if schema.numeric_labels and set(words.values()) <= set(BOOLEANS):
        return {label: word == "true" for label, word in words.items()}
    for kind in (int, float) if schema.numeric_labels else ():
        with suppress(ValueError):
            return {label: kind(label) for label in classes}
    return {label: schema.spellings.get(label, label) for label in classes}
