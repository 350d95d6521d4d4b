"""Write new versions. Every change to a model goes through `commit`."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from mr_elm.elm.erasure import fits, shaping_rows
from mr_elm.elm.network import Ridge
from mr_elm.elm.packing import Buffers
from mr_elm.elm.side import PLENTY
from mr_elm.elm.solve import solve
from mr_elm.elm.spec import Spec
from mr_elm.elm.sums import Sums
from mr_elm.elm.tally import Tally
from mr_elm.elm.targets import check_class_count
from mr_elm.elm.watch.staleness import staleness
from mr_elm.errors import DriftError, MrElmError, WrongDeltaError, log
from mr_elm.store import feed_commits, ledger, receipts, replays
from mr_elm.store.feed_commits import Commits
from mr_elm.store.folder import Draft, Folder, LostRaceError
from mr_elm.store.manifest import Manifest
from mr_elm.store.receipts import Receipt
from mr_elm.store.replays import Signature


@dataclass
class Delta:
    """What a job found. For a new model it is all the rows."""

    sums: Sums
    fingerprints: Tally | None
    changes: dict[str, int] = field(default_factory=dict)
    id: str | None = None
    token: str = ""  # names one run of a job
    whole: bool = False  # it is a whole table, to be made a model and never added to one
    whole_rows: int | None = None  # with `shape`, as in `Signature`
    shape: str = ""
    commits: Commits = field(default_factory=Commits)
    origin: dict[str, Any] | None = None  # for the manifest, if the sums are a table's present rows
    files: receipts.Files = field(default_factory=dict)  # more to store with it
    watched: dict[str, Any] = field(default_factory=dict)  # the manifest's fields about new rows
    objection: str = ""  # why its rows look broken. A delta that is only repeated is not refused.

    @property
    def given(self) -> dict[str, Any]:
        """What `commit` records of it."""
        given = {"id": self.id, "changes": self.changes, "fingerprints": self.fingerprints}
        given |= self.watched
        return given if self.origin is None else given | {"origin": self.origin}

    @property
    def signature(self) -> Signature:
        """Of all that the files hold, so that it is the same when a retry passes commits over."""
        passed = [self.commits.signatures[number] for number in self.commits.passed]
        check = self.sums.check + sum(signature.check for signature in passed)
        rows = self.sums.rows + sum(signature.rows for signature in passed)
        return Signature(check, rows, self.whole_rows, self.shape)

    def receipt(self, version: int, audit: ledger.Audit | None) -> Receipt:
        """`audit` is of the ledger before the delta, if there is one."""
        audit, signature = audit or ledger.Audit(), self.signature
        corrected, origin = self.changes.get("correct", 0), self.origin or {}
        return Receipt(
            version,
            self.id,
            self.token,
            signature.content,
            adding_held=audit.adding_held + audit.adding,
            removing_held=audit.removing_held - audit.removing,
            added=self.changes.get("insert", 0) + corrected,
            removed=self.changes.get("expire", 0) + corrected,
            whole=signature.whole_hash,
            shape=self.shape,
            counter=self.commits.counter,
            commits=self.commits.hashes,
            through=origin["version"] if origin.get("kind") == "Delta Lake" else None,
        )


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
    files: Mapping[str, Buffers | None] | None = None,
    fingerprints: Tally | None = None,
    **fields: Any,
) -> Manifest:
    """Commit the version after `base`, or raise `LostRaceError`. What is not given stays as it is.

    `model` is solved, and its sums are stored. `files` are other data files by kind, such as a new
    "spec", or None to drop one. `fields` are set in the manifest. `fingerprints` are added to the
    ledger, if there is one: to start it again, give `ledger=[]` too.
    """
    manifest = replace(
        base, action=action, id=None, changes={}, restored=0, incoming=None, drift={}
    )
    manifest = replace(manifest, **fields)
    files = dict(files or {})
    kept = {kind: file for kind, file in base.files.items() if kind not in files}
    if model:
        spec, sums = model
        check_class_count(len(sums.class_counts))
        with ThreadPoolExecutor(1) as pool:  # both take long for a large layer
            hashing = pool.submit(sums.digest, spec)
            solving = manifest.ridge_setting, manifest.nodes
            solution = solve(spec, sums, *solving) if sums.rows else None
        digest = hashing.result()
        if digest != base.digest or fingerprints:
            files["sums"] = sums.pack()
        if digest != base.digest and base.origin and "origin" not in fields:
            manifest = replace(manifest, origin=base.origin | {"edited": True})
        kept.pop("solution", None)
        manifest = replace(manifest, rows=sums.rows, classes=sums.class_counts, digest=digest)
        shaping, removed = shaping_rows(spec, sums) or (None, None)
        manifest = replace(manifest, shaping_rows=shaping, shaping_rows_removed=removed)
        manifest = replace(manifest, ridge=None, error=None, validation_error=None, stale="")
        if solution:
            files["solution"] = solution.pack()
            manifest = replace(manifest, ridge=solution.ridge, error=solution.error)
            manifest = replace(manifest, validation_error=solution.validation_error)
            manifest = replace(manifest, stale=staleness(spec, solution, sums.rows))
    with Draft(folder, base.version + 1) as draft:
        written = {kind: draft.write(kind, data) for kind, data in files.items() if data}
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
    empty = Manifest(ridge_setting=ridge, nodes=nodes, ledger=[] if delta.fingerprints else None)
    receipt = delta.receipt(1, ledger.Audit(adding=delta.sums.rows))
    files = receipts.appended(folder, empty, receipt) | delta.files | {"spec": spec.pack()}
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
    spec = _stored_spec(folder, head, spec, delta)
    past, given, commits = receipts.read(folder, head), delta.signature, delta.commits
    if repeat := replays.by_name(past, delta.id, delta.token, given):
        return _repeated(head, repeat)
    if delta.whole:
        refuse_existing(folder)
    if not commits.fit(past):  # another update has landed since the job was prepared
        if repeat := next((r for r in past if r.commits and r.content == given.content), None):
            return _repeated(head, repeat)
        raise WrongDeltaError(
            "The model has gained or lost some of this feed's commits since the job was prepared. "
            "Run the update again."
        )
    commits.check(past)
    notices = []
    if commits.passed:
        notices.append(f"Passed over {feed_commits.listed(commits.passed)}: already applied.")
    if not (delta.sums.check or delta.sums.u.any() or commits.fresh):
        return Applied(head, False, [*notices, "Nothing changed: the delta has no net effect."])
    fingerprints = delta.fingerprints or ()
    audit = None if head.ledger is None else ledger.audit(folder, head.ledger, fingerprints)
    named = delta.id is not None or commits.fresh  # either one proves that the delta is new
    if not named and (repeat := replays.in_effect(past, given, audit)):
        return _repeated(head, repeat)
    earlier = feed_commits.held(past, commits.counter).values()
    if audit and not any(receipt.content for receipt in earlier):  # since training or a refresh
        commits.check_start(audit, unique_rows=spec.variety >= PLENTY)
    if audit and audit.unknown:
        raise WrongDeltaError(explain(audit))
    if delta.objection:
        raise DriftError(delta.objection)
    sums = Sums.unpack(folder.read(head.files["sums"]))
    sums += delta.sums
    if not sums.is_possible():
        raise WrongDeltaError(
            "The delta removes rows that the model does not hold: no set of rows has the sums that "
            "would be left. Expire and correct rows exactly as they were learned."
        )
    files = receipts.appended(folder, head, delta.receipt(latest + 1, audit))
    manifest = commit(folder, head, "update", model=(spec, sums), files=files, **delta.given)
    return Applied(manifest, True, [*notices, *_remarks(head, manifest, audit)])


def _repeated(head: Manifest, repeat: Receipt) -> Applied:
    notice = f"Nothing changed: this delta was already applied, in version {repeat.version}."
    return Applied(head, False, [f"{notice} {replays.AGAIN}"])


def new_classes(old: Manifest, new: Manifest) -> Iterator[str]:
    if classes := [repr(label) for label in new.classes if label not in old.classes]:
        yield f"New classes: {', '.join(classes[:10])}{', …' if len(classes) > 10 else ''}."


def _remarks(old: Manifest, new: Manifest, audit: ledger.Audit | None) -> Iterator[str]:
    """What is legal in a delta, but is often a mistake."""
    yield from new_classes(old, new)
    if (removed := new.shaping_rows_removed or 0) > (old.shaping_rows_removed or 0):
        log.info(
            f"{removed:,} of the {new.shaping_rows:,} rows that shaped the hidden layer have left. "
            "Their sums are gone; refresh also makes a layer that they have not shaped."
        )
    if audit and 10 * audit.again > audit.adding:
        yield (
            f"{audit.again:,} of the {audit.adding:,} rows added equal rows that the model already "
            f"held. If the delta overlaps an earlier one, undo it with: rollback {old.version}"
        )


def _stored_spec(folder: Folder, head: Manifest, spec: Spec, delta: Delta) -> Spec:
    """The model's spec, if the delta that was summed under `spec` may be added under it."""
    stored = Spec.unpack(folder.read(head.files["spec"]))
    if not fits(stored, spec, delta.sums):
        raise WrongDeltaError(
            f"These sums were made for another spec than that of {folder.uri}. "
            "Run the job again for this model."
        )
    if head.ledger is not None and delta.fingerprints is None:
        raise WrongDeltaError(
            f"These sums come without fingerprints, and {folder.uri} keeps a ledger. "
            "Run the job again for this model."
        )
    return stored
