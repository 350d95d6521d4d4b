"""The rows that a model holds, as new rows are compared with them."""

from statistics import NormalDist
from weakref import WeakKeyDictionary

import numpy as np

from mr_elm.elm.encoding import KNOWN_VALUES
from mr_elm.elm.rows import Labels, Rows
from mr_elm.elm.solve import Solution
from mr_elm.elm.spec import Spec
from mr_elm.elm.watch import profiles
from mr_elm.elm.watch.histograms import Histograms
from mr_elm.elm.watch.profiles import EMPTY, MOST_COLUMNS, STRANGE

OUTGROWN = 1 / 3  # of the rows held
TIMES = ("weekday", "time", "day", "season", "trend")  # the numbers that a date gives
FURTHEST = 20  # columns whose distance is told


class Reference:
    """The arrays have an entry for each column of a profile."""

    def __init__(self, spec: Spec, profile: np.ndarray, solution: Solution | None = None) -> None:
        """The solution tells of the targets, if there is no profile."""
        schema, features = spec.schema, profiles.column_names(spec)
        self.profile, self.counted = profile, bool(len(profile))
        self.held = Histograms(profile if self.counted else _presumed(spec, solution))
        self.rows = max(self.held.rows[0] * profiles.rows_for_one(spec), 1)
        self.names = [schema.source(name) for name in features]

        def among(names: set[str]) -> np.ndarray:
            return np.array([name in names for name in features])

        self.is_input = ~among(set(schema.targets))
        self.is_number = among(set(schema.numbers)) | (~self.is_input & (schema.task == "regress"))
        self._is_time = among({name for name, (_, part) in schema.derived.items() if part in TIMES})
        self.constant = among({n.name for n in spec.encoding.numbers if n.scale == 0})
        self.constant &= ~self._is_time
        self.has_units = self.is_number & ~self._is_time & ~(self.constant & (self.held.bins <= 2))
        categories = spec.encoding.categories
        self._endless = among({c.name for c in categories if c.size > KNOWN_VALUES})

    def furthest(self, profile: np.ndarray) -> dict[str, float]:
        """The columns that have moved furthest, each with a distance from 0 to 1.

        For numbers it is the largest gap between the two cumulative distributions. For categories
        it is the share of rows that would have to change.
        """
        if not self.counted:
            return {}
        held, new = (counts[:, : EMPTY + 1] for counts in (self.held.counts, profile))
        gaps = _shares(new) - _shares(held)
        ordered, unordered = np.abs(gaps.cumsum(axis=1)).max(axis=1), np.abs(gaps).sum(axis=1) / 2
        distances = self._by_column(np.where(self.is_number, ordered, unordered), ~self._is_time)
        return dict(list(distances.items())[:FURTHEST])

    def outgrown(self) -> dict[str, float]:
        """The columns in which many rows held have values that the layer was not shaped for, each
        with the share of those rows. A column of very many categories always had some."""
        shares = self.held.counts[:, STRANGE] / np.maximum(self.held.rows, 1)
        return self._by_column(shares, (shares >= OUTGROWN) & ~self._endless & ~self._is_time)

    def _by_column(self, values: np.ndarray, wanted: np.ndarray) -> dict[str, float]:
        """A column that gives several numbers has the largest of their values."""
        found: dict[str, float] = {}
        for i in np.argsort(-values, kind="stable"):
            if wanted[i]:
                found.setdefault(self.names[i], round(float(values[i]), 3))
        return found


_latest: WeakKeyDictionary[Spec, Reference] = WeakKeyDictionary()


def reference_for(spec: Spec, profile: np.ndarray) -> Reference:
    """Making one takes longer than predicting a small batch, so each spec's latest is kept."""
    found = _latest.get(spec)
    if found is None or not np.array_equal(found.profile, profile):
        found = _latest[spec] = Reference(spec, profile)
    return found


def _shares(counts: np.ndarray) -> np.ndarray:
    return np.asarray(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))


def _presumed(spec: Spec, solution: Solution | None) -> np.ndarray:
    """A profile for a model that has none: normal numbers with the spec's centres and scales.

    A column that had an empty cell in the sample is taken to be mostly empty.
    """
    encoding = spec.encoding
    bell = np.array([NormalDist().inv_cdf((i + 0.5) / 100) for i in range(100)])
    centres, scales = encoding.centres_and_scales
    with np.errstate(over="ignore"):
        numbers = centres + scales * bell
    labels = Labels(["any"], np.zeros(len(bell), np.intp))
    counts = profiles.profile(spec, Rows(numbers, [labels] * len(encoding.categories)))
    if solution and spec.schema.task == "regress":
        with np.errstate(over="ignore"):
            targets = solution.offsets[:, None] + solution.scales[:, None] * bell
        counts[-len(targets) :] = profiles.sizes(targets)
    gaps = [number.flagged for number in encoding.numbers[:MOST_COLUMNS]]
    gaps += ["" in category.known for category in encoding.categories[:MOST_COLUMNS]]
    counts[np.flatnonzero(gaps), EMPTY] = 2 * len(bell)
    counts[:, STRANGE] = 0
    return counts
