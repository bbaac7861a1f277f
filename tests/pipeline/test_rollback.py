"""`builds`, `pin`, `rollback`, `promote` and `train --build`."""

import sys
from pathlib import Path

import pytest

from pretrain_ops.airflow.task.run import run_task
from pretrain_ops.spec import load_spec
from pretrain_ops.store.output import Output
from pretrain_ops.store.pins import set_hold

TRAINER = {"kind": "command", "command": [sys.executable, "-S", "-c", "pass", "{model_dir}"]}


@pytest.fixture
def nights(project):
    del project.spec["tokenizer"]
    corpus = {"paths": ["corpus/*.txt"], "documents": "line"}
    project.configure(corpus=corpus, recipe={"kind": "documents"}, training=TRAINER, runner={"workers": 1})
    return project


def night(project, lines):
    project.write_corpus("".join(f"Line {number}.\n" for number in range(lines)))
    return project.build()["build_id"]


def command(project, name, *words):
    return project.run(name, project.spec_path, *words, "--json")


def marked(project, mark="build_id"):
    return [each["build_id"] for each in command(project, "builds").json["builds"] if each[mark]]


@pytest.mark.parametrize("in_a_bucket", [False, pytest.param(True, marks=pytest.mark.long)])
def test_keep_spares_held_and_pinned_builds_and_nights_train_nothing_until_promote(nights, gcs, in_a_bucket):
    nights.configure(keep=2, output=gcs.url("out") if in_a_bucket else "out")
    first, second = night(nights, 1), night(nights, 2)
    assert command(nights, "pin", first[:6]).json == {"build_id": first, "pinned": True}
    assert command(nights, "rollback", second).status == 0
    later = [night(nights, lines) for lines in (3, 4, 5)]

    assert marked(nights) == [later[2], later[1], second, first]
    assert [marked(nights, mark) for mark in ("latest", "held", "pinned")] == [[second], [second], [first]]
    assert [each["records"] for each in command(nights, "builds").json["builds"]] == [5, 4, 2, 1]
    assert f"LATEST is held at {second}" in command(nights, "build").err
    assert f"LATEST is held at {second}" in run_task("launch_training", load_spec(nights.spec_path), {})["skipped"]
    assert second in command(nights, "train").json["model_dir"]
    assert first in command(nights, "train", "--build", first).json["model_dir"]

    assert command(nights, "promote").json["build_id"] == later[2]
    assert command(nights, "unpin", first).status == 0
    assert command(nights, "gc").json["removed_builds"] == [second, first]
    assert later[2] in run_task("launch_training", load_spec(nights.spec_path), {})["model_dir"]
    assert [night(nights, 6)] == marked(nights, "latest")


def test_a_killed_rollback_holds_and_a_bad_choice_changes_nothing(nights):
    assert "nothing was built there" in command(nights, "promote").err
    first, second, third = (night(nights, lines) for lines in (1, 2, 3))
    output = Output(str(nights.output))
    assert [command(nights, "rollback", given).status for given in ("", "zz", "../store")] == [2, 2, 2]
    next(Path(output.build(first).records_folder).iterdir()).unlink()
    assert "has missing files" in command(nights, "rollback", first).err
    assert (nights.latest_id, marked(nights, "held")) == (third, [])

    set_hold(output, output.build(second))
    night(nights, 4)
    assert nights.latest_id == second
    (nights.output / "store/hold.json").write_text("{")
    assert "hold.json is damaged. Run `pretrain-ops rollback` or `promote`" in command(nights, "build").err
    assert (command(nights, "promote", third).status, nights.latest_id) == (0, third)
