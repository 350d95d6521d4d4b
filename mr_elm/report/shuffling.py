"""Permutation importance: how much worse the predictions get when one column is shuffled."""

from dataclasses import replace

import numpy as np

from mr_elm.elm import threads
from mr_elm.elm.predictions import predictions
from mr_elm.elm.rows import Rows
from mr_elm.elm.schema import Schema
from mr_elm.elm.solve import Solution
from mr_elm.elm.spec import Spec
from mr_elm.tasks.row_sample import RowSample
from mr_elm.tasks.scores import terms

CELLS = 2**20  # rows × columns in the sample, which is also the number of predictions made
FEWEST_ROWS, MOST_ROWS = 500, 50_000
SHUFFLES = 10  # of a table so small that the sample can hold it this often


def sample_size(schema: Schema) -> int:
    return int(np.clip(CELLS // len(schema.numbers + schema.categories), FEWEST_ROWS, MOST_ROWS))


def importance(sample: RowSample, spec: Spec, solution: Solution) -> dict[str, float]:
    """For each column, the rise in log loss, or in RMSE for a regression. The largest is first."""
    rows = sample.draw(min(sample.size, SHUFFLES * int(sample.copies.sum())))
    order = np.random.default_rng(0).permutation(len(rows))
    shuffled = rows.take(order)

    def with_shuffled(column: str) -> float:
        return _loss(spec, solution, _mixed(spec.schema, rows, shuffled, column))

    columns, usual = spec.schema.features, _loss(spec, solution, rows)
    losses = threads.in_order(with_shuffled, columns, threads.thread_count(spec))
    rises = ((column, loss - usual) for column, loss in zip(columns, losses, strict=True))
    return dict(sorted(rises, key=lambda item: -item[1]))


def _mixed(schema: Schema, rows: Rows, others: Rows, column: str) -> Rows:
    """The rows, with one column taken from `others`."""
    taken = np.array([schema.source(name) == column for name in schema.numbers], bool)
    pairs = zip(schema.categories, rows.categories, others.categories, strict=True)
    return replace(
        rows,
        numbers=np.where(taken[:, None], others.numbers, rows.numbers),
        categories=[other if name == column else own for name, own, other in pairs],
    )


def _loss(spec: Spec, solution: Solution, rows: Rows) -> float:
    name = "squared" if spec.schema.task == "regress" else "loss"
    with np.errstate(over="ignore", invalid="ignore"):
        parts = [terms(found)[name] for found in predictions(spec, solution, rows)]
        weights = rows.weights if rows.weights is not None and rows.weights.any() else None
        mean = np.average(np.concatenate(parts), axis=0, weights=weights)
        if name == "loss":
            return float(mean)
        return float(np.hypot.reduce(np.sqrt(mean / len(mean)) * solution.scales))
