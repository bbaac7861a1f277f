"""From a teacher to its student, by the commands."""

import random

import numpy as np
import pytest

from pretrain_ops.errors import RunError
from tests.labelled.cases import refusal, write_rows
from tests.project import read_features

TRAINING = {"model": "tiny", "steps": 60, "batch_size": 16, "learning_rate": 0.001}


def rows(count, label=lambda number: "xz"[number % 2]):
    """The first letter tells the class."""
    draw = random.Random(0)
    for number in range(count):
        text = " ".join(["xz"[number % 2], *draw.choices("abcdefgh", k=3)])
        yield [number, text, "a b", label(number), "pq"[number % 3 == 0]]


@pytest.fixture
def teacher(labelled):
    write_rows(labelled, "id,text,text_b,label,domain", *rows(200))
    labelled.configure(
        corpus={"paths": ["corpus"], "validation_fraction": 0.2},
        recipe={"kind": "labelled", "max_seq_length": 10},
        training=TRAINING,
    )
    return labelled


def succeeds(project, command, *overrides):
    result = project.on_spec(command, *overrides)
    assert result.status == 0, result.err
    assert "other settings" not in result.err
    return result.json


def exported(result):
    return read_features({"splits": {"all": {"files": [result["path"]]}}})


@pytest.mark.system
def test_a_student_learns_unlabelled_rows_from_its_teacher(teacher):
    teacher.build()
    assert "no checkpoint" in refusal(teacher, command="export")
    assert succeeds(teacher, "train")["validation"]["f1"] == 1
    own = succeeds(teacher, "export")
    assert exported(own)["prob"].argmax(1).tolist() == exported(own)["label_id"][:, 0].tolist() == [0, 1] * 100
    assert (own["reused"], succeeds(teacher, "export")["reused"]) == (False, True)
    assert "not a file of predictions" in refusal(teacher, "export.path=vocab.txt", command="export")
    assert teacher.run("export", teacher.spec_path, "--weights", teacher.folder / "weights").status == 0

    write_rows(teacher, "id,text,text_b,label,domain", *rows(300, lambda number: "xz"[number % 2] * (number < 100)))
    (teacher.folder / "corpus").rename(teacher.folder / "more")
    more = succeeds(teacher, "export", "export.corpus=more", "export.path=more.tfrecord")
    assert exported(more)["label_id"][100:].tolist() == [[-1]] * 200
    teacher.configure(
        corpus={"paths": ["more"], "validation_fraction": 0.2},
        recipe={"kind": "labelled", "layout": "student", "max_seq_length": 5, "char_len": 2, "teacher": more["path"]},
        output="student",
        training=TRAINING | {"learning_rate": 0.01, "distillation": {"soft_weight": 1}},
    )
    teacher.build()

    scores = succeeds(teacher, "train")["validation"]

    assert (scores["accuracy"], scores["hard_loss"]) == (1, 0)
    assert min(scores["feature_loss"], scores["domain_loss"]) > 0
    assert (
        "no model like the student" in teacher.run("export", teacher.spec_path, "--weights", teacher.folder / "w").err
    )


@pytest.mark.system
@pytest.mark.parametrize(
    "settings",
    [
        ["recipe.layout=pair", "recipe.class_weights={x: 2}"],
        [
            "recipe.label_type=multi_label",
            "recipe.masked_lm_prob=0.01",
            "corpus.columns={id: null}",
            "training.steps=200",
        ],
    ],
)
def test_other_classifiers_learn_and_export(teacher, settings):
    teacher.build(*settings)
    succeeds(teacher, "train", *settings)

    predictions = exported(succeeds(teacher, "export", *settings))

    assert np.array_equal(predictions["prob"] > 0.5, [[True, False], [False, True]] * 100)
    assert predictions["feature"].shape == (200, 128)


def test_a_training_that_broke_off_is_not_exported(teacher, monkeypatch):
    def break_off(run):
        raise RunError("The machine went away.")

    monkeypatch.setattr("pretrain_ops.training.builtin.run_plan.BuiltinPlan.train", break_off)
    teacher.build()
    assert teacher.on_spec("train").status == 1

    assert "has not finished" in refusal(teacher, command="export")


@pytest.mark.parametrize(
    ("command", "settings", "said"),
    [
        ("build", ["training.distillation={temperature: 1}"], "layout: student"),
        ("build", ["recipe.layout=student", "training.model=./weights"], "starts from random weights"),
        ("build", ["recipe.layout=student", "export.path=x"], "only the built-in classifier"),
        ("export", ["recipe.layout=student"], "add --weights"),
    ],
)
def test_what_cannot_train_or_export_is_refused_at_once(teacher, command, settings, said):
    assert said in refusal(teacher, *settings, command=command)
