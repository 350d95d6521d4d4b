"""A fork copies no threads, so in a forked child polars would wait for its own for ever."""

import os
import re
import sys
from contextlib import suppress
from glob import glob

from mr_elm.errors import MrElmError

_POLARS_THREAD = re.compile(r"polars-\d+|async-executor.*")
_threads_at_fork = _threads_lost = False


def _before_fork() -> None:
    global _threads_at_fork
    for path in glob("/proc/self/task/*/comm") if "polars" in sys.modules else ():
        with suppress(OSError), open(path) as name:  # the thread may have ended
            _threads_at_fork |= bool(_POLARS_THREAD.match(name.read()))


def _in_child() -> None:
    global _threads_lost
    _threads_lost = _threads_at_fork


os.register_at_fork(before=_before_fork, after_in_child=_in_child)


def refuse_if_forked() -> None:
    """Call it before polars is used."""
    if _threads_lost:
        raise MrElmError(
            "This process was forked from one that had already used polars, so it would hang on "
            "reading a file or a data frame. Start your workers with "
            'multiprocessing.get_context("spawn") or "forkserver", or use threads.'
        )
