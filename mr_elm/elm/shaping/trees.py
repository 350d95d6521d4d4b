"""Choose rules: boost trees on the sample, keep their splits, and throw their leaves away."""

import json
from collections.abc import Iterator
from threading import Event
from typing import NamedTuple

import numpy as np

from mr_elm.elm.fitted import Rules

RATES, STRIDE = (0.2, 0.7), 5  # a round's step, so that few rounds still go this far together
SHARE = 0.7  # of the rows and inputs that a tree sees
MOST_LEAVES, ROWS_PER_LEAF, SMALLEST_LEAF, PENALTY = 32, 150, 8, 3
BIN_ROWS = 2**13  # enough to place the thresholds that a split may use
PATIENCE = 8  # rounds without a better held-out error, after which boosting stops
MOST_CELLS = 2**22  # rows × inputs; a larger sample is cut, to bound the time


class Grown(NamedTuple):
    rules: Rules
    held_outputs: np.ndarray  # (outputs, held-out rows), from the trees' own leaves


def grow(
    x: np.ndarray,
    t: np.ndarray,
    held_x: np.ndarray,
    held_t: np.ndarray,
    most: int,
    seed: int,
    stop: Event,
) -> Iterator[Grown]:
    """At most `most` rules for (inputs, n) whole numbers and (outputs, n) targets.

    It gives a first look, after a quarter of the rounds, and then the whole, unless it is stopped.
    The loss is the squared error, for classes too, since that is how the rules will be weighed.
    """
    import xgboost

    rows = min(x.shape[1], max(MOST_CELLS // len(x), 2048))
    table = x[:, :rows].T.astype(np.float32, order="C")
    bins = xgboost.QuantileDMatrix(table[:BIN_ROWS], nthread=1)
    data = xgboost.QuantileDMatrix(table, t[:, :rows].T, ref=bins, nthread=1)
    held = xgboost.DMatrix(held_x.T.astype(np.float32), nthread=1)
    leaves = int(np.clip(rows // ROWS_PER_LEAF, 6, MOST_LEAVES))
    leaves = max(min(leaves, most // (4 * len(t))), 2)
    rounds = max(most // ((leaves - 1) * len(t)), 1)
    settings = {
        "nthread": 1,  # so that the trees do not depend on the machine's cores
        "seed": seed % 2**31,
        "eta": float(np.clip(STRIDE / rounds, *RATES)),
        "subsample": SHARE,
        "colsample_bynode": SHARE,
        "grow_policy": "lossguide",
        "max_leaves": leaves,
        "max_depth": 12,
        "min_child_weight": SMALLEST_LEAF,
        "lambda": PENALTY,
        "base_score": 0.0,
        "disable_default_eval_metric": True,
    }
    booster = xgboost.Booster(settings, [data, held])
    errors: list[float] = []
    outputs = []
    for end in (-(-rounds // 4), rounds):
        for step in range(len(errors), end):
            if stop.is_set() or (errors and step - np.argmin(errors) > PATIENCE):
                break
            booster.update(data, step)
            outputs.append(booster.predict(held).reshape(held_x.shape[1], -1).T)
            errors.append(np.square(outputs[-1] - held_t).mean())
        model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
        yield Grown(_rules(model["trees"], most), outputs[np.argmin(errors)])


def _rules(trees: list[dict], most: int) -> Rules:
    """A split's rule is its smaller branch. A split that an earlier tree made is not repeated."""
    found: dict[tuple[int, int, int], tuple[int, bool]] = {}
    for tree in trees:
        branch_of = {0: 0}
        for node, children in enumerate(
            zip(tree["left_children"], tree["right_children"], strict=True)
        ):
            if children[0] < 0:
                continue
            threshold = int(np.ceil(tree["split_conditions"][node])) - 1  # right is x ≥ condition
            left, right = children
            split, above = found.setdefault(
                (branch_of[node], tree["split_indices"][node], threshold),
                (len(found), tree["sum_hessian"][right] < tree["sum_hessian"][left]),
            )
            ours, other = (right, left) if above else (left, right)
            branch_of |= {ours: 2 * split + 1, other: 2 * split + 2}
    parents, inputs, thresholds = np.array(list(found)[:most], np.int32).reshape(-1, 3).T
    above_flags = np.array([above for _, above in found.values()][:most], bool)
    return Rules(parents, inputs, thresholds.astype(np.int16), above_flags)
