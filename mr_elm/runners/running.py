"""Where and how a job runs. None of it changes a result."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from mr_elm.errors import UsageError

RUNNERS = ("embedded", "inline", "local", "hadoop", "emr")
LARGEST_TILE = 2048


@dataclass(frozen=True)
class Running:
    runner: str = "embedded"
    threads: int | None = None  # of the embedded runner; None is one for each core
    tile: int = 128  # the rows and columns of U in one record of the shuffle
    bundle: str | os.PathLike[str] | None = None  # from `mr-elm bundle`, for nodes without mr-elm
    mrjob_args: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.runner not in RUNNERS:
            raise UsageError(f"runner must be one of {', '.join(RUNNERS)}, not {self.runner!r}")
        if self.threads is not None and self.threads < 1:
            raise UsageError("threads must be 1 or more")
        if not 1 <= self.tile <= LARGEST_TILE:
            raise UsageError(f"tile must be from 1 to {LARGEST_TILE}, not {self.tile}")

    @property
    def on_cluster(self) -> bool:
        return self.runner in ("hadoop", "emr")
