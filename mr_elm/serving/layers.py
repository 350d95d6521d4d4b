"""The hidden layers of `elm.hidden` and `elm.fitted`. Each gives (nodes, n) whole numbers."""

from collections.abc import Iterator

import numpy as np

from mr_elm.elm.activations import CELLS, DENSITY
from mr_elm.elm.encoding import CLIP, GRID
from mr_elm.elm.fitted import REACH, TOP, Dense, FittedLayer, Rules, Transform
from mr_elm.elm.hidden import COARSE, Layer
from mr_elm.serving.encoding import Inputs
from mr_elm.serving.graph import Tensor, stack


def hidden(layer: Layer | FittedLayer, inputs: Inputs, nodes: int) -> Iterator[Tensor]:
    """Each member's first `nodes` nodes."""
    if isinstance(layer, FittedLayer):
        yield _fitted(layer, inputs).slice(0, nodes)
    else:
        yield from _random(layer, inputs.slots, nodes)


def _random(layer: Layer, x: Tensor, nodes: int) -> Iterator[Tensor]:
    grid, weights = COARSE if layer.narrow else GRID, layer.weights[:, :nodes]
    x = (x * (grid / GRID)).op("Round")
    if "rbf" in layer.kinds:
        x = stack([x, (x * x / grid).op("Round").sum(0).clip(0, grid * CLIP**2)])
    else:
        weights = weights[..., :-1]
    constants = layer.constants[:, :nodes, None] * (grid // COARSE)
    scales = np.ldexp(DENSITY / grid, -layer.shifts[:, :nodes, None])
    for member in range(layer.members):
        sums = x.graph.widened(weights[member]).op("MatMul", x) + constants[member]
        cells = (sums * scales[member]).clip(0, CELLS)
        index = cells.cast(np.int64) + layer.table_starts[:nodes]
        if layer.narrow:
            yield index.pick(layer.tables.astype(np.int8).ravel()).cast(float)
        else:
            intercepts, slopes = layer.lines
            yield (cells * index.pick(slopes) + index.pick(intercepts)).op("Round")


def _fitted(layer: FittedLayer, inputs: Inputs) -> Tensor:
    x, groups = _transform(layer.transform, inputs), []
    if len(layer.first):
        groups.append(_dense(layer.first, x))
    if len(layer.second):
        groups.insert(0, _dense(layer.second, groups[0].slice(0, layer.second.weights.shape[1])))
    if inputs.places and (count := layer.binary - len(layer.rules)):
        groups.append(_value_nodes(layer.value_nodes, inputs.places, count))
    if len(layer.rules):
        groups.append(_rules(layer.rules, x).cast(float))
    return stack(groups)


def _transform(transform: Transform, inputs: Inputs) -> Tensor:
    numbers, cells = transform.curves.shape
    parts = [inputs.slots.slice(numbers) * (COARSE / GRID)]
    if numbers:
        steps = inputs.slots.slice(0, numbers) * (cells / (2 * REACH * GRID)) + cells / 2
        index, curves = (
            steps.clip(0, cells - 1).cast(np.int64),
            steps.graph.tensor(transform.curves),
        )
        parts.insert(0, curves.op("GatherElements", index, axis=1).cast(float))
    if inputs.places and transform.width > transform.slots:
        columns = [column for column, scores in enumerate(transform.scores) for _ in scores]
        tables = [table for scores in transform.scores for table in scores]
        parts.append(_each_in_its_table(inputs.places.take(columns), tables).cast(float))
    return stack(parts)


def _dense(nodes: Dense, x: Tensor) -> Tensor:
    sums = x.graph.widened(nodes.weights).op("MatMul", x) + nodes.biases[:, None]
    return (sums * np.ldexp(1.0, -nodes.shifts[:, None])).clip(0, TOP).op("Floor")


def _value_nodes(nodes_of: list[np.ndarray], places: Tensor, count: int) -> Tensor:
    """Each node is 1 for one place of one column."""
    columns = np.zeros(count, np.int64)
    for column, nodes in enumerate(nodes_of):
        columns[nodes[nodes >= 0]] = column
    lit = _each_in_its_table(places, nodes_of).cast(np.int32)
    return lit.take(columns).equals(np.arange(count)[:, None]).cast(float)


def _each_in_its_table(index: Tensor, tables: list[np.ndarray]) -> Tensor:
    """Row i of the index picks from table i."""
    starts = np.cumsum([0, *map(len, tables[:-1])])
    return (index + starts[:, None]).pick(np.concatenate(tables))


def _rules(rules: Rules, x: Tensor) -> Tensor:
    """A branch is taken if its own test holds, and those of all the branches above it.

    Each pass joins a branch with an ancestor twice as far up as in the pass before.
    """
    tests = x.cast(np.int32).take(rules.inputs) > rules.thresholds[:, None]
    own = tests ^ ~rules.above.astype(bool)[:, None]
    branches = stack([own, ~own])
    count, parents = len(rules), rules.parents.astype(np.int64)
    # The row of each split's parent. A root's branches stand for their own parents.
    rows = np.tile((parents - 1) // 2 + (parents - 1) % 2 * count, 2)
    ancestors = np.where(np.tile(parents, 2) > 0, rows, np.arange(2 * count))
    for _ in range((len(rules.levels) - 1).bit_length()):
        branches &= branches.take(ancestors)
        ancestors = ancestors[ancestors]
    return branches.slice(0, count)
