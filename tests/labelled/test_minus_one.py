"""The label -1, class names in a file's schema, and scores."""

import json

import pyarrow
import pyarrow.ipc
import pyarrow.parquet
import pytest

from tests.labelled.cases import features, manifest, refusal, write_export, write_rows, write_table
from tests.project import read_features

CLASSES = {"names": ["bad", "fair", "good"], "_type": "ClassLabel"}


def write_dataset(project, labels, feature=CLASSES, name="0.parquet", column="label"):
    """Write a table as `datasets` does, with a description of its columns in the schema."""
    if name.startswith("0"):
        project.write_corpus()
    described = {"info": {"features": {"text": {"dtype": "string", "_type": "Value"}, column: feature}}}
    columns = {"text": list("abcdefgh"[: len(labels)]), column: labels}
    table = pyarrow.table(columns, metadata={"huggingface": json.dumps(described)})
    path = project.folder / "corpus" / name
    if name.endswith(".parquet"):
        pyarrow.parquet.write_table(table, path)
    else:
        with (pyarrow.ipc.new_stream if name.endswith(".arrow") else pyarrow.ipc.new_file)(path, table.schema) as file:
            file.write_table(table)


@pytest.mark.parametrize("name", ["0.parquet", "0.arrow", "0.feather"])
def test_under_class_names_it_is_no_label_and_each_class_keeps_its_id(labelled, name):
    write_dataset(labelled, [2, -1, 0, -1], name=name)

    assert features(labelled)["label_ids"] == [[2], [0]]
    built = manifest(labelled.build())
    assert built["spec"]["recipe"]["labels"] == ["0", "1", "2"]
    assert (built["tally"]["filtered"]["no label (-1)"]["count"], built["tally"]["dropped"]) == (2, {})


@pytest.mark.parametrize(
    ("column", "feature", "labels", "setting", "expected"),
    [
        ("Stars", CLASSES, [-1, 2], "corpus.columns={label: stars}", [[2]]),
        ("meta", {"y": CLASSES}, [{"y": -1}, {"y": 2}], "corpus.columns={label: meta.y}", [[2]]),
        ("label", {"num_classes": 3, "names": None, "_type": "ClassLabel"}, [-1.0, 2.0], "name=test", [[2]]),
        ("label", [CLASSES], [[-1], [2, -1], []], "recipe.label_type=multi_label", [[0, 0, 1], [0, 0, 0]]),
        ("label", {"feature": CLASSES, "_type": "List"}, [[-1], [1]], "recipe.label_type=multi_label", [[0, 1, 0]]),
    ],
)
def test_class_names_are_found_in_each_of_their_forms(labelled, column, feature, labels, setting, expected):
    write_dataset(labelled, labels, feature, column=column)

    assert features(labelled, setting)["label_ids"] == expected


def test_a_student_learns_such_rows_from_its_teacher(labelled):
    write_dataset(labelled, [2, -1, 0])
    outputs = [{"label_id": [label], "feature": [0.5], "prob": [0.25, 0.25, 0.5]} for label in (2, -1, 0)]
    write_export(labelled.folder / "teacher.tfrecord", outputs)

    got = features(labelled, "recipe.layout=student", "recipe.teacher=teacher.tfrecord")

    assert (got["label_ids"], got["label_ratio"]) == ([[2], [0], [0]], [[1], [0], [1]])


@pytest.mark.parametrize(
    ("suffix", "labels"),
    [
        ("csv", [1, -1]),
        ("csv", ["1.0", "-1.0"]),
        ("jsonl", ["1", " -1"]),
        ("parquet", [1, -1]),
        ("parquet", [1.0, -1.0]),
    ],
)
def test_anywhere_else_it_is_ambiguous_until_it_is_listed(labelled, suffix, labels):
    write_table(labelled, suffix, "text,label", *zip("ab", labels, strict=True))

    said = refusal(labelled, "corpus.on_error=skip")

    assert "the label -1 is ambiguous" in said
    assert 'set recipe.labels to ["-1", "1"]' in said
    assert "the label -1 is ambiguous" in refusal(labelled, "recipe.labels=[0, 1]")
    assert features(labelled, "recipe.labels=[-1.0, 1]")["label_ids"] == [[1], [0]]


@pytest.mark.parametrize("label", ["-1", "-01", "-1.", "\N{MINUS SIGN}1"])
def test_it_is_ambiguous_in_any_spelling(labelled, label):
    labelled.write_corpus(f"__label__0 a\n__label__1 b\n__label__{label} c\n")

    assert f"line 3: the label {label} is ambiguous" in refusal(labelled)


@pytest.mark.parametrize("feature", [{"dtype": "int64", "_type": "Value"}, [], "int64"])
def test_a_description_without_class_names_does_not_settle_it(labelled, feature):
    write_dataset(labelled, [0, 1, -1], feature)

    assert "row 3: the label -1 is ambiguous" in refusal(labelled)


def test_one_files_class_names_do_not_speak_for_another_file(labelled):
    write_dataset(labelled, [0, 1, -1])
    (labelled.folder / "corpus/1.csv").write_text("text,label\nz,-1\n")
    assert "1.csv, line 2: the label -1 is ambiguous" in refusal(labelled)

    (labelled.folder / "corpus/1.csv").unlink()
    write_dataset(labelled, [0], CLASSES | {"names": ["good", "bad"]}, name="1.parquet")
    assert "one number would stand for two classes" in refusal(labelled)


def test_a_label_beyond_the_class_names_is_refused(labelled):
    write_dataset(labelled, [0, 1, -100])

    assert "row 3: unknown label '-100'" in refusal(labelled)


def test_the_latest_builds_map_does_not_make_it_a_class(labelled):
    write_dataset(labelled, [0, 1, -1])
    assert read_features(labelled.build_edited("recipe.labels=[-1, 0, 1]"))["label_ids"].tolist() == [[1], [2], [0]]

    write_rows(labelled, "text,label", ["a", 0], ["b", 1])
    assert "-1 is a class only if recipe.labels lists it" in refusal(labelled)

    write_dataset(labelled, [0, 1, -1])
    assert features(labelled)["label_ids"] == [[0], [1]]


def test_scores_are_classes_only_if_they_are_listed(labelled):
    write_table(labelled, "parquet", "text,label", ["a", 5.0], ["b", 3.8], ["c", -1.0])

    assert "row 2: the label '3.8' looks like a score" in refusal(labelled)
    assert features(labelled, "recipe.labels=[-1, 3.8, 5]")["label_ids"] == [[2], [1], [0]]
