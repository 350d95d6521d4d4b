"""Each command calls its Python function and prints the result. It returns the exit code."""

import json
import math
from collections.abc import Callable
from typing import Any

import mr_elm
from mr_elm.cli import text
from mr_elm.errors import log


def _show(result: dict[str, Any], as_json: bool, render: Callable[[Any], str]) -> int:
    print(json.dumps(_finite(result)) if as_json else render(result))
    return 0


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _show_change(model: Any, as_json: bool) -> int:
    changes = model.manifest.changes if model.changed else {}
    return _show(
        model.info() | {"changed": model.changed, "changes": changes}, as_json, text.change
    )


def _show_plan(plan: Any, as_json: bool) -> int:
    then = "Its last step runs" if plan.steps else "When the job has succeeded, run"
    log.info(f"The job is planned, and has not run. {then}:\n{plan.merge}")
    return _show(vars(plan), as_json, lambda _: plan.command or json.dumps(plan.steps, indent=2))


def train(as_json: bool, plan: str | None, **options: Any) -> int:
    if plan is not None:
        return _show_plan(mr_elm.plan_train(plan=plan, **options), as_json)
    return _show_change(mr_elm.train(**options), as_json)


def update(as_json: bool, plan: str | None, **options: Any) -> int:
    if plan is not None:
        return _show_plan(mr_elm.plan_update(plan=plan, **options), as_json)
    return _show_change(mr_elm.update(**options), as_json)


def merge(as_json: bool, **options: Any) -> int:
    return _show_change(mr_elm.merge(**options), as_json)


def rollback(as_json: bool, **options: Any) -> int:
    return _show_change(mr_elm.rollback(**options), as_json)


def predict(**options: Any) -> int:
    mr_elm.predict(**options)
    return 0


def evaluate(as_json: bool, **options: Any) -> int:
    return _show(mr_elm.evaluate(**options), as_json, text.measures)


def verify(as_json: bool, **options: Any) -> int:
    from mr_elm.driver import comparison

    result = comparison(**options)
    _show(result, as_json, text.comparison)
    return 0 if result["equal"] else 1


def info(as_json: bool, **options: Any) -> int:
    return _show(mr_elm.info(**options), as_json, text.info)


def history(as_json: bool, **options: Any) -> int:
    return _show({"versions": mr_elm.history(**options)}, as_json, text.history)


def tune(as_json: bool, **options: Any) -> int:
    model, points = mr_elm.tune(**options)
    return _show(model.info() | {"curve": [p._asdict() for p in points]}, as_json, text.curve)


def prune(as_json: bool, **options: Any) -> int:
    return _show(mr_elm.prune(**options), as_json, text.pruned)


def bundle(as_json: bool, **options: Any) -> int:
    return _show({"bundle": mr_elm.bundle(**options)}, as_json, lambda result: result["bundle"])
