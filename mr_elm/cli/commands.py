"""Call a command's Python function, and print its result."""

import json
from collections.abc import Callable
from typing import Any

import mr_elm
from mr_elm.cli import text
from mr_elm.cli.answer import Answer
from mr_elm.errors import UsageError, log

Shown = tuple[dict[str, Any], Callable[[Any], str]]  # a result, and how to write it as text
ONLY_PRINT = ("info", "history", "evaluate")  # the others do their work even if they cannot print


def run(command: str, answer: Answer, as_json: bool, **options: Any) -> int:
    """Gives the exit code."""
    if command == "predict" and as_json and options["output"] in (None, "-"):
        raise UsageError("With --json, the predictions need a file. Name one with --output.")
    result, render = _call(command, **options)
    try:
        answer.result(result, render(result))
    except BrokenPipeError:
        pass
    except OSError as error:
        if command in ONLY_PRINT or options.get("plan"):
            raise
        log.warning(f"The command has finished, but its result could not be printed: {error}")
    return 1 if command == "verify" and not result["equal"] else 0


def _call(command: str, plan: str | None = None, **options: Any) -> Shown:
    if plan is not None:
        planned = getattr(mr_elm, f"plan_{command}")(plan=plan, **options)
        then = "Its last step runs" if planned.steps else "When the job has succeeded, run"
        if planned.output:
            log.info(f"The job is planned, and has not run. {then}:\n{planned.merge}")
        else:
            log.info("The table has nothing new to read, so there is no job to run or to merge.")
        return vars(planned), lambda _: planned.command or json.dumps(planned.steps, indent=2)
    if command == "verify":
        from mr_elm.commands.verify import comparison

        return comparison(**options), text.comparison
    found = getattr(mr_elm, command)(**options)
    match command:
        case "predict":
            return {"rows": found, "output": options["output"]}, lambda _: ""
        case "history":
            return {"versions": found}, text.history
        case "tune":
            return found[0].info() | {"curve": [point._asdict() for point in found[1]]}, text.curve
        case "bundle":
            return {"bundle": found}, lambda _: found
        case "export":
            return found, text.exported
        case "evaluate":
            return found, text.measures
        case "info" | "prune":
            return found, text.info if command == "info" else text.pruned
    if command == "sync" and not found.changed:
        log.info("Nothing changed: the model has its table's present rows.")
    done: dict[str, Any] = {"changes": {}, "incoming": None, "drift": {}}
    if found.changed:
        done = {key: getattr(found.manifest, key) for key in done}
    done |= {"changed": found.changed, "rows_read": found.rows_read}
    return found.info() | done, text.change
