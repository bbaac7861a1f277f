"""Formats, the label map, ids, and bad rows."""

import json

import pyarrow
import pyarrow.parquet
import pytest

from pretrain_ops import read_records
from pretrain_ops.documents import limits
from tests.labelled.cases import features, manifest, refusal, spelled, write_rows, write_table
from tests.project import contents

ROWS = [{"text": "a, b", "label": 10}, {"text": "c d", "label": 2}]


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("csv", '\ufeffReviews of May\r\n\r\nText; LABEL \r\n;\r\na, b;10\r\n\r\n"c\r\nd"; 2.0\r\n;\r\n'),
        ("tsv", "label\ttext\n10\ta, b\n2\tc d"),
        ("jsonl", "\n".join(map(json.dumps, ROWS))),
        ("txt", "__label__10 a, b\n\n__label__2\tc d\n"),
        ("parquet", None),
    ],
)
def test_every_format_gives_the_same_records(labelled, suffix, content):
    write_rows(labelled, "text,label", ["a, b", 10], ["c d", 2])
    clean = labelled.build()
    labelled.write_corpus(content or "", suffix=suffix)
    if content is None:
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), labelled.folder / "corpus/0.parquet")

    assert contents(labelled.build("output=other")) == contents(clean)
    assert manifest(clean)["spec"]["recipe"]["labels"] == ["2", "10"]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_a_header_in_words_a_stray_return_and_a_decomposed_label_are_understood(labelled, suffix):
    write_table(labelled, suffix, "Text,Text B,Label", ["a\rc", "b", "\u00e9"], ["c", "d", "e\u0301"], ["e", "f", "x"])

    got = features(labelled)

    assert (spelled(got["input_ids"])[0], got["label_ids"]) == ("^ a c | b | _ _", [[1], [1], [0]])
    assert spelled(features(labelled, "recipe.layout=pair")["input_ids_b"])[0] == "^ b | _ _ _ _ _"


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_an_optional_column_that_stands_twice_is_refused(labelled, suffix):
    write_table(labelled, suffix, "text,label,text_b,text_b", ["a", "x", "b", "c"], ["d", "z", "e", "f"])

    assert "the columns 'text_b', 'text_b' could each be 'text_b'" in refusal(labelled)


def test_a_spare_column_that_is_like_an_optional_one_is_warned_of(labelled):
    write_rows(labelled, "text,text2,label,url", ["a", "b", "x", "u"], ["d", "e", "z", "v"])

    assert (
        "no column 'text_b', so its rows have no text_b. If that is in one of 'text2'," in labelled.on_spec("build").err
    )


def test_columns_are_mapped_and_several_labels_are_flags(labelled):
    write_rows(labelled, "key,body,tags", ["x1", "a", "b|a"], ["2", "b", "[]"], ["3", "c", "['c', 'a']"])

    got = features(labelled, "corpus.columns={text: body, label: tags, id: key}", "recipe.label_type=multi_label")

    assert got["label_ids"] == [[1, 1, 0], [0, 0, 0], [1, 0, 1]]
    assert got["qas_id"] == [[0], [1], [2]]


@pytest.mark.parametrize(
    ("content", "setting", "said"),
    [
        ("text,stars\na,1", None, "0.csv has no column 'label'. Its columns are 'text', 'stars'"),
        ("text,label\na,1", "corpus.columns={id: key}", "has no column 'key'"),
        ("text,label\na,1", "recipe.layout=pair", "has no column 'text_b'"),
        ('text,label\n"a\nb",x\nc,z', "recipe.labels=[x, w]", "0.csv, line 4: unknown label 'z'"),
        ("id,text,label\n5,a,x\n6,b,z\n5,c,x", None, "0.csv, line 4: duplicate id '5'"),
        ("id,text,label\n5,a,x\n05,b,z", None, "0.csv, line 3: its id is the number 5"),
        (f"id,text,label\n5,a,x\n{2**63},b,z", None, "0.csv, line 3: its id 9223372036854775808 does not fit"),
        ('{"id": 1.2e18, "text": "a", "label": "x"}', None, "line 1: its id 1.2e+18 was saved as a float"),
        ("text,label\na,x\nb,z\nc,x|z", None, "line 4: 'x|z' looks like several"),
        ('{"text": "a", "label": [0, 1, 0]}', "recipe.label_type=multi_label", "'0', '1', '0' look like flags"),
        ("text,label\na,x\nb,z", "corpus.columns={label: text}", "text and label are both 'text'"),
        ("text,label\na,x\nb,", None, "0.csv, line 3: it has no label"),
        ("text,label\na,good\nb,Good", None, "line 3: the label 'Good' is spelled 'good'"),
        ("text,label\na,ok\nb,ｏｋ.", None, "line 3: the label 'ｏｋ.' is spelled 'ok'"),
        ("text,label\na,good\nb,NaN", None, "line 3: the label 'NaN' looks like a missing value"),
        ("text,label\na,x", None, "needs two"),
        ("text,label,domain\na,x,en\nb,z,", "recipe.layout=student", "line 3: it has no domain"),
        ("text,label\na,['x' 'z']", "recipe.label_type=multi_label", "are not a list"),
        ("text,label\na,x|z\nb,", "recipe.label_type=multi_label", "line 3: it has no label"),
        ('{"text": "a", "label": ["x", "z"]}', None, "line 1: it has the labels 'x', 'z'"),
        ('{"text": "a", "tag": "x"}', None, "line 1: it has no field 'label'. Its fields are 'text', 'tag'"),
    ],
)
def test_bad_input_is_named(labelled, content, setting, said):
    labelled.write_corpus(content, suffix="csv")

    assert said in refusal(labelled, *filter(None, [setting]))


