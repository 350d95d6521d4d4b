"""Extreme learning machines trained by MapReduce, with exact inserts, expiries and corrections.

    model = mr_elm.train("table.csv", "model")
    model = mr_elm.update("model", insert="new.csv", expire="old.csv")
    mr_elm.predict("test.csv", "model", "predictions.csv")

Each command of `mr-elm` is a function here. The estimators need the `sklearn` extra.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from mr_elm.tables import forks as _forks  # noqa: F401 - it must see every fork

__version__ = "0.2.0"

if TYPE_CHECKING:  # editors and mypy read these; a program loads each name on first use
    from mr_elm.commands.export import export as export
    from mr_elm.commands.maintain import (
        history as history,
        info as info,
        prune as prune,
        rollback as rollback,
        tune as tune,
    )
    from mr_elm.commands.plan import (
        plan_refresh as plan_refresh,
        plan_sync as plan_sync,
        plan_train as plan_train,
        plan_update as plan_update,
    )
    from mr_elm.commands.predict import evaluate as evaluate, predict as predict
    from mr_elm.driver import (
        merge as merge,
        refresh as refresh,
        sync as sync,
        train as train,
        update as update,
        verify as verify,
    )
    from mr_elm.errors import MrElmError as MrElmError
    from mr_elm.estimators.classes import (
        ELMClassifier as ELMClassifier,
        ELMRegressor as ELMRegressor,
        OSELMClassifier as OSELMClassifier,
        OSELMRegressor as OSELMRegressor,
    )
    from mr_elm.model import Model as Model, load as load
    from mr_elm.runners.cluster.bundles import bundle as bundle
else:
    _HOMES = {
        "driver": "train update sync refresh merge verify",
        "commands.predict": "predict evaluate",
        "commands.export": "export",
        "commands.plan": "plan_train plan_update plan_sync plan_refresh",
        "commands.maintain": "info history tune rollback prune",
        "runners.cluster.bundles": "bundle",
        "model": "load Model",
        "errors": "MrElmError",
        "estimators.classes": "ELMClassifier ELMRegressor OSELMClassifier OSELMRegressor",
    }

    def __getattr__(name: str) -> Any:
        if name == "__all__":
            return __dir__()
        for module, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"mr_elm.{module}"), name)
        raise AttributeError(f"module 'mr_elm' has no attribute {name!r}")

    def __dir__() -> list[str]:
        usable = (home for home in _HOMES if home != "estimators.classes" or find_spec("sklearn"))
        return [name for home in usable for name in _HOMES[home].split()]
