"""Facts about this process, and its ties to its parent."""

import _thread
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
SECONDS_TO_STOP = 20
"""How long a step or a trainer has after SIGTERM, to write a checkpoint, before SIGKILL."""
_SECONDS_BETWEEN_SIGNALS = 0.2
_LOCKING = ("Condition.__enter__", "Condition.__exit__", "_acquireLock", "_releaseLock", "_prepareFork", "_afterFork")
"""Of `threading` and `logging`, whose two functions have the latter names from Python 3.13 on."""
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # These are from malloc.h.
_first_signal = 0


def usable_cores() -> int:
    """Count the cores that this process may use, which in a container are fewer than the machine's."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if CPU_QUOTA.exists():
        quota, period = CPU_QUOTA.read_text().split()
        if quota != "max":
            return min(cores, math.ceil(int(quota) / int(period)))
    return cores


def keep_freed_memory() -> None:
    """Have glibc keep what one job frees for the next, which would otherwise fault each page in again."""
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)


class _Terminated(SystemExit):
    pass


def unwind_on_sigterm(*, and_ctrl_c: bool = False) -> None:
    """Have SIGTERM run `finally` blocks, which stop children, cancel remote jobs and remove unfinished files.

    A handler's exception lands anywhere. A finaliser would swallow it, and halfway through taking a lock it would leave
    that held, as in the pool of the connections that cancel a job. So the signal is repeated until the process ends.
    """
    global _first_signal
    main_thread, _first_signal = threading.main_thread(), 0

    def repeat() -> None:
        while True:
            time.sleep(_SECONDS_BETWEEN_SIGNALS)
            if not main_thread.is_alive() or signal.getsignal(signal.SIGTERM) is not unwind:
                return
            signal.pthread_kill(main_thread.ident or 0, signal.SIGTERM)

    def unwind(number: int, frame: FrameType | None) -> None:
        global _first_signal
        if number == signal.SIGINT:
            signal.signal(number, signal.default_int_handler)  # Who presses it again will not wait for the cleaning.
        if not _first_signal:
            _first_signal = number
            _thread.start_new_thread(repeat, ())  # `threading` takes locks, which the interrupted code may hold.
        if not _is_cleaning_up() and not (frame and frame.f_code.co_qualname in _LOCKING):
            raise _Terminated(128 + _first_signal)

    signal.signal(signal.SIGTERM, unwind)
    if and_ctrl_c and signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, unwind)


@contextmanager
def recognising_stops() -> Iterator[None]:
    """Compiled libraries turn a handler's exception into an error of their own, which would blame the input."""
    try:
        yield
    except Exception as error:
        if _first_signal and not _is_cleaning_up():
            raise _Terminated(128 + _first_signal) from error
        raise


def _is_cleaning_up() -> bool:
    error = sys.exception()
    while error is not None and not isinstance(error, _Terminated):
        error = error.__context__
    return error is not None


def when_orphaned(parent_pid: int, action: Callable[[], object]) -> None:
    """Run `action` in a thread once the parent is gone, since a parent killed with SIGKILL tells nobody."""

    def watch() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.2)
        action()

    threading.Thread(target=watch, name="parent-watch", daemon=True).start()


def describe_exit(status: int) -> str:
    """Say how a child ended, from a status that is negative for a signal."""
    if status >= 0:
        return f"exited with status {status}"
    if status == -signal.SIGKILL:
        return "was killed by SIGKILL, as happens when memory runs out"
    return f"was killed by signal {-status} ({signal.strsignal(-status)})"
