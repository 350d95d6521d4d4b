"""What an update notices: how well its new rows were predicted, and whether they look broken."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mr_elm.elm.watch import drift, profiles
from mr_elm.elm.watch.drift import Fault
from mr_elm.elm.watch.profiles import column_names
from mr_elm.elm.watch.reference import Reference
from mr_elm.model import Model
from mr_elm.report import measures
from mr_elm.store.manifest import Manifest
from mr_elm.tasks.job import Job
from mr_elm.tasks.results import Results

LOST_SHARE = 0.1  # of the rows gained: if fewer are lost, the others were only rewritten
WEIGHT_SHIFT = 30  # new rows that weigh this many times more or less than usual get a warning


class Watch:
    """A delta's results, beside the model as it was before."""

    def __init__(self, before: Model, job: Job, results: Results) -> None:
        self._spec, self._results = before.spec, results
        self._reference, self._new = None, None
        # A delta for other columns is refused later, since it is for another spec.
        if before.rows and column_names(before.spec) == column_names(job.spec):
            self._reference = Reference(before.spec, before.solution.profile, before.solution)
            self._new = _new_rows(before, job, results)
        found = results.findings.profiles
        self._faults = self._new_faults(self._new, found.get("removed"))
        gross = [fault for fault in self._faults if fault.gross]
        # The user has given each value in a file of corrections, so those are never refused.
        self._faults += self._new_faults(
            found.get("added by correction"), found.get("removed by correction")
        )
        self._broken = {fault.column: fault.kind for fault in gross}
        accepted = self._broken if job.accept_drift else before.manifest.broken
        self._refused = [fault for fault in gross if accepted.get(fault.column) != fault.kind]

    @property
    def objection(self) -> str:
        """Why the delta is refused, or "". Breakage that was accepted may go on."""
        if not self._refused:
            return ""
        return (
            f"{drift.listed('The new rows look broken, so the model is unchanged', self._refused)}"
            "\nMend the rows. If the change is real, run refresh to shape the model for it, or "
            "pass --accept-drift to learn the rows as they are."
        )

    @property
    def fields(self) -> dict[str, Any]:
        """What the manifest keeps. It holds no cell's text."""
        if self._new is None or not self._reference:
            return {}
        scores, spec = self._results.scores, self._spec
        return {
            "incoming": measures.brief(measures.of(scores, spec)) if scores.weight else None,
            "drift": self._reference.furthest(self._new),
            "broken": self._broken,
        }

    def warnings(self, after: Manifest) -> Iterator[str]:
        if self._faults:
            yield drift.listed("Learned rows that differ from those held", self._faults)
        schema, scores = self._spec.schema, self._results.scores
        if schema.weight and scores.weight and not schema.class_weights:
            new, usual = scores.usual_weight, schema.usual_weight
            if not usual / WEIGHT_SHIFT < new < usual * WEIGHT_SHIFT:
                yield (
                    f"The new rows' weights in {schema.weight!r} are near {new:.3g}, where the "
                    f"model's first rows had {usual:.3g}. If their units have changed, roll back."
                )
        if after.stale:
            yield f"The hidden layer has grown stale: {after.stale}. Run refresh to shape it again."

    def _new_faults(self, new: np.ndarray | None, old: np.ndarray | None) -> list[Fault]:
        """Rows that are corrected or rewritten may be unusual ones that were so already."""
        if new is None or not self._reference:
            return []
        usual = [] if old is None else [fault[:2] for fault in drift.faults(self._reference, old)]
        return [fault for fault in drift.faults(self._reference, new) if fault[:2] not in usual]


def _new_rows(before: Model, job: Job, results: Results) -> np.ndarray | None:
    """Their profile. A sync reads rewritten rows on both sides, where they would hide the new."""
    added, removed = map(results.findings.profiles.get, ("added", "removed"))
    if added is None or not job.step or not results.sums:
        return added
    now, then = added, removed
    if job.step["whole"]:
        now, then = profiles.held(results.sums.side), before.solution.profile
    if then is not None and then.shape == now.shape and len(now):
        gained = (now - then)[:, : profiles.EMPTY + 1]
        if (-gained.clip(max=0).sum(axis=1) < LOST_SHARE * gained.sum(axis=1)).all():
            return np.asarray(np.maximum(now - then, 0))
    return added
