"""What a job gives back, on any runner."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from mr_elm.elm.sums import Sums
from mr_elm.elm.tally import Tally
from mr_elm.elm.watch import drift
from mr_elm.errors import log, plural
from mr_elm.tables.faults import BadRows
from mr_elm.tasks import unseen
from mr_elm.tasks.job import Job
from mr_elm.tasks.scores import Scores

STREAMED = "streamed "  # and the number of a source that Hadoop itself read for a task


@dataclass
class Findings:
    """What a job noticed about its input.

    `counts` has the good rows of each kind, such as "insert"; all the rows of that kind under
    "marked insert"; and cells that deserve a warning. `profiles` describes the rows that are
    "added" to a model, "removed" from it (either perhaps "by correction") or "predicted" by it.
    """

    counts: Counter[str] = field(default_factory=Counter)
    bad: BadRows = field(default_factory=BadRows)
    profiles: dict[str, np.ndarray] = field(default_factory=dict)

    def __iadd__(self, other: "Findings") -> Self:
        self.counts.update(other.counts)
        self.bad += other.bad
        for name, profile in other.profiles.items():
            self.add_profile(name, profile)
        return self

    def add_profile(self, name: str, profile: np.ndarray) -> None:
        self.profiles[name] = self.profiles.get(name, 0) + profile

    def review(self, job: Job) -> None:
        """Give the warnings. A task knows only its own bad rows, so their total is checked here."""
        counts, bad = self.counts, self.bad
        bad.check(job.max_bad_rows, job.inferred)
        if bad.count:
            log.warning("\n  ".join([f"Skipped {plural(bad.count, 'bad row')}:", *bad.lines()]))
        if (profile := self.profiles.get("predicted")) is not None:
            assert job.solution
            if warning := drift.warning(job.spec, job.solution.profile, profile):
                log.warning(warning)
        if text := unseen.warning(job.spec, counts):
            log.warning(text)
        if clipped := counts["clipped"]:
            log.warning(f"Clipped {plural(clipped, 'cell')} far outside the sample's range.")
        if (empty := counts["empty"]) and counts["predict"]:
            log.warning(f"No prediction for {plural(empty, 'line')}: blank, or a repeated header.")


@dataclass
class Results:
    """A part that the job does not make is None."""

    findings: Findings = field(default_factory=Findings)
    sums: Sums | None = None
    fingerprints: Tally | None = None  # one tally, which the mappers of a process share
    scores: Scores = field(default_factory=Scores)

    def __iadd__(self, other: "Results") -> Self:
        self.findings += other.findings
        self.scores += other.scores
        if self.sums and other.sums:
            self.sums += other.sums
        return self
