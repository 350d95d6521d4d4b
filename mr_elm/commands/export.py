"""Write a stored model as an ONNX file."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from mr_elm import fs
from mr_elm.commands.predict import destination
from mr_elm.elm.predictions import check_choices
from mr_elm.errors import log, plural
from mr_elm.model import URI, Model, load
from mr_elm.tables.faults import quote
from mr_elm.tables.match import listing

NO_PREDICTION = "The graph gives no prediction (NaN, an empty class or -1)"


def export(
    model: URI,
    output: URI,
    *,
    balanced: bool = False,
    threshold: float | None = None,
    version: int | None = None,
) -> dict[str, Any]:
    """Write an ONNX graph that goes from the raw columns to what `predict` gives, and describe it.

    It needs the `onnx` extra. `balanced` and `threshold` are built into the graph.
    """
    from mr_elm.serving import whole
    from mr_elm.serving.labels import Labels

    stored = load(model, version)
    check_choices(stored.spec, stored.solution, balanced, threshold)
    uri = destination(output, stored)
    graph = whole.build(stored.spec, stored.solution, stored.classes, balanced, threshold)
    about = {
        "version": stored.version,
        "digest": stored.digest,
        "target": list(stored.spec.schema.targets),
        "classes": stored.classes,
        "balanced": balanced,
        "threshold": threshold,
    }
    at_risk = _rows_at_risk(stored, Labels(stored.spec).is_readable)
    data = graph.file({key: json.dumps(value) for key, value in about.items()})
    with fs.writer(uri) as stream:
        stream.write(data)
    _warn(stored, at_risk)
    if dates := stored.spec.schema.spans:
        log.info(
            f"Give {listing(dates)} as text, such as 2026-01-31 or 2026-01-31T14:30:00+01:00. "
            f"{NO_PREDICTION} for a date that it cannot read."
        )
    return {"output": uri, **about, **graph.signature(), "rows_at_risk": at_risk}


def _rows_at_risk(model: Model, is_readable: Callable[[str], bool]) -> dict[str, int]:
    """For each category column, the most held rows that the graph may be unable to read.

    Those are the rows whose value is too long or too unusual to take apart, or might be so, since
    the spec does not name it. Format 1 did not count rows by value, so there it is all of them.
    """
    categories, found, top = model.spec.encoding.categories, {}, 0
    if model.spec.format == 1 or not categories:
        return {category.name: model.rows for category in categories}
    counts = model.sums().side["values"]
    for category in categories:
        odd = [place for value, place in category.known.items() if not is_readable(value)]
        if rows := int(counts[top + np.array([*odd, category.size - 1])].sum()):
            found[category.name] = rows
        top += category.size
    return found


def _warn(model: Model, at_risk: dict[str, int]) -> None:
    if not at_risk:
        return
    counts = ", ".join(f"{plural(rows, 'row')} in {quote(name)}" for name, rows in at_risk.items())
    if model.spec.format == 1:
        counts += ", since a model of format 1 does not count its rows by value"
    log.warning(
        f"{NO_PREDICTION} for a category that it cannot read: one of over 128 bytes, or with "
        "unusual characters, that is not spelled as the model names it. It reads all others as "
        f"predict does, new ones too. Of the {plural(model.rows, 'row')} held, this can affect at "
        f"most {counts}."
    )
