"""Make a model from the sums of a table, and add each delta to them once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mr_elm.elm.network import Ridge
from mr_elm.elm.spec import Spec
from mr_elm.elm.sums import Sums
from mr_elm.elm.tally import Tally
from mr_elm.errors import MrElmError, WrongDeltaError
from mr_elm.store import ledger, receipts
from mr_elm.store.commit import commit
from mr_elm.store.folder import Folder, LostRaceError
from mr_elm.store.manifest import Manifest, Run
from mr_elm.store.receipts import Receipt


@dataclass
class Delta:
    """What a job found. For a new model it is all the rows."""

    sums: Sums
    fingerprints: Tally | None
    changes: dict[str, int] = field(default_factory=dict)
    id: str | None = None
    token: str = ""  # names one run of a job
    whole: bool = False  # it is a whole table, to be made a model and never added to one
    identities: str = ""  # a hash of a small delta's identifier columns

    @property
    def given(self) -> dict[str, Any]:
        """What `commit` records of it."""
        return {"id": self.id, "changes": self.changes, "fingerprints": self.fingerprints}

    @property
    def content(self) -> str:
        return receipts.content_hash(self.sums.check, self.sums.rows)


class Applied(NamedTuple):
    manifest: Manifest
    changed: bool
    notices: list[str]


def refuse_existing(folder: Folder) -> None:
    if folder.latest():
        raise MrElmError(
            f"There is already a model at {folder.uri}, and it is never overwritten. "
            "Change it with update, or name another place."
        )


def create(folder: Folder, spec: Spec, delta: Delta, ridge: Ridge, nodes: int) -> Manifest:
    refuse_existing(folder)
    receipt = Receipt(1, delta.id, delta.token, delta.content, delta.sums.rows, 0)
    files = {"spec": spec.pack(), "receipts": receipts.pack([receipt])}
    runs: list[Run] | None = None if delta.fingerprints is None else []
    try:
        empty = Manifest(ridge_setting=ridge, nodes=nodes, ledger=runs)
        return commit(folder, empty, "train", model=(spec, delta.sums), files=files, **delta.given)
    except LostRaceError:
        refuse_existing(folder)
        raise


def apply(
    folder: Folder, spec: Spec, delta: Delta, explain: Callable[[ledger.Audit], str]
) -> Applied:
    """Add the delta to the latest version. A writer that loses a race checks and adds again.

    `explain` words the refusal when the delta removes rows that the model does not hold.
    """
    return folder.at_latest(lambda latest: _apply(folder, latest, spec, delta, explain))


def _apply(
    folder: Folder, latest: int, spec: Spec, delta: Delta, explain: Callable[[ledger.Audit], str]
) -> Applied:
    head = folder.manifest(latest)
    _check_fit(folder, head, spec, delta)
    past = receipts.unpack(folder.read(head.files["receipts"]))
    if repeat := receipts.by_name(past, delta.id, delta.token, delta.content):
        return _repeated(head, repeat)
    if delta.whole:
        refuse_existing(folder)
    if not (delta.sums.check or delta.sums.u.any()):
        return Applied(head, False, ["Nothing changed: the delta has no net effect."])
    fingerprints = delta.fingerprints or ()
    audit = None if head.ledger is None else ledger.audit(folder, head.ledger, fingerprints)
    inverse = receipts.content_hash(-delta.sums.check, -delta.sums.rows)
    if delta.id is None and (repeat := receipts.in_effect(past, delta.content, inverse, audit)):
        if repeat.identities and delta.identities not in ("", repeat.identities):
            raise WrongDeltaError(
                f"These rows equal those applied in version {repeat.version} in all but their "
                "identifiers. If they are other rows, pass an --id for this delta."
            )
        return _repeated(head, repeat)
    if audit and audit.unknown:
        raise WrongDeltaError(explain(audit))
    sums = Sums.unpack(folder.read(head.files["sums"]))
    sums += delta.sums
    if not sums.is_possible():
        raise WrongDeltaError(
            "The delta removes rows that the model does not hold: no set of rows has the sums that "
            "would be left. Expire and correct rows exactly as they were learned."
        )
    held = (
        (audit.adding_held + audit.adding, audit.removing_held - audit.removing)
        if audit
        else (0, 0)
    )
    past.append(Receipt(latest + 1, delta.id, delta.token, delta.content, *held, delta.identities))
    files = {"receipts": receipts.pack(past)}
    manifest = commit(folder, head, "update", model=(spec, sums), files=files, **delta.given)
    return Applied(manifest, True, list(_remarks(head, manifest, audit)))


def _repeated(head: Manifest, repeat: Receipt) -> Applied:
    notice = f"Nothing changed: this delta was already applied, in version {repeat.version}."
    return Applied(head, False, [f"{notice} {receipts.AGAIN}"])


def _remarks(old: Manifest, new: Manifest, audit: ledger.Audit | None) -> Iterator[str]:
    """What is legal in a delta, but is often a mistake."""
    if classes := [repr(label) for label in new.classes if label not in old.classes]:
        yield f"New classes: {', '.join(classes[:10])}{', …' if len(classes) > 10 else ''}."
    if audit and 10 * audit.again > audit.adding:
        yield (
            f"{audit.again:,} of the {audit.adding:,} rows added equal rows that the model already "
            f"held. If the delta overlaps an earlier one, undo it with: rollback {old.version}"
        )


def _check_fit(folder: Folder, head: Manifest, spec: Spec, delta: Delta) -> None:
    if Spec.unpack(folder.read(head.files["spec"])).digest != spec.digest:
        raise WrongDeltaError(
            f"These sums were made for another spec than that of {folder.uri}. "
            "Run the job again for this model."
        )
    if head.ledger is not None and delta.fingerprints is None:
        raise WrongDeltaError(
            f"These sums come without fingerprints, and {folder.uri} keeps a ledger. "
            "Run the job again for this model."
        )
