"""`sample_weight` and `class_weight` → the weights of rows and of classes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mr_elm.elm import weights
from mr_elm.elm.rows import Labels
from mr_elm.elm.schema import Schema
from mr_elm.errors import DataError, UsageError
from mr_elm.estimators import given_y
from mr_elm.estimators.learner import Batch
from mr_elm.tables.match import listing, positional


def of_rows(sample_weight: Any, height: int) -> np.ndarray | None:
    """None if every row weighs 1. One number stands for all the rows."""
    if sample_weight is None:
        return None
    values = _legal(sample_weight, "sample_weight")
    if values.shape not in ((), (height,)):
        raise DataError(f"X has {height:,} rows, but sample_weight has the shape {values.shape}.")
    return None if (values == 1).all() else np.broadcast_to(values, height).copy()


def with_weight_column(schema: Schema) -> Schema:
    """A saved model reads the weights from a last column, which is named as its others are."""
    count = len(schema.columns)
    name = positional(count + 1)[-1] if schema.columns == positional(count) else "sample_weight"
    while name in schema.columns:
        name += "_"
    return schema.with_weight(name)


def with_class_weights(rules: Schema, class_weight: Any, batch: Batch, whole: bool) -> Schema:
    """`whole` says that the batch is all the rows, and not the first of several chunks."""
    labels = batch.targets
    if class_weight is None:
        return rules
    if not isinstance(labels, Labels):
        raise UsageError("class_weight needs a y of one column. Use sample_weight instead.")
    if isinstance(class_weight, Mapping):
        factors = _by_label(class_weight, rules)
        stray = factors.keys() - set(labels.names)
        if whole and stray and set(labels.names) - factors.keys():
            raise UsageError(f"class_weight names {listing(sorted(stray))}, which y does not have.")
        return replace(rules, class_weights=factors)
    if not (isinstance(class_weight, str) and class_weight == "balanced"):
        raise UsageError(f'class_weight must be a dict, "balanced" or None, not {class_weight!r}')
    if not whole:
        raise UsageError(
            'class_weight="balanced" needs all the rows, and a first chunk may have few. Call fit '
            "first, or give a dict, such as scikit-learn's compute_class_weight makes."
        )
    totals = np.bincount(labels.codes, batch.weights, len(labels.names)).tolist()
    present = {name: total for name, total in zip(labels.names, totals, strict=True) if total}
    even = sum(totals) / max(len(present), 1)
    return replace(rules, class_weights={name: even / total for name, total in present.items()})


def _by_label(class_weight: Mapping[Any, Any], rules: Schema) -> dict[str, float]:
    labels = given_y.labels(np.fromiter(class_weight, object), {}, rules)
    factors = _legal(list(class_weight.values()), "class_weight").tolist()
    return {labels.names[code]: factor for code, factor in zip(labels.codes, factors, strict=True)}


def _legal(given: Any, name: str) -> np.ndarray:
    try:
        values = np.ma.filled(np.asanyarray(given).astype(np.float64), np.nan)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must hold numbers: {error}") from None
    if len(wrong := values[~weights.are_legal(values)]):
        raise DataError(f"{name} has {wrong[0]:g}, but each weight must be {weights.RULE}.")
    return weights.rounded(values)
