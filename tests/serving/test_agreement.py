"""Every kind of layer and task gives in onnxruntime what `predict` gives."""

import numpy as np
import polars as pl
import pytest

import mr_elm
from mr_elm.elm.activations import KINDS
from tests.serving.helpers import assert_agrees, run, session, trained, with_far_out_numbers
from tests.support import ROOT, shared

TARGETS = {
    "classes": ["label"],
    "labels": ["tall", "wide"],
    "number": ["amount"],
    "numbers": ["amount", "cost"],
}


def table(count, task, seed=0):
    """Numbers that are plain, skewed, constant and missing; few categories and many."""
    rng = np.random.default_rng(seed)
    x, y, skewed = *rng.normal(size=(2, count)), rng.lognormal(sigma=2, size=count)
    shop, colour = rng.zipf(1.2, count) % 400, rng.integers(3, size=count)
    signal = x * y + np.sin(shop) + colour / 2 + np.log(skewed) / 4 + rng.normal(size=count) / 3
    features = {
        "x": x,
        "y": np.where(rng.random(count) < 0.1, np.nan, y),
        "skewed": skewed,
        "constant": np.full(count, 7.5),
        "colour": np.array(["Red", "dark GREEN", ""])[colour],
        "shop": [f"McShop {n}" for n in shop],
    }
    targets = {
        "label": np.array(["low", "Middle", "high"])[np.digitize(signal, [0, 2.5])],
        "tall": (signal > 1).astype(int),
        "wide": (x > 1).astype(int),
        "amount": np.exp(signal / 2),
        "cost": 1000 * y - signal,
    }
    return pl.DataFrame(features | {name: targets[name] for name in TARGETS[task]})


def model_of(task, folder, rows=500, **options):
    return trained(table(rows, task), folder, target=TARGETS[task], categorical="shop", **options)


def check(model, task, folder, **options):
    rows = with_far_out_numbers(table(600, task, seed=1).drop(TARGETS[task]))
    assert_agrees(session(model, folder, **options), model, rows, **options)


@pytest.mark.parametrize("precision", ["narrow", "wide"])
@pytest.mark.parametrize("nodes", [*KINDS, ",".join(KINDS)])
def test_every_kind_of_random_node(nodes, precision, tmp_path):
    model = model_of("number", tmp_path, hidden=30, nodes=nodes, precision=precision)
    check(model, "number", tmp_path)


@pytest.mark.parametrize("layer", [{"layer": "fitted"}, {"hidden": 40, "members": 3}], ids=str)
@pytest.mark.parametrize("task", TARGETS)
def test_every_task_at_its_full_size_and_tuned(task, layer, tmp_path):
    model = model_of(task, tmp_path, rows=2000, **layer)
    check(model, task, tmp_path)
    if task in ("classes", "labels"):
        check(model, task, tmp_path, balanced=True)
    tuned, _ = mr_elm.tune(tmp_path / "model", hidden=model.spec.layer.size * 2 // 3)
    check(tuned, task, tmp_path)


@pytest.mark.parametrize("layer", ["fitted", "random"])
@pytest.mark.parametrize("columns", [["x"], ["colour"]])
def test_one_kind_of_column_in_batches_of_any_size(columns, layer, tmp_path):
    frame = table(1100, "classes").select(*columns, "label")
    model = trained(frame, tmp_path, layer=layer, hidden=40)
    graph = session(model, tmp_path)
    for size in (1, 2, 256, 257, 1100):
        assert_agrees(graph, model, frame.head(size))
    assert [output.shape for output in run(graph, frame.head(0))] == [(0,), (0, 3)]


def test_a_regression_stays_within_its_limits(tmp_path):
    model = model_of("number", tmp_path, hidden=30, nodes="linear")
    rows = table(2, "number").with_columns(x=pl.Series([-1e9, 1e9]), y=pl.Series([-1e9, 1e9]))
    [found] = run(session(model, tmp_path), rows)
    assert found.min() == 0 == model.solution.limits[0, 0]


@pytest.mark.parametrize("name", ["classes", "numbers"])
def test_a_model_of_format_1(name, tmp_path):
    folder = ROOT / "tests" / "store" / "format-1"
    model, rows = mr_elm.load(folder / name), pl.read_csv(folder / "rows.csv")
    rows = pl.concat([rows, rows.with_columns(pl.col(pl.String).str.to_uppercase())])
    assert_agrees(session(model, tmp_path), model, with_far_out_numbers(rows))


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("clean/adult.test.csv", None),
        ("clean/penguins.csv", "Species"),
        ("clean/titanic.csv", "Survived"),
        ("quality/ames.train.csv.gz", None),
        ("quality/flights-2013.parquet", "arr_delay"),
    ],
)
def test_real_tables(name, target, tmp_path):
    path = shared(name)
    frame = (
        pl.read_parquet(path)
        if path.suffix == ".parquet"
        else pl.read_csv(path, infer_schema_length=None)
    )
    frame = frame.sample(min(len(frame), 4000), shuffle=True, seed=0)
    model = trained(frame.head(len(frame) // 2), tmp_path, target=target)
    assert_agrees(session(model, tmp_path), model, with_far_out_numbers(frame))
