"""Open a stored model as a learner, and store a learner as a model."""

from dataclasses import replace
from typing import TypeVar

from mr_elm.elm.network import Ridge
from mr_elm.elm.tally import Tally, net
from mr_elm.errors import MrElmError
from mr_elm.estimators.learner import Learner
from mr_elm.model import URI, Model, load
from mr_elm.store import follow, ledger, receipts
from mr_elm.store.commit import Delta, commit, create
from mr_elm.store.folder import Folder
from mr_elm.store.manifest import Manifest

L = TypeVar("L", bound=Learner)
Origin = tuple[str, str, Ridge, int]  # a stored version's folder, digest, ridge and nodes


def open_learner(kind: type[L], uri: URI, version: int | None) -> tuple[L, Origin]:
    def attempt(latest: int) -> tuple[L, Origin]:
        model = load(uri, version)
        manifest, runs = model.manifest, None
        if manifest.ledger is not None:
            runs = [net(list(ledger.contents(model.folder, manifest.ledger)))]
        learner = kind(model.spec, model.sums(), runs, manifest.ridge_setting, manifest.nodes)
        learner._solution = model.solution if model.rows else None
        return learner, origin_of(model)

    return Folder(uri).at_latest(attempt)


def origin_of(model: Model) -> Origin:
    return model.folder.uri, model.digest, model.manifest.ridge_setting, model.manifest.nodes


def save(learner: Learner, uri: URI, origin: Origin | None) -> Model:
    """Make a new model; or a new version of the one that it came from, if that has not moved on."""
    folder, spec, sums, fingerprints = Folder(uri), learner.spec, learner.settled(), None
    if learner.ledger is not None:
        fingerprints = Tally()
        for run in learner.ledger:
            fingerprints.add(run)
    latest = folder.latest()
    if not (latest and origin and origin[0] == folder.uri):
        delta = Delta(sums, fingerprints, {"insert": sums.rows})
        manifest = create(folder, spec, delta, learner.ridge, learner.nodes)
    else:
        head = folder.manifest(latest)
        if origin_of(Model(folder, head, spec)) != origin:
            raise MrElmError(
                f"{folder.uri} has changed since this estimator last met it, and saving would undo "
                "that. Load it again, or save to another place."
            )
        if load(uri).spec.schema.weight != spec.schema.weight:
            raise MrElmError(
                f"{folder.uri} has no column of weights, and this estimator has since been given "
                "sample_weight. Save it to another place."
            )
        manifest = _next_version(Model(folder, head, spec), learner, fingerprints)
    learner.unsaved.clear()
    learner.early = None  # a stored spec is frozen for good
    return Model(folder, manifest, spec, changed=True)


def _next_version(stored: Model, learner: Learner, rows: Tally | None) -> Manifest:
    """The difference is recorded as any delta is, for the history and for later retries."""
    folder, head, sums, audit = stored.folder, stored.manifest, learner.settled(), None
    delta = Delta(sums + -stored.sums(), rows, dict(learner.unsaved))
    if rows and head.ledger is not None:
        audit = ledger.audit(folder, head.ledger, follow.minus_held(folder, head, rows))
        delta.changes = {"insert": audit.adding, "expire": audit.removing}
    files = receipts.appended(folder, head, delta.receipt(head.version + 1, audit))
    head = replace(head, ridge_setting=learner.ridge)
    return commit(folder, head, "save", model=(learner.spec, sums), files=files, **delta.given)
