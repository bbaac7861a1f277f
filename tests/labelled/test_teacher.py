"""Joining a teacher's export to a student's rows."""

import math

import pytest

from tests.labelled.cases import features, refusal, write_export, write_rows, write_table
from tests.project import contents, records_id

OUTPUTS = [
    {"id": "r1", "label_id": [1], "prob": [0.25, 0.75], "feature": [1.0, 2.0, 3.0]},
    {"id": "r2", "label_id": [0], "prob": [0.5, 0.5], "feature": [4.0, 5.0, 6.0]},
    {"id": "r3", "label_id": [-1], "prob": [1.0, 0.0], "feature": [7.0, 8.0, 9.0]},
]
WITHOUT_IDS = [{name: values for name, values in each.items() if name != "id"} for each in OUTPUTS]


@pytest.fixture
def student(labelled):
    write_rows(labelled, "id,text,label", ["r1", "a", "yes"], ["r2", "b", "no"], ["r3", "c", ""])
    labelled.configure(recipe={**labelled.spec["recipe"], "layout": "student", "teacher": "teacher.tfrecord"})
    labelled.export = lambda records: write_export(labelled.folder / "teacher.tfrecord", records)
    return labelled


@pytest.mark.parametrize("records", [[OUTPUTS[2], OUTPUTS[0] | {"id": "spare"}, *OUTPUTS[:2]], WITHOUT_IDS])
def test_each_row_gets_its_own_output(student, records):
    student.export(records)

    got = features(student)

    assert got["label_probs"] == [each["prob"] for each in OUTPUTS]
    assert got["distillation_feature"] == [each["feature"] for each in OUTPUTS]
    assert (got["label_ratio"], got["distillation_ratio"]) == ([[1], [1], [0]], [[1]] * 3)


def test_shuffling_the_export_changes_nothing_and_a_new_one_is_the_reason(student):
    student.export(OUTPUTS)
    first = student.build()
    student.export(OUTPUTS[::-1])
    again = student.build()
    student.export([OUTPUTS[0] | {"prob": [0.0, 1.0]}, *OUTPUTS[1:]])

    assert (again["build_id"], again["shards"]["built"]) == (first["build_id"], 0)
    assert student.build()["reasons"] == ["all: the teacher's outputs changed"]


def with_second(**changes):
    return [OUTPUTS[0], OUTPUTS[1] | changes, OUTPUTS[2]]


@pytest.mark.parametrize(
    ("records", "said"),
    [
        (OUTPUTS[::2], ["0.csv, line 3", "no teacher output for its id 'r2'"]),
        (with_second(prob=[math.nan, 0.5]), ["0.csv, line 3", "record 1 of", "NaN"]),
        (with_second(prob=[2.0, -1.0]), ["0.csv, line 3", "not probabilities"]),
        (with_second(feature=[0.0, math.inf, 0.0]), ["0.csv, line 3", "infinity"]),
        (with_second(prob=[0.5, 0.25, 0.25]), ["0.csv, line 3", "record 1", "prob"]),
        ([each | {"prob": [1.0]} for each in OUTPUTS], ["0.csv, line 2", "'prob' of length 1"]),
        (with_second(id="r1"), ["records 0 and 1 have the duplicate id 'r1'"]),
        ([each | {"text_key": "0"} for each in OUTPUTS], ["0.csv, line 2", "another text"]),
        ([each | {"labels_key": "0"} for each in OUTPUTS], ["other labels"]),
        (WITHOUT_IDS[:2], ["2 records for 3 rows", "0.csv, line 4"]),
        (WITHOUT_IDS[::-1][1:] + WITHOUT_IDS[2:], ["0.csv, line 2", "another label_id"]),
        ([{"logits": [1.0]}], ["has no 'label_id'. Its features are 'logits'"]),
        ([], ["has no records"]),
    ],
)
def test_an_export_that_does_not_fit_is_named(student, records, said):
    student.export(records)

    message = refusal(student)

    assert [each for each in said if each not in message] == [], message


def test_a_missing_or_cut_off_export_is_named(student):
    assert "pretrain-ops export" in refusal(student)
    student.export(OUTPUTS)
    path = student.folder / "teacher.tfrecord"
    path.write_bytes(path.read_bytes()[:-5])

    assert "cut off" in refusal(student)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_a_file_whose_labels_go_by_another_name_is_not_quietly_unlabelled(student, suffix):
    def with_third_row(header):
        write_table(student, suffix, header, ["r3", "c", "no"])
        (student.folder / "corpus/1.csv").write_text("id,text,label\nr1,a,yes\nr2,b,no\n")
        return student

    student.export(OUTPUTS)

    assert "it has no 'label', but has 'Labels'" in refusal(with_third_row("id,text,Labels"), "corpus.on_error=skip")
    assert "have no label. If that is in one of 'stars'" in with_third_row("id,text,stars").on_spec("build").err


def test_a_misspelt_prefix_does_not_make_a_line_unlabelled(student):
    student.write_corpus("__label__yes a\n__label__no b\n_label_no c\n")
    student.export(WITHOUT_IDS)

    assert "line 3: it starts with '_label_no'" in refusal(student)


def test_of_several_labels_an_empty_cell_is_unlabelled_and_an_empty_list_is_not(student):
    write_rows(student, "id,text,label", ["r1", "a", "yes|no"], ["r2", "b", "[]"], ["r3", "c", ""])
    student.export([each | {"label_id": [-1, -1]} for each in OUTPUTS])

    got = features(student, "recipe.label_type=multi_label")

    assert (got["label_ids"], got["label_ratio"]) == ([[1, 1], [0, 0], [0, 0]], [[1], [1], [0]])


@pytest.mark.parametrize("row_numbers", [False, True])
def test_a_join_by_position_needs_labels_to_vouch_for_it(student, row_numbers):
    student.export([each | {"qas_id": [at]} if row_numbers else each for at, each in enumerate(WITHOUT_IDS)])
    assert "the order of 1 unlabelled row cannot" in student.on_spec("build").err

    assert "No row has a label in both" in refusal(
        student, "corpus.columns={label: null}", "recipe.labels=['no', 'yes']"
    )


@pytest.mark.parametrize("name", ["id", "qas_id"])
def test_an_older_exports_integer_ids_may_have_64_bits(student, name):
    write_rows(student, "id,text,label", [2**40, "a", "yes"], [2**41, "b", "no"], [-7, "c", ""])
    student.export([each | {name: [id_]} for each, id_ in zip(WITHOUT_IDS, [2**40, 2**41, -7], strict=True)][::-1])

    assert features(student)["label_probs"] == [each["prob"] for each in OUTPUTS]


def test_a_student_is_built_on_cloud_storage_as_on_a_disk(student, gcs):
    student.export(OUTPUTS)
    local = student.build()
    for name in ("corpus/0.csv", "vocab.txt", "teacher.tfrecord"):
        gcs.put(gcs.url(name), (student.folder / name).read_bytes())
    student.configure(
        corpus={"paths": [gcs.url("corpus")]},
        tokenizer={"path": gcs.url("vocab.txt")},
        recipe=student.spec["recipe"] | {"teacher": gcs.url("teacher.tfrecord")},
        output=gcs.url("out"),
    )

    build, again = student.build(), student.build()

    assert [gcs.get(url) for url in build["splits"]["train"]["files"]] == list(contents(local).values())
    assert (records_id(build), again["shards"]["built"]) == (records_id(local), 0)
