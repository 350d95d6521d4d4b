"""Build and write the next version's manifest. Every change to a model goes through `commit`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mr_elm.elm.packing import Buffers
from mr_elm.elm.solve import solve
from mr_elm.elm.spec import Spec
from mr_elm.elm.sums import Sums
from mr_elm.elm.tally import Tally
from mr_elm.elm.targets import check_class_count
from mr_elm.store import ledger
from mr_elm.store.folder import Draft, Folder
from mr_elm.store.manifest import Manifest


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
    manifest = replace(base, **{"action": action, "id": None, "changes": {}} | fields)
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
