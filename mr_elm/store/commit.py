"""Write new versions. Every change to a model goes through `commit`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from mr_elm.elm.network import Ridge
from mr_elm.elm.packing import Buffers
from mr_elm.elm.solve import solve
from mr_elm.elm.spec import Spec
from mr_elm.elm.sums import Sums
from mr_elm.elm.tally import Tally
from mr_elm.elm.targets import check_class_count
from mr_elm.errors import MrElmError, WrongDeltaError
from mr_elm.store import ledger, receipts
from mr_elm.store.folder import Draft, Folder, LostRaceError
from mr_elm.store.manifest import Manifest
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


def commit(
    folder: Folder,
    base: Manifest,
    action: str,
    *,
    model: tuple[Spec, Sums] | None = None,
    files: Mapping[str, Buffers] | None = None,
    fingerprints: Tally | None = None,
    **fields: Any,
) -> Manifest:
    """Commit the version after `base`, or raise `LostRaceError`. What is not given stays as it is.

    `model` is solved, and its sums are stored. `files` are other data files by kind, such as a new
    "spec". `fields` are set in the manifest. `fingerprints` are added to the ledger, if there is
    one: to start it again, give `ledger=[]` too.
    """
    manifest = replace(replace(base, action=action, id=None, changes={}), **fields)
    files, kept = dict(files or {}), dict(base.files)
    if model:
        spec, sums = model
        check_class_count(len(sums.class_counts))
        digest, ridge, error = sums.digest(spec), None, None
        if digest != base.digest or fingerprints:
            files["sums"] = sums.pack()
        kept.pop("solution", None)
        if sums.rows:
            solution = solve(spec, sums, manifest.ridge_setting, manifest.nodes)
            files["solution"], ridge, error = solution.pack(), solution.ridge, solution.error
        manifest = replace(manifest, rows=sums.rows, classes=sums.class_counts, digest=digest)
        manifest = replace(manifest, ridge=ridge, error=error)
    with Draft(folder, base.version + 1) as draft:
        written = {kind: draft.write(kind, buffers) for kind, buffers in files.items()}
        runs = manifest.ledger
        if runs is not None and fingerprints is not None:
            runs = ledger.append(draft, runs, fingerprints)
        elif runs and len(runs) > 1 and action == "prune":
            runs = ledger.merge(draft, runs)
        return draft.commit(replace(manifest, files=kept | written, ledger=runs))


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
    empty = Manifest(ridge_setting=ridge, nodes=nodes, ledger=[] if delta.fingerprints else None)
    try:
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
