import os
import signal
import subprocess
import sys
import threading

import numpy as np
import psutil
import pytest

from pretrain_ops.kernels import machine_code, sources
from pretrain_ops.kernels.__main__ import all_kernels
from pretrain_ops.kernels.calling import Kernel
from pretrain_ops.kernels.target import this_target
from tests.kernels import examples

DATA, TABLE = np.frombuffer(b"\xfe\x07", np.uint8), np.full((2, 3), -4, np.int32)


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    """The requests that missed an empty cache."""
    requests, compile_ = [], machine_code._compiler.compile
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(
        machine_code._compiler, "compile", lambda request: requests.append(request) or compile_(request)
    )
    return requests


def load_and_call():
    """As a new process would."""
    assert Kernel(examples.count_bits.function)(0b11000, 1) == (59, 2, 3, 30)


def test_numbers_and_arrays_of_every_kind_go_in_and_out():
    table = TABLE.copy()

    assert examples.of_every_type(DATA, table, 0.25, True) == (-4, 0.5, False, 2**63, 254)
    assert table.tolist() == [[-4, -4, -4], [-4, -4, 7]]
    assert examples.count_bits(np.int32(0), 2) == (64, 0, 64, 80)


def test_a_kernel_indexes_and_converts_as_numbas_own_compiler_does():
    import numba  # Importing it while the tests are collected would slow every later fork.

    def run(function, index):
        data, flags = np.arange(255, dtype=np.uint8) + np.uint8(55), np.zeros(4, bool)
        return function(data, flags, index), data.tolist(), flags.tolist()

    reference = numba.njit(examples.move_items.function)
    for index in (0, 7, -2, -255):
        assert run(examples.move_items, index) == run(reference, index)


@pytest.mark.parametrize(
    "table",
    [
        TABLE.astype(np.int64),
        TABLE.astype(">i4"),
        TABLE.ravel(),
        TABLE.T,
        np.broadcast_to(TABLE, (2, 3)),
        TABLE.tolist(),
    ],
    ids=["wider", "big-endian", "flat", "strided", "read-only", "a list"],
)
def test_an_array_of_another_type_never_reaches_the_machine_code(table):
    with pytest.raises(TypeError, match="Argument 2 of of_every_type"):
        examples.of_every_type(DATA, table, 0.25, True)


@pytest.mark.parametrize(
    "damage",
    [lambda old: b"", lambda old: old[: len(old) // 2], lambda old: old[:200] + bytes([old[200] ^ 1]) + old[201:]],
    ids=["emptied", "cut short", "a bit flipped"],
)
def test_a_damaged_kernel_is_compiled_again_and_then_kept(compilations, tmp_path, damage):
    load_and_call()
    load_and_call()
    assert len(compilations) == 1
    (path,) = tmp_path.rglob("*count_bits*")
    path.write_bytes(damage(path.read_bytes()))

    load_and_call()
    load_and_call()

    assert len(compilations) == 2


def test_compiling_is_announced_once_for_kernels_that_follow_each_other(compilations, caplog):
    caplog.set_level("INFO")
    load_and_call()
    machine_code._compiler.stop()
    Kernel(examples.read.function).load()
    assert (len(compilations), caplog.text.count("Compiling for this machine")) == (2, 1)


def test_without_a_cache_folder_a_kernel_is_compiled_each_time(compilations, monkeypatch):
    monkeypatch.setattr(machine_code, "cache_folder", lambda *_: None)
    load_and_call()
    load_and_call()
    assert len(compilations) == 2


def test_a_cached_kernel_runs_without_numba():
    load_and_call()
    program = "import sys; sys.modules['numba'] = None; from tests.kernels.examples import *; print(count_bits(1, 0))"
    ended = subprocess.run(
        [sys.executable, "-c", f"import sys; sys.executable = 'absent'; {program}"], capture_output=True
    )
    assert ended.stdout == b"(63, 1, 0, 10)\n", ended.stderr


def test_the_key_covers_the_compiler_and_what_a_module_imports(monkeypatch):
    before, real = sources.source_hash(examples.__name__), sources._source
    for module in ("tests.kernels.examples", "pretrain_ops.records.unaligned", "pretrain_ops._compat.numba_compiler"):
        monkeypatch.setattr(sources, "_source", lambda name, edited=module: real(name) + b"#" * (name == edited))
        assert sources.source_hash.__wrapped__(examples.__name__) != before, module


def test_every_kernel_of_the_package_is_found_for_compiling_ahead():
    declared = sum(path.read_text().count("\n@kernel") for path in (sources._ROOT / "pretrain_ops").rglob("*.py"))
    assert len(set(all_kernels())) == declared > 0


def test_an_interrupt_kills_the_compiler_and_the_next_call_starts_another(compilations):
    load_and_call()
    compiler = psutil.Process(machine_code._compiler._process.pid)
    compiler.suspend()
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()

    with pytest.raises(KeyboardInterrupt):
        Kernel(examples.read.function).load()

    assert not compiler.is_running()
    assert Kernel(examples.read.function)(np.arange(32, dtype=np.uint8) * 0 + 1, 0, 0) == 0x0101010101010102


def test_a_compiler_that_has_exited_is_replaced(compilations):
    load_and_call()
    machine_code._compiler._process.stdin.close()  # It ends as it does when idle.
    machine_code._compiler._process.wait()
    machine_code._compiler._process.stdin = open(os.devnull, "wb")  # noqa: SIM115 - stop() closes it

    assert Kernel(examples.read.function)(np.zeros(32, np.uint8), 0, 0) == 0


def test_a_kernel_that_makes_an_array_is_refused(capfd):
    machine_code._compiler.stop()
    with pytest.raises(RuntimeError, match=r"compiles tests\.kernels\.examples\.allocate"):
        examples.allocate(3)
    assert "np.zeros(size)" in capfd.readouterr().err


def test_checking_bounds_also_catches_raw_loads_and_negative_indexes(monkeypatch):
    monkeypatch.setattr("pretrain_ops.kernels.calling.this_target", lambda: this_target()._replace(checks_bounds=True))
    read, data = Kernel(examples.read.function), np.zeros(32, np.uint8)
    machine_code._compiler.stop()
    try:
        assert read(data, 0, -16) == read(data, 8, 15) == 0
    finally:
        machine_code._compiler.stop()
    for places in [(9, 0), (-1, 0), (0, -17)]:
        with pytest.raises(IndexError):
            read(data, *places)
