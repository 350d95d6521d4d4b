"""What a user chooses about a new network, checked before any data is read."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from mr_elm import limits
from mr_elm.elm.activations import KINDS
from mr_elm.errors import MrElmError, UsageError

Ridge = float | str  # a number, or "auto"


@dataclass(frozen=True)
class Network:
    hidden: int = 1200
    nodes: str = "sigmoid"  # a kind, or several joined by commas
    members: int = 1
    precision: str = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        for name, least in (("hidden", 1), ("members", 1), ("seed", 0)):
            value = getattr(self, name)
            if not isinstance(value, Integral) or int(value) < least:
                raise UsageError(f"{name} must be a whole number of {least} or more, not {value!r}")
        if not isinstance(self.nodes, str) or not set(self.kinds) <= set(KINDS):
            raise UsageError(
                f"nodes must be one of {', '.join(KINDS)}, or several joined by commas, "
                f"not {self.nodes!r}"
            )
        if self.precision not in ("auto", "narrow", "wide"):
            raise UsageError(f"precision must be auto, narrow or wide, not {self.precision!r}")
        nodes = int(self.hidden) * int(self.members)
        if nodes > limits.ALL_NODES or nodes * int(self.hidden) > limits.CELLS:
            raise MrElmError(
                f"{self.hidden:,} nodes × {self.members:,} members is past the limit: "
                f"{limits.NODES:,} nodes, {limits.ALL_NODES:,} for nodes × members and "
                f"{limits.CELLS:,} for nodes² × members. Use fewer nodes or members."
            )

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(kind.strip().lower() for kind in self.nodes.split(","))


def check_ridge(ridge: Ridge) -> Ridge:
    if isinstance(ridge, Real) and 0 <= float(ridge) < math.inf:
        return float(ridge)
    if not isinstance(ridge, str) or ridge != "auto":
        raise UsageError(f"ridge must be 'auto' or a finite number of 0 or more, not {ridge!r}")
    return ridge
