"""A model in memory: the frozen spec, the exact sums and the ledger."""

import operator
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from mr_elm.elm import threads
from mr_elm.elm.moments import class_order
from mr_elm.elm.network import Network, Ridge
from mr_elm.elm.rows import Index, Labels, Rows, regrouped
from mr_elm.elm.shaping.freeze import freeze, wanted_rows
from mr_elm.elm.solve import Solution, solve
from mr_elm.elm.spec import Schema, Spec
from mr_elm.elm.sums import Sums
from mr_elm.elm.tally import Counts, net
from mr_elm.elm.targets import check_class_count
from mr_elm.elm.threads import one_thread
from mr_elm.elm.watch import drift, profiles
from mr_elm.elm.weighted import as_weighted
from mr_elm.errors import MrElmError, WrongDeltaError
from mr_elm.jobs.mr_delta import SignedAlgorithm1
from mr_elm.tables.frames import Features
from mr_elm.tasks.arrays import slices, warn_of_drift
from mr_elm.tasks.job import Job

# A first chunk with fewer distinct rows than FEW says too little about the columns. The rows are
# then kept, and the spec is frozen again from the first 2, 4, 8, … of them, up to ENOUGH.
FEW, ENOUGH = 32, 256


class Batch(NamedTuple):
    """Labelled rows in memory."""

    features: Features
    targets: Labels | np.ndarray
    weights: np.ndarray | None = None

    def rows(self, schema: Schema, index: Index = slice(None)) -> Rows:
        rows, targets = self.features.rows(schema, index), self.targets
        if not (isinstance(index, slice) and index == slice(None)):
            targets = targets.take(index) if isinstance(targets, Labels) else targets[:, index]
        weights = None if self.weights is None else self.weights[index]
        return Rows(rows.numbers, rows.categories, targets, weights)


