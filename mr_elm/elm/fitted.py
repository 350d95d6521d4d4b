"""The fitted layer: nodes that a sample chose, frozen as integers. `shaping` makes one.

Its inputs are whole numbers, COARSE to a unit, in this order: each number column through its
curve, the flags of missing numbers, the category slots, and the categories' scores.
Its nodes are, in order: those of `second`, those of `first`, the value nodes and the rules.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from mr_elm.elm.encoding import GRID, Inputs
from mr_elm.elm.hidden import COARSE
from mr_elm.elm.kernels import int8_operand

REACH = 8  # a curve covers this many scale units on either side of the centre, and is flat beyond
TOP = 127  # the largest value of a dense node
PIECE = 512  # rows at a time, so that a product's result stays in the cache
RULE_ROWS = 4096  # likewise for the rules' bits


@dataclass(frozen=True, eq=False)
class Dense:
    """Nodes whose value is floor((weights · x + bias) / 2^shift), clipped to [0, TOP]."""

    weights: np.ndarray  # (nodes, inputs) int8
    biases: np.ndarray  # int64
    shifts: np.ndarray  # int8, not negative

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def matrix(self) -> np.ndarray:
        """The weights and then the bias. Scaling by a power of two keeps them exact."""
        return np.ldexp(np.c_[self.weights, self.biases].astype(float), -self.shifts[:, None])

    def apply(self, x: np.ndarray, out: np.ndarray, used: np.ndarray | None = None) -> None:
        """Inputs that are not `used` are zero. It is in float32 if no partial sum can round."""
        if not len(self):
            return
        matrix, count = self.matrix, x.shape[1]
        if used is not None and len(used) < len(x) and count > 1:
            matrix, x = matrix[:, np.r_[used, -1]], x[used]
        if count > 64:
            peaks = np.r_[np.maximum(x.max(axis=1), -x.min(axis=1)), 1]
            if np.ldexp(np.abs(matrix) @ peaks, self.shifts).max(initial=0) < 2**24:
                matrix = matrix.astype(np.float32)
        values = np.ones((len(x) + 1, min(count, PIECE)), matrix.dtype)
        for start in range(0, count, PIECE):
            piece = values[:, : count - start]
            piece[:-1] = x[:, start : start + PIECE]
            product = matrix @ piece
            out[:, start : start + PIECE] = product.clip(0, TOP, out=product)


@dataclass(frozen=True, eq=False)
class Rules:
    """Each rule is one branch of a tree's split, and is 1 for the rows that take that branch.

    Split s is reached through the branch `parents[s]`: 0 is a root, 2p + 1 is rule p's branch,
    and 2p + 2 is the other branch of that split.
    """

    parents: np.ndarray
    inputs: np.ndarray
    thresholds: np.ndarray  # int16
    above: np.ndarray  # whether the rule's branch is input > threshold, and not input ≤ threshold

    def __len__(self) -> int:
        return len(self.parents)

    @cached_property
    def levels(self) -> list[np.ndarray]:
        """The splits at each depth."""
        depths = np.zeros(len(self), int)
        for split, parent in enumerate(self.parents.tolist()):
            depths[split] = depths[(parent - 1) // 2] + 1 if parent else 0
        return [np.flatnonzero(depths == depth) for depth in range(depths.max(initial=-1) + 1)]

    @cached_property
    def _tests(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct tests' inputs and thresholds, and the place among them of each split's."""
        codes = self.inputs.astype(np.int64) * 2**16 + self.thresholds
        _, first, places = np.unique(codes, return_index=True, return_inverse=True)
        return self.inputs[first], self.thresholds[first, None], places

    def apply(self, x: np.ndarray, out: np.ndarray) -> None:
        """The branches are worked out on packed bits, eight rows to a byte."""
        inputs, thresholds, places = self._tests
        for start in range(0, x.shape[1] if len(self) else 0, RULE_ROWS):
            piece = x[:, start : start + RULE_ROWS]
            count = piece.shape[1]
            passed = (piece[inputs[band]] > thresholds[band] for band in _bands(inputs, count))
            tests = np.concatenate([np.packbits(bits, axis=1) for bits in passed])[places]
            tests ^= np.where(self.above, 0, 255).astype(np.uint8)[:, None]
            branches = np.full((2 * len(self) + 1, tests.shape[1]), 255, np.uint8)
            for splits in self.levels:
                reached, taken = branches[self.parents[splits]], tests[splits]
                branches[2 * splits + 1] = reached & taken
                branches[2 * splits + 2] = reached & ~taken
            for band in _bands(places, count):
                ones = np.unpackbits(branches[1::2][band], axis=1, count=count)
                out[band, start : start + count] = ones.view(np.int8)


