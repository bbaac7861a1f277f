"""A kernel's machine code, from the cache on disk or else from the compiler's process."""

import fcntl
import logging
import os
import pickle
import subprocess
import sys
import threading
import time
from multiprocessing.util import Finalize
from pathlib import Path
from typing import IO, NamedTuple, cast

import xxhash

from pretrain_ops.cache import cache_folder
from pretrain_ops.kernels.target import Target

logger = logging.getLogger(__name__)

_CHECKSUM_BYTES = 8
_QUIET_SECONDS = 60
# The compiler makes little garbage, and looking for it would take a fifth of its time. Numba would spend more
# on SciPy, which kernels do not use, and on colouring the errors of every overload that it tries.
_COMPILER = """
import gc, signal, sys
gc.disable()
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
sys.path = sys.argv[1:]
sys.modules.update(scipy=None, colorama=None)
from pretrain_ops.kernels.compiler import main
main()
"""


class Request(NamedTuple):
    module: str
    name: str
    source_hash: str
    target: Target


class MachineCode(NamedTuple):
    object_file: bytes
    entry: str
    """The name of its C function."""
    results: list[str]
    """The dtype of each result."""
    is_tuple: bool


def machine_code(request: Request) -> MachineCode:
    folder = cache_folder("kernels", os.environ.get("NUMBA_CACHE_DIR"))
    if folder is None:
        return _compiler.compile(request)
    path = folder / f"{request.module}.{request.name}-{xxhash.xxh3_64_hexdigest(repr(request).encode())}"
    if code := _cached(path):
        return code
    # Each worker has its own compiler, and only the first of them needs to say so.
    if not any(each.stat().st_mtime > time.time() - _QUIET_SECONDS for each in folder.iterdir()):
        logger.info("Compiling for this machine, which takes some seconds once after an install.")
    with open(path, "ab", buffering=0) as file:
        # Workers that start together would each compile the same kernel.
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            if not (code := _cached(path)):
                content = pickle.dumps(code := _compiler.compile(request))
                file.truncate(0)
                file.write(content + xxhash.xxh3_64_digest(content))
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # Closing would not unlock it if this process has forked meanwhile.
    return code


def _cached(path: Path) -> MachineCode | None:
    """Take a file that fails its checksum as missing. Damaged machine code would load, and then crash or miscompute."""
    stored = path.read_bytes() if path.exists() else b""
    content, checksum = stored[:-_CHECKSUM_BYTES], stored[-_CHECKSUM_BYTES:]
    return pickle.loads(content) if xxhash.xxh3_64_digest(content) == checksum else None


class _Compiler:
    """Numba runs in a process of its own, which can be killed at any moment. In ours, Ctrl-C would crash LLVM."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def compile(self, request: Request) -> MachineCode:
        with self._lock:
            try:
                while (code := self._ask(request)) is None:
                    pass  # The compiler had been idle and has exited, so the next try starts another.
            except BaseException:
                self.stop()
                raise
        return code

    def _ask(self, request: Request) -> MachineCode | None:
        if not self._process:
            self._process = _start(request.target)
            Finalize(None, self.stop, exitpriority=0)  # Unlike `atexit`, this also runs when a forked worker ends.
        process = self._process
        requests, replies = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
        try:
            os.write(requests.fileno(), pickle.dumps(request))
            return cast(MachineCode, pickle.load(replies))
        except (BrokenPipeError, EOFError):
            status = process.wait()
        self.stop()
        if status:
            raise RuntimeError(f"The process that compiles {request.module}.{request.name} ended with status {status}.")
        return None

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            process.communicate()


def _start(target: Target) -> subprocess.Popen[bytes]:
    # The user's settings for Numba are left out, since they are not in the cache's key.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment.update(NUMBA_BOUNDSCHECK=str(int(target.checks_bounds)), OPENBLAS_NUM_THREADS="1")
    command, pipe = [sys.executable, "-c", _COMPILER, *sys.path], subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, start_new_session=True)


_compiler = _Compiler()
os.register_at_fork(after_in_child=_compiler.forget)
