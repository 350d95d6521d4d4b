"""Predicting takes memory for its result, and for little else that grows with the rows."""

import tracemalloc

import numpy as np
import scipy.sparse

from mr_elm import ELMRegressor
from mr_elm.elm import machine


def test_a_longer_sparse_table_takes_no_more_memory_to_predict(monkeypatch):
    monkeypatch.setattr(machine, "cores", lambda: 1)
    rng = np.random.default_rng(0)
    x = scipy.sparse.random(40_000, 1000, density=0.005, format="csr", random_state=rng)
    model = ELMRegressor(hidden=8).fit(x[:2000], x[:2000] @ np.ones(1000))

    def peak(rows):
        tracemalloc.start()
        model.predict(rows)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(x) < 1.1 * peak(x[:8000])
