import random

import numpy as np
import pytest

from pretrain_ops.kernels import Float64s, Int64s, UInt32s, kernel
from pretrain_ops.recipes.mersenne import from_numpy, from_python, numpy_below, python_below, python_shuffle_first, real

SEEDS = [0, 1, 100, 2**31 + 9_998]
# Far more draws than one state holds, with bounds on both sides of each power of two.
BOUNDS = [bound for bits in range(32) for bound in (2**bits, 2**bits + 1, 2 ** (bits + 1) - 1)] * 20


@kernel
def draw_into(state: UInt32s, bounds: Int64s, as_python: bool, numbers: Int64s, reals: Float64s):
    for at in range(len(bounds)):
        numbers[at] = python_below(state, bounds[at]) if as_python else numpy_below(state, bounds[at])
        reals[at] = real(state)


def draw(state, bounds, as_python):
    numbers, reals = np.empty(len(bounds), np.int64), np.empty(len(bounds))
    draw_into(state, bounds, as_python, numbers, reals)
    return list(zip(numbers.tolist(), reals.tolist(), strict=True))


@pytest.mark.parametrize("seed", SEEDS)
def test_draws_equal_those_of_random(seed):
    generator = random.Random(seed)
    state = from_python(generator)
    assert draw(state, np.array(BOUNDS), True) == [(generator.randrange(n), generator.random()) for n in BOUNDS]
    assert state.tolist() == from_python(generator).tolist()


@pytest.mark.parametrize("seed", SEEDS)
def test_draws_continue_those_of_a_used_random_state(seed):
    generator, bounds = np.random.RandomState(seed), [*BOUNDS, 2**32]
    generator.permutation(seed % 7)
    state = from_numpy(generator)
    assert draw(state, np.array(bounds), False) == [(generator.randint(n), generator.random_sample()) for n in bounds]
    assert state.tolist() == from_numpy(generator).tolist()


@kernel
def shuffle(state: UInt32s, items: Int64s, wanted: int):
    python_shuffle_first(state, items, len(items) // 2, wanted)


@pytest.mark.parametrize("wanted", [0, 1, 3, 20, 127, 5000])
@pytest.mark.parametrize("seed", [*SEEDS, -5, 2**70])
def test_shuffles_equal_those_of_random(seed, wanted):
    generator = random.Random(seed)
    state = from_python(generator)
    for size in (0, 1, 2, 3, 4, 5, 127, 128, 129, 5000):
        ours, theirs = np.arange(2 * size), list(range(size))
        shuffle(state, ours, wanted)
        generator.shuffle(theirs)
        assert ours[:size][:wanted].tolist() == theirs[:wanted]
    assert state.tolist() == from_python(generator).tolist()