def test_a_column_has_only_the_role_that_the_spec_gives_it(labelled):
    write_rows(labelled, "text,text_b,label", ["a", "b", "x"], ["c", "d", "z"])

    assert spelled(features(labelled, "corpus.columns={text: text_b}")["input_ids"])[0] == "^ b | _ _ _ _ _"


def test_lines_of_plain_text_have_no_column_to_give(labelled):
    labelled.write_corpus("__label__x a\n__label__z b\n")

    assert "but no column 'key'" in refusal(labelled, "corpus.columns={id: key}")


def test_a_text_over_the_limit_is_refused(labelled, monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 9)
    write_rows(labelled, "text,label", ["a b c d e f", "x"])

    assert "line 2: its text is longer than the limit" in refusal(labelled)


def test_ids_for_labels_and_a_gap_in_the_ids_are_warned_of(labelled):
    write_rows(labelled, "id,text,label", *([number or "", "a", number * 7] for number in range(30)))

    said = labelled.on_spec("build").err

    assert "30 rows have 30 different labels" in said
    assert "line 2: it has no id, though other rows do" in said


def test_bad_rows_can_be_dropped_and_are_counted(labelled):
    write_rows(labelled, "text,label", ["a", 0], ["b", ""], ["", 1], ["d", 1], ["", ""])

    built = labelled.build("corpus.on_error=skip", "validation.max_dropped_rate=1")

    dropped = {reason: each["ids"][0][-6:] for reason, each in manifest(built)["tally"]["dropped"].items()}
    assert (built["splits"]["train"]["records"], dropped) == (2, {"no label": "line 3"})
    assert manifest(built)["tally"]["filtered"]["no text"]["ids"][0].endswith("line 4")
    assert manifest(built)["tally"]["filtered"]["an empty row"]["count"] == 1


def test_the_label_map_stays_from_night_to_night(labelled):
    write_rows(labelled, "text,label", ["a", "bad"], ["b", "fair"], ["c", "good"])
    labelled.build()
    write_rows(labelled, "text,label", ["b", "fair"], ["c", "good"])
    assert features(labelled, "validation.max_shrink=1")["label_ids"] == [[1], [2]]

    write_rows(labelled, "text,label", ["b", "awful"], ["c", "good"])
    assert 'recipe.labels to ["bad", "fair", "good", "awful"]' in refusal(labelled)
    assert features(labelled, "recipe.labels=[bad, fair, good, awful]")["label_ids"] == [[3], [2]]


def many_rows(count):
    return [[" ".join(chr(97 + int(digit)) for digit in f"{n:04}"), n % 3] for n in range(count)]


def test_row_numbers_run_through_shards_and_splits(labelled):
    write_rows(labelled, "text,label", *many_rows(400))

    got = features(labelled, "corpus.shard_mb=0.002", "corpus.validation_fraction=0.2")

    by_number = sorted(zip(got["qas_id"], spelled(got["input_ids"]), got["label_ids"], strict=True))
    assert by_number == [([n], f"^ {text} | _ _", [label]) for n, (text, label) in enumerate(many_rows(400))]
    assert got["qas_id"] != sorted(got["qas_id"])


def test_a_night_reads_and_builds_only_what_it_must(labelled, monkeypatch):
    rows = [[n, *row] for n, row in enumerate(many_rows(400))]
    labelled.configure(corpus={"paths": ["corpus"], "shard_mb": 0.002})
    write_rows(labelled, "id,text,label", *rows)
    labelled.build()
    write_rows(labelled, "id,text,label", [999, "z", 0], *rows)

    assert labelled.on_spec("plan").json["estimate"]["records"] == pytest.approx(401, abs=10)
    shards = labelled.build()["shards"]
    assert shards["built"] <= 2 < shards["reused"]

    assert labelled.on_spec("gc", "keep=1").json["removed_builds"]
    monkeypatch.delattr("pretrain_ops.recipes.labelled.reader.read_files")
    assert labelled.build()["shards"]["built"] == 0


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_ids_keep_all_64_bits(labelled, suffix):
    ids = [5, 1234567890123456789, -(2**63), 2**63 - 1]
    write_table(labelled, suffix, "id,text,label", *([each, "a", each % 2] for each in ids))

    assert features(labelled)["qas_id"] == [[each] for each in ids]
    assert next(read_records(labelled.output, shuffle=False))["qas_id"].tolist() == [[each] for each in ids]
