"""Write an ONNX graph as if it were NumPy code: each operation on a `Tensor` adds a node."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from mr_elm.errors import MrElmError

try:
    import onnx
    from onnx import helper, numpy_helper
except ImportError as error:
    raise MrElmError("export needs the onnx package: install mr-elm's `onnx` extra.") from error

OPSETS = {"": 20, "ai.onnx.ml": 4}  # 20 brought regular expressions
IR_VERSION = 9
BLOCK = 256  # rows at a time, so that a large batch needs little memory
MOST_BYTES = 2**31 - 2**26  # of constants: a file holds 2 GB
END = 2**62  # of any axis


def _binary(kind: str, dtype: Any = None, swapped: bool = False) -> Callable[..., "Tensor"]:
    def method(self: "Tensor", other: Any) -> "Tensor":
        pair = self, self.like(other)
        return self.graph.op(kind, *(pair[::-1] if swapped else pair), dtype=dtype)

    return method


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value that the graph works out when it runs. Text has the dtype `object`."""

    graph: "Graph"
    name: str
    dtype: np.dtype

    __array_ufunc__ = None  # so that `array * tensor` comes here
    __add__ = __radd__ = _binary("Add")
    __mul__ = __rmul__ = _binary("Mul")
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", swapped=True)
    __truediv__, __rmatmul__ = _binary("Div"), _binary("MatMul", swapped=True)
    __and__, __or__, __xor__ = _binary("And"), _binary("Or"), _binary("Xor")
    __gt__, __ge__ = _binary("Greater", bool), _binary("GreaterOrEqual", bool)
    __lt__, equals = _binary("Less", bool), _binary("Equal", bool)

    def __invert__(self) -> "Tensor":
        return self.op("Not")

    def like(self, value: Any) -> "Tensor":
        """A tensor as it is, or else a constant of this one's type."""
        return self.graph.tensor(value, self.dtype)

    def op(self, kind: str, *others: Any, **options: Any) -> "Tensor":
        return self.graph.op(kind, self, *others, **options)

    def cast(self, dtype: Any) -> "Tensor":
        return self.op("Cast", to=_code(dtype), dtype=dtype)

    def clip(self, low: Any, high: Any) -> "Tensor":
        return self.op("Max", self.like(low)).op("Min", self.like(high))

    def replace(self, mask: "Tensor", value: Any) -> "Tensor":
        return mask.op("Where", self.like(value), self, dtype=self.dtype)

    def take(self, index: Any, axis: int = 0) -> "Tensor":
        return self.op("Gather", self.graph.tensor(index, np.int64), axis=axis)

    def slice(self, start: Any, stop: Any = END, step: int = 1, axis: int = 0) -> "Tensor":
        ends = (self.graph.tensor(end, np.int64).reshape(1) for end in (start, stop))
        return self.op("Slice", *ends, [axis], [step])

    def reshape(self, *shape: int) -> "Tensor":
        return self.op("Reshape", shape)

    def transposed(self) -> "Tensor":
        return self.op("Transpose")

    def sum(self, axis: int) -> "Tensor":
        """The axis stays, with length 1."""
        return self.op("ReduceSum", [axis])

    def any(self, axis: int) -> "Tensor":
        return self.cast(np.int64).sum(axis) > 0

    def length(self) -> "Tensor":
        return self.op("Shape", dtype=np.int64).take(0)

    def pick(self, table: np.ndarray) -> "Tensor":
        """`table[self]`, for whole numbers and a table of one axis."""
        picked = self.graph.tensor(table).op("GatherElements", self.cast(np.int64).reshape(-1))
        return picked.op("Reshape", self.op("Shape", dtype=np.int64), allowzero=1)

    def look_up(self, table: dict[str, int], default: int) -> "Tensor":
        return self.op(
            "LabelEncoder",
            dtype=np.int64,
            domain="ai.onnx.ml",
            keys_strings=list(table),
            values_int64s=list(table.values()),
            default_int64=default,
        )

    def matches(self, pattern: str) -> "Tensor":
        """The pattern is in the syntax of RE2, and must match the whole text."""
        return self.op("RegexFullMatch", pattern=pattern, dtype=bool)


