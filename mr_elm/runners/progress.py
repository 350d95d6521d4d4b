"""A line of progress on standard error, if that is a terminal."""

import sys
import time

PAUSE = 0.2  # seconds before the first line, and between lines


class Progress:
    def __init__(self, total_bytes: int) -> None:
        self._total, self._bytes, self._rows = max(total_bytes, 1), 0, 0
        self._due = time.monotonic() + PAUSE if sys.stderr and sys.stderr.isatty() else float("inf")
        self._shown = False

    def advance(self, rows: int = 0, size: int = 0) -> None:
        self._rows += rows
        self._bytes += size
        if time.monotonic() > self._due:
            self._due, self._shown = time.monotonic() + PAUSE, True
            line = f"\r{self._rows:,} rows read ({self._bytes / self._total:.0%})\x1b[K"
            print(line, end="", file=sys.stderr, flush=True)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
