"""`python -m tests.kills FOLDER KILLS [PROJECT ...]` kills builds until that many kills have hit a running command.

Each night's build is run again and again, with a mishap each time, until a run gets to its end. The output is checked
after every run. Its folder is `FOLDER/disk/out`, and a small file system mounted at `FOLDER/disk` is really filled.
`FOLDER/kills.json` gets the number of kills in each step that the undisturbed builds had.
"""

import gc
import itertools
import json
import random
import shutil
import signal
import sys
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from pretrain_ops.cli.main import main
from pretrain_ops.pipeline.curate import dedup_rounds
from pretrain_ops.runners.local import LocalRunner
from tests.kills.mishaps import FULL_DISK, LATER_KILL, PARENT_KILL, SUDDEN_KILL, WRITER_KILL, Command, wait
from tests.kills.outputs import check_nothing_is_lost, check_same_files, finished_files, read_files
from tests.kills.projects import PROJECTS, write_project

MISHAPS = {SUDDEN_KILL: 10, LATER_KILL: 4, PARENT_KILL: 1, WRITER_KILL: 2, FULL_DISK: 3}
RIVALS = {None: 8, "build": 1, "gc": 1}
"""What runs in the same output at the same time."""


class Night(NamedTuple):
    spec: Path
    before: dict[str, bytes]
    after: dict[str, bytes]
    changes: Counter[str]


class Campaign:
    def __init__(self, folder, wanted_kills):
        self.folder, self.disk, self.output = folder, folder / "disk", folder / "disk" / "out"
        self.wanted_kills, self.kills, self.counts = wanted_kills, Counter(), Counter()

    def run(self, names):
        for name in names:
            self.warm_up(name)
        gc.freeze()
        projects = [self.build_undisturbed(name) for name in names]
        self.kills.update(
            {site.partition(", in ")[0]: 0 for each in projects for night in each for site in night.changes}
        )
        for nights in itertools.cycle(projects):
            for night in nights:
                self.build_disturbed(night)
                if self.kills.total() >= self.wanted_kills:
                    return
            shutil.rmtree(self.output)

    def warm_up(self, name):
        """Import and load here what each worker would. The output is another, so that nothing cached fits ours."""

        def run_here(runner, work):
            for earlier in work.before:
                run_here(runner, earlier)
            return [job() for job in work.jobs]

        spec = write_project(self.folder / "warm" / name, name, "out")[0]
        with (
            open(self.folder / "warm" / f"{name}.log", "w") as log,
            redirect_stdout(log),
            redirect_stderr(log),
            mock.patch.object(LocalRunner, "run", run_here),
        ):
            assert main(["build", str(spec)]) == 0, f"See {log.name}"

    def build_undisturbed(self, name):
        nights = []
        for spec in write_project(self.folder / name, name, self.output):
            before = read_files(self.output)
            wait(build := Command(["build", spec], self.disk))
            assert build.status == 0, build.log
            nights.append(Night(spec, before, read_files(self.output), build.changes))
        shutil.rmtree(self.output)
        return nights

    def build_disturbed(self, night):
        """A site is hit at most once, and one with few changes about as often as one with many."""
        odds, finished = {site: 1.2 / count for site, count in night.changes.items()}, {}
        while True:
            names = ["build", _choose(RIVALS) if (self.output / "store").exists() else None]
            odds = odds if self.kills.total() < self.wanted_kills else {}
            commands = [Command([name, night.spec], self.disk, _choose(MISHAPS), odds) for name in names if name]
            wait(*commands)
            (self.disk / "ballast").unlink(missing_ok=True)
            try:
                for command in commands:
                    self.count(command, commands, night)
                    odds.pop(command.site, None)
                check_nothing_is_lost(files := read_files(self.output), night.before, night.after)
                earlier, finished = finished, finished_files(self.output, night.after)
                assert earlier.items() <= finished.items(), f"written again: {earlier.items() - finished.items()}"
                if len(commands) == 1 and not commands[0].site:
                    check_same_files(files, night.after)
                    self.counts["nights that ended with an undisturbed build's files"] += 1
                    return
            except Exception as error:
                for each in commands:
                    error.add_note(f"\n{each.arguments}, {each.mishap} at '{each.site}': {each.status}\n{each.log}")
                raise

    def count(self, command, commands, night):
        """Check how the command ended. A kill counts only if the command died of it."""
        assert "Traceback" not in command.log
        if command.status == 0:
            return
        if command.status in (1, 2) and "Free some space" in command.log:
            assert any(each.mishap == FULL_DISK and each.site for each in commands)
            self.counts["commands stopped by a full disk"] += 1
            return
        assert command.site, "It failed with no mishap."
        has_lost_worker = command.mishap == WRITER_KILL and command.status == 1 and "SIGKILL" in command.log
        assert command.status == -signal.SIGKILL or has_lost_worker
        if command.arguments[0] == "build":
            self.kills[command.step] += 1
            self.counts[f"kills: {command.mishap}"] += 1
            self.counts["kills in an output with an earlier build"] += bool(night.before)
            self.counts["kills beside another build or gc"] += len(commands) > 1
        else:
            self.counts["kills of gc, not counted above"] += 1

    def __str__(self):
        lines = [f"{self.kills.total():,} kills of a running build"]
        for counts in (self.kills, self.counts):
            lines += ["", *(f"{count:6,}  {name}" for name, count in sorted(counts.items()))]
        return "\n".join(lines)


def _choose(weights):
    return random.choices(list(weights), list(weights.values()))[0]


if __name__ == "__main__":
    dedup_rounds.KEYS_IN_A_GROUP = 128  # A tiny corpus then has several groups, and so all three rounds.
    campaign = Campaign(Path(sys.argv[1]).absolute(), int(sys.argv[2]))
    try:
        campaign.run(sys.argv[3:] or list(PROJECTS))
    finally:
        print(campaign)
    (campaign.folder / "kills.json").write_text(json.dumps(campaign.kills))
