"""The sums are a group, and equal what plain Python integers give."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, strategies as st

from mr_elm.elm import kernels
from mr_elm.elm.activations import PEAK
from mr_elm.elm.rows import Labels, Rows
from mr_elm.elm.sums import LOW_BITS, Sums, to_integers
from mr_elm.elm.targets import POINT, limbs
from tests.support import SEEDED, spec_for, sums_of

RNG = np.random.default_rng(0)
SAMPLE = Rows(RNG.normal(size=(2, 200)), [], RNG.normal(size=(1, 200)))
SPECS = {
    precision: spec_for(SAMPLE, hidden=7, nodes="sigmoid,rbf,relu", members=2, precision=precision)
    for precision in ("narrow", "wide")
}
FINITE = st.floats(allow_nan=False, allow_infinity=False)
specs = st.sampled_from(list(SPECS)).map(SPECS.get)
blocks = st.lists(st.tuples(st.floats(), st.floats(-3, 3), FINITE), min_size=1, max_size=12).map(
    lambda rows: Rows(np.array(rows).T[:2], [], np.array(rows).T[2:])
)


def hidden_rows(spec, rows):
    members = spec.layer.hidden(spec.encoding.encode(rows))
    return [h.astype(np.int64).astype(object) for h in members]


def same(a, b):
    return b"".join(a.pack()) == b"".join(b.pack())


@SEEDED
@given(specs, blocks, blocks, blocks)
def test_group_laws(spec, first, second, third):
    a, b, c = (sums_of(spec, rows) for rows in (first, second, third))
    assert same(a + b, b + a)
    assert same((a + b) + c, a + (b + c))
    assert same(a + Sums.zero(spec), a)
    assert same(a + -a, Sums.zero(spec))
    assert same(-a, sums_of(spec, first, sign=-1))
    assert same(a + b, sums_of(spec, Rows.join([second, first])))
    assert same(Sums.unpack(b"".join(a.pack())), a)


@SEEDED
@given(specs, blocks)
def test_sums_equal_exact_rational_arithmetic(spec, rows):
    sums, targets = sums_of(spec, rows), [Fraction(t) for t in rows.targets[0]]
    assert Fraction(sums.squares.get(0, 0), 4**POINT) == sum(t * t for t in targets)
    for member, h in enumerate(hidden_rows(spec, rows)):
        assert to_integers(sums.u[:, member]).tolist() == (h @ h.T)[np.triu_indices(8)].tolist()
        v = sum(
            (
                to_integers(column[:, member]) * Fraction(2) ** int(key.split(":")[2])
                for key, column in sums.v.items()
            ),
            np.zeros(8, object),
        )
        assert v.tolist() == (h @ np.array(targets, object)).tolist()


@SEEDED
@given(st.lists(FINITE, min_size=1, max_size=8), st.sampled_from([7, 20]))
def test_limbs_hold_any_float_and_ignore_its_neighbours(values, bits):
    together = limbs(np.array(values), bits)
    for i, value in enumerate(values):
        own = {e: int(digits[i]) for e, digits in together.items() if digits[i]}
        assert sum(digit * Fraction(2) ** e for e, digit in own.items()) == Fraction(value)
        assert all(abs(digit) < 2**bits for digit in own.values())
        assert own == {e: int(d[0]) for e, d in limbs(np.array([value]), bits).items()}


@pytest.mark.parametrize("name", ["Float32", "Int8", "Float64"])
@pytest.mark.parametrize("shape", [(1, 1), (3, 65), (37, 1025), (5, 4097), (18, kernels.BLOCK)])
def test_every_kernel_gives_the_same_integers_at_its_limit(name, shape):
    kernel, peak = getattr(kernels, name)(), PEAK["wide" if name == "Float64" else "narrow"]
    a = np.random.default_rng(1).integers(-peak, peak + 1, shape)
    a[:3] = np.array([[peak], [-peak], [peak - 1]])[: len(a)]
    a[0, -1] = 1
    operand = a.astype(np.float64 if name == "Float64" else np.int8)
    expected = a.astype(object) @ a.astype(object).T
    assert np.triu(kernel.gram(operand)).astype(np.int64).tolist() == np.triu(expected).tolist()
    assert (
        kernel.cross(operand, operand[:2].copy()).astype(np.int64).tolist()
        == expected[:, :2].tolist()
    )


def test_a_product_of_many_long_vectors_is_put_together_from_its_tiles():
    a, b = (np.random.default_rng(n).integers(-127, 128, (n, 5000)) for n in (7, 150))
    assert np.array_equal(kernels.Int8().cross(a.astype(np.int8), b.astype(np.int8)), a @ b.T)


@pytest.mark.parametrize("precision", ["narrow", "wide"])
def test_saturated_sums_are_exact_past_a_trillion_rows(precision):
    spec = spec_for(SAMPLE, hidden=3, nodes="linear", precision=precision)
    count = 3 * kernels.BLOCK + 1
    rows = Rows(np.full((2, count), [[1e300], [0]]), [], np.full((1, count), 2.0**60 - 2**7))
    [h] = hidden_rows(spec, rows.take(slice(1)))
    assert abs(h).max() == PEAK[precision]
    sums = sums_of(spec, rows)
    for _ in range(26):
        sums = sums + sums
    assert sums.rows == count * 2**26 > 10**12
    assert (
        to_integers(sums.u[:, 0]).tolist() == ((h @ h.T)[np.triu_indices(4)] * sums.rows).tolist()
    )
    assert precision == "narrow" or sums.u[0].max() < 2**LOW_BITS


def test_a_long_accumulation_carries_before_int64_overflows():
    spec = spec_for(SAMPLE, hidden=1, nodes="hardlim", precision="wide")
    block = Rows(np.full((2, kernels.BLOCK), 1e9), [], np.zeros((1, kernels.BLOCK)))
    sums = sums_of(spec, *[block] * 1100)
    assert to_integers(sums.u[:, 0])[-1] == 1100 * kernels.BLOCK * 2**40 > 2**63


def test_a_class_vanishes_without_a_trace():
    rows = Rows(SAMPLE.numbers, [], Labels.of(["a", "b"] * 99 + ["c"] * 2))
    spec = spec_for(rows, "classify", hidden=5)
    left = sums_of(spec, rows) + sums_of(spec, rows.take(slice(198, None)), sign=-1)
    assert left.class_counts == {"a": 99, "b": 99}
    assert left.digest(spec) == sums_of(spec, rows.take(slice(198))).digest(spec)
