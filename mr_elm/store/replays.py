"""Tell a retry, which must change nothing, from a new delta that merely looks like an old one."""

from hashlib import sha256
from typing import NamedTuple

from mr_elm.errors import WrongDeltaError
from mr_elm.store.ledger import Audit
from mr_elm.store.receipts import Receipt

AGAIN = "To apply these rows again on purpose, pass a new --id."


class Signature(NamedTuple):
    """Sums over a delta's rows, in which a removed row counts negatively. Order does not matter.

    `shape` is equal for deltas whose unused cells are spelled alike, so that other cells prove
    other rows. It is "" if the files have columns that the model's table has not, since those
    may only say when or why the file was made.
    """

    check: int  # of the fingerprints, which cover what the model reads
    rows: int
    whole: int | None = None  # of hashes that cover every column; 0 if the model reads them all
    shape: str = ""

    @property
    def content(self) -> str:
        return _hashed(self.check, self.rows)

    @property
    def whole_hash(self) -> str | None:
        return None if self.whole is None else _hashed(self.whole, 0) if self.whole else ""

    @property
    def inverse(self) -> "Signature":
        return Signature(-self.check, -self.rows, self.whole and -self.whole, self.shape)

    def matches(self, receipt: Receipt) -> bool | None:
        """Whether the rows are the receipt's in every column, or None if that cannot be told."""
        if receipt.content != self.content:
            return False
        if receipt.whole is None or self.whole is None:
            return True if "" in (receipt.whole, self.whole_hash) else None
        if receipt.whole == self.whole_hash:
            return True
        return False if self.shape and self.shape == receipt.shape else None


def _hashed(check: int, rows: int) -> str:
    return sha256(f"{check % 2**64} {rows}".encode()).hexdigest()[:20]


def by_name(past: list[Receipt], id: str | None, token: str, given: Signature) -> Receipt | None:
    """The receipt of this very job, or of this id."""
    for receipt in past:
        same = not receipt.content or given.matches(receipt) is not False
        if id is not None and receipt.id == id and not same:
            raise WrongDeltaError(
                f"The id {id!r} was used in version {receipt.version}, for other rows. "
                "Give this delta an id of its own."
            )
        if (id is not None and receipt.id == id) or (token and receipt.token == token):
            return receipt if same else None
    return None


def in_effect(past: list[Receipt], given: Signature, audit: Audit | None) -> Receipt | None:
    """The receipt of an equal delta that has not been undone since. A doubt is refused."""
    equal = [receipt for receipt in past if given.matches(receipt) is not False]
    if not equal:
        return None
    impossible = bool(audit and audit.unknown)  # as a new delta, so it can only be a retry
    if audit and (impossible or not (given.whole and _has_twins(equal[-1], audit))):
        repeat = _by_ledger(equal, audit)
    else:
        repeat = _by_history(equal[-1], past, given)
    if repeat and given.matches(repeat) is None and not impossible:
        raise WrongDeltaError(
            f"These rows equal those of version {repeat.version} in every column that the model "
            "uses, and the other columns do not show whether they are the same rows. If they "
            "are, there is nothing to do. If they are other rows, pass a new --id."
        )
    return repeat


def _has_twins(receipt: Receipt, audit: Audit) -> bool:
    """Whether so many other rows share the fingerprints that the ledger's counts say nothing."""
    others = receipt.adding_held - audit.adding + receipt.removing_held
    return others >= audit.adding + audit.removing


def _by_ledger(equal: list[Receipt], audit: Audit) -> Receipt | None:
    for receipt in reversed(equal):
        if (
            audit.adding_held >= receipt.adding_held
            and audit.removing_held <= receipt.removing_held
        ):
            return receipt
    last = equal[-1]
    if not audit.unknown and (
        audit.adding_held > last.adding_held - audit.adding
        or audit.removing_held < last.removing_held + audit.removing
    ):
        raise WrongDeltaError(
            f"This delta was applied in version {last.version}, and only part of it has been "
            f"undone since, so applying it again would count the rest twice. {AGAIN}"
        )
    return None


def _by_history(last: Receipt, past: list[Receipt], given: Signature) -> Receipt | None:
    """Only a delta's exact inverse is known to undo it. Any opposite change may have."""
    later = [receipt for receipt in past if receipt.version > last.version]
    if any(given.inverse.matches(receipt) is not False for receipt in later):
        return None
    for receipt in later:
        if (last.added and receipt.removed) or (last.removed and receipt.added):
            raise WrongDeltaError(
                f"This delta was applied in version {last.version}, and the model cannot tell "
                f"whether version {receipt.version} undid it. If this is a retry, there is "
                f"nothing to do. {AGAIN}"
            )
    return last
