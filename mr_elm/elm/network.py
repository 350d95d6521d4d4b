"""What a user chooses about a new network, checked before any data is read."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from mr_elm import limits
from mr_elm.elm.activations import KINDS
from mr_elm.errors import MrElmError, UsageError

Ridge = float | str  # a number, or "auto"
LAYERS = ("auto", "fitted", "random")
RANDOM_NODES = 1200


@dataclass(frozen=True)
class Network:
    """`hidden`, `nodes` and `members` describe a random layer. None means that one is not given."""

    hidden: int | None = None
    nodes: str | None = None  # a kind, or several joined by commas
    members: int | None = None
    precision: str = "auto"
    seed: int = 0
    layer: str = "auto"

    def __post_init__(self) -> None:
        for name, value, least in (
            ("hidden", self.size, 1),
            ("members", self.networks, 1),
            ("seed", self.seed, 0),
        ):
            if not isinstance(value, Integral) or int(value) < least:
                raise UsageError(f"{name} must be a whole number of {least} or more, not {value!r}")
        if not isinstance(self.nodes, str | None) or not set(self.kinds) <= set(KINDS):
            raise UsageError(
                f"nodes must be one of {', '.join(KINDS)}, or several joined by commas, "
                f"not {self.nodes!r}"
            )
        if self.precision not in ("auto", "narrow", "wide"):
            raise UsageError(f"precision must be auto, narrow or wide, not {self.precision!r}")
        if self.layer not in LAYERS:
            raise UsageError(f"layer must be auto, fitted or random, not {self.layer!r}")
        if self.layer == "fitted" and (self.nodes or self.networks > 1 or self.precision == "wide"):
            raise UsageError(
                "nodes, members and wide precision describe a random layer. Leave them out, or "
                "choose the random layer."
            )
        nodes = int(self.size) * int(self.networks)
        if nodes > limits.ALL_NODES or nodes * int(self.size) > limits.CELLS:
            raise MrElmError(
                f"{self.size:,} nodes × {self.networks:,} members is past the limit: "
                f"{limits.NODES:,} nodes, {limits.ALL_NODES:,} for nodes × members and "
                f"{limits.CELLS:,} for nodes² × members. Use fewer nodes or members."
            )

    @property
    def kind(self) -> str:
        """The layer that the options ask for. "auto" lets the size of the table decide."""
        described = (self.hidden, self.nodes, self.members) != (None, None, None)
        if self.layer == "auto" and (described or self.precision == "wide"):
            return "random"
        return self.layer

    @property
    def size(self) -> int:
        return RANDOM_NODES if self.hidden is None else self.hidden

    @property
    def networks(self) -> int:
        return 1 if self.members is None else self.members

    @property
    def kinds(self) -> tuple[str, ...]:
        if self.nodes is None:
            return ("sigmoid",)
        return tuple(kind.strip().lower() for kind in self.nodes.split(","))


def check_ridge(ridge: Ridge) -> Ridge:
    if isinstance(ridge, Real) and 0 <= float(ridge) < math.inf:
        return float(ridge)
    if not isinstance(ridge, str) or ridge != "auto":
        raise UsageError(f"ridge must be 'auto' or a finite number of 0 or more, not {ridge!r}")
    return ridge
