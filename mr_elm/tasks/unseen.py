"""Count categories that the model has not met: a new spelling of an old one would be one.

The counts add up to the same totals and examples however the input is split.
"""

from collections import Counter

import numpy as np

from mr_elm.elm import unnamed
from mr_elm.elm.rows import Rows
from mr_elm.elm.solve import Solution
from mr_elm.elm.spec import Spec
from mr_elm.tables.faults import EXAMPLES, quote

CELLS = "unseen cells "  # and the place of the column among the spec's categories
EXAMPLE = "unseen example "  # and that place, and the value
SHOWN = 3  # values of a column: the first in alphabetical order


class Unseen:
    """One mapper's share."""

    def __init__(self, spec: Spec, solution: Solution | None, counts: Counter[str]) -> None:
        self._categories, self._counts = spec.encoding.categories, counts
        self._learned = set(solution.unnamed.tolist()) if solution else set()
        self._first: list[list[str]] = [[] for _ in self._categories]

    def count(self, rows: Rows) -> None:
        for place, category in enumerate(self._categories):
            column = rows.categories[place]
            values = unnamed.values_in(column, category)
            if new := {v for v in values if unnamed.bucket(place, v) not in self._learned}:
                is_new = np.array([name in new for name in column.names])
                self._counts[f"{CELLS}{place}"] += int(is_new[column.codes].sum())
                self._first[place] = sorted(new.union(self._first[place]))[: SHOWN + 1]
                for value in self._first[place]:
                    self._counts[f"{EXAMPLE}{place} {value[:100]}"] = 1


def warning(spec: Spec, counts: Counter[str]) -> str:
    """Empty if there were none."""
    columns = []
    for place, category in enumerate(spec.encoding.categories):
        if cells := counts[f"{CELLS}{place}"]:
            prefix = f"{EXAMPLE}{place} "
            values = sorted(key.removeprefix(prefix) for key in counts if key.startswith(prefix))
            shown = ", ".join(map(quote, values[:SHOWN])) or "some"
            more = " and others" if values[SHOWN:] else ""
            columns.append((-cells, f"{shown}{more} in {quote(category.name)} ({cells:,})"))
    listed = "; ".join(text for _, text in sorted(columns)[:EXAMPLES])
    return f"Categories that the first training sample did not have: {listed}." if listed else ""
