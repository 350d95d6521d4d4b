"""The user's files and a stored model → a job."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from mr_elm.elm.spec import Schema
from mr_elm.errors import UsageError, log
from mr_elm.model import Model
from mr_elm.tables import feeds
from mr_elm.tables.detect.header import Expected
from mr_elm.tables.lake.rows import Given, discover
from mr_elm.tables.match import conform, listing, match
from mr_elm.tables.source import Reading, Source, as_told
from mr_elm.tasks.job import Job


def _sources(
    model: Model, data: Given, reading: Reading, operation: str, keep: Sequence[str] = ()
) -> list[Source]:
    schema, classes = model.spec.schema, list(model.manifest.classes)
    if reading.case and schema.case in ("fold", "keep") and reading.case != schema.case:
        raise UsageError(f"The model was trained with --case {schema.case}, which cannot change.")
    sources = discover(data, reading, Expected.of(model.spec, classes))
    # YES is read as the class yes if the user says so, or if it is only to be scored.
    folds = reading.case == "fold" or (operation == "evaluate" and not reading.case)
    known = classes if folds and schema.case == "auto" else ()
    return conform(as_told(sources, reading, known), schema, operation, keep)


def like_job(model: Model, data: Given, reading: Reading, weight: str | None = None) -> Job:
    """A training job with the frozen spec and the solver's settings of `model`.

    `weight` names another column of weights than the model's, or is "" for none.
    """
    if weight is not None:
        schema = model.spec.schema
        name = weight and (match(weight, schema.columns) or weight)
        model = replace(model, spec=replace(model.spec, schema=schema.with_weight(name or None)))
    manifest, sources = model.manifest, _sources(model, data, reading, "insert")
    job = Job("train", model.spec, sources, reading.max_bad_rows, ledger=True)
    return replace(job, ridge=manifest.ridge_setting, hidden=manifest.nodes, case=reading.case)


def update_job(model: Model, data: Mapping[str, Given], reading: Reading) -> Job:
    """`data` gives the files for each operation."""
    sources = [
        s for op, files in data.items() if files for s in _sources(model, files, reading, op)
    ]
    layouts = {source.layout for source in sources if source.layout.operation == "insert"}
    tell_new_columns((name for layout in layouts for name in layout.names), model.spec.schema)
    ledger = model.manifest.ledger is not None
    job = Job("update", model.spec, sources, reading.max_bad_rows, ledger=ledger, case=reading.case)
    return replace(job, solution=model.solution if model.rows else None)  # to score the new rows


def tell_new_columns(names: Iterable[str], schema: Schema) -> None:
    found = tuple(sorted(set(names).difference(schema.columns)))
    if new := [name for name in found if name not in feeds.mark_columns(found, schema)]:
        log.warning(
            f"The model does not use the new column {listing(new)}. To learn from it, run refresh."
        )


def applying_job(
    kind: str, model: Model, data: Given, reading: Reading, keep: Sequence[str] = ()
) -> Job:
    """A job of kind "predict" or "evaluate"."""
    keep = list(dict.fromkeys(match(name, model.spec.schema.columns) or name for name in keep))
    sources = _sources(model, data, reading, kind, keep)
    return Job(kind, model.spec, sources, reading.max_bad_rows, solution=model.solution, keep=keep)