def stack(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    return tensors[0].op("Concat", *tensors[1:], axis=axis)


class Graph:
    def __init__(self, columns: Sequence[str]) -> None:
        prefix = "_"
        while any(column.startswith(prefix) for column in columns):
            prefix += "_"
        self._names = (f"{prefix}{number}" for number in count())
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._stored: list[onnx.TensorProto] = []
        self._constants: dict[tuple, Tensor] = {}
        self._widenings: list[onnx.NodeProto] = []
        self._nodes: list[onnx.NodeProto] = []  # of the branch or loop that is being written
        self._bytes = 0

    def input(self, name: str, dtype: Any, width: int = 1) -> Tensor:
        self._inputs.append(helper.make_tensor_value_info(name, _code(dtype), ["N", width]))
        return Tensor(self, name, np.dtype(dtype))

    def output(self, name: str, value: Tensor, *width: int) -> None:
        shaped = value.reshape(-1, *width)
        self._nodes.append(helper.make_node("Identity", [shaped.name], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, _code(value.dtype), ["N", *width]))

    def tensor(self, value: Any, dtype: Any = None) -> Tensor:
        """A tensor as it is, or else a constant. Equal constants are stored once."""
        if isinstance(value, Tensor):
            return value
        array = np.asarray(value, dtype)
        content = tuple(array.flat) if array.dtype == object else array.tobytes()
        key = array.dtype, array.shape, content
        if key not in self._constants:
            self._constants[key] = self._store(array)
        return self._constants[key]

    def widened(self, array: np.ndarray) -> Tensor:
        """Small whole numbers, which are stored as they are and become doubles at loading."""
        stored, name = self.tensor(array), next(self._names)
        self._widenings.append(helper.make_node("Cast", [stored.name], [name], to=_code(float)))
        return Tensor(self, name, np.dtype(float))

    def _store(self, array: np.ndarray) -> Tensor:
        self._bytes += array.nbytes
        if self._bytes > MOST_BYTES:
            raise MrElmError("The model is past the 2 GB that an ONNX file holds. Use fewer nodes.")
        self._stored.append(numpy_helper.from_array(array, next(self._names)))
        return Tensor(self, self._stored[-1].name, array.dtype)

    def op(self, kind: str, *inputs: Any, dtype: Any = None, **attributes: Any) -> Tensor:
        """The result has the type of the first input, unless `dtype` is given."""
        given = [self.tensor(value) for value in inputs]
        return self.ops(kind, given, [dtype or given[0].dtype], **attributes)[0]

    def ops(
        self, kind: str, inputs: Sequence[Tensor], dtypes: Sequence[Any], **attributes: Any
    ) -> list[Tensor]:
        """An operator that has several results."""
        results = [self._new(dtype) for dtype in dtypes]
        given, made = ([tensor.name for tensor in group] for group in (inputs, results))
        self._nodes.append(helper.make_node(kind, given, made, **attributes))
        return results

    def when(self, mask: Tensor, then: Callable[[], Tensor], otherwise: Tensor) -> Tensor:
        """`then` is worked out only if some of the mask is true."""
        branches = {
            "then_branch": self._body([], lambda: [then()])[0],
            "else_branch": self._body([], lambda: [otherwise])[0],
        }
        return self.ops("If", [mask.reshape(-1).any(0)], [otherwise.dtype], **branches)[0]

    def in_blocks(self, work: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
        """`work(*tensors)`, a block of rows at a time. The last row fills up the last block."""
        rows = tensors[0].length()
        blocks = ((rows + (BLOCK - 1)) / BLOCK).clip(1, END)
        size = (rows + blocks - 1) / blocks
        turn, going = self._new(np.int64), self._new(bool)

        def step() -> list[Tensor]:
            index = self.op("Range", turn * size, (turn + 1) * size, 1).op("Min", rows - 1)
            return [going, work(*(tensor.take(index) for tensor in tensors))]

        body, (_, result) = self._body([turn, going], step)
        parts = self.op("Loop", blocks, True, dtype=result.dtype, body=body)
        return parts.op("Flatten", axis=2).slice(0, rows)

    def _body(
        self, scalars: list[Tensor], write: Callable[[], list[Tensor]]
    ) -> tuple[onnx.GraphProto, list[Tensor]]:
        outer, self._nodes = self._nodes, []
        results = [result.op("Identity") for result in write()]
        nodes, self._nodes = self._nodes, outer
        inputs = [helper.make_tensor_value_info(t.name, _code(t.dtype), []) for t in scalars]
        outputs = [helper.make_tensor_value_info(t.name, _code(t.dtype), None) for t in results]
        return helper.make_graph(nodes, next(self._names), inputs, outputs), results

    def _new(self, dtype: Any) -> Tensor:
        return Tensor(self, next(self._names), np.dtype(dtype))

    def signature(self) -> dict[str, dict[str, str]]:
        """The type and the shape of each input and output, as text."""
        sides = {"inputs": self._inputs, "outputs": self._outputs}
        return {side: {v.name: _described(v) for v in values} for side, values in sides.items()}

    def file(self, metadata: dict[str, str]) -> bytes:
        nodes = self._widenings + self._nodes
        model = helper.make_model(
            helper.make_graph(nodes, "mr-elm", self._inputs, self._outputs, self._stored),
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid(*pair) for pair in OPSETS.items()],
            producer_name="mr-elm",
        )
        helper.set_model_props(model, metadata)
        return model.SerializeToString()


def _described(value: onnx.ValueInfoProto) -> str:
    tensor = value.type.tensor_type
    shape = ", ".join(str(axis.dim_param or axis.dim_value) for axis in tensor.shape.dim)
    return f"{onnx.TensorProto.DataType.Name(tensor.elem_type).lower()} [{shape}]"


def _code(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
