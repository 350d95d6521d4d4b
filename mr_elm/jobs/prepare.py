"""Users' files and options → a job that any runner can run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from mr_elm.elm.network import Network
from mr_elm.elm.rows import Rows
from mr_elm.elm.shaping.freeze import freeze, wanted_rows
from mr_elm.elm.spec import Schema
from mr_elm.errors import DataError, log
from mr_elm.model import Model
from mr_elm.tables.detect.columns import Roles, infer, resolve
from mr_elm.tables.detect.files import Data, discover
from mr_elm.tables.detect.header import Expected
from mr_elm.tables.detect.sample import large_sample, sample
from mr_elm.tables.faults import BadRows, quote
from mr_elm.tables.match import by_name, conform, first_columns, listing, match
from mr_elm.tables.read.convert import convert, good_rows
from mr_elm.tables.source import Reading, Source
from mr_elm.tables.table import Table
from mr_elm.tasks.job import Job


def train_job(data: Data, reading: Reading, roles: Roles, network: Network) -> Job:
    """Sample the data, infer its columns and freeze a new spec."""
    sources = discover(data, reading)
    if not sources:
        raise DataError("The input is empty: there are no rows to train on.")
    names, first = first_columns(sources)
    if first.layout.format == "libsvm":
        roles = replace(roles, target=roles.target or names[:1])
    ignored = resolve(roles.ignore, names, "ignore")
    needed = tuple(name for name in names if name not in ignored)
    targets = resolve(roles.target, names, "target") or names[-1:]
    as_text = conform(sources, Schema(names, needed, (), targets[:1], ""), "insert")
    tables, is_whole = sample(as_text)
    filled = _with_rows(tables, [table.frame.height for table in tables])
    schema = replace(infer(names, filled, roles), decimal=first.layout.label_decimal)
    _tell(schema, sources, first, guessed=not roles.target)
    parts = []
    for table in filled:
        rows, faults = convert(table, schema)
        parts.append(rows.take(good_rows(table, faults)) if faults else rows)
    _with_rows(filled, list(map(len, parts)))
    sources = conform(sources, schema, "insert")
    if network.kind != "random" and not is_whole:
        parts = large_sample(sources, schema, wanted_rows(parts[0])) or parts
    spec = freeze(schema, Rows.join(parts), network)
    job = Job("train", spec, sources, reading.max_bad_rows, ledger=True)
    return replace(job, inferred=True, guessed=schema.numeric_labels and not roles.task)


def _with_rows(tables: list[Table], heights: list[int]) -> list[Table]:
    """The tables that have rows. If none has, the first bad row tells why."""
    if not any(heights):
        bad = BadRows()
        for table in tables:
            bad += table.bad
        bad.check(0)
        raise DataError("The input has a header, but no rows to train on.")
    return [table for table, height in zip(tables, heights, strict=True) if height]


def _tell(schema: Schema, sources: list[Source], first: Source, guessed: bool) -> None:
    layout = first.layout
    named = {source.layout.names for source in sources if source.layout.named}
    found = {name for names in named for name in by_name(names, schema.columns)}
    if extra := sorted(found.difference(schema.columns)):
        log.warning(f"Left out {listing(extra)}, which {first.uri} does not have.")
    if layout.format == "delimited" and not layout.named:
        log.info(f"{first.uri} has no header, so its columns are c1 to c{len(layout.names)}.")
    task = {"classify": "Classifying", "multilabel": "Labelling with", "regress": "Regressing"}
    log.info(
        f"{task[schema.task]} {listing(schema.targets)}, from {len(schema.numbers):,} number and "
        f"{len(schema.categories):,} category columns."
        + (" The target is the last column, unless --target names another." if guessed else "")
    )
    for name, reason in schema.left_out.items():
        if reason not in ("ignored", "empty"):
            log.info(
                f"Left out {quote(name)}: {reason}. --categorical or --numeric keeps a column."
            )


def _sources(
    model: Model, data: Data, reading: Reading, operation: str, keep: Sequence[str] = ()
) -> list[Source]:
    schema = model.spec.schema
    return conform(
        discover(data, reading, Expected.of(model.spec, model.manifest.classes)),
        schema,
        operation,
        keep,
    )


def like_job(model: Model, data: Data, reading: Reading) -> Job:
    """A training job with the frozen spec and the solver's settings of `model`."""
    manifest, sources = model.manifest, _sources(model, data, reading, "insert")
    job = Job("train", model.spec, sources, reading.max_bad_rows, ledger=True)
    return replace(job, ridge=manifest.ridge_setting, hidden=manifest.nodes)


def update_job(model: Model, data: Mapping[str, Data], reading: Reading) -> Job:
    """`data` gives the files for each operation."""
    sources = [
        s for op, files in data.items() if files for s in _sources(model, files, reading, op)
    ]
    ledger = model.manifest.ledger is not None
    return Job("update", model.spec, sources, reading.max_bad_rows, ledger=ledger)


def applying_job(
    kind: str, model: Model, data: Data, reading: Reading, keep: Sequence[str] = ()
) -> Job:
    """A job of kind "predict" or "evaluate"."""
    keep = list(dict.fromkeys(match(name, model.spec.schema.columns) or name for name in keep))
    sources = _sources(model, data, reading, kind, keep)
    return Job(kind, model.spec, sources, reading.max_bad_rows, solution=model.solution, keep=keep)
