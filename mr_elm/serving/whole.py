"""The whole graph: columns → features → hidden rows → outputs → predictions."""

from collections.abc import Sequence

import numpy as np

from mr_elm.elm.solve import Solution
from mr_elm.elm.spec import Spec
from mr_elm.errors import MrElmError
from mr_elm.serving import encoding, layers, predictions
from mr_elm.serving.graph import Graph, Tensor, stack
from mr_elm.serving.labels import UNREAD, Labels


def build(
    spec: Spec, solution: Solution, classes: Sequence[str], balanced: bool, threshold: float | None
) -> Graph:
    """A row with a cell that the graph cannot read gets NaN, or the class "", or the labels −1."""
    schema, width = spec.schema, len(solution.offsets)
    taken = ["", "prediction"] if schema.task == "regress" else ["", "prediction", "probabilities"]
    if clashes := [name for name in taken if name in schema.features]:
        raise MrElmError(
            f"The column {clashes[0]!r} cannot be an input of an ONNX graph, whose inputs need "
            "names that its outputs do not have. Rename the column, and train again."
        )
    graph = Graph(schema.features)
    outputs, unread = _outputs(graph, spec, solution)
    shape = [width] if len(schema.targets) > 1 else []
    if schema.task == "regress":
        graph.output("prediction", outputs.clip(*solution.limits).replace(unread, np.nan), *shape)
        return graph
    p = predictions.probabilities(spec, solution, outputs, balanced)
    chosen = predictions.choices(spec, solution, outputs, p, balanced, threshold)
    chosen = chosen.replace(unread, -1)
    if schema.task == "classify":
        chosen = (chosen + 1).pick(np.array(["", *classes], object))
    graph.output("prediction", chosen, *shape)
    graph.output("probabilities", p.replace(unread, np.nan), width)
    return graph


def _outputs(graph: Graph, spec: Spec, solution: Solution) -> tuple[Tensor, Tensor]:
    """The (n, outputs) of `Solution.outputs`, and the (n, 1) mask of rows with an unread cell."""
    schema, inputs = spec.schema, encoding.declare(graph, spec.schema)
    features: dict[str, Tensor] = {}
    unread: list[Tensor] = []
    if schema.numbers:
        features["numbers"], unread = encoding.numbers(inputs, schema)
    if schema.categories:
        cells = stack([inputs[name] for name in schema.categories], axis=1)
        features["codes"] = Labels(spec).codes(cells)
        unread.append(features["codes"].equals(UNREAD))

    def total(*block: Tensor) -> Tensor:
        x = encoding.encode(spec.encoding, **dict(zip(features, block, strict=True)))
        members = zip(solution.beta, layers.hidden(spec.layer, x, solution.nodes), strict=True)
        return graph.op("Sum", *(beta[1:].T @ h + beta[:1].T for beta, h in members)).transposed()

    totals = graph.in_blocks(total, *features.values())
    outputs = totals * (solution.scales / len(solution.beta)) + solution.offsets
    return outputs, stack(unread, axis=1).any(1) if unread else graph.tensor([[False]])
