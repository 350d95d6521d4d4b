"""Decide from the sample of the targets whether to classify, label or regress."""

from dataclasses import replace

import numpy as np
import polars as pl

from mr_elm import limits
from mr_elm.elm.schema import Schema
from mr_elm.errors import DataError
from mr_elm.tables.classes import FEW
from mr_elm.tables.detect.column import Column
from mr_elm.tables.detect.derived import is_duration
from mr_elm.tables.detect.kinds import refuse_dressed_numbers, truths_only
from mr_elm.tables.detect.spelling import DIGITS, class_rules, scale
from mr_elm.tables.faults import quote


def with_task(rules: Schema, targets: list[Column], task: str | None) -> Schema:
    """The rules, with all that a schema says of its targets. `task` is the user's, if any."""
    if len(targets) > limits.TARGETS:
        raise DataError(
            f"There are {len(targets):,} targets, past the limit of {limits.TARGETS:,}."
        )
    if len(targets) > 1 or task == "regress" or (not task and _is_amount(targets[0])):
        return _with_numbers(rules, targets, task)
    [column] = targets
    facts = class_rules(column.written, rules, column.sample[0].layout.label_decimal)
    if not task and not truths_only(column):
        _refuse_unless_classes(column)
    names = [name for name in column.labels.names if name]
    numeric = len(column.numbers) > 0 and not len(column.words)
    if numeric and rules.case == "keep" and not column.is_whole:  # 3.1 and 3.10 are two classes
        numeric = len(column.distinct) == len(names)
    return replace(
        rules, task="classify", numeric_labels=numeric, guessed=numeric and not task, **facts
    )


def _is_amount(column: Column) -> bool:
    if column.is_numeric:
        return not (column.is_whole and len(column.distinct) <= FEW)
    typed = column.parts[0].dtype == pl.Duration
    return is_duration(column) and (typed or len(column.labels.names) > FEW)


def _with_numbers(rules: Schema, targets: list[Column], task: str | None) -> Schema:
    flags, derived = {}, {}
    for column in targets:
        if np.isin(column.distinct, (0, 1)).all() and (column.is_numeric or truths_only(column)):
            flags[column.name] = DIGITS
        elif is_duration(column):
            derived[column.name] = [column.name, "seconds"]
        elif not column.is_numeric:
            refuse_dressed_numbers(column)
            raise DataError(
                f"{column.first_word()} is not a number. Regression needs numbers, and several "
                "targets must be numbers or 0/1 labels. Name one --target to classify."
            )
    labels = task == "classify" or (not task and len(flags) == len(targets))
    scales = {column.name: size for column in targets if (size := scale(column))}
    task = "multilabel" if labels else "regress"
    return replace(rules, task=task, flags=flags, derived=derived, scales=scales)


def _refuse_unless_classes(column: Column) -> None:
    if column.is_numeric:
        if len(column.words):
            raise DataError(
                f"{column.first_word()} is a word, but the other labels are numbers. Mend it, or "
                "pass --task classify if it is a class, or --null if it means missing."
            )
        return
    refuse_dressed_numbers(column)
    if len(column.distinct) > FEW and len(column.numbers) > len(column.words):
        raise DataError(
            f"{column.first_word()} is a word, but most of the target is numbers. Mend it, or pass "
            "--task classify if they are all classes."
        )
    if (count := len(column.labels.names)) > max(FEW, 0.6 * len(column.labels.codes)):
        raise DataError(
            f"The target {quote(column.name)} has {count:,} values in {len(column.labels.codes):,} "
            "rows, as a name or free text would. Name another --target, or pass --task classify."
        )