def sample_index(height: int, width: int) -> Index:
    """A small table whole, as `train` samples a small file; or else rows from all over it."""
    if height * width <= 2**20:
        return slice(None)
    return _some(height, min(height, 8192, max(2**22 // width, 512)))


def _some(height: int, count: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(height, count, replace=False))


@dataclass(eq=False)
class Learner:
    spec: Spec
    sums: Sums
    ledger: list[Counts] | None  # netted runs, largest first
    ridge: Ridge
    nodes: int
    early: tuple[Network, Rows] | None = None  # while the spec may be frozen again
    unsaved: Counter[str] = field(default_factory=Counter)  # rows, by "insert" and "expire"
    _solution: Solution | None = field(default=None, repr=False)

    @classmethod
    def start(cls, schema: Schema, batch: Batch, network: Network, ridge: Ridge) -> Self:
        features = batch.features
        index = sample_index(features.height, features.width)
        if network.kind != "random":
            wanted = wanted_rows(batch.rows(schema, slice(1)))
            index = slice(None) if features.height <= 2 * wanted else _some(features.height, wanted)
        spec = freeze(schema, batch.rows(schema, index), network)
        learner = cls(spec, Sums.zero(spec), [], ridge, spec.layer.size)
        sums, fingerprints = learner._sum(batch, 1)
        learner._apply(sums, fingerprints)
        if len(fingerprints.keys) < FEW and features.height < ENOUGH:
            learner.early = network, batch.rows(spec.schema)
        return learner

    @property
    def solution(self) -> Solution:
        if self._solution is None:
            if not self.settled().rows:
                raise MrElmError("The model holds no rows: all have been forgotten.")
            self._solution = solve(self.spec, self.sums, self.ridge, self.nodes)
        return self._solution

    @property
    def classes(self) -> list[str]:
        """In the solution's order, without solving."""
        if self._solution:
            return self._solution.classes
        return sorted(self.settled().class_counts, key=class_order)

    def settled(self) -> Sums:
        """The sums of every row so far."""
        return self.sums

    def with_schema(self, schema: Schema) -> Self:
        """A learner of the same rows, under a schema that has gained a weight."""
        sums = self.settled()
        sums = sums if sums.weighted else as_weighted(sums)
        state = self.ledger, self.ridge, self.nodes, self.early, self.unsaved
        return type(self)(replace(self.spec, schema=schema), sums, *state)

    def set_ridge(self, ridge: Ridge) -> None:
        self.ridge = ridge
        self._drop_solution()

    def add(self, batch: Batch) -> None:
        if not self.early and (height := batch.features.height) >= drift.FEWEST:
            rows = batch.rows(self.spec.schema, slice(0, height, height // profiles.GLANCE + 1))
            warn_of_drift(
                self.spec, profiles.held(self.sums.side), profiles.profile(self.spec, rows)
            )
        if not (self.early and self._refreeze(batch)):
            self._add(batch)
        self.unsaved["insert"] += batch.features.height

    def _add(self, batch: Batch) -> None:
        self._apply(*self._sum(batch, 1))

    def remove(self, batch: Batch) -> None:
        """Nothing changes unless the model holds every row."""
        self.settled()
        delta, fingerprints = self._sum(batch, -1)
        if self.ledger is not None:
            left = fingerprints.counts + sum(run.count_of(fingerprints.keys) for run in self.ledger)
            if wrong := -int(left[left < 0].sum()):
                raise WrongDeltaError(
                    f"{wrong:,} of the {batch.features.height:,} rows to forget are not held by "
                    "the model, which is unchanged. Forget rows exactly as they were learned, "
                    "with the same weights, and no more often."
                )
        elif not (self.sums + delta).is_possible():
            raise WrongDeltaError("The model does not hold these rows, and is unchanged.")
        self._apply(delta, fingerprints)
        self.unsaved["expire"] += batch.features.height
        self.early = None

    def _sum(self, batch: Batch, sign: int) -> tuple[Sums, Counts]:
        spec = self.spec

        def work(share: Iterable[slice]) -> tuple[Sums, Counts]:
            return sum_rows(spec, (batch.rows(spec.schema, index) for index in share), sign)

        blocks, count = slices(spec, batch.features.height)
        sums, fingerprints = zip(*threads.share([blocks], work, count), strict=True)
        return reduce(operator.iadd, sums), net(fingerprints)

    def _apply(self, delta: Sums, fingerprints: Counts) -> None:
        self._drop_solution()
        self._absorb(delta, fingerprints)

    def _drop_solution(self) -> None:
        self._solution = None

    def _absorb(self, delta: Sums, fingerprints: Counts) -> None:
        check_class_count(len(self.sums.class_counts | delta.class_counts))
        self.sums += delta
        if self.ledger is not None:
            while self.ledger and len(self.ledger[-1].keys) <= 2 * len(fingerprints.keys):
                fingerprints = net([self.ledger.pop(), fingerprints])
            self.ledger.append(fingerprints)

    def _refreeze(self, batch: Batch) -> bool:
        """Keep the rows. If it is time, start again from all of them with a better spec."""
        assert self.early
        network, kept = self.early
        schema = self.spec.schema
        rows = Rows.join([kept, batch.rows(schema, slice(0, ENOUGH - len(kept)))])
        count = 2 ** (len(rows).bit_length() - 1)
        if count <= len(kept):
            self.early = network, Rows.join([kept, batch.rows(schema)])
            return False
        spec = freeze(schema, rows.take(slice(count)), network)
        numbers = [schema.numbers.index(name) for name in spec.schema.numbers]
        categories = [kept.categories[schema.categories.index(n)] for n in spec.schema.categories]
        kept = replace(kept, numbers=kept.numbers[numbers], categories=categories)
        fresh = Learner(spec, Sums.zero(spec), [], self.ridge, spec.layer.size)
        fresh._absorb(*sum_rows(spec, [kept]))
        fresh._add(batch)
        self.settled()
        self.spec, self.sums, self.ledger, self.nodes = spec, Sums.zero(spec), [], fresh.nodes
        self._apply(fresh.sums, net(fresh.ledger or []))
        self.early = (
            None if count == ENOUGH else (network, Rows.join([kept, batch.rows(spec.schema)]))
        )
        return True


@one_thread
def sum_rows(spec: Spec, blocks: Iterable[Rows], sign: int = 1) -> tuple[Sums, Counts]:
    task = SignedAlgorithm1.start(Job("update", spec, [], ledger=True))
    for pair in regrouped(((sign, rows) for rows in blocks), spec.block_rows):
        task.mapper(*pair)
    task.results()
    return task.sums, net(list(task.fingerprints))
