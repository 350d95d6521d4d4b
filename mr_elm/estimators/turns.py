"""Threads may share an estimator: its calls run in turn."""

import os
import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

F = TypeVar("F", bound=Callable[..., Any])

# They are kept outside the estimators, since a lock can be neither pickled nor cloned.
_locks: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
os.register_at_fork(after_in_child=_locks.clear)  # the threads that held them are gone


def in_turn(method: F) -> F:
    @wraps(method)
    def waiting(self: Any, *arguments: Any, **keywords: Any) -> Any:
        with _locks.setdefault(self, threading.RLock()):
            return method(self, *arguments, **keywords)

    return cast(F, waiting)
