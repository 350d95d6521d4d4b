"""What a prune takes out of the latest version, and what it keeps of the versions that go."""

import json
from dataclasses import replace

from mr_elm.elm.erasure import erased
from mr_elm.elm.spec import Spec
from mr_elm.elm.sums import Sums
from mr_elm.store import receipts
from mr_elm.store.folder import Folder
from mr_elm.store.manifest import Manifest

KIND = "erasures"
_KEPT_FIELDS = ("version", "time", "action", "id", "changes", "rows", "restored")


def without_traces(folder: Folder, head: Manifest) -> tuple[receipts.Files, str]:
    """The files that must be written again to be rid of what only removed rows had.

    Also gives the model's digest, which changes if the spec loses a category value.
    """
    files = receipts.without_identifiers(folder, head)
    stored = Spec.unpack(folder.read(head.files["spec"]))
    sums = Sums.unpack(folder.read(head.files["sums"]))
    spec = erased(stored, sums)
    spellings = {name: text for name, text in spec.schema.spellings.items() if name in head.classes}
    if spec is not stored or spellings != spec.schema.spellings:
        files["spec"] = replace(spec, schema=replace(spec.schema, spellings=spellings)).pack()
    return files, sums.digest(spec)


def pruned(folder: Folder, head: Manifest) -> list[Manifest]:
    """The pruned removals, refreshes and rollbacks: only their lines of the history."""
    file = head.files.get(KIND)
    return [Manifest(**line) for line in json.loads(folder.read(file))] if file else []


def remembering(folder: Folder, head: Manifest, leaving: list[Manifest]) -> receipts.Files:
    """The file of `pruned`, with those of the `leaving` versions that belong in it."""
    more = [m for m in leaving if m.removed or m.restored or m.action == "refresh"]
    lines = [{key: getattr(m, key) for key in _KEPT_FIELDS} for m in pruned(folder, head) + more]
    return {KIND: [json.dumps(lines).encode()]} if more else {}
