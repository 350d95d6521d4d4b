"""The default network is accurate, robust and calibrated on synthetic tables."""

from dataclasses import dataclass

import numpy as np
import pytest

from mr_elm.elm.activations import KINDS
from mr_elm.elm.network import Network, Ridge
from mr_elm.elm.predictions import probabilities
from mr_elm.elm.rows import Labels, Rows
from mr_elm.elm.shaping.freeze import freeze
from mr_elm.elm.solve import Solution, solve
from mr_elm.elm.spec import Schema, Spec
from tests.support import sums_of

SMALL = Network(hidden=300)


@dataclass
class Table:
    """Integer targets are classes, boolean ones labels, and floats real targets."""

    x: np.ndarray
    y: np.ndarray
    words: np.ndarray | None = None

    def rows(self, part: slice, spec: Spec | None = None) -> Rows:
        order = [int(name) for name in spec.schema.numbers] if spec else slice(None)
        y = self.y[part]
        targets = Labels.of(y.astype(str).tolist()) if y.dtype.kind == "i" else np.c_[y].T * 1.0
        words = [] if self.words is None else [Labels.of(self.words[part].tolist())]
        return Rows(self.x[part].T[order], words, targets)

    def freeze(self, count: int, network: Network = SMALL) -> Spec:
        numbers = tuple(map(str, range(self.x.shape[1])))
        words = () if self.words is None else ("word",)
        targets = tuple(f"y{j}" for j in range(np.c_[self.y].shape[1]))
        task = {"i": "classify", "b": "multilabel", "f": "regress"}[self.y.dtype.kind]
        schema = Schema(numbers + words + targets, numbers, words, targets, task)
        return freeze(schema, self.rows(slice(count)), network)

    def learn(self, spec: Spec, ridge: Ridge = "auto") -> tuple[Solution, np.ndarray, np.ndarray]:
        """Learn the first half; give the outputs and targets of the second."""
        half = len(self.y) // 2
        solution = solve(spec, sums_of(spec, self.rows(slice(half), spec)), ridge)
        return solution, solution.outputs(spec, self.rows(slice(half, None), spec)), self.y[half:]

    def error(self, spec: Spec) -> float:
        """The share of wrong classes, or the RMSE in standard deviations."""
        solution, outputs, y = self.learn(spec)
        if solution.classes:
            return float(np.mean(np.array(solution.classes, int)[outputs.argmax(axis=1)] != y))
        return float(np.sqrt(np.mean((outputs[:, 0] - y) ** 2)) / y.std())


@pytest.fixture
def rng() -> np.random.Generator:
    return np.random.default_rng(0)


def blobs(rng: np.random.Generator, shares: np.ndarray, inputs: int, noise: float) -> Table:
    y = rng.choice(len(shares), 6000, p=shares / shares.sum())
    centres = rng.normal(size=(len(shares), inputs))
    return Table(centres[y] + rng.normal(0, noise, (len(y), inputs)), y)


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    bins = np.minimum(confidence * 10, 9).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def test_smooth_problems_get_wide_precision_and_are_learned(rng: np.random.Generator) -> None:
    x = rng.uniform(-10, 10, (8000, 2))
    squares = np.floor(x / 5).sum(axis=1).astype(int) % 2
    for table, hidden, bound in (
        (Table(x[:, :1], np.sinc(x[:, 0] / np.pi)), 100, 0.002),
        (Table(x[:, :1], x[:, 0] ** 2), 100, 0.002),
        (Table(x, squares), 500, 0.08),
    ):
        spec = table.freeze(4000, Network(hidden=hidden))
        assert spec.layer.precision == "wide"
        assert table.error(spec) < bound


@pytest.mark.parametrize("hidden", [200, 1000, 2000])
@pytest.mark.parametrize("inputs", [20, 50])
def test_many_inputs_get_narrow(rng: np.random.Generator, inputs: int, hidden: int) -> None:
    x = rng.normal(size=(3000, inputs))
    for y in ((x @ rng.normal(size=(inputs, 5))).argmax(axis=1), (x[:, 0] > 0).astype(int)):
        assert Table(x, y).freeze(3000, Network(hidden=hidden)).layer.narrow


