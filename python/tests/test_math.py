import math

import numpy as np
import pytest

from support import same
from wavelane import math as exact

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return np.ldexp(RANDOM.normal(size=shape), RANDOM.integers(-30, 30, shape)).astype(np.float32)


def ieee_remainder(x, y):
    return np.vectorize(math.remainder)(x, y).astype(np.float32)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (exact.fmod, np.fmod),
        (exact.remainder, ieee_remainder),
        (lambda x, y: exact.remquo(x, y)[0], ieee_remainder),
        (exact.div, np.divide),
    ],
)
def test_operands_broadcast(ours, theirs):
    x = floats(6, 70)
    for y in [floats(6, 70), floats(70), floats(3, 6, 1), floats(1, 1), floats(70, 12).T[::2], 360]:
        same(ours(x, y), theirs(x, y))
        same(ours(y, x), theirs(y, x))


def test_the_other_functions():
    x, y = np.abs(floats(100)), floats(100)
    same(exact.sqrt(x), np.sqrt(x))
    same(exact.rcp(y), 1 / y)
    product, error = exact.exact_product(x, y)
    same(product + error.astype(float), x.astype(float) * y)
    same(exact.residual(x, y, product), -error)
    same(exact.mad([1, 2], 3, 4), np.float32([7, 10]))
    np.testing.assert_array_max_ulp(exact.fast_div(x, y), x / y, 3)
    np.testing.assert_array_max_ulp(exact.fast_rcp(y), 1 / y, 1)
    np.testing.assert_array_max_ulp(exact.fast_sqrt(x), np.sqrt(x), 1)
    same(exact.remquo([7, -7], 2)[1], np.int32([4, -4]))
    same(exact.clz([0, 1, 0xFFFFFFFF]), np.uint32([32, 31, 0]))


def test_scalars_empty_arrays_and_modes():
    assert repr(exact.fmod(1e10, 3)) == "np.float32(1.0)"
    same(exact.sqrt(np.empty((0, 3), np.float32)), np.empty((0, 3), np.float32))
    assert exact.div(1e-30, 1e10) > 0 == exact.div(1e-30, 1e10, flush_to_zero=True)


@pytest.mark.parametrize("key", [np.s_[:-1], np.s_[1:], np.s_[:0:-1]])
def test_out_may_overlap_an_operand(key):
    x = RANDOM.random(1_500_000, np.float32)
    expected, out = np.fmod(x[:-1], np.float32(0.3)), x[key]
    assert exact.fmod(x[:-1], 0.3, out=out) is out
    same(out, expected)


def test_nothing_is_rounded_unasked():
    same(exact.fmod(np.int16([700]), 360), np.float32([340]))
    with pytest.raises(TypeError):
        exact.fmod(np.float64([1e10 + 1]), 3)
    with pytest.raises(TypeError):
        exact.sqrt(floats(3), out=np.empty(3, np.float16))
    with pytest.raises(ValueError, match="broadcast"):
        exact.fmod(floats(3), floats(4))
