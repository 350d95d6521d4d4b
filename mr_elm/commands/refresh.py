"""Work out the job that gives a model a new spec. It is the job of `train`."""

from dataclasses import replace
from typing import Any

from mr_elm.commands.learning import new_model
from mr_elm.commands.options import TrainOptions, names, paths, take
from mr_elm.commands.origin import Origin, step
from mr_elm.errors import log
from mr_elm.model import Model
from mr_elm.runners.running import Running
from mr_elm.store.follow import state_of
from mr_elm.tables.detect.files import Data
from mr_elm.tables.lake.selection import Selection
from mr_elm.tables.source import Reading
from mr_elm.tables.words import name_key
from mr_elm.tasks.job import Job

RANDOM_LAYER = ("hidden", "nodes", "members", "precision")
KINDS = ("ignore", "numeric", "categorical")


def refreshing(model: Model, data: Data | None, options: TrainOptions) -> tuple[Job, Running]:
    old = Origin.of(model)
    again = {name: value for name, value in options.items() if value is not None}
    carried = _carried(model, old, again)
    given = carried | again
    prepare_job, running = new_model(given)
    chosen = old.open(model, paths(data), Selection.from_options(given), take(Reading, given))
    if not data and old.edited:
        log.warning("The model was changed by hand. It now keeps only the table's rows.")
    optional = [name for kind in KINDS if kind not in again for name in carried.get(kind, ())]
    job = prepare_job(chosen, optional)
    return replace(job, step=step("refresh", chosen, given, base=state_of(model.manifest))), running


def _carried(model: Model, old: Origin, again: dict[str, Any]) -> dict[str, Any]:
    """The options that made the model, but for those that the ones given `again` overrule."""
    schema, selection = model.spec.schema, old.selection
    carried = {"where": selection.where, "window": selection.window} | old.options
    carried |= {"target": list(schema.targets), "ledger": model.manifest.ledger is not None}
    carried["weight"] = schema.weight
    if schema.class_weights:
        log.warning("Only an estimator takes class_weight, so the refreshed model has none.")
    if not schema.guessed:  # numbers that were taken for classes may since have proved not to be
        carried["task"] = "regress" if schema.task == "regress" else "classify"
    if schema.case in ("fold", "keep"):
        carried["case"] = schema.case
    carried["ignore"] = [name for name, why in schema.left_out.items() if why == "ignored"]
    if not model.manifest.origin:  # it is from an estimator or from format 1, and kept no options
        carried["numeric"] = [name for name in schema.numbers if name in schema.columns]
        carried["categorical"] = [name for name in schema.categories if name in schema.columns]
    recast = {name_key(n) for role in ("target", "weight", *KINDS) for n in names(again.get(role))}
    if schema.weight and "weight" in again:  # it does not become a feature unasked
        carried["ignore"] = [*names(carried["ignore"]), schema.weight]
    elif schema.weight and name_key(schema.weight) in recast:
        del carried["weight"]
    for kind in KINDS:
        named = (_by_name(column, schema.columns) for column in names(carried.get(kind)))
        carried[kind] = [name for name in named if name_key(name) not in recast]
    overruled = ["task"] if "target" in again else []
    overruled += RANDOM_LAYER if again.get("layer") in ("auto", "fitted") else ()
    overruled += ["layer"] if again.keys() & {"nodes", "members"} else []
    overruled += ["until"] if again.get("window") == "" else []
    if "like" in again:
        overruled += ["target", "task", "weight", "layer", "seed", *KINDS, *RANDOM_LAYER]
    return {name: value for name, value in carried.items() if name not in overruled}


def _by_name(column: str, columns: tuple[str, ...]) -> str:
    """A position may mean another column by now."""
    is_position = column.isdecimal() and column not in columns and int(column) <= len(columns)
    return columns[int(column) - 1] if is_position else column
