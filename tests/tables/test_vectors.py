"""A column of lists of one length is as many columns of numbers."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mr_elm
from mr_elm import ELMClassifier
from mr_elm.errors import DataError

RNG = np.random.default_rng(0)
VALUES = RNG.normal(size=(120, 3)).round(3) * (RNG.random((120, 3)) > 0.4) + 0.0
LISTS, LABELS = VALUES.tolist(), np.where(VALUES.sum(axis=1) > 0, "up", "down").tolist()


def sparks(number, values):
    """As Spark stores a vector, either dense or sparse."""
    if number % 2:
        return {"type": 1, "size": None, "indices": None, "values": values}
    places = np.flatnonzero(values).tolist()
    return {"type": 0, "size": 3, "indices": places, "values": [values[i] for i in places]}


FORMS = {
    "list": pl.Series(LISTS),
    "float32 array": pl.Series(LISTS, dtype=pl.Array(pl.Float32, 3)),
    "spark": pl.Series([sparks(n, values) for n, values in enumerate(LISTS)]),
    "json": pl.Series(map(str, LISTS)),
    "postgres": pl.Series("{" + ",".join(map(str, values)) + "}" for values in LISTS),
    "numpy": pl.Series(map(str, VALUES)),
}


def save(path, column):
    pl.DataFrame({"v": column, "t": LABELS}).write_parquet(path)
    return path


@pytest.fixture(scope="module")
def digest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flat")
    pd.DataFrame(VALUES, columns=list("abc")).assign(t=LABELS).to_csv(folder / "d", index=False)
    return mr_elm.train(folder / "d", folder / "model", hidden=8).digest


@pytest.mark.parametrize("form", FORMS)
def test_a_vector_is_its_numbers(form, digest, tmp_path):
    model = mr_elm.train(save(tmp_path / "d", FORMS[form]), tmp_path / "model", hidden=8)
    assert (model.digest, model.info()["numbers"]) == (digest, ["v[0]", "v[1]", "v[2]"])


@pytest.mark.parametrize("cells", [LISTS, list(VALUES.astype(np.float32))])
def test_a_frame_of_lists(cells, digest):
    assert ELMClassifier(8).fit(pd.DataFrame({"v": cells}), LABELS).digest_ == digest


def test_a_vector_may_be_missing_but_not_short(tmp_path):
    model = tmp_path / "model"
    mr_elm.train(save(tmp_path / "d", [None, [1.0, None, 2.0], *LISTS[2:]]), model, hidden=8)
    assert mr_elm.verify(save(tmp_path / "e", ["", "[1, nan, 2]", *map(str, LISTS[2:])]), model)
    for column in ([*LISTS[:-1], [1.0]], [*map(str, LISTS[:-1]), "[1, two, 3]"]):
        with pytest.raises(DataError, match=r"row 120: column 'v'.* is not a list of 3 numbers"):
            mr_elm.update(model, insert=save(tmp_path / "f", column))


@pytest.mark.parametrize(
    "column",
    [[v[: 1 + n % 3] for n, v in enumerate(LISTS)], [[f"tag{n}", "x"] for n in range(120)]],
)
def test_other_lists_are_named_as_the_cause(column, tmp_path):
    with pytest.raises(DataError, match="'v': lists that are not numbers of one length"):
        mr_elm.train(save(tmp_path / "d", column), tmp_path / "model")


def test_a_huge_sparse_vector_is_refused(tmp_path):
    huge = {"type": 0, "size": 2**30, "indices": [5], "values": [1.0]}
    with pytest.raises(DataError, match="past the limit"):
        mr_elm.train(save(tmp_path / "d", [huge] * 120), tmp_path / "model")
