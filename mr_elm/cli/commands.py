"""Call a command's Python function, and print its result."""

import json
import math
from collections.abc import Callable
from typing import Any

import mr_elm
from mr_elm.cli import text
from mr_elm.errors import log

Shown = tuple[dict[str, Any], Callable[[Any], str]]  # a result, and how to write it as text


def run(command: str, as_json: bool = False, **options: Any) -> int:
    """Gives the exit code."""
    if command == "predict":
        mr_elm.predict(**options)
        return 0
    result, render = _call(command, **options)
    print(json.dumps(_finite(result)) if as_json else render(result))
    return 1 if command == "verify" and not result["equal"] else 0


def _call(command: str, plan: str | None = None, **options: Any) -> Shown:
    if plan is not None:
        planned = getattr(mr_elm, f"plan_{command}")(plan=plan, **options)
        then = "Its last step runs" if planned.steps else "When the job has succeeded, run"
        log.info(f"The job is planned, and has not run. {then}:\n{planned.merge}")
        return vars(planned), lambda _: planned.command or json.dumps(planned.steps, indent=2)
    if command == "verify":
        from mr_elm.driver import comparison

        return comparison(**options), text.comparison
    found = getattr(mr_elm, command)(**options)
    match command:
        case "history":
            return {"versions": found}, text.history
        case "tune":
            return found[0].info() | {"curve": [point._asdict() for point in found[1]]}, text.curve
        case "bundle":
            return {"bundle": found}, lambda _: found
        case "evaluate":
            return found, text.measures
        case "info" | "prune":
            return found, text.info if command == "info" else text.pruned
    changes = found.manifest.changes if found.changed else {}
    return found.info() | {"changed": found.changed, "changes": changes}, text.change


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
