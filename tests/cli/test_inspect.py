import gzip
import itertools
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from pretrain_ops.containers.tfrecord.frames import payloads_within
from tests.project import PROGRAM, flip_a_byte, frame_ends, read_features, record_files
from tests.recipes.examples import set_up
from tests.recipes.own_recipe import own_recipe
from tests.records.protobuf import entry, example, field, frame, header, integers
from tests.samples import english_documents


def inspect(project, *arguments):
    result = project.run("inspect", *arguments, "--json")
    assert result.status == 0, result.err
    return result.json["records"]


def original(spans):
    return "".join(span["text"] if span["target"] is None else span["target"] for span in spans)


def letters(text):
    return re.sub("[^a-z]", "", text.lower())


@pytest.mark.parametrize(("kind", "names"), [("bert", ["A", "B"]), ("xlnet", ["reused", "A", "B"])])
def test_each_segment_with_its_masks_undone_is_the_corpus(project, kind, names):
    set_up(project, kind).build()
    corpus = letters(" ".join(text for part in range(3) for text in english_documents()[part::3]))

    for record in inspect(project, project.output, "--count=2"):
        view = record["view"]
        assert [part["name"] for part in view["parts"]] == names
        assert view["masked"] == sum(
            record["features"]["is_masked" if kind == "xlnet" else "masked_lm_weights"]["values"]
        )
        assert any(span["target"] for part in view["parts"] for span in part["spans"])
        for part in view["parts"]:
            pieces = re.split(r"\[[A-Z]+\]|<[a-z]+>", original(part["spans"]))
            assert [piece for piece in pieces if letters(piece) not in corpus] == []


def test_labels_are_named_by_each_recipes_own_meaning(project):
    for kind, feature, random in (("xlnet", "label", 0), ("bert", "next_sentence_labels", 1)):
        set_up(project, kind).build()
        seen = {
            (record["features"][feature]["values"][0], record["view"]["label"])
            for record in inspect(project, project.output, "--count=30")
        }
        assert seen == {(random, "B is random"), (1 - random, "B follows A")}


def test_xlnets_backward_rows_say_so(project):
    project.build()
    records = inspect(project, project.output, "--index=4", "--count=4")
    assert ["direction" in record["view"]["values"] for record in records] == [False, False, True, True]


def test_a_table_is_shown_as_a_table(project):
    set_up(project, "tapas").build()

    [record] = inspect(project, project.output, "--count=1")
    _, table = record["view"]["parts"]
    header, *rows = table["rows"]
    assert [original(cell).strip() for cell in header] == ["word", "number", "day"][: len(header)]
    assert len(rows) == max(record["features"]["row_ids"]["values"])
    assert {len(row) for row in rows} == {len(header)}
    assert re.search(r"(?m)^    -+-\+-", project.run("inspect", project.output).out)


@pytest.mark.parametrize("tokenizer", ["{path: tokenizer.json}", "{train: {vocab_size: 400}}"])
def test_packed_rows_give_the_text_back_and_a_terminal_gets_no_control_sequence(project, tokenizer):
    hostile = "Naïve \x1b[2J\x1b]0;title\x07 text\u202e here\nand a second line"
    set_up(project, "packed").write_corpus("\n\n".join([hostile, *english_documents()[:20]]) + "\n")
    project.build("recipe.seq_len=200", f"tokenizer={tokenizer}")

    first, second, *_ = inspect(project, project.output)[0]["view"]["parts"]
    assert original(first["spans"]).lstrip().startswith(hostile)
    assert second["name"] == "document 2"
    shown = project.run("inspect", project.output).out
    assert r"Naïve \x1b[2J\x1b]0;title\x07 text\u202e here\nand a second line" in shown


def test_a_recipe_of_the_users_own_is_shown_without_its_code(project):
    with own_recipe(project):
        project.build()
    shutil.rmtree(project.folder / "infill")

    view = inspect(project, project.output)[0]["view"]

    assert "<mask>" * 8 in original(view["parts"][0]["spans"])
    assert (view["values"]["labels"].count(-100), view["values"]["weight"]) == (56, [0.125])


def test_a_record_is_chosen_by_file_and_index(project):
    built = project.build()
    first, second, *_ = record_files(built)
    expected = read_features(built)["input"][len(frame_ends(first.read_bytes())) + 5].tolist()

    for place in ([project.output, "--file=1"], [built["path"], f"--file={second.name}"], [second]):
        [record] = inspect(project, *place, "--index=5", "--count=1")
        assert (record["index"], record["features"]["input"]["values"]) == (5, expected)
        assert record["view"]["tokens"] == 64
    assert "input (int64[64]): " in project.run("inspect", second, "--features").out


