"""What a command prints when it ends: text for people, or one JSON object for programs."""

import json
import logging
import math
import os
import sys
from contextlib import suppress
from typing import Any, TextIO


class Answer(logging.StreamHandler):
    """Shows notices on standard error as they come, and keeps the warnings for the JSON object."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self.as_json = as_json
        self.warnings: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        super().emit(record)
        if record.levelno >= logging.WARNING:
            self.warnings.append(record.getMessage())

    def result(self, result: dict[str, Any], text: str = "") -> None:
        if self.as_json:
            text = json.dumps(_finite(result) | {"warnings": self.warnings})
        try:
            print(text, end="\n" if text else "", flush=True)
        except OSError:
            silence(sys.stdout)
            raise

    def failure(self, kind: str, message: str) -> None:
        """The exit code must tell of it even if nothing can be printed."""
        with suppress(OSError):
            print(f"mr-elm: error: {message}", file=sys.stderr)
        with suppress(OSError):
            self.result({"error": {"kind": kind, "message": message}})

    def close(self) -> None:
        try:
            self.flush()
        except OSError:
            silence(self.stream)
        super().close()


def silence(stream: TextIO) -> None:
    """Python exits with 120 if it cannot flush a stream at the end, whatever the command did."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
