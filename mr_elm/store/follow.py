"""Commit a sync or a refresh. Each is made for one state of a model, and lands only on that."""

import json
from dataclasses import replace
from hashlib import sha256

from mr_elm.elm.network import Ridge
from mr_elm.elm.spec import Spec
from mr_elm.elm.sums import Sums
from mr_elm.elm.tally import Counts, Tally
from mr_elm.errors import DriftError, WrongDeltaError
from mr_elm.store import ledger, receipts
from mr_elm.store.commit import Applied, Delta, commit, new_classes
from mr_elm.store.folder import Folder
from mr_elm.store.manifest import Manifest

REWRITTEN = 1.1  # rows read for each new row, past which the others would flatter a score


class MovedError(WrongDeltaError):
    """Another command has changed the model's rows since the job was prepared."""


class MismatchError(WrongDeltaError):
    """A table's old files do not hold the rows that the model learned from them."""


def state_of(manifest: Manifest) -> str:
    """Equal for versions that hold the same rows, and have followed their table equally far."""
    listing = manifest.files.get("listing")
    held = [manifest.digest, manifest.origin, listing and listing.sha256]
    return sha256(json.dumps(held, sort_keys=True).encode()).hexdigest()[:20]


def minus_held(folder: Folder, manifest: Manifest, rows: Tally) -> Tally:
    """Take the ledger from these rows. What is left is how they differ from the model's."""
    for keys, counts in ledger.contents(folder, manifest.ledger or []):
        rows.add(Counts(keys, -counts))
    return rows


def head_for(folder: Folder, latest: int, base: str, token: str) -> tuple[Manifest, bool]:
    """The latest manifest, and whether the job of this token is in it already."""
    head = folder.manifest(latest)
    if state_of(head) == base:
        return head, False
    if token and any(receipt.token == token for receipt in receipts.read(folder, head)):
        return head, True
    raise MovedError(
        f"The model at {folder.uri} has changed since this job was prepared, so its sums no "
        "longer fit. Run or plan the command again."
    )


def advance(folder: Folder, spec: Spec, delta: Delta, base: str, whole: bool) -> Applied:
    """Add a sync's delta. If it is `whole`, it has all the table's rows, to replace those held."""

    def attempt(latest: int) -> Applied:
        nonlocal whole
        head, done = head_for(folder, latest, base, delta.token)
        if done:
            return _done(head)
        sums = Sums.unpack(folder.read(head.files["sums"]))
        if whole:
            delta.sums -= sums
            whole = False  # and so it stays, should a prune or a tune win the race
            if delta.fingerprints:
                minus_held(folder, head, delta.fingerprints)
            rows = delta.sums.rows
            delta.changes |= {"insert": max(rows, 0), "expire": max(-rows, 0)}
        audit = None
        if head.ledger is not None:
            audit = ledger.audit(folder, head.ledger, delta.fingerprints or ())
            delta.changes |= {"insert": audit.adding, "expire": audit.removing}
        sums += delta.sums
        if (audit and audit.unknown) or not sums.is_possible():
            raise MismatchError(
                "The table's old files do not hold the rows that the model learned from them. "
                "Run sync without --plan, which then sums the whole table again."
            )
        if not sums.rows:
            raise WrongDeltaError(
                "The sync would leave the model without rows, so it is unchanged. Check that the "
                "table was not emptied by mistake, and that --until lies among its dates."
            )
        if delta.objection:
            raise DriftError(delta.objection)
        incoming = delta.watched.get("incoming")
        if incoming and incoming["rows"] > REWRITTEN * delta.changes["insert"]:
            delta.watched["incoming"] = None  # rows that the model holds are no fair test of it
        files = receipts.appended(folder, head, delta.receipt(latest + 1, audit)) | delta.files
        moved = delta.sums.check or delta.sums.u.any()  # after a compaction, the solution stands
        model = (spec, sums) if moved else None
        new = commit(folder, head, "sync", model=model, files=files, **delta.given)
        return Applied(new, True, list(new_classes(head, new)))

    return folder.at_latest(attempt)


def renew(folder: Folder, spec: Spec, delta: Delta, base: str, ridge: Ridge, nodes: int) -> Applied:
    """Put a new spec and its sums in the place of the old. The history and the ids stay."""

    def attempt(latest: int) -> Applied:
        head, done = head_for(folder, latest, base, delta.token)
        if done:
            return _done(head)
        gone = max(head.rows - delta.sums.rows, 0)
        delta.changes |= {"insert": max(delta.sums.rows - head.rows, 0), "expire": gone}
        receipt = replace(delta.receipt(latest + 1, None), added=1, removed=1)
        files = receipts.for_new_spec(folder, head, receipt) | delta.files | {"spec": spec.pack()}
        empty = replace(head, ridge_setting=ridge, nodes=nodes, broken={})
        empty = replace(empty, ledger=[] if delta.fingerprints else None)
        new = commit(folder, empty, "refresh", model=(spec, delta.sums), files=files, **delta.given)
        return Applied(new, True, [])

    return folder.at_latest(attempt)


def _done(head: Manifest) -> Applied:
    return Applied(head, False, ["Nothing changed: this job's output was merged already."])