@pytest.mark.parametrize("kind", ["xlnet", "bert", "tapas"])
def test_a_scripts_files_are_text_once_a_tokenizer_is_given(project, kind):
    built = set_up(project, kind).build("corpus.shard_mb=9")
    copy = shutil.copytree(f"{built['path']}/tfrecords", project.folder / "copy")
    name, tokenizer = record_files(built)[0].name, project.folder / project.spec["tokenizer"]["path"]

    assert inspect(project, copy, f"--file={name}")[0]["view"] is None
    assert inspect(project, copy, f"--file={name}", "--tokenizer", tokenizer) == inspect(project, project.output)


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_any_tfrecord_file_shows_its_features(project, compression):
    import tensorflow as tf

    example, sequence = tf.train.Example(), tf.train.SequenceExample()
    example.features.feature["n"].int64_list.value.extend([-(2**63), -1, 0, 300, 2**63 - 1])
    example.features.feature["f"].float_list.value.extend([0.1, float("nan")])
    example.features.feature["\x1b[1mb"].bytes_list.value.extend([b"\x1b[2Jcaf\xc3\xa9", b"\xff\xd8"])
    example.features.feature["none"].Clear()
    sequence.feature_lists.feature_list["steps"].feature.add().int64_list.value.append(7)
    path = project.folder / "\x1b[31mforeign"
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for payload in (example.SerializeToString(), sequence.SerializeToString(), b"plain text"):
            writer.write(payload)

    first, second, third = (
        {name: feature["values"] for name, feature in record["features"].items()} for record in inspect(project, path)
    )

    assert first == {
        "n": [-(2**63), -1, 0, 300, 2**63 - 1],
        "f": [0.1, "nan"],
        "\x1b[1mb": ["\x1b[2Jcafé", "<2 bytes, starting ff d8>"],
        "none": [],
    }
    assert (second, third) == ({"steps[0]": [7]}, {"not an Example": ["plain text"]})
    shown = project.run("inspect", path).out
    assert ("\x1b" in shown, r"\x1b[31mforeign, record 2" in shown) == (False, True)


def test_faults_are_named(project):
    built = project.build()
    victim, cut = record_files(built)[1], project.folder / "cut.gz"
    cut.write_bytes(gzip.compress(victim.read_bytes())[:100])
    flip_a_byte(victim)
    (endless := project.folder / "endless.tfrecord").write_bytes(header(2**63))

    for arguments, status, symptom in [
        (["absent"], 2, "does not exist"),
        ([project.spec_path], 2, "is a spec. Give its `output` folder"),
        ([Path(built["path"], "manifest.json")], 2, "not a TFRecord file"),
        ([project.folder / "corpus"], 2, "no *.tfrecord file"),
        ([project.output, "--file=99"], 2, "a number from 0 to"),
        ([victim, "--file=0"], 2, "a file already"),
        ([project.output, "--index=999999"], 2, "has no record 999,999"),
        ([project.output, "--count=0"], 2, "1 or more"),
        ([project.output, "--tokenizer=x"], 2, "its own tokenizer"),
        ([victim, "--count=999999"], 1, "damaged"),
        ([cut], 1, "gzip"),
        ([endless], 1, "more than a record can"),
        ([endless, "--index=1"], 1, "more than a record can"),
    ]:
        result = project.run("inspect", *arguments)
        assert (result.status, symptom in result.err) == (status, True), result.err


@pytest.mark.parametrize(
    ("segments", "symptom"),
    [
        (integers("segment_ids", [2**62] * 128), "'segment_ids' holds a value that is not a number from 0 to 1"),
        (integers("segment_ids", [1] * 9), "'segment_ids' has 9 values, not 128"),
        (entry("segment_ids", field(1, field(1, b"text"))), "'segment_ids' is not a list of int64"),
    ],
    ids=["value", "length", "type"],
)
def test_a_record_with_right_checksums_and_wrong_values_is_not_spelt_out(project, segments, symptom):
    victim = record_files(set_up(project, "bert").build("corpus.shard_mb=9", "recipe.dupe_factor=1"))[0]
    victim.write_bytes(frame(example(integers("input_mask", [1] * 128), segments)))

    result = project.run("inspect", victim)

    assert (result.status, symptom in result.err) == (2, True), result.err


def test_a_reader_that_has_left_causes_no_traceback(project):
    project.build()
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([*PROGRAM, "inspect", project.output], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (0, b"")


def test_whole_records_are_found_in_any_stretch_of_a_file(project):
    content = record_files(set_up(project, "bert").build())[0].read_bytes()
    frames = list(itertools.pairwise([0, *frame_ends(content)]))

    for start in range(0, 2000, 7):
        inside = [content[first + 12 : end - 4] for first, end in frames[:9] if start <= first and end <= start + 2500]
        assert list(payloads_within(content[start : start + 2500])) == inside != []
