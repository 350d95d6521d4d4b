"""scikit-learn estimators: thin classes over the core that the jobs use."""

import secrets
from copy import copy, deepcopy
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from mr_elm.elm.network import Network, Ridge, check_ridge
from mr_elm.elm.rows import Labels
from mr_elm.elm.spec import Schema
from mr_elm.errors import DataError, UsageError, WrongDeltaError
from mr_elm.estimators import first_rows, given_weights, given_y, saving
from mr_elm.estimators.learner import Batch, Learner
from mr_elm.estimators.sequential import SequentialLearner
from mr_elm.estimators.turns import in_turn
from mr_elm.model import URI, Model
from mr_elm.tables.detect.spelling import DIGITS
from mr_elm.tables.frames import Features
from mr_elm.tables.match import positional
from mr_elm.tables.source import Reading
from mr_elm.tasks import arrays

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import column_or_1d
except ImportError as error:
    raise ImportError(
        "The estimators need scikit-learn: install mr-elm's `sklearn` extra."
    ) from error


class _ELM(BaseEstimator):
    """`layer`, `hidden`, `nodes`, `members`, `ridge`, `precision` and `case` are as for `train`.

    `random_state` seeds the hidden layer, which `fit` makes once. X may be an array, a sparse
    matrix or a data frame, with categories and missing cells.
    """

    _kind: ClassVar[type[Learner]] = Learner
    _automatic: ClassVar = "auto"  # what `layer="auto"` asks for
    _learner: Learner
    _first_rows: first_rows.FirstRows | None

    def __init__(
        self,
        hidden: int | None = None,
        nodes: str | None = None,
        members: int | None = None,
        ridge: Ridge = "auto",
        precision: str = Network.precision,
        random_state: Any = Network.seed,
        layer: str = Network.layer,
        case: str | None = None,
    ) -> None:
        self.hidden = hidden
        self.nodes = nodes
        self.members = members
        self.ridge = ridge
        self.precision = precision
        self.random_state = random_state
        self.layer = layer
        self.case = case

    @in_turn
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Freeze a new spec, and learn these rows alone."""
        self._start(X, y, sample_weight, whole=True)
        _ = self._learner.solution
        return self

    @in_turn
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows to those learned so far."""
        if not self.__sklearn_is_fitted__():
            self._start(X, y, sample_weight, whole=False)
        else:
            if self.ridge != self._learner.ridge:
                self._learner.set_ridge(check_ridge(self.ridge))
            self._add(self._batch(X, y, sample_weight))
        return self

    @in_turn
    def forget(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Remove rows exactly. If the model does not hold them all, raise and change nothing.

        Each row must have the weight that it was learned with.
        """
        learner, batch = self._fitted(), self._batch(X, y, sample_weight)
        if batch.weights is not None and not learner.spec.schema.weight:
            raise WrongDeltaError("The rows were learned without sample_weight. Forget them so.")
        learner.remove(batch)
        self._first_rows = None
        return self

    @in_turn
    def predict(self, X: Any) -> np.ndarray:
        learner = self._fitted()
        return arrays.predict(learner.spec, learner.solution, _features(X))

    @in_turn
    def save(self, model: URI) -> Model:
        """Store a new model, or the next version of the one that this estimator came from."""
        stored = saving.save(self._fitted(), model, self._origin)
        self._origin: saving.Origin | None = saving.origin_of(stored)
        self._first_rows = None
        return stored

    @classmethod
    def load(cls, model: URI, version: int | None = None) -> Self:
        """Continue from a stored model, whichever command or estimator made it."""
        learner, origin = saving.open_learner(cls._kind, model, version)
        schema, layer = learner.spec.schema, learner.spec.layer
        if (schema.task == "regress") != issubclass(cls, RegressorMixin):
            raise UsageError(
                f"The task of {origin[0]} is {schema.task}: {cls.__name__} cannot load it."
            )
        case = schema.case if schema.case in ("fold", "keep") else None
        self = cls(ridge=learner.ridge, layer=layer.name, case=case)
        if layer.name == "random":
            self.hidden, self.nodes = learner.nodes, ",".join(layer.kinds)
            self.members, self.precision = layer.members, layer.precision
        self._adopt(learner, given_y.originals_of(learner.classes, schema))
        self._origin = origin
        return self

    @property
    @in_turn
    def digest_(self) -> str:
        """As a stored model's digest: equal for equal rows under one spec."""
        return self._fitted().settled().digest(self._learner.spec)

    @property
    @in_turn
    def ridge_(self) -> float:
        return self._fitted().solution.ridge

    @property
    @in_turn
    def beta_(self) -> np.ndarray:
        """The output weights on the integer hidden rows: (members, 1 + hidden, outputs)."""
        return self._fitted().solution.beta.copy()

    def _start(self, X: Any, y: Any, sample_weight: Any, whole: bool) -> None:
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = secrets.randbits(32) if seed is None else int(seed.random() * 2**32)
        layer = self._automatic if self.layer == "auto" else self.layer
        network = Network(self.hidden, self.nodes, self.members, self.precision, int(seed), layer)
        features = _features(X)
        shape = given_y.values_of(y).shape
        names = _column_names(features, y, shape[1] if len(shape) == 2 else 1)
        case = Reading(case=self.case).case or "auto"
        rules = Schema(names, (), (), names[features.width :], "regress", case=case)
        rules = replace(rules, y_columns=given_y.column_names(y))
        wanted, rules, originals = self._first_targets(y, rules)
        batch = _paired(features, wanted, sample_weight)
        rules = self._with_class_weights(rules, batch, whole)
        if batch.weights is not None:
            rules = given_weights.with_weight_column(rules)
        schema = first_rows.schema_for(rules, batch)
        self._adopt(self._kind.start(schema, batch, network, check_ridge(self.ridge)), originals)
        self._first_rows = first_rows.FirstRows.if_in_doubt(rules, network, batch, schema)
        first_rows.tell_left_out(schema)

    def _add(self, batch: Batch) -> None:
        """If the new rows show that a column was misjudged, all the rows are learned again."""
        first, learner = self._first_rows, self._learner
        if batch.weights is not None and not learner.spec.schema.weight:
            learner = learner.with_schema(given_weights.with_weight_column(learner.spec.schema))
        schema = learner.spec.schema
        kept, again = first.more(batch, schema) if first else (None, None)
        if first and again:
            learner = self._kind.start(*again, first.network, learner.ridge)
            first_rows.tell_left_out(learner.spec.schema, told=schema)
        else:
            learner.add(batch)
        self._learner, self._first_rows = learner, kept

    def _adopt(self, learner: Learner, originals: dict[str, Any]) -> None:
        schema = learner.spec.schema
        inputs, self._originals = schema.inputs, originals
        self._learner, self._origin, self.n_features_in_ = learner, None, len(inputs)
        self._declared: np.ndarray | None = None
        self._first_rows = None
        if hasattr(self, "feature_names_in_"):
            delattr(self, "feature_names_in_")
        if schema.columns != positional(len(schema.columns)):
            self.feature_names_in_ = np.array(inputs, object)

    def _first_targets(
        self, y: Any, rules: Schema
    ) -> tuple[Labels | np.ndarray, Schema, dict[str, Any]]:
        """The targets of a new model, the rules with its task, and each class's value."""
        return given_y.reals(y), rules, {}

    def _targets(self, y: Any) -> Labels | np.ndarray:
        return given_y.in_order(y, self._learner.spec.schema)

    def _with_class_weights(self, rules: Schema, batch: Batch, whole: bool) -> Schema:
        return rules

    def _batch(self, X: Any, y: Any, sample_weight: Any) -> Batch:
        features, weight = _features(X), self._learner.spec.schema.weight
        if sample_weight is None and weight in (features.names or ()):
            raise DataError(f"X has the model's weights, {weight!r}. Pass them as sample_weight.")
        return _paired(features, self._targets(y), sample_weight)

    def _fitted(self) -> Learner:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._learner

    @in_turn
    def __getstate__(self) -> dict[str, Any]:
        """A copy, because another thread may go on learning while the state is pickled."""
        return deepcopy(super().__getstate__())

    def __sklearn_is_fitted__(self) -> bool:
        return "_learner" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


class ELMRegressor(RegressorMixin, _ELM):
    """ELM regression on one or several targets, with exact `partial_fit` and `forget`."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class ELMClassifier(ClassifierMixin, _ELM):
    """ELM classification, with exact `partial_fit` and `forget`. A 0/1 matrix y is multi-label.

    `class_weight` is a dict from class to weight, or "balanced". It multiplies each row's weight,
    and is frozen with the spec.
    """

    def __init__(
        self,
        hidden: int | None = None,
        nodes: str | None = None,
        members: int | None = None,
        ridge: Ridge = "auto",
        precision: str = Network.precision,
        random_state: Any = Network.seed,
        layer: str = Network.layer,
        case: str | None = None,
        class_weight: Any = None,
    ) -> None:
        super().__init__(hidden, nodes, members, ridge, precision, random_state, layer, case)
        self.class_weight = class_weight

    @classmethod
    def load(cls, model: URI, version: int | None = None) -> Self:
        """Continue from a stored model, whichever command or estimator made it."""
        self = super().load(model, version)
        schema = self._learner.spec.schema
        values = given_y.originals_of(list(schema.class_weights), schema)
        self.class_weight = {values[c]: w for c, w in schema.class_weights.items()} or None
        self._frozen_class_weight = copy(self.class_weight)
        return self

    @in_turn
    def partial_fit(  # type: ignore[override]
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Add rows. A class may come at any time; `classes` merely lists some in advance."""
        if self.__sklearn_is_fitted__() and self.class_weight != self._frozen_class_weight:
            raise UsageError(
                "class_weight has changed since the first rows were learned. Call fit, or weigh "
                "the new rows with sample_weight."
            )
        super().partial_fit(X, y, sample_weight)
        if classes is not None:
            self._declared = np.unique(classes)
        return self

    @property
    @in_turn
    def classes_(self) -> np.ndarray:
        """The classes that have rows or were declared, sorted; or the labels' positions."""
        labels = self._labels()
        return np.sort(labels) if self._declared is None else np.union1d(labels, self._declared)

    @in_turn
    def predict(self, X: Any, balanced: bool = False) -> np.ndarray:
        learner = self._fitted()
        found = arrays.predict(learner.spec, learner.solution, _features(X), balanced)
        return self._labels()[found] if learner.spec.schema.task == "classify" else found

    @in_turn
    def predict_proba(self, X: Any, balanced: bool = False) -> np.ndarray:
        """Calibrated probabilities in the order of `classes_`, which `balanced` evens out."""
        learner = self._fitted()
        chances = arrays.predict(learner.spec, learner.solution, _features(X), balanced, proba=True)
        classes = self.classes_
        columns = np.zeros((len(chances), len(classes)))
        columns[:, np.searchsorted(classes, self._labels())] = chances
        return columns

    def _adopt(self, learner: Learner, originals: dict[str, Any]) -> None:
        super()._adopt(learner, originals)
        self._frozen_class_weight = copy(self.class_weight)

    def _with_class_weights(self, rules: Schema, batch: Batch, whole: bool) -> Schema:
        return given_weights.with_class_weights(rules, self.class_weight, batch, whole)

    def _labels(self) -> np.ndarray:
        """The solution's classes, as values of the type that y had."""
        schema = self._fitted().spec.schema
        if schema.task == "multilabel":
            return np.arange(len(schema.targets))
        return np.array([self._originals[label] for label in self._learner.classes])

    def _first_targets(
        self, y: Any, rules: Schema
    ) -> tuple[Labels | np.ndarray, Schema, dict[str, Any]]:
        values = given_y.values_of(y)
        if values.ndim == 2 and values.shape[1] > 1:
            flags = dict.fromkeys(rules.targets, DIGITS)
            rules = replace(rules, task="multilabel", flags=flags)
            return given_y.binary(given_y.reals(values)), rules, {}
        return given_y.first_labels(_vector(values), rules)

    def _targets(self, y: Any) -> Labels | np.ndarray:
        schema = self._learner.spec.schema
        if schema.task == "multilabel":
            return given_y.binary(super()._targets(y))
        return given_y.labels(_vector(given_y.values_of(y)), self._originals, schema)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class OSELMRegressor(ELMRegressor):
    """OS-ELM regression, for predicting after every row. With `members` > 1 it is EOS-ELM."""

    _kind, _automatic = SequentialLearner, "random"


class OSELMClassifier(ELMClassifier):
    """OS-ELM classification, for predicting after every row. With `members` > 1 it is EOS-ELM."""

    _kind, _automatic = SequentialLearner, "random"


def _vector(values: np.ndarray) -> np.ndarray:
    return values if values.ndim == 1 else column_or_1d(values, warn=True)


def _features(X: Any) -> Features:
    features = Features(X)
    shape = (features.height, features.width)
    for count, what in zip(shape, ("sample(s)", "feature(s)"), strict=True):
        if not count:
            raise DataError(f"X has 0 {what} (shape={shape}) while a minimum of 1 is required.")
    return features


def _paired(features: Features, wanted: Labels | np.ndarray, sample_weight: Any) -> Batch:
    count = len(wanted.codes) if isinstance(wanted, Labels) else wanted.shape[1]
    if count != features.height:
        raise DataError(f"X has {features.height:,} rows, but y has {count:,}.")
    return Batch(features, wanted, given_weights.of_rows(sample_weight, count))


def _column_names(features: Features, y: Any, outputs: int) -> tuple[str, ...]:
    """The columns of X, then those of y. An array's go by position, as a headerless file's do."""
    if features.names is None:
        return positional(features.width + outputs)
    given = list(getattr(y, "columns", [getattr(y, "name", None)]))
    if len(given) != outputs or not all(isinstance(name, str) and name for name in given):
        given = ["target"] if outputs == 1 else [f"target{j + 1}" for j in range(outputs)]
    names = (*features.names, *(f"{name}_" if name in features.names else name for name in given))
    if len(set(names)) < len(names):
        raise DataError("X or y has two columns of one name. Rename one.")
    return names
