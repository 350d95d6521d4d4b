"""What a model remembers of where its rows come from, and how its spec was asked for."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from hashlib import sha256
from typing import Any, Self

import numpy as np

from mr_elm.commands.options import TrainOptions, is_default, paths, take
from mr_elm.elm.network import Network
from mr_elm.errors import DataError, UsageError, log
from mr_elm.model import URI, Model
from mr_elm.runners.running import Running
from mr_elm.tables.detect.columns import Roles
from mr_elm.tables.detect.files import Data
from mr_elm.tables.lake.changes import Changes, since
from mr_elm.tables.lake.rows import Chosen
from mr_elm.tables.lake.selection import Selection
from mr_elm.tables.lake.shares import Shares
from mr_elm.tables.lake.snapshot import KEY_BYTES, Snapshot
from mr_elm.tables.source import Reading

_NOT_REMEMBERED = {"like", "where", "window", *(item.name for item in fields(Running))}


@dataclass(frozen=True)
class Origin:
    """`Manifest.origin`. It has no file's name, since that can hold a value of erased rows."""

    options: dict[str, Any] = field(default_factory=dict)  # of `train`, as they were given
    selection: Selection = field(default_factory=Selection)
    address: str = ""  # of the table; empty if the model follows none
    kind: str = ""
    id: str = ""
    version: int | None = None
    columns: dict[str, str] = field(default_factory=dict)  # name → a hash of how it is stored
    edited: bool = False  # whether rows have come or gone in another way; `store.commit` sets it

    @classmethod
    def of(cls, model: Model) -> Self:
        packed = model.manifest.origin
        return replace(cls(**packed), selection=Selection.unpack(packed.get("selection", {})))

    @classmethod
    def after(cls, chosen: Chosen, options: Mapping[str, Any]) -> Self:
        """For a model that has just read these rows."""
        origin = cls(remembered(options), chosen.selection)
        table = only_table(chosen)
        if table is None:
            return origin
        columns = {c.name: sha256(repr(c[1:]).encode()).hexdigest()[:8] for c in table.columns}
        known = {name: getattr(table, name) for name in ("address", "kind", "id", "version")}
        return replace(origin, columns=columns, **known)

    def with_given(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The remembered options, but for those that are given again."""
        return self.options | {name: value for name, value in options.items() if value is not None}

    def open(
        self, model: Model, data: Data | None, selection: Selection, reading: Reading
    ) -> Chosen:
        """The rows of `data` or, without it, of the remembered table, unless that was replaced."""
        if not (data or self.address):
            raise UsageError(
                f"The model at {model.folder.uri} follows no table, since it was not trained on "
                "one table or folder. Name the rows as DATA."
            )
        chosen = Chosen.of(data or self.address, selection, reading, model.spec.schema.columns)
        if not data:
            self.check_same(chosen)
        return chosen

    def check_same(self, chosen: Chosen) -> None:
        table = only_table(chosen)
        if table is None or (table.kind, table.id) != (self.kind, self.id):
            address = table.address if table and table.address else "DATA"
            raise DataError(
                f"{address} is not the {self.kind or 'folder'} table that the model follows, "
                f"which was replaced by another. To learn the new one, run: refresh {address}"
            )


def chosen_rows(data: Data, model: Model, options: Mapping[str, Any]) -> Shares:
    """The rows of `data` by these options alone, whatever the model remembers."""
    selection, reading = Selection.from_options(options), take(Reading, options)
    return Chosen.of(paths(data), selection, reading, model.spec.schema.columns).shares


def delta_rows(
    data: Mapping[str, list[URI]], model: Model, options: Mapping[str, Any]
) -> dict[str, Shares]:
    """The rows for each operation of an update."""
    chooses = bool(str(Selection.from_options(options)))
    if chooses and (data["correct"] or data["changes"]):
        raise UsageError("--where and --window choose only among rows to --insert and --expire.")
    if not chooses and (phrase := str(Origin.of(model).selection)):
        log.warning(
            f"The model was given the rows where {phrase}, but an update takes every row of its "
            "files, unless it has a --where or --window of its own."
        )
    return {name: chosen_rows(files, model, options) for name, files in data.items() if files}


def inherited(like: Model, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options of `train --like`, with those that shaped the other model's spec."""
    shaping = {item.name for item in (*fields(Roles), *fields(Network))} | {"ridge", "null", "case"}
    theirs = {name: value for name, value in Origin.of(like).options.items() if name in shaping}
    return theirs | {name: value for name, value in options.items() if not is_default(name, value)}


def only_table(chosen: Chosen) -> Snapshot | None:
    tables = chosen.snapshots
    return tables[0] if len(tables) == 1 and tables[0].address else None


def remembered(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that say what a model is, and not where a job runs, as plain data for JSON."""
    names = TrainOptions.__annotations__.keys() - _NOT_REMEMBERED
    kept = (name for name in sorted(names) if not is_default(name, options.get(name)))
    return {name: _plain(options[name]) for name in kept}


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | np.ndarray):
        return list(map(_plain, value))
    return value if isinstance(value, str | int | float) else str(value)


def step(action: str, chosen: Chosen, options: Mapping[str, Any], **more: Any) -> dict[str, Any]:
    """`Job.step`, for a job after which the model holds exactly the `chosen` rows."""
    keys = chosen.keys if only_table(chosen) else ()
    listing = b64encode(b"".join(sorted(keys))).decode()
    origin = asdict(Origin.after(chosen, options))
    return {"action": action, "origin": origin, "listing": listing, **more}


def listing_of(model: Model) -> set[bytes]:
    """The keys of the table's files from which the model has rows."""
    data = model.folder.read(model.manifest.files["listing"])
    return {data[top : top + KEY_BYTES] for top in range(0, len(data), KEY_BYTES)}


def changes_since(model: Model, chosen: Chosen) -> Changes:
    """What has changed between the rows that the model last took from its table, and these."""
    [table], old = chosen.snapshots, Origin.of(model)
    return since(table, chosen.selection, old.version, old.selection.days, listing_of(model))


def tell_of_edit(origin: dict[str, Any]) -> None:
    """For an update by hand of a model that had this `Manifest.origin`."""
    if origin.get("address") and not origin.get("edited"):
        log.warning(
            f"The model follows {origin['address']}. If you sync it, make this change there too, "
            "because the next sync keeps only that table's rows."
        )
