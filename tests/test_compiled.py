from typing import NamedTuple

import numba
import numpy as np
from helpers import seed
from hypothesis import given, strategies as st
from scipy import stats

from iblgrid._compiled import lanes
from iblgrid._compiled.elementary import exp, log
from iblgrid._compiled.jit import kernel
from iblgrid._compiled.lanes import load, store
from iblgrid._compiled.packing import Packed, unpack
from iblgrid._compiled.random import best, bits, generator, shuffle
from iblgrid.models.ibl.noise import Noise, four_draws
from iblgrid.models.situations import Situations, identify, identify_all


@numba.njit
def log_and_exp(values, logs, exps):
    for first in range(0, len(values), 8):
        store(logs, first, log(load(values, first)))
        store(exps, first, exp(-1.0 * load(values, first)))


@numba.njit
def draw_noise(noise, draws):
    for first in range(0, len(draws), 4):
        store(draws, first, four_draws(noise))


def test_log_and_exp_agree_with_numpy():
    values = np.concatenate([np.geomspace(1e-250, 590, 4000), np.linspace(0.5, 2, 4000)])
    logs, exps = np.empty_like(values), np.empty_like(values)
    log_and_exp(values, logs, exps)
    np.testing.assert_allclose(logs, np.log(values), rtol=0, atol=1e-11)
    np.testing.assert_allclose(exps, np.exp(-values), rtol=1e-10)
    log_and_exp(np.array([0, 601, np.inf, 1, 1, 1, 1, 1]), logs, exps)
    assert list(exps[:3]) == [1, 0, 0]


def test_the_generator_is_numpys_sfc64():
    rng = generator(seed(5))
    assert [bits(rng) for _ in range(50)] == list(np.random.SFC64(seed(5)).random_raw(50))


def test_noise_is_logistic_and_independent():
    draws = np.empty(200_000)
    draw_noise(Noise.seeded(seed()), draws)
    assert stats.kstest(draws, "logistic").pvalue > 0.01
    assert abs(np.corrcoef(draws[:-1], draws[1:])[0, 1]) < 0.01


def test_every_order_of_a_shuffle_is_equally_likely():
    rng, values, orders = generator(seed()), np.arange(3), []
    for _ in range(6000):
        shuffle(rng, values)
        orders.append(values @ [9, 3, 1])
    counts = np.unique(orders, return_counts=True)[1]
    assert len(counts) == 6
    assert stats.chisquare(counts).pvalue > 0.01


def test_ties_are_broken_evenly_among_the_highest():
    rng, values = generator(seed()), np.array([2.0, 1, 2, 0, 2])
    counts = np.bincount([best(rng, values) for _ in range(3000)])
    assert counts[1] == counts[3] == 0
    assert stats.chisquare(counts[::2]).pvalue > 0.01


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(-1, 40)), max_size=200))
def test_situations_are_numbered_as_a_dict_would(keys):
    situations, numbers = Situations.none(2), {}
    for key in keys:
        situations = situations.with_room(1)
        situations.key[:] = key
        assert identified(situations) == numbers.setdefault(key, len(numbers))


@numba.njit
def identified(situations):
    return identify(situations)


@given(st.lists(st.lists(st.tuples(*[st.integers(-2, 2)] * 3), max_size=40), max_size=5))
def test_situations_in_batches_are_numbered_as_a_dict_would(batches):
    situations, known = Situations.none(3, np.int64), {}
    for keys in batches:
        situations, numbers = situations.with_room(len(keys)), np.zeros(len(keys), np.uint32)
        all_identified(situations, np.array(keys, np.int64).reshape(-1, 3), numbers)
        assert numbers.tolist() == [known.setdefault(key, len(known)) for key in keys]


all_identified = kernel(identify_all)


def test_our_methods_do_not_leak_into_other_programs_tuples():
    from collections import namedtuple

    import iblgrid.worlds  # noqa: F401

    theirs = namedtuple("Theirs", ["step", "reset"])(2, 3.0)
    assert numba.njit(lambda pair: pair.step + pair.reset)(theirs) == 5


def every_operation(x, single, out):
    a, b = lanes.load(x, (0, 0)), lanes.load(x, (1, 0))
    lanes.store(out, (0, 0), lanes.maximum(a, b) + lanes.if_above(a, 2.0, b, 7.0))
    lanes.store(out, (1, 0), lanes.power_of_two(lanes.exponent(a)) + lanes.pair_sums(a, b))
    lanes.store(out, (2, 0), lanes.filled(a, lanes.greatest(b)) + log(a) + exp(-1.0 * b))
    row = lanes.load_row(single, 0, (0, 0))
    out[3, 0] = lanes.total(lanes.partial_dot(row, lanes.sqrt(row)))
    out[3, 1] = lanes.total(lanes.load_half(x, (1, 3)))


def test_lane_operations_are_the_same_compiled_and_plain():
    rng = np.random.default_rng(0)
    x, single, outs = 9 * rng.random((2, 8)), rng.random(32, np.float32), np.zeros((2, 4, 8))
    every_operation(x, single, outs[0])
    numba.njit(every_operation)(x, single, outs[1])
    np.testing.assert_allclose(*outs, rtol=1e-6)


class Inner(NamedTuple):
    flag: bool
    table: np.ndarray
    small: np.float32


class Outer(NamedTuple):
    whole: int
    pair: tuple
    nothing: None
    inners: tuple
    real: float


OUTER = numba.typeof(
    Outer(0, (0, 0.0), None, (Inner(True, np.ones((2, 2)), np.float32(0)),) * 2, 0.0)
)


@numba.njit
def read_back(address, place):
    outer = unpack(address, OUTER)
    inner = outer.inners[place]
    numbers = outer.whole, outer.pair, len(outer.inners), outer.real
    return numbers, inner.flag, inner.table.copy(), inner.small


WHOLES, REALS = st.integers(-(2**63), 2**63 - 1), st.floats(allow_nan=False)
INNERS = st.builds(
    Inner,
    st.booleans(),
    st.builds(np.random.default_rng(0).random, st.tuples(*[st.integers(0, 4)] * 2)),
    st.floats(allow_nan=False, width=32).map(np.float32),
)


@given(
    st.builds(Outer, WHOLES, st.tuples(WHOLES, REALS), st.none(), st.tuples(INNERS, INNERS), REALS)
)
def test_a_kernel_reads_a_packed_tuple_as_it_was(outer):
    packed = Packed(outer)
    for place, inner in enumerate(outer.inners):
        numbers, flag, table, small = read_back(packed.address, place)
        assert numbers == (outer.whole, outer.pair, 2, outer.real)
        assert (flag, small) == (inner.flag, inner.small)
        np.testing.assert_array_equal(table, inner.table, strict=True)
