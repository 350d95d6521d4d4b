"""Refuse classes that are probably a mistake: two spellings of one, or numbers that are amounts."""

import re
from collections.abc import Collection

from mr_elm.elm.schema import Schema
from mr_elm.errors import DataError
from mr_elm.tables.faults import quote
from mr_elm.tables.words import fold

FEW = 20  # a target with at most this many distinct whole numbers is taken for classes


def refuse_clashes(column: str, arriving: Collection[str], held: Collection[str] = ()) -> None:
    """`held` are the classes that the model has already."""
    new = sorted({name for name in arriving if name not in held})
    seen = {fold(name): name for name in held} if new else {}
    for name in new:
        if (other := seen.setdefault(fold(name), name)) != name:
            remedy = "Pass --case fold if they are one, or --case keep if they are two."
            if held and other not in held:
                remedy = "Spell them alike if they are one, or pass --case keep if they are two."
            raise DataError(
                f"Column {quote(column)} has both {quote(other)} and {quote(name)}, which could be "
                f"one value or two. {remedy}"
            )


def check_classes(
    schema: Schema, arriving: Collection[str], held: Collection[str], case: str | None
) -> None:
    """Judge the classes of all the rows, where training judged only those of its sample."""
    if schema.case == "auto" and case != "keep":
        refuse_clashes(schema.targets[0], arriving, held)
    new = sorted(set(arriving).difference(held))
    if not (schema.guessed and new):
        return
    if stray := [name for name in new if not re.fullmatch(r"-?\d+", name)]:
        evidence = f"it also has {quote(stray[0])}"
    elif (count := len(new) + len(held)) > FEW:
        evidence = f"it has {count:,} in all"
    else:
        return
    raise DataError(
        f"The target {quote(schema.targets[0])} was taken for classes, because its first sample "
        f"had only a few whole numbers. But {evidence}. Mend the rows, or train or refresh, saying "
        "what the target is, with --task regress or --task classify."
    )