@pytest.mark.parametrize("precision", ["narrow", "wide"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_useful(rng: np.random.Generator, kind: str, precision: str) -> None:
    x = rng.uniform(-1, 1, (3000, 4))
    table = Table(x, x[:, 0] - x[:, 1] + (kind != "linear") * 3 * x[:, 2] * x[:, 3])
    spec = table.freeze(1500, Network(hidden=300, nodes=kind, precision=precision))
    assert table.error(spec) < (0.45 if kind == "hardlim" else 0.15)


@pytest.mark.parametrize("kind", ["sigmoid", "rbf"])
def test_784_inputs(rng: np.random.Generator, kind: str) -> None:
    table = blobs(rng, np.ones(10), 784, 3)
    assert table.error(table.freeze(1000, Network(hidden=300, nodes=kind))) < 0.05


@pytest.mark.parametrize("kind", ["sigmoid", "rbf"])
@pytest.mark.parametrize("scale", [0.01, 1, 1000])
def test_a_constant_column_is_learned_later(
    rng: np.random.Generator, scale: float, kind: str
) -> None:
    x = rng.normal(size=(6000, 6))
    x[:500, 0] = 0
    for y in (x[:, 0] + x[:, 1], x[:, 1] + x[:, 2]):
        table = Table(x * [scale, 1, 1, 1, 1, 1], y)
        assert table.error(table.freeze(500, Network(hidden=500, nodes=kind))) < 0.35


def test_new_categories_are_learned_and_unknown_ones_are_sane(rng: np.random.Generator) -> None:
    x, codes = rng.normal(size=(6000, 4)), rng.integers(8, size=6000)
    codes[:500] %= 3
    table = Table(
        x, x[:, 0] + rng.normal(size=8)[codes] + rng.normal(0, 0.1, 6000), codes.astype(str)
    )
    spec = table.freeze(500)
    assert table.error(spec) < 0.15
    table.words = np.r_[codes[:3000], np.arange(100, 3100)].astype(str)
    assert table.error(spec) < 1.2


@pytest.mark.parametrize("wild", [1e300, -9.97e36, 1e9])
def test_wild_values_do_not_spoil_the_spec(rng: np.random.Generator, wild: float) -> None:
    x = rng.normal(size=(3000, 4))
    x[:, 1] = x[:, 1] > 0
    table = Table(x, np.sin(x[:, 0]) + x[:, 1])
    dirty = Table(x.copy(), table.y.copy())
    dirty.x[:5], dirty.y[3:8] = wild, wild
    assert table.error(dirty.freeze(1000)) < 0.05


@pytest.mark.parametrize("count", [1, 2])
def test_a_tiny_sample_can_grow(rng: np.random.Generator, count: int) -> None:
    table = blobs(rng, np.ones(3), 5, 0.3)
    assert table.error(table.freeze(count)) < 0.05
    tiny = Table(table.x[: 2 * count], table.y[: 2 * count])
    spec = tiny.freeze(count)
    solution, outputs, _ = tiny.learn(spec)
    assert np.allclose(probabilities(spec, solution, outputs).sum(axis=1), 1)


@pytest.mark.parametrize(("members", "ridge"), [(1, "auto"), (3, "auto"), (1, 1.0)])
@pytest.mark.parametrize(("classes", "inputs", "noise"), [(2, 5, 2), (10, 8, 1), (200, 20, 0.6)])
def test_probabilities_are_calibrated_after_growth(
    rng: np.random.Generator, classes: int, inputs: int, noise: float, members: int, ridge: Ridge
) -> None:
    table = blobs(rng, np.ones(classes), inputs, noise)
    spec = table.freeze(200, Network(hidden=300, members=members))
    solution, outputs, y = table.learn(spec, ridge)
    p = probabilities(spec, Solution.unpack(b"".join(solution.pack())), outputs)
    assert np.allclose(p.sum(axis=1), 1)
    assert (p.argmax(axis=1) == outputs.argmax(axis=1)).all()
    assert calibration_error(p.max(axis=1), p.argmax(axis=1) == y) < (0.1 if classes > 10 else 0.06)


def test_each_label_is_calibrated(rng: np.random.Generator) -> None:
    x = rng.normal(size=(6000, 4))
    table = Table(x, x * [2, 1, 0, 0] + rng.logistic(size=x.shape) > [0, 3, 1, 99])
    spec = table.freeze(3000)
    solution, outputs, y = table.learn(spec)
    for p, label in zip(probabilities(spec, solution, outputs).T, y.T, strict=True):
        assert calibration_error(p, label) < 0.04
    assert probabilities(spec, solution, outputs, balanced=True)[:, 3].max() < 0.01


def test_balanced_raises_balanced_accuracy(rng: np.random.Generator) -> None:
    table = blobs(rng, np.array([30, 3, 1]), 5, 1.5)
    spec = table.freeze(3000)
    solution, outputs, y = table.learn(spec)
    plain, balanced = (
        np.mean(np.bincount(y, p.argmax(axis=1) == y) / np.bincount(y))
        for p in (probabilities(spec, solution, outputs, flag) for flag in (False, True))
    )
    assert balanced > plain + 0.05
