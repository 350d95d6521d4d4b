"""A stored model, opened at one version."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mr_elm.elm.moments import class_order
from mr_elm.elm.solve import Solution
from mr_elm.elm.spec import Spec
from mr_elm.elm.sums import Sums
from mr_elm.errors import DamagedError, MrElmError
from mr_elm.store.folder import Folder
from mr_elm.store.manifest import Manifest

URI = str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `train`, `update` and `load` return. `changed` is False if a call added no version."""

    folder: Folder
    manifest: Manifest
    spec: Spec
    changed: bool = False
    rows_read: int = 0  # by the call that returned it

    @property
    def version(self) -> int:
        return self.manifest.version

    @property
    def rows(self) -> int:
        return self.manifest.rows

    @property
    def digest(self) -> str:
        """A hash of the spec and the sums. It is equal for equal rows, however they came."""
        return self.manifest.digest

    @property
    def classes(self) -> list[str]:
        spellings = self.spec.schema.spellings
        return [spellings.get(c, c) for c in sorted(self.manifest.classes, key=class_order)]

    @cached_property
    def solution(self) -> Solution:
        if not self.rows:
            raise MrElmError(f"The model at {self.folder.uri} holds no rows. Insert some first.")
        return Solution.unpack(self._read("solution"))

    def sums(self) -> Sums:
        return Sums.unpack(self._read("sums"))

    def _read(self, kind: str) -> bytes:
        try:
            return self.folder.read(self.manifest.files[kind])
        except DamagedError:
            self.folder.kept(self.version, self.folder.latest())  # it may only have been pruned
            raise

    def info(self) -> dict[str, Any]:
        manifest, schema, layer = self.manifest, self.spec.schema, self.spec.layer
        counts = [manifest.classes[label] for label in sorted(manifest.classes, key=class_order)]
        places, selection = schema.places, manifest.origin.get("selection", {})
        return {
            "model": self.folder.uri,
            "version": self.version,
            "time": manifest.time,
            "rows": self.rows,
            "digest": self.digest,
            "task": schema.task,
            "target": list(schema.targets),
            "weight": schema.weight,
            "classes": self.classes,
            "class_rows": counts,
            "numbers": sorted(schema.numbers, key=places.__getitem__),
            "categories": sorted(schema.categories, key=places.__getitem__),
            "left_out": schema.left_out,
            "layer": layer.name,
            "hidden": manifest.nodes,
            "hidden_stored": layer.size,
            "nodes": ",".join(layer.kinds),
            "members": layer.members,
            "ridge": manifest.ridge,
            "ridge_auto": manifest.ridge_setting == "auto",
            "precision": layer.precision,
            "ledger": manifest.ledger is not None,
            "stale": bool(manifest.stale),
            "training_error": manifest.error,
            "validation_error": manifest.validation_error,
            "shaping_rows": manifest.shaping_rows,
            "shaping_rows_removed": manifest.shaping_rows_removed,
            "table": manifest.origin.get("address") or None,
            "table_version": manifest.origin.get("version"),
            **{key: selection.get(key) or None for key in ("where", "window", "until")},
        }

    def predict(self, X: Any, balanced: bool = False, threshold: float | None = None) -> np.ndarray:
        """A prediction for each row of an array, a data frame or a list of dicts. One dict is one
        row. Classes are given as text. The rarer of two is chosen from the probability `threshold`.
        """
        from mr_elm.tasks.arrays import predict

        found = predict(self.spec, self.solution, X, balanced, threshold=threshold)
        return np.array(self.classes)[found] if self.spec.schema.task == "classify" else found

    def predict_proba(self, X: Any, balanced: bool = False) -> np.ndarray:
        """A column for each of `classes`, or for each label of a multi-label model."""
        from mr_elm.tasks.arrays import predict

        return predict(self.spec, self.solution, X, balanced, proba=True)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """For a regression, the lower and upper bounds that hold this share of the true values."""
        from mr_elm.tasks.arrays import predict_interval

        return predict_interval(self.spec, self.solution, X, coverage)

    def __repr__(self) -> str:
        return f"<Model {self.folder.uri} version {self.version}, {self.rows:,} rows>"


def load(model: URI, version: int | None = None) -> Model:
    """Open the latest version, or an earlier one."""
    return _open(model, version, with_solution=True)


def load_spec(model: URI, version: int | None = None) -> Model:
    """Open a model in order to change it, which needs no solution."""
    return _open(model, version, with_solution=False)


def _open(uri: URI, version: int | None, with_solution: bool) -> Model:
    folder = Folder(uri)

    def attempt(latest: int) -> Model:
        manifest = folder.kept(version, latest)
        model = Model(folder, manifest, Spec.unpack(folder.read(manifest.files["spec"])))
        if with_solution and model.rows:
            _ = model.solution  # read now, before a prune can take it away
        return model

    return folder.at_latest(attempt)
