"""Find the columns in which new rows differ grossly from the rows held.

Breakage is a change that tables do not make by themselves. Each rule therefore asks for a large
change in many of the new rows, and excuses what calendars, counters and seasons do.
docs/quality.md states the rules for users.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mr_elm.elm.spec import Spec
from mr_elm.elm.watch.histograms import Histograms
from mr_elm.elm.watch.profiles import STRANGE, UNREACHED
from mr_elm.elm.watch.reference import Reference, reference_for

FEWEST, ENOUGH, MANY = 5, 20, 200  # values: to judge a column at all, by its bulk, by its shape
MOSTLY = 0.9
GROSS = 7.0  # times the median size: other units
AGREEMENT = 6.0  # other units move small and large values by one factor, to within this
FAR = 30.0  # times the 99th percentile
FAR_PART, FAR_FEW = 0.15, 0.02  # shares of the rows that are so far: a part in other units; typos
SLIGHT, SCATTER = 1.45, 0.15  # a factor such as that from miles to kilometres, and its unevenness
DECILES = np.arange(1, 10) / 10
CALENDAR = 448  # whole numbers up to this bin's edge may be days, weeks or months
CLOCK = 64  # and those up to this may be hours or minutes, which start again from zero
VARIED = 32  # bins that a column fills if its values differ from row to row, not from day to day
LISTED = 12  # faults in a message

# What follows a column's name. The first that applies is told.
GROSS_CAUSES = {
    "empty": "has gone empty in {empty:.0%} of the rows",
    "zero": "is 0 in every row",
    "negative": "is negative in every row, which it never was before",
    "larger": "is much larger than before, as if in other units: {sizes}",
    "smaller": "is much smaller than before, as if in other units: {sizes}",
    "far": "has {far:,} values far above the usual largest, {largest}, as if in other units",
    "woken": "was constant or empty when the model was shaped, so only refresh can learn it",
}
DOUBTFUL_CAUSES = {
    "emptier": "is empty in {empty:.0%} of the rows, against {was_empty:.0%} before",
    "outliers": "has {far:,} values far above the usual largest, {largest}",
    "scaled": "has kept its shape but changed its size, perhaps with its units: {sizes}",
    "strange": "has values unlike those that the model was shaped for in {strange:.0%} of the rows",
}


class Fault(NamedTuple):
    column: str
    kind: str
    cause: str

    @property
    def gross(self) -> bool:
        """A gross fault stops an update. Any other is only a warning."""
        return self.kind in GROSS_CAUSES


def faults(reference: Reference, profile: np.ndarray) -> list[Fault]:
    """At most one for each column of the table."""
    rules = _Rules(reference, Histograms(profile))
    found: dict[str, Fault] = {}
    for kind, broken in rules.verdicts():
        for i in np.flatnonzero(broken).tolist():
            name, cause = reference.names[i], (GROSS_CAUSES | DOUBTFUL_CAUSES)[kind]
            found.setdefault(name, Fault(name, kind, cause.format(**rules.figures(i))))
    return list(found.values())


def warning(spec: Spec, held: np.ndarray, profile: np.ndarray) -> str:
    """What to tell someone whose rows are used whatever their faults, or "" if they have none."""
    found = faults(reference_for(spec, held), profile)
    return listed("These rows differ from those that the model holds", found) if found else ""


def listed(heading: str, found: list[Fault]) -> str:
    lines = [f"column {fault.column!r} {fault.cause}" for fault in found[:LISTED]]
    if len(found) > LISTED:
        lines.append(f"and {len(found) - LISTED:,} more")
    return "\n  ".join([f"{heading}:", *lines])


class _Rules:
    """Each rule gives a truth value for each column."""

    def __init__(self, reference: Reference, new: Histograms) -> None:
        self.reference, self.held, self.new = reference, reference.held, new
        self.factors = new.typical / self.held.typical
        self.far = new.above(np.maximum(FAR * self.held.usual_most, 2 * self.held.most))
        self.measured = reference.has_units & (self.held.nonzero >= ENOUGH / 2)
        self.measured &= ~self._counts_on()

    def verdicts(self) -> Iterator[tuple[str, np.ndarray]]:
        held, new, factors = self.held, self.new, self.factors
        never_empty = (held.empty == 0) & (new.empty == 1) & (new.rows >= FEWEST)
        mostly_empty = (held.empty <= 0.5) & (new.empty >= MOSTLY) & (new.rows >= ENOUGH)
        yield "empty", (held.rows >= ENOUGH) & (never_empty | mostly_empty)
        yield "zero", self._stuck_at_zero()
        yield "negative", self._turned_negative()
        apart = (new.nonzero >= FEWEST) & ((new.least > held.most) | (new.most < held.least))
        sized = self.measured & (apart | (new.nonzero >= ENOUGH))
        yield "larger", sized & _gross(factors)
        yield "smaller", sized & _gross(1 / factors) & ~self._falls_by_itself()
        far = self.far * (self.measured & (held.zero < 0.75))
        yield "far", far >= np.maximum(FAR_PART * new.filled, ENOUGH)
        unreached = new.counts[:, UNREACHED] >= np.maximum(new.counts[:, STRANGE] / 4, FEWEST)
        yield "woken", self.reference.constant & unreached & (new.bins > 2)
        yield "emptier", (new.rows >= MANY) & (held.rows >= ENOUGH) & (new.empty > held.empty + 0.4)
        yield "outliers", far >= np.maximum(FAR_FEW * new.filled, FEWEST)
        yield "scaled", self._scaled()
        yield "strange", self._strange()

    def figures(self, i: int) -> dict[str, object]:
        held, new = self.held, self.new
        return {
            "empty": new.empty[i],
            "was_empty": held.empty[i],
            "strange": new.strange[i],
            "far": self.far[i],
            "largest": _rough(self.held.usual_most[i]),
            "sizes": f"typically {_rough(new.typical[1, i])}, against {_rough(held.typical[1, i])}",
        }

    def _counts_on(self) -> np.ndarray:
        """A counter starts where the rows held end, and has grown no faster than the rows."""
        held, new = self.held, self.new
        follows = (new.least >= 0.8 * held.typical[2]) & (new.least <= 2 * held.most)
        return np.asarray(follows & (self.factors[1] <= 4 * (1 + new.rows / self.reference.rows)))

    def _stuck_at_zero(self) -> np.ndarray:
        held, new = self.held, self.new
        seldom = (held.zero == 0) | ((held.zero < 0.1) & (held.bins >= VARIED))
        stuck = self.measured & self.reference.counted & (new.filled >= ENOUGH) & (new.zero == 1)
        return np.asarray(stuck & seldom & ~held.counts_up_to(CLOCK))

    def _turned_negative(self) -> np.ndarray:
        """The sign has flipped, or a code such as −999 stands for a missing value. A temperature
        that has just fallen below zero is small, and is not one value throughout."""
        held, new = self.held, self.new
        turned = (held.negative == 0) & (new.negative == 1) & (new.filled >= ENOUGH)
        is_code = (new.bins == 1) & (new.least > 0.9) & (held.least > 0.9) & (held.bins > 2)
        return np.asarray(self.measured & turned & ((self.factors[1] > 0.75) | is_code))

    def _falls_by_itself(self) -> np.ndarray:
        held, new, factor = self.held, self.new, self.factors[1]
        starts_again = held.counts_up_to(CALENDAR) & new.counts_up_to(CLOCK) & (new.zero < 0.5)
        # A column that comes near zero, such as a temperature or rainfall, may stay there a while.
        reaches_zero = (held.negative + new.negative + held.zero > 0) & (factor > 1 / FAR)
        one_value = (new.bins == 1) & (held.typical[2] > 2 * held.typical[0])  # such as a day's
        uncertain = (not self.reference.counted) & (factor > 1 / FAR)
        return np.asarray(starts_again | reaches_zero | one_value | uncertain)

    def _scaled(self) -> np.ndarray:
        held, new, factors = self.held, self.new, self.factors
        shapely = (np.minimum(held.nonzero, new.nonzero) >= MANY) & ~held.counts_up_to(CALENDAR)
        shapely &= self.reference.counted & (held.typical[2] > 3 * held.typical[0])
        shapely &= self.measured & self.reference.is_input & (np.abs(np.log(factors[1])) > SCATTER)
        if not shapely.any():
            return np.asarray(shapely)
        logs = np.log([new.quantile(share) / held.quantile(share) for share in DECILES])
        moved = np.abs(logs.mean(axis=0)) >= np.log(SLIGHT)
        return np.asarray(shapely & moved & (logs.std(axis=0) <= SCATTER))

    def _strange(self) -> np.ndarray:
        """One or two new categories are ordinary, and so is a new month."""
        held, new = self.held, self.new
        numbers = self.measured & ~new.counts_up_to(CLOCK)
        categories = ~self.reference.is_number & (new.bins > 2)
        strange = (new.strange >= MOSTLY) & (held.strange < 1 - MOSTLY) & (new.filled >= ENOUGH)
        return np.asarray(strange & (numbers | categories))


def _gross(factors: np.ndarray) -> np.ndarray:
    least, most = factors.min(axis=0), factors.max(axis=0)
    alike = (least >= GROSS / 2) & (factors[1] >= GROSS) & (most <= AGREEMENT * least)
    return np.asarray(alike | (least >= FAR))


def _rough(size: float) -> str:
    return f"{float(f'{size:.2g}'):,.12g}"
