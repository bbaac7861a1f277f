"""Real builds, in processes of their own, that are killed, run out of disk, or meet each other."""

import functools
import json
import shlex
import subprocess
import sys
import time

import pytest

from tests.project import PROGRAM, contents

MANY_FILES = ("corpus.shard_mb=0.02", "recipe.num_passes=6")
STEPS = (
    *("Reading", "Measuring", "matching", "matching across groups", "clustering", "Curating", "prepare_tokenizer"),
    *("split_corpus", "held-out", "Writing", "Joining", "Shuffling", "validate_records", "keep", "unchanged"),
)
"""The killed builds must have at least these."""


def command(project, *overrides):
    return [*PROGRAM, "build", str(project.spec_path), "--json", *(f"--set={each}" for each in overrides)]


def finished(output):
    """The record files that have a sidecar, each with what would tell that it was written again."""
    paths = (path.with_suffix(".tfrecords") for path in output.glob("store/records/*/*.json"))
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in paths}


def run_on_a_small_disk(arguments, folder, size, otherwise):
    """Mount a real file system at the folder, where the kernel lets a user. Otherwise run a shell command first."""
    place, copy, program = shlex.quote(str(folder)), shlex.quote(f"{folder}-copy"), shlex.join(arguments)
    folder.mkdir()
    mount = f"mount -t tmpfs -o size={size} none {place}"
    run = functools.partial(subprocess.run, check=False, capture_output=True, text=True)
    if run(["sh", "-c", f"unshare -rm {mount}"]).returncode:
        return run(["sh", "-c", f"{otherwise}; {program}"])
    result = run(["unshare", "-rm", "sh", "-c", f"{mount} && {program}; status=$?; cp -a {place} {copy}; exit $status"])
    folder.with_name(f"{folder.name}-copy").replace(folder)
    return result


def kill_builds(folder, count, *projects):
    """Run `tests/kills`, in a process that has no test's libraries to fork. Return its report and its kills by step."""
    arguments = [sys.executable, "-m", "tests.kills", str(folder), str(count), *projects]
    result = run_on_a_small_disk(arguments, folder / "disk", 16 << 20, otherwise="true")
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout, json.loads((folder / "kills.json").read_text())


def test_a_few_kills_lose_nothing(tmp_path):
    _, kills = kill_builds(tmp_path, 8, "xlnet")
    assert sum(kills.values()) >= 8


@pytest.mark.long
@pytest.mark.timeout(3000)
def test_a_thousand_kills_over_every_step_lose_nothing(tmp_path, capsys):
    report, kills = kill_builds(tmp_path, 1000)
    with capsys.disabled():
        print(f"\n{report}", file=sys.stderr)  # The output of a worker of xdist is lost, but not its errors.

    assert sum(kills.values()) >= 1000
    assert not [step for step, count in kills.items() if not count]
    assert not [step for step in STEPS if not any(step in name for name in kills)]


def test_a_full_disk_is_named_and_loses_nothing(project):
    unbroken = project.build(*MANY_FILES, "output=unbroken")
    size = sum(map(len, contents(unbroken).values())) // 2

    build = command(project, *MANY_FILES, "validation.check_disk=false")
    result = run_on_a_small_disk(build, project.output, size, otherwise="ulimit -f 32")

    assert result.returncode == 1
    assert "Free some space and run again" in result.stderr
    assert "Traceback" not in result.stderr
    assert not [*project.output.rglob("*.partial"), *project.output.glob("LATEST")]
    whole = set(contents(unbroken).values())
    assert all(path.read_bytes() in whole for path in project.output.rglob("*.tfrecords"))
    survivors = finished(project.output)
    assert contents(project.build(*MANY_FILES)) == contents(unbroken)
    assert survivors.items() <= finished(project.output).items()


def test_builds_and_gc_at_once_do_not_harm_each_other(project):
    expected = {seed: project.build(*MANY_FILES, f"recipe.seed={seed}", "output=alone") for seed in (0, 100)}
    project.on_spec("plan")
    builds = [
        (seed, subprocess.Popen(command(project, *MANY_FILES, f"recipe.seed={seed}"), stdout=subprocess.PIPE))
        for seed in (0, 0, 100)
    ]
    while any(build.poll() is None for _, build in builds):
        assert project.on_spec("gc").status == 0
        time.sleep(0.2)

    for seed, build in builds:
        result = json.loads(build.communicate()[0])
        assert contents(result) == contents(expected[seed])
        assert project.run("validate", result["path"]).status == 0
