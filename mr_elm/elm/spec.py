"""The frozen spec: all that turns a row into its share of the sums. It never changes."""

from dataclasses import dataclass, fields
from functools import cached_property
from hashlib import sha256
from typing import Any, Self

import numpy as np

from mr_elm.elm.calibration import Calibration, Link
from mr_elm.elm.encoding import Category, Encoding, Number
from mr_elm.elm.fitted import FittedLayer
from mr_elm.elm.hidden import Layer
from mr_elm.elm.kernels import BLOCK, LONG_BLOCK
from mr_elm.elm.packing import Buffers, pack, unpack
from mr_elm.elm.schema import Schema
from mr_elm.elm.tally import Counts

WEIGHTED_DIGITS = 3
SIEVE = 2**19  # places, of which the largest sample fills under a quarter
CALIBRATION = ("centres", "scales", "edges", "residuals")


@dataclass(frozen=True, eq=False)
class Spec:
    schema: Schema
    encoding: Encoding  # its columns are in the order of the schema's
    layer: Layer | FittedLayer
    variety: float  # of the sample's rows, in bits: see `side`
    # The rest changes no sum in the digest. A spec of format 1 has none of it.
    calibration: Calibration | None = None
    shaping: Counts | None = None  # the fingerprints of the rows that shaped the spec

    @property
    def format(self) -> int:
        return 1 if self.calibration is None else 2

    @property
    def parts(self) -> int:
        """How many U and V there are: one for each member, and one for any held-out rows."""
        return self.layer.members + self.layer.holds_out

    @property
    def digits(self) -> int:
        """Of each integer in the sums: see `sums`."""
        return WEIGHTED_DIGITS if self.schema.weighted else 1 if self.layer.narrow else 2

    @property
    def block_rows(self) -> int:
        """The rows in one product: as many as are exact, unless the inputs would be too large.

        With a small U, fresh memory for the inputs is the main cost.
        With a large U, it is adding each product to it.
        """
        layer, most = self.layer, BLOCK
        if layer.size <= 1000:
            most = min(BLOCK, 2**21 // max(len(self.encoding.numbers), 1))
        elif layer.binary > 1000:
            most = LONG_BLOCK
        return max(min(most, 2**23 // self.encoding.width), 512)

    @property
    def sums_bytes(self) -> int:
        """The size of U's upper triangles."""
        return self.parts * self.layer.size**2 * 4 * self.digits

    @property
    def mapper_bytes(self) -> int:
        """A mapper's sums, and the room that one member's product needs."""
        return self.sums_bytes + 4 * self.sums_bytes // self.parts

    def shaping_copies(self, keys: np.ndarray) -> np.ndarray:
        """For each row that shaped the spec, how many of these fingerprints are its own."""
        assert self.shaping
        own, keys = self.shaping.keys, np.sort(keys[self._sieve[_sieve_places(keys)]])
        places = np.minimum(np.searchsorted(own, keys), len(own) - 1)
        return np.bincount(places[own[places] == keys], minlength=len(own))

    @cached_property
    def _sieve(self) -> np.ndarray:
        """It spares most fingerprints a search, since their last bits are no shaping row's."""
        assert self.shaping
        sieve = np.zeros(SIEVE, bool)
        sieve[_sieve_places(self.shaping.keys)] = True
        return sieve

    @cached_property
    def digest(self) -> str:
        """A hash of the arithmetic. Column names are left out, since they change no sum."""
        header, arrays = self._contents()
        header["schema"] = [self.schema.task, len(self.schema.targets)]
        if self.schema.weighted:
            header["weights"] = self.schema.usual_weight, sorted(self.schema.class_weights.items())
        return hash_buffers(pack(header, arrays))

    def pack(self) -> Buffers:
        header, arrays = self._contents()
        if self.calibration and self.shaping:
            header |= {"error": self.calibration.error, "link": self.calibration.link}
            header["spread"] = self.calibration.spread
            arrays |= {key: getattr(self.calibration, key) for key in CALIBRATION}
            arrays |= {"shaping": self.shaping.keys, "copies": self.shaping.counts.astype(np.int32)}
        return pack(header, arrays)

    def _contents(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        header, arrays = self.layer.contents()
        numbers, categories = self.encoding.numbers, self.encoding.categories
        header |= {
            "schema": {item.name: getattr(self.schema, item.name) for item in fields(Schema)},
            "numbers": [[n.centre, n.scale, n.flagged, *n.root] for n in numbers],
            "categories": [category.values for category in categories],
            "variety": self.variety,
        }
        if any(category.rare for category in categories):
            header["rare"] = [category.rare for category in categories]
        return header, arrays

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        header, arrays = unpack(data)
        stored: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in header["schema"].items()
        }
        schema = Schema(**stored)
        numbers = zip(schema.numbers, header["numbers"], strict=True)
        rare = header.get("rare", [()] * len(schema.categories))
        categories = zip(schema.categories, header["categories"], rare, strict=True)
        encoding = Encoding(
            tuple(Number(name, a, b, c, tuple(root)) for name, (a, b, c, *root) in numbers),
            tuple(Category(name, tuple(values), tuple(more)) for name, values, more in categories),
        )
        layer = (FittedLayer if header.get("layer") == "fitted" else Layer).of(header, arrays)
        if "link" not in header:
            return cls(schema, encoding, layer, header["variety"])
        link, shaping = Link(*header["link"]), Counts(arrays["shaping"], arrays["copies"])
        parts = (arrays[key] for key in CALIBRATION)
        calibration = Calibration(header["error"], header["spread"], link, *parts)
        return cls(schema, encoding, layer, header["variety"], calibration, shaping)


def _sieve_places(keys: np.ndarray) -> np.ndarray:
    return keys.view(np.int64) & (SIEVE - 1)


def hash_buffers(buffers: Buffers) -> str:
    state = sha256()
    for buffer in buffers:
        state.update(buffer)
    return state.hexdigest()