def _bands(vectors: np.ndarray, length: int) -> Iterator[slice]:
    """So many vectors of this length at a time that they stay in the cache."""
    height = 2**18 // length
    return (slice(top, top + height) for top in range(0, len(vectors), height))


@dataclass(frozen=True, eq=False)
class Transform:
    """Encoded rows → the layer's inputs."""

    slots: int  # the encoding's width
    curves: np.ndarray  # (number columns, cells) int16: the input for each equal step of the reach
    scores: list[np.ndarray]  # for each category column, (its scores, its places) int16

    @property
    def width(self) -> int:
        return self.slots + sum(map(len, self.scores))

    def apply(self, inputs: Inputs) -> np.ndarray:
        """(width, n) int16."""
        numbers, cells = self.curves.shape
        grid, x = inputs.grid, np.zeros((self.width, inputs.grid.shape[1]), np.int16)
        band = max(2**15 // x.shape[1], 1)  # columns at a time, to stay in the cache
        for top in range(0, numbers, band):
            curves = self.curves[top : top + band]
            steps = grid[top : top + len(curves)] * (cells / (2 * REACH * GRID))
            steps += cells / 2
            index = steps.clip(0, cells - 1, out=steps).astype(np.intp)
            index += np.arange(0, curves.size, cells)[:, None]
            curves.take(index, mode="wrap", out=x[top : top + len(curves)])
        x[inputs.slots[numbers:]] = np.vstack([grid[numbers:], *inputs.codes]) * (COARSE / GRID)
        top = self.slots
        for scores, places in zip(self.scores, inputs.places, strict=True):
            x[top : top + len(scores)] = scores[:, places]
            top += len(scores)
        return x


@dataclass(frozen=True, eq=False)
class FittedLayer:
    transform: Transform
    first: Dense  # on the inputs: learned, then linear, then random nodes
    second: Dense  # on the learned nodes of `first`
    value_nodes: list[np.ndarray]  # for each category column, the node of each place, or −1
    rules: Rules
    node_units: np.ndarray  # what one step of a node is worth; a smaller unit is a larger penalty
    ridge: float  # the best on the sample, from which each solve starts its search
    holds_out: bool = True  # whether the held-out rows are summed apart as well: see `validation`

    name: ClassVar = "fitted"
    members: ClassVar = 1
    kinds: ClassVar = ("rule", "learned", "random")
    precision: ClassVar = "narrow"
    narrow: ClassVar = True

    @property
    def size(self) -> int:
        return len(self.node_units)

    @property
    def binary(self) -> int:
        """The last nodes, whose values are 0 or 1."""
        return self.size - len(self.first) - len(self.second)

    def hidden(self, inputs: Inputs, nodes: int | None = None) -> Iterator[np.ndarray]:
        """Hᵀ as int8, (1 + nodes, n): a row of ones, then the first `nodes` nodes."""
        x = self.transform.apply(inputs)
        h = int8_operand(1 + self.size, x.shape[1])
        bounds = np.cumsum([1, len(self.second), len(self.first)]).tolist()
        ones, second, first, values, rules = np.split(h, [*bounds, len(h) - len(self.rules)])
        ones[:], values[:] = 1, 0
        self.first.apply(x, first, np.r_[inputs.slots, self.transform.slots : len(x)])
        self.second.apply(first[: self.second.weights.shape[1]], second)
        for nodes_of, places in zip(self.value_nodes, inputs.places, strict=True):
            node = nodes_of[places]
            rows = np.flatnonzero(node >= 0)
            values[node[rows], rows] = 1
        self.rules.apply(x, rules)
        yield h[: 1 + (nodes or self.size)]

    def contents(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {"node_units": self.node_units, "curves": self.transform.curves}
        for name in ("first", "second", "rules"):
            part = getattr(self, name)
            arrays |= {f"{name} {item.name}": getattr(part, item.name) for item in fields(part)}
        for column, pair in enumerate(zip(self.transform.scores, self.value_nodes, strict=True)):
            arrays[f"scores {column}"], arrays[f"value nodes {column}"] = pair
        header = {"layer": self.name, "ridge": self.ridge, "holds_out": self.holds_out}
        return header | {"slots": self.transform.slots}, arrays

    @classmethod
    def of(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        def named(prefix: str) -> list[np.ndarray]:
            return [array for name, array in arrays.items() if name.startswith(prefix)]

        transform = Transform(header["slots"], arrays["curves"], named("scores "))
        dense = Dense(*named("first ")), Dense(*named("second "))
        rules, units = Rules(*named("rules ")), arrays["node_units"]
        ridge, holds_out = header["ridge"], header["holds_out"]
        return cls(transform, *dense, named("value nodes "), rules, units, ridge, holds_out)
