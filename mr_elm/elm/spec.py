"""The frozen spec: all that turns a row into its share of the sums. It never changes."""

from dataclasses import asdict, dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any, Self

import numpy as np

from mr_elm.elm.encoding import Category, Encoding, Number
from mr_elm.elm.hidden import Layer
from mr_elm.elm.kernels import BLOCK
from mr_elm.elm.packing import Buffers, pack, unpack
from mr_elm.elm.schema import Schema


@dataclass(frozen=True, eq=False)
class Spec:
    schema: Schema
    encoding: Encoding  # its columns are in the order of the schema's
    layer: Layer
    variety: float  # of the sample's rows, in bits: see `side`

    @property
    def block_rows(self) -> int:
        """The rows in one product: as many as are exact, unless the inputs would be too large."""
        return min(BLOCK, max(2**23 // self.encoding.width, 512))

    @property
    def sums_bytes(self) -> int:
        """The size of U's upper triangles."""
        return self.layer.members * self.layer.size**2 * (4 if self.layer.narrow else 8)

    @property
    def mapper_bytes(self) -> int:
        """A mapper's sums, and the room that one member's product needs."""
        return self.sums_bytes + 4 * self.sums_bytes // self.layer.members

    @cached_property
    def digest(self) -> str:
        """A hash of the arithmetic. Column names are left out, since they change no sum."""
        header, arrays = self._contents()
        header["schema"] = [self.schema.task, len(self.schema.targets)]
        return hash_buffers(pack(header, arrays))

    def pack(self) -> Buffers:
        return pack(*self._contents())

    def _contents(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        layer = self.layer
        header = {
            "schema": asdict(self.schema),
            "numbers": [[n.centre, n.scale, n.flagged] for n in self.encoding.numbers],
            "categories": [category.values for category in self.encoding.categories],
            "kinds": layer.kinds,
            "precision": layer.precision,
            "units": layer.units,
            "variety": self.variety,
        }
        return header, {k: getattr(layer, k) for k in ("biases", "tables", "weights", "shifts")}

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        header, arrays = unpack(data)
        fields: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in header["schema"].items()
        }
        schema = Schema(**fields)
        numbers = zip(schema.numbers, header["numbers"], strict=True)
        categories = zip(schema.categories, header["categories"], strict=True)
        encoding = Encoding(
            tuple(Number(name, *statistics) for name, statistics in numbers),
            tuple(Category(name, tuple(values)) for name, values in categories),
        )
        layer = Layer(tuple(header["kinds"]), header["precision"], tuple(header["units"]), **arrays)
        return cls(schema, encoding, layer, header["variety"])


def hash_buffers(buffers: Buffers) -> str:
    state = sha256()
    for buffer in buffers:
        state.update(buffer)
    return state.hexdigest()
