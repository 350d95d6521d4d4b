"""All that a task needs, in one file. Hadoop mangles arguments, so nothing else is passed."""

import os
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from mr_elm import __version__
from mr_elm.elm.network import Ridge
from mr_elm.elm.packing import pack, unpack
from mr_elm.elm.solve import Solution
from mr_elm.elm.spec import Spec
from mr_elm.errors import MrElmError
from mr_elm.tables.source import Source

OPERATIONS = ("insert", "expire", "correct", "changes")


@dataclass(frozen=True)
class Job:
    kind: str  # "train", "update", "predict" or "evaluate"
    spec: Spec
    sources: list[Source]
    max_bad_rows: int = 0
    token: str = field(default_factory=lambda: os.urandom(8).hex())

    # For train and update.
    ledger: bool = False
    tile: int = 1
    id: str | None = None
    ridge: Ridge = "auto"
    hidden: int = 0  # the nodes that a new model's solution uses; 0 is all
    new: bool = False  # the sums make a new model, and may not be added to one
    inferred: bool = False  # the columns' kinds come from a sample of these very files
    case: str | None = None  # what the user says of new classes that differ only in case
    accept_drift: bool = False  # learn the new rows even if a column looks broken
    step: dict[str, Any] = field(default_factory=dict)  # which state of a table the sums reach
    compared: bool = False  # its signature covers the unused columns too
    shape: str = ""  # as in `Signature`
    counter: str = ""  # the column that numbers a feed's commits
    held_commits: list[int] = field(default_factory=list)  # those to pass over
    accept_gap: bool = False

    # For predict and evaluate.
    solution: Solution | None = None
    keep: list[str] = field(default_factory=list)
    proba: bool = False
    balanced: bool = False
    threshold: float | None = None
    interval: float | None = None  # the share of true values that `lower` and `upper` should hold
    sampled: int = 0  # distinct rows that evaluate keeps, for the importance and the plots
    raw: bool = False
    types: str = (
        ""  # for Parquet output, the columns that are not to be text: see `tables.arrow_types`
    )
    parquet: str = ""  # the folder to which tasks write Parquet parts, in place of printing CSV

    def pack(self) -> bytes:
        header = {item.name: getattr(self, item.name) for item in fields(self)}
        parts = {name: header.pop(name) for name in ("spec", "solution")}
        header |= {"sources": Source.pack_all(self.sources), "release": __version__}
        packed = {name: b"".join(part.pack()) for name, part in parts.items() if part}
        return b"".join(pack(header, {k: np.frombuffer(v, np.uint8) for k, v in packed.items()}))

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        header, arrays = unpack(data)
        if (release := header.pop("release")) != __version__:
            raise MrElmError(
                f"The job was prepared by mr-elm {release}, but this node has {__version__}. "
                "Give the workers the same release, for example with `mr-elm bundle`."
            )
        header["sources"] = Source.unpack_all(header["sources"])
        if "solution" in arrays:
            header["solution"] = Solution.unpack(arrays["solution"].tobytes())
        return cls(spec=Spec.unpack(arrays["spec"].tobytes()), **header)
