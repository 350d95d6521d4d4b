"""Run an exported graph in onnxruntime, and compare it with `Model.predict`."""

import warnings

import numpy as np
import onnx
import onnxruntime
import polars as pl

import mr_elm
from mr_elm.errors import DriftWarning


def session(model, folder, **options):
    path = folder / "model.onnx"
    mr_elm.export(model.folder.uri, path, version=model.version, **options)
    onnx.checker.check_model(path, full_check=True)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, settings)


def run(graph, frame):
    """The outputs for a polars frame, whose columns go in as they are."""
    feed = {}
    for column in graph.get_inputs():
        cells = frame[column.name]
        if column.type == "tensor(string)":
            values = np.array(cells.cast(pl.String).fill_null("").to_list(), object)
        else:
            values = np.array(cells.to_list(), float)
        feed[column.name] = values.reshape(len(frame), column.shape[1])
    return graph.run(None, feed)


def assert_agrees(graph, model, frame, balanced=False):
    """Far more closely than the promised 1e-5, since one wrong hidden value may move less."""
    prediction, *probabilities = run(graph, frame)
    with warnings.catch_warnings(action="ignore", category=DriftWarning):  # they are far out
        expected = model.predict(frame, balanced)
        wanted = [model.predict_proba(frame, balanced) for _ in probabilities]
    assert prediction.shape == expected.shape
    if model.spec.schema.task == "regress":
        np.testing.assert_allclose(prediction, expected, rtol=1e-12, atol=1e-7, equal_nan=False)
    else:
        np.testing.assert_allclose(probabilities[0], wanted[0], rtol=0, atol=1e-9, equal_nan=False)
        assert prediction.tolist() == expected.tolist()


def trained(frame, folder, **options):
    frame.write_parquet(folder / "table.parquet")
    return mr_elm.train(folder / "table.parquet", folder / "model", **options)


def with_far_out_numbers(frame):
    """The frame, then copies of some rows with a missing or extreme number in each column."""
    far = [None, np.nan, np.inf, -np.inf, 1e308, -1e308, 1e9, -1e4, 0.0, 5e-324]
    frame = frame.with_columns(pl.selectors.numeric().cast(pl.Float64))
    names = frame.select(pl.selectors.numeric()).columns
    rows = frame.head(len(far))
    return pl.concat([frame, *(rows.with_columns(pl.Series(n, far, pl.Float64)) for n in names)])
