"""One line on a terminal that tells how far some long work has come."""

import logging
import sys
from typing import Self

from mr_elm.errors import log


class Progress:
    """It is shown where notices are, if that is a terminal, and wiped when the work ends."""

    def __init__(self) -> None:
        self._wanted = log.isEnabledFor(logging.INFO) and sys.stderr and sys.stderr.isatty()
        self._line = ""

    def show(self, line: str) -> None:
        if self._wanted and line != self._line:
            self._line = line
            print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.show("")
