"""A sample's targets as centred numbers, which is how a layer is fitted and judged."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mr_elm.elm.rows import Labels, Rows
from mr_elm.elm.shaping.columns import centre_and_scale

MOST_CLASSES = 64  # the commonest classes stand for all, which bounds the time
MOST_GOALS = 32  # nodes are chosen for so many outputs; more are mixed down to that
REACH = 20  # scales: a target further out counts as if it lay here, so that it steers nothing


@dataclass(frozen=True, eq=False)
class Outputs:
    """Output j is (t − centres[j]) / scales[j]. For a class, t is 1 in its rows and 0 elsewhere."""

    classes: list[str]  # commonest first
    centres: np.ndarray
    scales: np.ndarray

    @classmethod
    def of(cls, task: str, sample: Rows) -> Self:
        targets = sample.targets
        if isinstance(targets, Labels):
            counts = np.bincount(targets.codes, minlength=len(targets.names))
            ranked = sorted(zip(-counts, targets.names, strict=True))
            shares = np.array([-count / len(sample) for count, _ in ranked[:MOST_CLASSES]])
            return cls([name for _, name in ranked], shares, np.ones_like(shares))
        assert targets is not None
        if task == "multilabel":
            return cls([], targets.mean(axis=1), np.ones(len(targets)))
        pairs = [centre_and_scale(np.sort(target.clip(-1e307, 1e307))) for target in targets]
        centres, scales = np.array(pairs).T
        return cls([], centres, np.where(scales > 0, scales, 1))

    def values(self, rows: Rows) -> np.ndarray:
        """(outputs, n)."""
        targets, centres = rows.targets, self.centres[:, None]
        if isinstance(targets, Labels):
            hot = self._places(targets) == np.arange(len(centres))[:, None]
            return hot - centres.astype(np.float32)
        with np.errstate(over="ignore"):
            values = (targets - centres) / self.scales[:, None]
        return values.clip(-REACH, REACH).astype(np.float32)

    def goals(self, rows: Rows, seed: int) -> np.ndarray:
        """What the nodes are chosen to predict: few outputs, which reflect every class."""
        count = len(self.classes) or len(self.centres)
        if count <= MOST_GOALS:
            return self.values(rows)[: 1 if len(self.classes) == 2 else count]
        mixture = np.random.default_rng([seed, 3]).standard_normal((MOST_GOALS, count), np.float32)
        if isinstance(rows.targets, Labels):
            return mixture[:, self._places(rows.targets)]
        return mixture @ self.values(rows)

    def _places(self, labels: Labels) -> np.ndarray:
        """−1 for a class that weighs too little to be in the sample."""
        places = {name: place for place, name in enumerate(self.classes)}
        return np.array([places.get(name, -1) for name in labels.names])[labels.codes]
