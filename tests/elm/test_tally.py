from collections import Counter

import numpy as np
import pytest
from hypothesis import given, strategies as st

from mr_elm.elm import tally
from mr_elm.elm.tally import Counts, Tally
from tests.support import SEEDED

KEYS = st.sampled_from([0, 1, 2**54 - 1, 2**54, 2**63, 2**64 - 1]) | st.integers(0, 2**64 - 1)


@SEEDED
@given(
    st.lists(st.tuples(st.lists(KEYS, max_size=9), st.sampled_from([1, 1, -1, 300])), max_size=9)
)
def test_a_tally_that_spills_equals_a_counter(parts):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tally, "BATCH", 5)
        total, expected = Tally(), Counter()
        for keys, count in parts:
            total.add(Counts.each(np.array(keys, np.uint64), count))
            for key in keys:
                expected[key] += count
        for _ in range(2):
            found = [
                pair for b in total for pair in zip(b.keys.tolist(), b.counts.tolist(), strict=True)
            ]
            assert found == sorted(pair for pair in expected.items() if pair[1])
