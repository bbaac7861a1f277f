"""Commands that are forked from this process, and are killed or run out of disk at a random moment.

A moment is counted from a change to the disk, so the moments spread over the work and not over the start-up. Changes
are grouped by site, which is a step and the folder that it writes to. The caller gives the odds for each site.
"""

import functools
import mmap
import os
import random
import re
import resource
import select
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import suppress

from pretrain_ops.cli.main import main
from pretrain_ops.pipeline import whole_build
from pretrain_ops.pipeline.stage import BuildStage
from pretrain_ops.pipeline.stages import STAGES
from pretrain_ops.retention import collect
from pretrain_ops.runners.local import LocalRunner

SUDDEN_KILL = "all processes killed within a few calls of a change to the disk"
LATER_KILL = "all processes killed from outside, up to 30 ms after a change"
PARENT_KILL = "only the main process killed"
WRITER_KILL = "only the process that writes killed, which is usually a worker"
FULL_DISK = "the disk filled"

SECONDS_UNTIL_HUNG = 120
_OUTSIDE_STEPS = "between stages"
_CHANGES = {"os.rename": 1, "os.link": 1, "os.remove": 0, "os.rmdir": 0}
"""Audit events, each with the place of the changed path among its arguments."""
_FOLDER = re.compile(r"([a-z]+/){0,3}")
_NAME_BYTES = 128


class Command:
    """Without a mishap it runs undisturbed, and counts the changes at each site."""

    def __init__(self, arguments, disk, mishap=None, odds=None):
        self.arguments, self.mishap, self._disk, self._odds = list(map(str, arguments)), mishap, disk, odds
        self._step, self._hit = mmap.mmap(-1, _NAME_BYTES), mmap.mmap(-1, _NAME_BYTES)
        self._log, self._changes = (tempfile.TemporaryFile("a+") for _ in range(2))  # noqa: SIM115 - closed by `wait`
        # The pipe carries the request for a later kill, and closes when the last worker has ended.
        self._pipe, self._far_end = os.pipe()
        sys.stdout.flush()
        self._pid = os.fork()
        if not self._pid:
            try:
                os._exit(self._run())
            finally:
                traceback.print_exc()
                os._exit(70)
        os.close(self._far_end)

    def fileno(self):
        return self._pipe

    def _run(self):
        os.setpgid(0, 0)
        os.dup2(self._log.fileno(), 1)
        os.dup2(self._log.fileno(), 2)
        self._chance = random.Random()
        os.register_at_fork(after_in_child=self._chance.seed)
        self._name_steps()
        sys.addaudithook(self._watch)
        return main(self.arguments)

    def _name_steps(self):
        def naming(function, name_of):
            @functools.wraps(function)
            def named(*arguments, **options):
                outer = _read(self._step)
                _write(self._step, name_of(outer, *arguments))
                try:
                    return function(*arguments, **options)
                finally:
                    _write(self._step, outer)

            return named

        _write(self._step, "gc" if self.arguments[0] == "gc" else _OUTSIDE_STEPS)
        for kind in (type(stage) for stage in STAGES if isinstance(stage, BuildStage)):
            kind.run = naming(kind.run, lambda _, stage, run: stage.task_id)
        LocalRunner.run = naming(LocalRunner.run, lambda outer, _, work: f"{outer.split(':')[0]}: {work.action}")
        whole_build._confirm_unchanged = naming(whole_build._confirm_unchanged, lambda *_: "an unchanged build")
        collect._tidy_up = naming(collect._tidy_up, lambda *_: "keep")

    def _watch(self, event, arguments):
        if event in _CHANGES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            folder = _FOLDER.match(str(arguments[_CHANGES.get(event, 0)]).removeprefix(f"{self._disk}/"))[0]
        elif event == "os.fork":  # This counts as a change, since some workers only read.
            folder = "a new worker"
        else:
            return
        if self._hit[0] or not folder:
            return
        site = f"{_read(self._step)}, in {folder}"
        if not self.mishap:
            os.write(self._changes.fileno(), f"{site}\n".encode())
        elif self._chance.random() < self._odds.get(site, 0):
            _write(self._hit, site)
            if self.mishap == LATER_KILL:
                os.write(self._far_end, b"!")
            elif self.mishap == FULL_DISK:
                _fill(self._disk, self._chance)
            else:
                self._kill_soon()

    def _kill_soon(self):
        """The hook runs before the change. The first few calls after it are those that find a file half written."""
        victim = {SUDDEN_KILL: -os.getpgrp(), PARENT_KILL: os.getpgrp(), WRITER_KILL: os.getpid()}[self.mishap]
        calls = iter(range(int(2 ** self._chance.uniform(0, 7))))

        def count(frame, *_):
            if frame.f_code.co_filename != __file__ and next(calls, None) is None:
                sys.setprofile(None)
                os.kill(victim, signal.SIGKILL)

        sys.setprofile(count)

    def attend(self):
        """Read from the pipe, and tell whether the command and all its workers have ended."""
        if os.read(self._pipe, 1):
            time.sleep(random.uniform(0, 0.03))
            os.killpg(self._pid, signal.SIGKILL)
            return False
        self.status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        self.site = _read(self._hit)
        self.step = _read(self._step) if self.mishap == LATER_KILL else self.site.partition(", in ")[0]
        os.close(self._pipe)
        with self._log, self._changes:
            self._log.seek(0)
            self._changes.seek(0)
            self.log, self.changes = self._log.read(), Counter(self._changes.read().splitlines())
        return True

    def end(self):
        os.killpg(self._pid, signal.SIGKILL)


def wait(*running):
    running = set(running)
    while running:
        ready, _, _ = select.select(running, [], [], SECONDS_UNTIL_HUNG)
        if not ready:
            for command in running:
                command.end()
            raise AssertionError(f"These hung: {[(each.arguments, each.mishap) for each in running]}")
        running -= {command for command in ready if command.attend()}


def _fill(disk, chance):
    """Leave a few pages free. Where the disk is not a file system of our own, limit each file's size instead."""
    left = chance.choice([0, 0, 1, 2, 8]) * mmap.PAGESIZE
    if not os.path.ismount(disk):
        resource.setrlimit(resource.RLIMIT_FSIZE, (mmap.PAGESIZE + left,) * 2)
        return
    with open(disk / "ballast", "wb", buffering=0) as ballast, suppress(OSError):  # A worker may take a page first.
        ballast.write(bytes(max(shutil.disk_usage(disk).free - left, 0)))


def _read(memory):
    return memory[:].rstrip(b"\0").decode()


def _write(memory, name):
    memory[:] = name.encode().ljust(_NAME_BYTES, b"\0")
