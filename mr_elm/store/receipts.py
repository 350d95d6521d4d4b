"""What a model remembers of each delta that it was given, and the files that hold it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from mr_elm.elm.packing import Buffers
from mr_elm.store.folder import Folder
from mr_elm.store.manifest import Manifest

KIND = "receipts"
GUESSABLE = 32  # the hash of a delta with fewer rows could be confirmed by guessing their cells

Files = dict[str, Buffers | None]  # for `commit`: None takes a file out of the version


@dataclass(frozen=True)
class Receipt:
    """The defaults are what is assumed of a receipt in format 1."""

    version: int
    id: str | None
    token: str  # names one run of a job
    content: str  # a hash of the net rows, as the model reads them; "" if under an earlier spec
    adding_held: int  # the ledger's copies of the delta's added rows, once it was applied
    removing_held: int  # and of its removed rows
    added: int = 1
    removed: int = 1
    whole: str | None = None  # a hash with the unused columns too; "" if none; None if unknown
    shape: str = ""  # see `Signature`
    counter: str = ""  # the column that numbers a feed's commits
    commits: dict[str, str] = field(default_factory=dict)  # number → a hash of its net rows
    through: int | None = None  # the version of a Delta Lake table that the model then equalled


def read(folder: Folder, manifest: Manifest) -> list[Receipt]:
    """Oldest first."""
    return _read(folder, manifest, _kinds(manifest))


def appended(folder: Folder, manifest: Manifest, receipt: Receipt) -> Files:
    """Files halve in size, so there are few of them and a receipt is written again few times."""
    kinds = _kinds(manifest)
    kept, size = len(kinds), len(_pack([receipt])[0])
    while kept and (last := manifest.files[kinds[kept - 1]].size) <= 2 * size:
        kept, size = kept - 1, size + last
    merged = [*_read(folder, manifest, kinds[kept:]), receipt]
    return dict.fromkeys(kinds[kept:]) | {f"{KIND}-{kept}" if kept else KIND: _pack(merged)}


def for_new_spec(folder: Folder, manifest: Manifest, first: Receipt) -> Files:
    """Hashes of rows mean nothing under another spec. Ids and commit numbers still do."""
    blank = (
        replace(receipt, content="", whole=None, commits=dict.fromkeys(receipt.commits, ""))
        for receipt in read(folder, manifest)
    )
    return _as_one_file(manifest, [*blank, first])


def without_identifiers(folder: Folder, manifest: Manifest) -> Files:
    """Drop each hash by which an identifier could be traced to a row that may have left."""
    past = read(folder, manifest)
    last = max((receipt.version for receipt in past if receipt.removed), default=0)
    clean = [
        replace(r, whole=None)
        if r.whole and r.version <= last and r.added + r.removed < GUESSABLE
        else r
        for r in past
    ]
    packed = _as_one_file(manifest, clean)
    return {} if packed == {KIND: [folder.read(manifest.files[KIND])]} else packed


def _as_one_file(manifest: Manifest, receipts: Iterable[Receipt]) -> Files:
    return dict.fromkeys(_kinds(manifest)) | {KIND: _pack(receipts)}


def _kinds(manifest: Manifest) -> list[str]:
    found = (kind for kind in manifest.files if kind.startswith(KIND))
    return sorted(found, key=lambda kind: (len(kind), kind))


def _pack(receipts: Iterable[Receipt]) -> Buffers:
    return [json.dumps(list(map(vars, receipts)), separators=(",", ":")).encode()]


def _read(folder: Folder, manifest: Manifest, kinds: list[str]) -> list[Receipt]:
    entries = (entry for kind in kinds for entry in json.loads(folder.read(manifest.files[kind])))
    # Format 1 wrote lists. A seventh item, a hash of identifiers, is dropped.
    return [Receipt(*e[:6]) if isinstance(e, list) else Receipt(**e) for e in entries]
