"""Where and how a job runs. None of it changes a result."""

from collections.abc import Sequence
from dataclasses import dataclass

from mr_elm.errors import UsageError

RUNNERS = ("embedded", "inline", "local", "hadoop", "emr")


@dataclass(frozen=True)
class Running:
    runner: str = "embedded"
    threads: int | None = None  # of the embedded runner; None is one for each core
    tile: int | None = None
    bundle: str | None = None  # an archive from `mr-elm bundle`, for nodes without mr-elm
    mrjob_args: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.runner not in RUNNERS:
            raise UsageError(f"runner must be one of {', '.join(RUNNERS)}, not {self.runner!r}")
        if self.threads is not None and self.threads < 1:
            raise UsageError("threads must be 1 or more")

    @property
    def on_cluster(self) -> bool:
        return self.runner in ("hadoop", "emr")
