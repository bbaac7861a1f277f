"""Real builds, in processes of their own, that are killed, run out of disk, or meet each other."""

import functools
import json
import random
import shlex
import subprocess
import time

import psutil
import pytest

from tests.airflow.airflow_home import is_alive, wait_until
from tests.project import PROGRAM, contents

MANY_FILES = ("corpus.shard_mb=0.02", "recipe.num_passes=6")


def command(project, *overrides):
    return [*PROGRAM, "build", str(project.spec_path), "--json", *(f"--set={each}" for each in overrides)]


def finished(output):
    """The record files that have a sidecar, each with what would tell that it was written again."""
    paths = (path.with_suffix(".tfrecords") for path in output.glob("store/records/*/*.json"))
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in paths}


def kill(project, chance, seed, file_count):
    """At a random place among the stages of a build, and a random moment after it."""
    output = project.output
    files_before, builds_before = len(finished(output)), set(output.glob("builds/*"))
    written = chance.randint(1, file_count)
    has_come = chance.choice(
        [
            lambda: any(output.glob("store/running/*")),
            *[lambda: len(finished(output)) - files_before >= written] * 3,
            lambda: len(finished(output)) - files_before >= file_count,
            lambda: set(output.glob("builds/*")) - builds_before,
        ]
    )
    with psutil.Popen(command(project, *MANY_FILES, f"recipe.seed={seed}"), stdout=subprocess.DEVNULL) as build:
        while is_alive(build) and not has_come():
            time.sleep(0.002)
        time.sleep(chance.random() * 0.02)
        workers = build.children()
        build.kill()
    wait_until(lambda: not any(map(is_alive, workers)))
    return build.returncode == -9


@pytest.mark.parametrize("kills", [2, pytest.param(20, marks=pytest.mark.long)])
def test_after_sigkill_at_any_moment_nothing_finished_is_lost(project, kills):
    chance, seed = random.Random(kills), 0
    project.configure(keep=1)
    while kills:
        seed += 100
        unbroken = project.build(*MANY_FILES, f"recipe.seed={seed}", "output=unbroken")
        kills -= kill(project, chance, seed, len(contents(unbroken)))

        if (project.output / "LATEST").exists():
            assert project.run("validate", project.output).status == 0
        survivors = finished(project.output)
        resumed = project.build(*MANY_FILES, f"recipe.seed={seed}", "keep=null")
        assert survivors.items() <= finished(project.output).items()
        assert contents(resumed) == contents(unbroken)
        assert not list(project.output.rglob("*.partial"))
        assert project.on_spec("gc").status == 0


def run_on_a_small_disk(arguments, output, size):
    """A real file system where the kernel lets a user mount one. Else each file's size is limited."""
    place, copy, build = shlex.quote(str(output)), shlex.quote(f"{output}-copy"), shlex.join(arguments)
    output.mkdir()
    mount = f"mount -t tmpfs -o size={size} none {place}"
    run = functools.partial(subprocess.run, check=False, capture_output=True, text=True)
    if run(["sh", "-c", f"unshare -rm {mount}"]).returncode:
        return run(["sh", "-c", f"ulimit -f 32; {build}"])
    result = run(["unshare", "-rm", "sh", "-c", f"{mount} && {build}; status=$?; cp -a {place} {copy}; exit $status"])
    output.with_name(f"{output.name}-copy").replace(output)
    return result


def test_a_full_disk_is_named_and_loses_nothing(project):
    unbroken = project.build(*MANY_FILES, "output=unbroken")
    size = sum(map(len, contents(unbroken).values())) // 2

    result = run_on_a_small_disk(command(project, *MANY_FILES, "validation.check_disk=false"), project.output, size)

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
