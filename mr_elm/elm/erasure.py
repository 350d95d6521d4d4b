"""What a spec still says about rows that have left the model, and a spec that says less."""

from dataclasses import replace

import numpy as np

from mr_elm.elm.spec import Spec
from mr_elm.elm.sums import Sums


def shaping_rows(spec: Spec, sums: Sums) -> tuple[int, int] | None:
    """How many rows shaped the spec, and how many of them have left. Format 1 did not count."""
    if spec.shaping is None:
        return None
    copies = spec.shaping.counts
    return int(copies.sum()), int(np.maximum(copies - sums.side.get("shaping", 0), 0).sum())


def erased(spec: Spec, sums: Sums) -> Spec:
    """The spec without the category values and fingerprints that none of the rows has.

    Every place in the sums keeps its meaning, and these rows have the same sums under both specs.
    It is the very same object if there is nothing to erase.
    """
    if spec.shaping is None:
        return spec
    # An erased fingerprint repeats the one before it, where a search never finds it.
    keys = np.maximum.accumulate(spec.shaping.keys * (sums.side.get("shaping", 0) > 0))
    categories, top = [], 0
    for category in spec.encoding.categories:
        counts = sums.side.get("values", np.zeros(top + category.size))[top : top + category.size]
        named = zip(category.values + category.rare, counts.tolist(), strict=False)
        kept, slots = tuple(value if rows else None for value, rows in named), len(category.values)
        categories.append(replace(category, values=kept[:slots], rare=kept[slots:]))
        top += category.size
    encoding = replace(spec.encoding, categories=tuple(categories))
    if encoding == spec.encoding and np.array_equal(keys, spec.shaping.keys):
        return spec
    return replace(spec, encoding=encoding, shaping=spec.shaping._replace(keys=keys))


def fits(stored: Spec, spec: Spec, delta: Sums) -> bool:
    """Whether sums made under `spec` hold under `stored`, from which a prune may have erased."""
    if stored.format != spec.format or stored.digest == spec.digest:
        return stored.format == spec.format
    before, after = (_values(one) for one in (spec, stored))
    if len(before) != len(after) or replace(spec, encoding=stored.encoding).digest != stored.digest:
        return False
    counts = delta.side.get("values", np.zeros(len(after))).tolist()
    places = zip(before, after, counts, strict=True)
    same = spec.encoding.numbers == stored.encoding.numbers
    return same and all(old == new or (new is None and not rows) for old, new, rows in places)


def _values(spec: Spec) -> list[str | None]:
    """For each place in the side sum "values"."""
    return [value for c in spec.encoding.categories for value in (*c.values, *c.rare, None)]
