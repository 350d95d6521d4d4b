"""An estimator's y ↔ the model's targets."""

from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from mr_elm.elm.rows import Labels
from mr_elm.elm.spec import Schema
from mr_elm.errors import DataError
from mr_elm.tables.frames import is_missing
from mr_elm.tables.read.parquet import as_printed
from mr_elm.tables.words import BOOLEANS, read_label


def values_of(y: Any) -> np.ndarray:
    if y is None:
        raise DataError("This estimator requires y to be passed, but the target y is None.")
    values = np.asarray(y.toarray() if hasattr(y, "toarray") else y)
    if values.ndim not in (1, 2) or values.dtype.kind == "c":
        raise DataError("y must be a vector or a matrix. Complex data not supported.")
    return values


def reals(y: Any) -> np.ndarray:
    """(targets, n) finite numbers, in memory of their own."""
    values = values_of(y)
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


def labels(values: np.ndarray, originals: dict[str, Any]) -> Labels:
    """Classes, named as a file's cells would be. `originals` learns each name's value."""
    if values.dtype.kind == "O" or len(values) < 16:
        places: dict[Any, int] = {}
        codes = np.array(
            [places.setdefault(value, len(places)) for value in values.tolist()], np.intp
        )
        distinct = list(places)
    else:
        unique = np.unique(values)
        distinct, codes = unique.tolist(), np.searchsorted(unique, values)
    names = [read_label(str(value)) for value in distinct]
    if "" in names or any(map(is_missing, distinct)):
        raise DataError("Input y contains NaN or a missing label. Every row needs a class.")
    if any(isinstance(value, float) and not value.is_integer() for value in distinct):
        raise DataError("Unknown label type: continuous. For such a y, use a regressor.")
    if len(set(names)) < len(names):
        alike = [
            value for value, name in zip(distinct, names, strict=True) if names.count(name) > 1
        ]
        raise DataError(f"The labels {alike[0]!r} and {alike[1]!r} would be one class. Rename one.")
    for name, value in zip(names, distinct, strict=True):
        originals.setdefault(name, value)
    return Labels(names, codes)


def label_facts(originals: dict[str, Any]) -> dict[str, Any]:
    """What a schema keeps, so that classes come back in the type and spelling that they had."""
    numeric = all(isinstance(value, Real) for value in originals.values())
    spelled = {
        n: str(v) for n, v in originals.items() if n in BOOLEANS or (not numeric and str(v) != n)
    }
    return {"numeric_labels": numeric, "spellings": spelled}


def originals_of(classes: list[str], schema: Schema) -> dict[str, Any]:
    """A stored model's classes as booleans, numbers or text."""
    if schema.numeric_labels and set(classes) <= set(BOOLEANS):
        return {label: label == "true" for label in classes}
    for kind in (int, float) if schema.numeric_labels else ():
        with suppress(ValueError):
            return {label: kind(label) for label in classes}
    return {label: schema.spellings.get(label, label) for label in classes}
