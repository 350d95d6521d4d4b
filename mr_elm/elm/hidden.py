"""The random layer: integer inputs → integer hidden rows, the same on every machine."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from mr_elm.elm.activations import CELLS, DENSITY
from mr_elm.elm.encoding import CLIP, GRID, Inputs
from mr_elm.elm.kernels import int8_operand

COARSE = 256  # grid points in one scale unit at narrow precision, and for biases
SMOOTH_NODES = 256  # steeper nodes come in gradually, so that any prefix is a good network
PIECE_NODES, PIECE_CELLS = 256, 2**17  # activations are worked out in pieces that fit the cache
ARRAYS = ("biases", "tables", "weights", "shifts")


@dataclass(frozen=True, eq=False)
class Layer:
    """P networks of L nodes. Node i is of kind `kinds[i % len(kinds)]`.

    With x in scale units, a node's pre-activation is

        (weights · (x, ‖x‖²) + bias / COARSE) / 2^shift.

    The weight of ‖x‖² is zero except in RBF nodes, where the sum expands −‖x−a‖²/b.
    """

    kinds: tuple[str, ...]
    precision: str
    units: tuple[float, ...]  # for each kind, the activation that one integer step is worth
    tables: np.ndarray  # (kinds, CELLS + 1) int32
    weights: np.ndarray  # (P, L, slots + 1) int8
    biases: np.ndarray  # (P, L) int64
    shifts: np.ndarray  # (P, L) int8, not negative

    name: ClassVar = "random"
    holds_out: ClassVar = False
    binary: ClassVar = 0

    @property
    def members(self) -> int:
        return self.weights.shape[0]

    @property
    def size(self) -> int:
        return self.weights.shape[1]

    @property
    def narrow(self) -> bool:
        return self.precision == "narrow"

    @cached_property
    def node_units(self) -> np.ndarray:
        return np.resize(self.units, self.size)

    def is_exact(self) -> bool:
        """Whether float64 holds every partial sum of the product, even for clipped inputs."""
        weights, constants = np.abs(self.weights), np.abs(self.constants) * (GRID // COARSE)
        inputs = weights[..., :-1].sum(axis=2, dtype=np.float64) + weights[..., -1] * float(CLIP)
        return bool((inputs * (GRID * CLIP) + constants).max() < 2**53)

    def hidden(self, inputs: Inputs, nodes: int | None = None) -> Iterator[np.ndarray]:
        """Each member's Hᵀ, (1 + nodes, n): a row of ones, then the first `nodes` nodes.

        It is int8 at narrow precision, and whole numbers in float64 at wide.
        """
        x, slots = self._augment(inputs)
        nodes, count = nodes or self.size, x.shape[1]
        height = -(-nodes // -(-nodes // PIECE_NODES)) if count > 64 else nodes
        width = max(PIECE_CELLS // height // 64, 1) * 64
        for member in range(self.members):
            matrix = self._matrix(member, slots, x)
            values = x.astype(matrix.dtype, copy=False)
            shape, dtype = (1 + nodes, count), np.int8 if self.narrow else np.float64
            h = int8_operand(*shape) if self.narrow and count > 64 else np.empty(shape, dtype)
            h[0] = 1
            for start in range(0, count, width):
                for top in range(0, nodes, height):
                    band = slice(top, min(top + height, nodes))
                    cells = matrix[band] @ values[:, start : start + width]
                    self._look_up(cells, band, h[1:][band, start : start + width])
            yield h

    def contents(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        header = {key: getattr(self, key) for key in ("kinds", "precision", "units")}
        return header, {key: getattr(self, key) for key in ARRAYS}

    @classmethod
    def of(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        kinds, units = tuple(header["kinds"]), tuple(header["units"])
        return cls(kinds, header["precision"], units, **{key: arrays[key] for key in ARRAYS})

    def _augment(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """The inputs on this precision's grid, then ‖x‖² if needed, then 1; and their slots."""
        grid, radial = COARSE if self.narrow else GRID, "rbf" in self.kinds
        listed, norm = len(inputs.slots), self.weights.shape[2] - 1
        shape = (listed + radial + 1, inputs.grid.shape[1])
        x = np.empty(shape, np.float32 if self.narrow else np.float64)
        np.concatenate([inputs.grid, *inputs.codes], out=x[:listed], casting="same_kind")
        if self.narrow:  # what is left has 19 bits at most, which float32 holds
            x[:listed] *= COARSE / GRID
            np.rint(x[:listed], out=x[:listed])
        if radial:
            squares = np.square(x[:listed])
            squares /= grid
            total = np.rint(squares, out=squares).sum(axis=0, dtype=np.float64)
            x[listed] = np.minimum(total, grid * CLIP**2)
        x[-1] = 1
        return x, np.concatenate([inputs.slots, [norm, norm + 1] if radial else [norm + 1]])

    def _matrix(self, member: int, slots: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The matrix that takes x to table cells, in float32 if no partial sum can round in it."""
        matrix = self._matrices[member]
        if len(slots) < matrix.shape[1]:
            matrix = matrix.take(slots, axis=1)
        if self.narrow and x.shape[1] > 64:
            peaks = np.maximum(x.max(axis=1), -x.min(axis=1))
            if np.ldexp(np.abs(matrix) @ peaks, self.shifts[member]).max() < 2**24:
                return matrix.astype(np.float32)
        return matrix

    @cached_property
    def constants(self) -> np.ndarray:
        """The biases, moved so that the table's first cell is 0."""
        return self.biases + np.ldexp(CELLS / 2 * COARSE / DENSITY, self.shifts)

    @cached_property
    def _matrices(self) -> np.ndarray:
        """Weights and constants in table cells. Scaling by powers of two keeps them exact."""
        grid = COARSE if self.narrow else GRID
        matrices = np.dstack([self.weights, self.constants * (grid // COARSE)])
        matrices *= np.ldexp(DENSITY / grid, -self.shifts)[..., None]
        return matrices

    def _look_up(self, cells: np.ndarray, band: slice, out: np.ndarray) -> None:
        cells.clip(0, CELLS, out=cells)
        index = cells.astype(np.int32).astype(np.intp)  # two vector casts beat one scalar cast
        if len(self.kinds) > 1:
            index += self.table_starts[band]
        # Every index is in range: "wrap" is merely the mode with the cheapest check.
        if self.narrow:
            out[:] = self._steps.take(index, mode="wrap")
        else:
            intercepts, slopes = self.lines
            cells *= slopes.take(index, mode="wrap")
            cells += intercepts.take(index, mode="wrap")
            np.rint(cells, out=out)

    @cached_property
    def table_starts(self) -> np.ndarray:
        return (np.arange(self.size) % len(self.kinds) * (CELLS + 1))[:, None]

    @cached_property
    def _steps(self) -> np.ndarray:
        return self.tables.astype(np.int8).ravel()

    @cached_property
    def lines(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's straight line, as a function of the position in its table."""
        slopes = np.diff(self.tables.astype(np.float64), append=self.tables[:, -1:])
        return (self.tables - slopes * np.arange(CELLS + 1)).ravel(), slopes.ravel()
