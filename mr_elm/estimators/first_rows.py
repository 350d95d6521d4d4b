"""A small first chunk cannot tell a column of many categories from one of identifiers."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mr_elm.elm.network import Network
from mr_elm.elm.rows import Labels, joined_weights
from mr_elm.elm.spec import Schema
from mr_elm.errors import log
from mr_elm.estimators.learner import FEW, Batch, sample_index
from mr_elm.tables.faults import quote
from mr_elm.tables.frames import Features

ENOUGH = 8192  # rows; a file's columns are judged on as many


def schema_for(rules: Schema, batch: Batch) -> Schema:
    features = batch.features
    return features.schema(rules, sample_index(features.height, features.width))


def tell_left_out(schema: Schema, told: Schema | None = None) -> None:
    """Warn of each column that the model does not use, unless `told` had it too."""
    for name in told.left_out if told else ():
        if name not in schema.left_out:
            log.warning(f"The column {quote(name)} of X is now used, in all the rows so far.")
    for name, reason in schema.left_out.items():
        if not (told and name in told.left_out):
            log.warning(
                f"Left out the column {quote(name)} of X: {reason}. To use a column of text, "
                "give it a categorical type."
            )


@dataclass(frozen=True)
class FirstRows:
    """The rows so far, kept so that the columns can be judged again each time that they double."""

    rules: Schema  # what the first call said of the columns, before any was judged
    network: Network
    batches: tuple[Batch, ...]
    judged: int  # the rows that the last judgement saw

    @classmethod
    def if_in_doubt(
        cls, rules: Schema, network: Network, batch: Batch, schema: Schema
    ) -> Self | None:
        features = batch.features
        unclear = schema.left_out or features.has_empty_column or features.height < FEW
        if unclear and features.is_frame and features.height < ENOUGH:
            return cls(rules, network, (_joined(schema, batch),), features.height)
        return None

    def more(self, batch: Batch, schema: Schema) -> tuple[Self | None, tuple[Schema, Batch] | None]:
        """What to keep from now on; and if a column has changed its kind, what to start from."""
        batches = (*self.batches, _joined(schema, batch))
        height = sum(part.features.height for part in batches)
        if height < min(2 * self.judged, ENOUGH):
            return replace(self, batches=batches), None
        whole = _joined(schema, *batches)
        better = schema_for(self.rules.with_weight(schema.weight), whole)
        kept = replace(self, batches=(whole,), judged=height) if height < ENOUGH else None
        return kept, None if _kinds(better) == _kinds(schema) else (better, whole)


def _kinds(schema: Schema) -> tuple[set[str], set[str]]:
    return set(schema.features), set(schema.categories)


def _joined(schema: Schema, *batches: Batch) -> Batch:
    """A copy, since the caller may write the next chunk into the same arrays."""
    features = Features.joined([batch.features for batch in batches], schema)
    labels = [batch.targets for batch in batches if isinstance(batch.targets, Labels)]
    values = [batch.targets for batch in batches if isinstance(batch.targets, np.ndarray)]
    weights = joined_weights([(batch.weights, batch.features.height) for batch in batches])
    return Batch(features, Labels.join(labels) if labels else np.hstack(values), weights)
