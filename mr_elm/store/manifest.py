"""The small file that makes a version: what it holds, and which files hold it."""

import json
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from typing import Any, NamedTuple, Self

from mr_elm.errors import DamagedError, MrElmError

FORMAT = 2


class File(NamedTuple):
    name: str  # relative to the model's folder
    size: int
    sha256: str


class Segment(NamedTuple):
    """A ledger file. `sha256` covers its index, which holds a checksum for each page."""

    name: str
    size: int
    sha256: str
    first: int
    last: int
    entries: int
    width: int  # bytes in a count; 0 if every count is 1


Run = list[Segment]


@dataclass(frozen=True)
class Manifest:
    version: int = 0
    oldest: int = 1  # earlier versions are pruned, even if their files are still there
    time: str = ""
    action: str = ""
    id: str | None = None
    changes: dict[str, int] = field(default_factory=dict)  # rows by operation
    restored: int = 0  # for a rollback, the version that it equals
    rows: int = 0
    digest: str = ""
    classes: dict[str, int] = field(default_factory=dict)
    ridge_setting: float | str = "auto"
    nodes: int = 0  # how many of each member's nodes the solution uses
    ridge: float | None = None
    error: float | None = None
    validation_error: float | None = None
    shaping_rows: int | None = None  # the rows that shaped the spec
    shaping_rows_removed: int | None = None  # and how many of those have left
    incoming: dict[str, Any] | None = None  # the measures on the inserted rows, before the update
    drift: dict[str, float] = field(default_factory=dict)  # how far their columns had moved
    broken: dict[str, str] = field(default_factory=dict)  # column → the fault last accepted in it
    stale: str = ""  # why the layer should be shaped again
    files: dict[str, File] = field(default_factory=dict)
    ledger: list[Run] | None = None
    origin: dict[str, Any] = field(default_factory=dict)  # train's options, and the table followed

    @property
    def removed(self) -> int:
        """The rows that it took out, the old halves of corrections included."""
        return self.changes.get("expire", 0) + self.changes.get("correct", 0)

    @property
    def segments(self) -> list[Segment]:
        return [segment for run in self.ledger or [] for segment in run]

    @property
    def names(self) -> set[str]:
        return {file.name for file in self.files.values()} | {s.name for s in self.segments}

    def summary(self) -> dict[str, Any]:
        """Its line of the history."""
        named = {name: getattr(self, name) for name in ("version", "time", "action", "id")}
        changes = {name: self.changes.get(name, 0) for name in ("insert", "expire", "correct")}
        totals = {"rows": self.rows, "training_error": self.error, "digest": self.digest}
        return (
            named
            | changes
            | totals
            | {"incoming": self.incoming, "drift": self.drift}
            | {"validation_error": self.validation_error}
        )

    def dump(self) -> bytes:
        body = json.dumps({"format": FORMAT, **asdict(self)})
        return f'{body[:-1]}, "sha256": "{sha256(body.encode()).hexdigest()}"}}\n'.encode()

    @classmethod
    def parse(cls, data: bytes, uri: str) -> Self:
        try:
            fields = json.loads(data)
            if (found := fields.pop("format")) > FORMAT:
                raise MrElmError(
                    f"{uri} is in format {found}, and this mr-elm reads formats up to {FORMAT}. "
                    "Upgrade mr-elm to a newer release."
                )
            body = data[: data.rindex(b', "sha256": ')] + b"}"
            if fields.pop("sha256") == sha256(body).hexdigest() and data.endswith(b'"}\n'):
                fields["files"] = {kind: File(*file) for kind, file in fields["files"].items()}
                if fields["ledger"] is not None:
                    fields["ledger"] = [[Segment(*s) for s in run] for run in fields["ledger"]]
                return cls(**fields)
        except (ValueError, KeyError, TypeError, AttributeError):
            pass
        raise DamagedError(uri, "does not match its checksum")
