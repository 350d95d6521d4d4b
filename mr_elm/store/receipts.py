"""What a model remembers of the deltas applied to it, so that a repeat changes nothing."""

import json
from hashlib import sha256
from typing import NamedTuple

from mr_elm.elm.packing import Buffers
from mr_elm.errors import WrongDeltaError
from mr_elm.store.ledger import Audit

KEPT = 100_000
AGAIN = "To apply these rows again on purpose, pass a new --id."


class Receipt(NamedTuple):
    version: int
    id: str | None
    token: str  # names one run of a job
    content: str  # a hash of the delta's net effect
    adding_held: int  # the ledger's copies of the delta's added rows, once it was applied
    removing_held: int  # and of its removed rows
    identities: str = ""


def content_hash(check: int, rows: int) -> str:
    return sha256(f"{check % 2**64} {rows}".encode()).hexdigest()[:20]


def pack(receipts: list[Receipt]) -> Buffers:
    return [json.dumps(receipts[-KEPT:], separators=(",", ":")).encode()]


def unpack(data: bytes) -> list[Receipt]:
    return [Receipt(*fields) for fields in json.loads(data)]


def by_name(receipts: list[Receipt], id: str | None, token: str, content: str) -> Receipt | None:
    """The receipt of this very job, or of this id."""
    for receipt in receipts:
        if id is not None and receipt.id == id and receipt.content != content:
            raise WrongDeltaError(
                f"The id {id!r} was used in version {receipt.version}, for other rows. "
                "Give this delta an id of its own."
            )
        if (id is not None and receipt.id == id) or (token and receipt.token == token):
            return receipt if receipt.content == content else None
    return None


def in_effect(
    receipts: list[Receipt], content: str, inverse: str, audit: Audit | None
) -> Receipt | None:
    """The receipt of an equal delta that has not been undone since.

    Without a ledger, only a delta that is its exact inverse is known to undo it.
    """
    if audit is None:
        last = next((r for r in reversed(receipts) if r.content in (content, inverse)), None)
        return last if last and last.content == content else None
    equal = [receipt for receipt in receipts if receipt.content == content]
    for receipt in reversed(equal):
        if (
            audit.adding_held >= receipt.adding_held
            and audit.removing_held <= receipt.removing_held
        ):
            return receipt
    if not equal or audit.unknown:
        return None
    last = equal[-1]
    if (
        audit.adding_held > last.adding_held - audit.adding
        or audit.removing_held < last.removing_held + audit.removing
    ):
        raise WrongDeltaError(
            f"This delta was applied in version {last.version}, and only part of it has been "
            f"undone since, so applying it again would count the rest twice. {AGAIN}"
        )
    return None
