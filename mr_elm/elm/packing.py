"""One container for stored values: a line of JSON, then the arrays that it lists, raw."""

import json
import math
from typing import Any

import numpy as np

Buffers = list[bytes | memoryview]


def pack(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Buffers:
    """The container's bytes, in pieces so that large arrays are not copied. Equal in, equal out."""
    little = {k: np.ascontiguousarray(a, a.dtype.newbyteorder("<")) for k, a in arrays.items()}
    listing = [[name, array.dtype.str, array.shape] for name, array in little.items()]
    line = json.dumps({**header, "arrays": listing}, sort_keys=True, separators=(",", ":"))
    line += " " * (-(len(line) + 1) % 8) + "\n"  # the first array starts on an 8-byte boundary
    return [line.encode(), *(array.reshape(-1).view(np.uint8).data for array in little.values())]


def unpack(data: bytes) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and read-only views of the arrays."""
    offset = data.index(b"\n") + 1
    header, arrays = json.loads(data[:offset]), {}
    for name, dtype, shape in header.pop("arrays"):
        arrays[name] = np.frombuffer(data, dtype, math.prod(shape), offset).reshape(shape)
        offset += arrays[name].nbytes
    return header, arrays
