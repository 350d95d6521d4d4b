"""A new model's job: the files are sampled, and a spec is made for their columns."""

from collections.abc import Collection
from dataclasses import replace

from mr_elm.elm.network import Network
from mr_elm.elm.rows import Rows
from mr_elm.elm.shaping.freeze import freeze, wanted_rows
from mr_elm.elm.spec import Schema
from mr_elm.errors import NoRowsError, log
from mr_elm.tables.detect.columns import Roles, infer, resolve, row_indexes
from mr_elm.tables.detect.kinds import UNKNOWN_DATES
from mr_elm.tables.detect.sample import check_start, large_sample, sample
from mr_elm.tables.faults import BadRows, quote
from mr_elm.tables.lake.folders import unlikely_targets
from mr_elm.tables.lake.rows import Given, discover
from mr_elm.tables.match import conform, first_columns, listing, match, refuse_unclear_target
from mr_elm.tables.read.convert import convert, good_rows
from mr_elm.tables.source import Reading, Source, as_told
from mr_elm.tables.table import Table
from mr_elm.tasks.job import Job

KEEP = "--categorical keeps a column."
REMEDIES = {
    "identifier": "--categorical or --numeric keeps a column.",
    "row index": "--categorical or --numeric keeps a column.",
    UNKNOWN_DATES: "Write them as 2024-01-31 14:30 to use them.",
}


def train_job(
    data: Given,
    reading: Reading,
    roles: Roles,
    network: Network,
    dated: str = "",
    optional: Collection[str] = (),
) -> Job:
    """Sample the data, infer its columns and freeze a new spec.

    `dated` is a window's column. The `optional` columns of `roles` may have left the table.
    """
    sources = as_told(discover(data, reading), reading)
    if not sources:
        raise NoRowsError("The input is empty: there are no rows to train on.")
    names, first = first_columns(sources)
    if first.layout.format == "libsvm":
        roles = replace(roles, target=roles.target or names[:1])
    roles = roles.without([name for name in optional if not match(name, names)])
    unlikely = [] if roles.target else unlikely_targets(first.layout, dated)
    indexes = row_indexes(names, first, roles)
    unused = {*indexes, *resolve(roles.ignore, names, "ignore")}
    needed = tuple(name for name in names if name not in unused)
    weight = resolve(roles.weight, names, "weight")
    targets = (
        resolve(roles.target, names, "target") or tuple(n for n in needed if n not in weight)[-1:]
    )
    as_text = conform(sources, Schema(names, needed, (), targets[:1], ""), "insert")
    check_start(as_text, reading.max_bad_rows)
    tables, is_whole = sample(as_text, unused)
    filled = _with_rows(tables, [table.frame.height for table in tables])
    schema = infer(names, filled, roles, reading, indexes, unlikely)
    schema = replace(schema, decimal=first.layout.label_decimal)
    if not roles.target:
        refuse_unclear_target(sources, schema.targets[0], names[names.index(schema.targets[0]) :])
    _tell(schema, first, guessed=not roles.target)
    parts = []
    for table in filled:
        rows, faults = convert(table, schema)
        parts.append(rows.take(good_rows(table, faults)) if faults else rows)
    _with_rows(filled, list(map(len, parts)))
    sources = conform(sources, schema, "insert")
    if network.kind != "random" and not is_whole:
        parts = large_sample(sources, schema, wanted_rows(parts[0])) or parts
    if first.columnar and schema.task != "regress":
        from mr_elm.tables.arrow_types import label_type

        schema = replace(schema, label_type=label_type(sources[0], schema.targets[0]))
    spec = freeze(schema, Rows.join(parts), network)
    job = Job("train", spec, sources, reading.max_bad_rows, ledger=True)
    return replace(job, inferred=True)


def _with_rows(tables: list[Table], heights: list[int]) -> list[Table]:
    """The tables that have rows. If none has, the first bad row tells why."""
    if not any(heights):
        bad = BadRows()
        for table in tables:
            bad += table.bad
        bad.check(0)
        raise NoRowsError("The input has a header, but no rows to train on.")
    return [table for table, height in zip(tables, heights, strict=True) if height]


def _tell(schema: Schema, first: Source, guessed: bool) -> None:
    layout = first.layout
    if layout.format == "delimited" and not layout.named:
        log.info(f"{first.uri} has no header, so its columns are c1 to c{len(layout.names)}.")
    task = {"classify": "Classifying", "multilabel": "Labelling with", "regress": "Regressing"}
    log.info(
        f"{task[schema.task]} {listing(schema.targets)}, from {len(schema.numbers):,} number and "
        f"{len(schema.categories):,} category columns."
        + (" The target is the last column, unless --target names another." if guessed else "")
    )
    if schema.weight:
        log.info(f"Each row counts by its weight in {quote(schema.weight)}.")
    for name in schema.spans:
        parts = ", ".join(part for column, part in schema.derived.values() if column == name)
        log.info(f"The dates of {quote(name)} give: {parts}. --ignore leaves a column out.")
    for name, reason in schema.left_out.items():
        if reason not in ("ignored", "empty"):
            log.info(f"Left out {quote(name)}: {reason}. {REMEDIES.get(reason, KEEP)}")
