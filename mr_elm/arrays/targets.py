"""An estimator's y ↔ the model's targets."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from mr_elm.arrays.features import is_missing
from mr_elm.elm.rows import Labels
from mr_elm.errors import DataError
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
    try:
        targets = np.array(values_of(y).T, np.float64, order="C", ndmin=2)
    except (TypeError, ValueError) as error:
        raise DataError(f"y must hold numbers: {error}") from None
    if not np.isfinite(targets).all():
        raise DataError("Input y contains NaN or infinity. A target must be a finite number.")
    return targets


def binary(targets: Any) -> np.ndarray:
    if not np.isin(targets, (0, 1)).all():
        raise DataError("A y of several columns is multi-label, so each cell must be 0 or 1.")
    return np.asarray(targets)


def labels(values: np.ndarray) -> Labels:
    """Classes under the names that a file's cells would have."""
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
    return Labels.of(names, codes)


def label_facts(values: np.ndarray) -> dict[str, Any]:
    """What a schema keeps, so that classes come back in the type and spelling that they had."""
    distinct = set(values[:10_000].tolist())
    spelled = {
        str(value).lower(): str(value) for value in distinct if str(value).lower() in BOOLEANS
    }
    return {"numeric_labels": not any(isinstance(v, str) for v in distinct), "spellings": spelled}


@lru_cache(maxsize=16)
def typed(
    classes: tuple[str, ...], numeric: bool, spellings: tuple[tuple[str, str], ...]
) -> np.ndarray:
    """The classes as booleans, numbers or text."""
    if numeric and set(classes) <= set(BOOLEANS):
        return np.array([label == "true" for label in classes])
    for kind in (int, float) if numeric else ():
        with suppress(ValueError):
            return np.array([kind(label) for label in classes])
    return np.array([dict(spellings).get(label, label) for label in classes])
