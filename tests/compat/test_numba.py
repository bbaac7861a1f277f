"""Numba's private names. `tests/installs/test_cache.py` holds its cache to damaged files."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from pretrain_ops._compat import numba_codegen as codegen
from pretrain_ops._compat.numba_cache import cache_in

PROGRAM = """
import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from pretrain_ops._compat.numba_codegen import address_in, call_llvm, call_python, constant_array, has_cpu_feature

@intrinsic
def ones_in_table(_, index):
    def generate(context, builder, signature, arguments):
        assert not has_cpu_feature(context, "no-such-feature")
        table = constant_array(context, builder, np.array([1, 7, 255], np.int64))
        value = builder.load(address_in(context, builder, *table, arguments[0], ir.IntType(64)))
        ones = call_llvm(builder, "llvm.ctpop.i64", value.type, [value])
        return call_python(context, builder, lambda count: 10 * count, signature, [ones])
    return types.int64(types.int64), generate

look_up = njit(lambda index: ones_in_table(index))
print(look_up(1), look_up(2))
look_up(3)
"""


def test_an_intrinsic_reads_a_constant_and_makes_calls_within_bounds():
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    ended = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True)
    assert (ended.stdout, "IndexError" in ended.stderr) == ("30 80\n", True), ended.stderr


def test_zeros_are_counted_at_both_ends():
    count = numba.njit(lambda word: (codegen.leading_zeros(word), codegen.trailing_zeros(word)))
    assert count(np.int64(0b11000)) == (59, 3)


def test_code_without_reference_counts_cannot_make_an_array():
    with pytest.raises(Exception, match="NRT"):
        numba.njit(**codegen.NO_REFERENCE_COUNTS)(lambda: np.zeros(3).sum())()


def test_a_function_without_wrappers_is_called_by_another():
    inner = numba.njit(**codegen.NO_PYTHON_WRAPPER, **codegen.NO_C_WRAPPER)(lambda x: x + 1)
    assert numba.njit(lambda x: inner(x))(1) == 2


def test_machine_code_is_kept_in_the_given_folder(tmp_path):
    def double(x):
        return 2 * x

    users_folder, first, second = numba.config.CACHE_DIR, numba.njit(double), numba.njit(double)
    for each in (first, second):
        cache_in(tmp_path, each)
        assert each(21) == 42

    assert (bool(first.stats.cache_hits), bool(second.stats.cache_hits)) == (False, True)
    assert (len(list(tmp_path.rglob("*.nbc"))), numba.config.CACHE_DIR) == (1, users_folder)
