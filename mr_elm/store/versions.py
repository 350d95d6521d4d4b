"""Look after a model's versions: list, check, roll back and prune them."""

import re
from contextlib import suppress
from dataclasses import replace

from mr_elm import fs
from mr_elm.elm.sums import Sums
from mr_elm.errors import DamagedError, StorageError, UsageError, log, plural
from mr_elm.fs.uris import basename
from mr_elm.store import erasure, ledger
from mr_elm.store.commit import commit
from mr_elm.store.folder import Folder
from mr_elm.store.manifest import Manifest

QUICK_BYTES = 2**26

_OBJECT = re.compile(r"(objects/(\d{8,}))/[^/]+$")


def history(folder: Folder, pruned: bool = False) -> list[Manifest]:
    """The versions that are kept, oldest first. `pruned` adds what is remembered of the others."""

    def read(latest: int) -> list[Manifest]:
        head = folder.manifest(latest)
        kept = [_earlier(folder, version) for version in range(head.oldest, latest)] + [head]
        return erasure.pruned(folder, head) + kept if pruned else kept

    return folder.at_latest(read)


def _earlier(folder: Folder, version: int) -> Manifest:
    """A damaged version stays in the history after a rollback has left it behind."""
    try:
        return folder.manifest(version)
    except DamagedError:
        return Manifest(version, action="damaged")


def check(folder: Folder, manifest: Manifest, whole_ledger: bool = True) -> None:
    """Read every file of a version against its checksum; of a large ledger, perhaps only sizes."""
    contents = {kind: folder.read(file) for kind, file in manifest.files.items()}
    if not whole_ledger and sum(segment.size for segment in manifest.segments) > QUICK_BYTES:
        for segment in manifest.segments:
            folder.read_range(folder.path(segment.name), segment.size - 1, 1)
    elif manifest.ledger is not None:
        total = sum(batch.check for batch in ledger.contents(folder, manifest.ledger)) % 2**64
        if total != Sums.unpack(contents["sums"]).check:
            raise DamagedError(folder.manifest_path(manifest.version), "has another's ledger")


def rollback(folder: Folder, version: int) -> Manifest:
    """Commit a version equal to an old one. Its receipts return, so later ids are free again."""

    def attempt(latest: int) -> Manifest:
        old = folder.kept(version, latest)
        check(folder, old)
        base = replace(old, version=latest)
        with suppress(DamagedError):  # what prunes have done since then stays done
            head = folder.manifest(latest)
            base = replace(base, oldest=head.oldest)
            if erasure.pruned(folder, head):
                base = replace(base, files=old.files | {erasure.KIND: head.files[erasure.KIND]})
        known = erasure.pruned(folder, base)
        known += [_earlier(folder, number) for number in range(base.oldest, latest + 1)]
        manifest = commit(folder, base, f"rollback to {version}", restored=version)
        _tell_what_returns(known, latest, version)
        return manifest

    return folder.at_latest(attempt)


def _tell_what_returns(known: list[Manifest], latest: int, version: int) -> None:
    undone = _ancestors(known, latest) - _ancestors(known, version)
    if removals := [m for m in known if m.version in undone and m.removed]:
        names = [f"{m.version} (id {m.id!r})" if m.id else str(m.version) for m in removals]
        log.warning(
            f"The rollback brings back {plural(sum(m.removed for m in removals), 'row')}, expired "
            f"or corrected in version {', '.join(names[:10])}{', …' if names[10:] else ''}. If "
            "any of them had to be erased, apply that delta again."
        )
    if damaged := [m.version for m in known if m.version in undone and not m.time]:
        log.warning(f"Version {damaged[0]} is damaged. If it expired rows, they are back.")


def _ancestors(known: list[Manifest], version: int) -> set[int]:
    """The versions whose changes are in effect in this one."""
    restored, found = {m.version: m.restored for m in known}, set()
    while version:
        found.add(version)
        version = restored.get(version) or version - 1
    return found


def prune(folder: Folder, keep: int = 1) -> tuple[Manifest, int]:
    """Keep the last `keep` states. Gives the latest version, and the bytes freed.

    It commits before it deletes. Any running writer then loses its race and starts again from
    the new version, so no file that it wrote or read before can be needed.
    """
    if keep < 1:
        raise UsageError("keep must be 1 or more")

    def attempt(latest: int) -> tuple[list[Manifest], list[fs.Entry]]:
        head = folder.manifest(latest)
        kept, states = [head], 1
        while kept[0].version > head.oldest and (
            states < keep or (keep > 1 and kept[0].action == "prune")
        ):
            states += kept[0].action != "prune"  # a prune's version is the state before it again
            kept.insert(0, _earlier(folder, kept[0].version - 1))
        files, digest = erasure.without_traces(folder, head)
        drafts = _unfinished_manifests(folder)
        tidy = len(head.ledger or []) <= 1 and not (files or drafts)
        if kept[0].version == head.oldest and tidy and not _unused(folder, kept, latest + 1):
            return kept, []
        check(folder, head)  # older versions may be the only way back from a damaged one
        oldest = kept[0].version if keep > 1 else latest + 1
        leaving = [_earlier(folder, version) for version in range(head.oldest, oldest)]
        files |= erasure.remembering(folder, head, leaving)
        new = commit(folder, head, "prune", files=files, oldest=oldest, digest=digest)
        return [*(kept if keep > 1 else []), new], drafts

    kept, drafts = folder.at_latest(attempt)
    try:
        for entry in drafts:
            fs.delete(entry.uri)
        return kept[-1], _sweep(folder, kept)
    except StorageError as error:
        raise StorageError(f"{error} Old files are still there, so run prune again.") from None


def _unfinished_manifests(folder: Folder) -> list[fs.Entry]:
    """A writer that was killed may have left one, with its classes, under a temporary name."""
    return [e for e in fs.walk(folder.path("versions")) if e.size and e.uri.endswith(".tmp")]


def _unused(folder: Folder, kept: list[Manifest], last: int) -> list[fs.Entry]:
    """Data files for versions up to `last` that no kept version names."""
    used = set().union(*(manifest.names for manifest in kept))
    found = ((entry, _OBJECT.search(entry.uri)) for entry in fs.walk(folder.path("objects")))
    return [entry for entry, m in found if m and int(m[2]) <= last and m[0] not in used]


def _sweep(folder: Folder, kept: list[Manifest]) -> int:
    head, freed = kept[-1], 0
    for entry in fs.walk(folder.path("versions")):
        number, _, ending = basename(entry.uri).partition(".")
        if ending == "json" and number.isdecimal() and int(number) < head.oldest and entry.size:
            # Emptied, not deleted: a slow writer must never find an old number free.
            with fs.writer(entry.uri):
                freed += entry.size
    unused = _unused(folder, kept, head.version)
    for entry in unused:
        fs.delete(entry.uri)
    used = {name.rpartition("/")[0] for manifest in kept for name in manifest.names}
    for name in {m[1] for entry in unused if (m := _OBJECT.search(entry.uri))} - used:
        with suppress(StorageError):  # a writer that has lost may still be writing there
            fs.delete_tree(folder.path(name))
    return freed + sum(entry.size for entry in unused)
