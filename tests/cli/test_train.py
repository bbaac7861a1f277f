import json
import sys
from pathlib import Path

import pytest

RECORD_ARGUMENTS = "import json, sys; json.dump(sys.argv[1:], open('arguments.json', 'w')); print('trainer output')"


@pytest.fixture
def train_with(project):
    (project.folder / "trainer.py").write_text(RECORD_ARGUMENTS)
    (project.folder / "trainer.py").chmod(0o755)
    project.built = project.build()

    def train(*command, edits=()):
        project.configure(training={"kind": "command", "command": list(command)})
        return project.run("train", project.edited_spec(*edits), "--json")

    return train


def arguments_of(project):
    return json.loads((project.folder / "arguments.json").read_text())


def test_a_command_gets_the_manifests_flags_and_no_shell(project, train_with):
    odd = "$(touch injected); `x` *"

    result = train_with(sys.executable, "-O", "trainer.py", "{flags}", odd, edits=["recipe.num_predict=9"])

    *flags, last = arguments_of(project)
    assert (result.status, last) == (0, odd)
    assert {"--num_predict=10", "--train_batch_size=4", f"--model_dir={result.json['model_dir']}"} < set(flags)
    assert project.run("validate", project.output, "--", *flags).status == 0
    assert "num_predict 10, not 9" in result.err
    assert "trainer output" in result.err
    assert "injected" not in result.err
    assert not (project.folder / "injected").exists()


@pytest.mark.parametrize("override", ["corpus.paths=other.txt", "corpus.validation_fraction=0.3", "tokenizer.path=x"])
def test_a_spec_whose_text_is_not_the_builds_is_warned_of(train_with, override):
    assert "other settings" not in train_with(sys.executable, "trainer.py", edits=["corpus.on_error=skip"]).err
    assert f"({override.partition('=')[0]} " in train_with(sys.executable, "trainer.py", edits=[override]).err


def test_placeholders_name_the_build(project, train_with):
    result = train_with(sys.executable, "trainer.py", "--data={records}", "{build}", "{model_dir}", "{other}")

    build = project.built["path"]
    assert arguments_of(project) == [f"--data={build}/tfrecords", build, result.json["model_dir"], "{other}"]


@pytest.mark.parametrize("optimise", [[], ["-O"]])
def test_the_need_for_optimised_python_is_said_before_the_launch(train_with, optimise, monkeypatch):
    monkeypatch.delenv("PYTHONOPTIMIZE", raising=False)

    before_launch = train_with(sys.executable, *optimise, "trainer.py", "{flags}").err.partition("Running")[0]

    assert ("add -O" in before_launch) == (not optimise)


@pytest.mark.parametrize(
    ("command", "status", "phrase"),
    [
        ([sys.executable, "trainer.py", "{flags}", "--seq_len=128"], 2, "--seq_len=128, but the data needs 64"),
        (["./trainer.py"], 2, "needs a #! line"),
        (["python trainer.py"], 2, "each argument as its own item"),
        ([sys.executable, "-c", "raise SystemExit(3)"], 1, "exited with status 3"),
    ],
)
def test_a_command_that_cannot_work(project, train_with, command, status, phrase):
    result = train_with(*command)

    assert result.status == status
    assert phrase in result.err
    assert not (project.folder / "arguments.json").exists()


@pytest.mark.parametrize(
    ("overrides", "phrase"),
    [([], "no `training` block"), (["training={model: tiny, steps: 1}"], "Run `pretrain-ops build` first")],
)
def test_nothing_to_train(project, overrides, phrase):
    result = project.on_spec("train", *overrides)

    assert result.status == 2
    assert phrase in result.err


def test_the_builtin_trainer_learns_from_a_build(project):
    project.configure(training={"model": "tiny", "steps": 60, "device": "cpu"})
    project.build()

    result = project.on_spec("train").json

    assert result["steps"] == 60
    assert result["last_loss"] < result["first_loss"] - 0.5
    assert Path(result["model_dir"]).parent == project.output / "models"
