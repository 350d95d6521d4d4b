"""What a sample's held-out rows showed about the outputs. It is frozen with the spec.

A least-squares score s estimates its class's probability, but it strays below 0 and is too timid
where classes are well apart. With π the class's share of the rows, the *link* mends both:

    z = s − shift · π      k = knee · (π(1 − π))^taper      p ∝ ((z + √(z² + k²)) / 2)^d · π^lean

It is close to s^d above the knee, and falls only as a power of 1/|s| below it. The power d grows
with the model's present skill and its number of classes, so the link follows a model that changes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

SCORES = (-1.0, 2.0)  # a score further out says no more than these
SKILLS = (0.01, 0.99)  # likewise for the share of the variance that the model explains
DOUBT = 1e-4  # this much probability is spread over all classes, so that none is ruled out
LEVELS = np.linspace(0, 1, 401)  # the shares of the rows at which residuals are recorded


class Link(NamedTuple):
    """The defaults are typical of real tables. A fit starts from them, and format 1 uses them."""

    shift: float = 0.0
    log_knee: float = -1.5
    taper: float = 0.5
    log_gain: float = -1.3
    lean: float = 0.0

    def logits(self, scores: np.ndarray, shares: np.ndarray, skills: np.ndarray) -> np.ndarray:
        """The last axis is the class. The three arrays broadcast against each other."""
        origins, knees, power, leanings = self.terms(shares, skills)
        z = scores.clip(*SCORES) - origins
        # log((z + √(z² + k²)) / 2), in a form that loses nothing when z is negative
        logits = np.arcsinh(np.multiply(z, 1 / knees, out=z), out=z)
        logits *= power
        logits += power * np.log(knees / 2) + leanings
        return np.asarray(logits)

    def terms(self, shares: np.ndarray, skills: np.ndarray) -> tuple[np.ndarray, ...]:
        """What is the same for every row: shift · π, k, d and the logarithm of π^lean."""
        shares, skills = shares.clip(1e-12, 1 - 1e-12), skills.clip(*SKILLS)
        knees = np.exp(self.log_knee) * (shares * (1 - shares)) ** self.taper
        classes = shares.sum(axis=-1, keepdims=True) / np.square(shares).sum(axis=-1, keepdims=True)
        power = 1 + np.exp(self.log_gain) * np.sqrt(classes * skills / (1 - skills))
        return self.shift * shares, knees, power, self.lean * np.log(shares)


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = logits - logits.max(axis=-1, keepdims=True)
    np.exp(np.maximum(odds, -100, out=odds), out=odds)
    odds *= (1 - DOUBT) / odds.sum(axis=-1, keepdims=True)
    odds += DOUBT / logits.shape[-1]
    return np.asarray(odds)


def as_classes(
    task: str, outputs: np.ndarray, shares: np.ndarray, skills: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The arguments of `Link.logits`. Each of several labels is two classes: not set, and set."""
    if task == "multilabel":
        scores = np.stack([1 - outputs, outputs], axis=-1)
        return scores, np.c_[1 - shares, shares], skills[:, None]
    return outputs, shares, np.average(skills, weights=shares * (1 - shares) + 1e-300)


@dataclass(frozen=True, eq=False)
class Calibration:
    """The arrays are for a regression, and their first axis is the target."""

    error: float  # the validation error of the sample's own model
    spread: float  # the error of predicting the mean for the same rows
    link: Link
    centres: np.ndarray  # with `scales`, these place the bins of the side sum "targets"
    scales: np.ndarray
    edges: np.ndarray  # (targets, bands − 1): they cut the outputs into bands of equal rows
    residuals: np.ndarray  # (targets, bands, LEVELS): quantiles, over the root mean square of all
