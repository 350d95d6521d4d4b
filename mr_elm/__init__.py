"""Extreme learning machines trained by MapReduce.

Names are loaded on first use, so that a mapper or a command imports only what it needs.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "driver": ("train", "update", "merge", "verify"),
    "commands.predict": ("predict", "evaluate"),
    "commands.plan": ("plan_train", "plan_update"),
    "runners.cluster.bundles": ("bundle",),
    "commands.maintain": ("info", "history", "tune", "rollback", "prune"),
    "model": ("load", "Model"),
    "errors": ("MrElmError",),
    "estimators.classes": ("ELMClassifier", "ELMRegressor", "OSELMClassifier", "OSELMRegressor"),
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"mr_elm.{module}"), name)
    raise AttributeError(f"module 'mr_elm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
