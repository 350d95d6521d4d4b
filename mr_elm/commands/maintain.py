"""Commands that read no data: info, history, tune, rollback and prune."""

import math
from dataclasses import replace
from typing import Any

from mr_elm.elm.curve import Point, choose, curve
from mr_elm.elm.network import Ridge, check_ridge
from mr_elm.errors import MrElmError, UsageError
from mr_elm.model import URI, Model, load_spec
from mr_elm.store import versions
from mr_elm.store.commit import commit
from mr_elm.store.folder import Folder


def info(model: URI, version: int | None = None) -> dict[str, Any]:
    """What a model is and holds. Its files are checked, a large ledger's only for size."""

    def attempt(latest: int) -> dict[str, Any]:
        stored = load_spec(model, version)
        versions.check(stored.folder, stored.manifest, whole_ledger=False)
        return stored.info()

    return Folder(model).at_latest(attempt)


def history(model: URI) -> list[dict[str, Any]]:
    """The versions that are kept, after the pruned removals, refreshes and rollbacks."""
    found = versions.history(Folder(model), pruned=True)
    return [m.summary() | {"pruned": m.version < found[-1].oldest} for m in found]


def rollback(model: URI, version: int) -> Model:
    """Make a new version that equals an old one, ledger included."""
    old = load_spec(model, version)  # read first, so that nothing can fail after the commit
    return replace(old, manifest=versions.rollback(old.folder, version), changed=True)


def prune(model: URI, keep: int = 1) -> dict[str, int]:
    """Remove all but the last `keep` states, and all orphaned files."""
    head, freed = versions.prune(Folder(model), keep)
    return {"version": head.version, "oldest": head.oldest, "freed_bytes": freed}


def tune(
    model: URI, hidden: int | None = None, ridge: Ridge | None = None
) -> tuple[Model, list[Point]]:
    """Choose the nodes and the ridge from the stored sums, and commit them. Gives the curve too.

    A given `hidden` or `ridge` is held fixed. `ridge="auto"` lets each update choose again.
    """
    folder, ridge = Folder(model), None if ridge is None else check_ridge(ridge)

    def attempt(latest: int) -> tuple[Model, list[Point]]:
        stored = load_spec(model, latest)
        spec, sums = stored.spec, stored.sums()
        if not stored.rows:
            raise MrElmError(f"The model at {folder.uri} holds no rows. Insert some first.")
        if hidden is not None and not 1 <= hidden <= spec.layer.size:
            raise UsageError(f"hidden must be from 1 to the model's {spec.layer.size:,} nodes")
        points = curve(spec, sums, hidden, None if isinstance(ridge, str) else ridge)
        best = choose(points)
        if math.isinf(best.error):
            raise MrElmError(
                f"The model's {stored.rows:,} rows are too few for these settings, so it is "
                "unchanged. Use fewer nodes or a larger ridge."
            )
        chosen: dict[str, Any] = {
            "nodes": best.hidden,
            "ridge_setting": best.ridge if ridge is None else ridge,
        }
        manifest = commit(folder, stored.manifest, "tune", model=(spec, sums), **chosen)
        return Model(folder, manifest, spec, True), points

    return folder.at_latest(attempt)
