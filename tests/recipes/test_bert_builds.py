"""BERT as a user meets it: specs, warnings, and `validate`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from pretrain_ops.containers.tfrecord.encode import Encoder
from pretrain_ops.recipes.bert.recipe import BertRecipe
from pretrain_ops.records.schema import Feature
from tests.project import contents, flip_a_byte, record_files
from tests.recipes.bert_cases import SMALL_BERT
from tests.samples import english_documents, english_lines
from tests.tokenization.wordpiece_samples import english_vocabulary

RIGHT = ["--max_seq_length=32", "--max_predictions_per_seq=5"]


@pytest.fixture
def bert(project):
    (project.folder / "vocab.txt").write_bytes(english_vocabulary())
    project.configure(recipe=SMALL_BERT, tokenizer={"path": "vocab.txt"})
    return project


@pytest.fixture
def script_folder(bert):
    """Like the original's: record files under the user's own names, among other files."""
    folder = bert.folder / "script"
    folder.mkdir()
    for number, path in enumerate(record_files(bert.build())[:2]):
        shutil.copy(path, folder / f"part-{number}")
    shutil.copy(bert.folder / "vocab.txt", folder)
    return folder


def messages(project, *overrides, status=0):
    result = project.on_spec("build", *overrides)
    assert result.status == status, result.err
    return result.err


def test_a_good_build_has_no_warning_and_is_reused_when_a_default_is_spelled_out(bert):
    assert "warning" not in messages(bert).lower()
    assert bert.build("recipe.strip_accents=true")["shards"]["built"] == 0


@pytest.mark.parametrize("shard_mb", [0.1, 16])
def test_any_integer_is_a_seed(bert, shard_mb):
    builds = [
        bert.build(f"recipe.random_seed={seed}", f"corpus.shard_mb={shard_mb}") for seed in (-1, 2**80, 2**80 + 1)
    ]
    assert len({b"".join(contents(build).values()) for build in builds}) == 3
    assert bert.run("validate", builds[1]["path"]).status == 0


def settled_recipe(build):
    return json.loads(Path(build["path"], "manifest.json").read_text())["spec"]["recipe"]


def test_a_cased_vocabulary_gets_cased_records(bert):
    (bert.folder / "vocab.txt").write_bytes(english_vocabulary(lower_case=False))
    assert "warning" not in messages(bert).lower()
    build = bert.build()
    assert {"do_lower_case": False, "strip_accents": False}.items() <= settled_recipe(build).items()
    assert contents(build) == contents(bert.build("recipe.do_lower_case=false"))
    assert contents(build) != contents(bert.build("recipe.do_lower_case=true"))


def test_a_change_of_the_config_beside_the_vocabulary_rebuilds(bert):
    (bert.folder / "vocab.txt").write_bytes(english_vocabulary(lower_case=False))
    bert.build()
    (bert.folder / "tokenizer_config.json").write_text('{"do_lower_case": true}')
    assert "do_lower_case false → true" in bert.on_spec("plan").json["reasons"][0]
    assert contents(bert.build()) == contents(bert.build("recipe.do_lower_case=true"))


@pytest.mark.parametrize("overrides", [[], ["recipe.do_lower_case=true"]])
def test_a_trained_vocabulary_keeps_the_marks_that_tell_words_apart(bert, overrides):
    words = ["मेल", "मूल", "ป่า", "ป้า", "má", "mà", "мой", "мои", "한국"]
    bert.write_corpus(f"{' '.join(words[:4])}\n{' '.join(words[4:]).title()}\n\n" * 20)
    template = yaml.safe_load(bert.run("init", "bert").out)
    bert.configure(recipe=template["recipe"], tokenizer=template["tokenizer"])
    build = bert.build(*overrides)
    assert {"do_lower_case": True, "strip_accents": False}.items() <= settled_recipe(build).items()
    assert "मेल मूल" in bert.run("inspect", build["path"]).out
    [vocabulary] = Path(build["path"]).glob("vocab-*.txt")
    assert set(words) <= set(vocabulary.read_text().split())
    bert.configure(tokenizer={"path": str(vocabulary)})
    assert contents(bert.build()) == contents(build), "also when the vocabulary is given"


def test_the_trainer_gets_the_predictions_that_follow_from_the_length(bert):
    program = "import sys; open('flags', 'w').write(' '.join(sys.argv[1:]))"
    command = [sys.executable, "-c", program, "{flags}"]
    bert.configure(recipe={"kind": "bert", "max_seq_length": 512}, training={"kind": "command", "command": command})
    assert settled_recipe(bert.build())["max_predictions_per_seq"] == 77
    result = bert.on_spec("train")
    assert (result.status, "other settings" in result.err) == (0, False)
    assert "--max_predictions_per_seq=77" in (bert.folder / "flags").read_text().split()
    bert.configure(training={"kind": "command", "command": [*command, "--max_predictions_per_seq=20"]})
    assert "use --max_predictions_per_seq=77" in messages(bert, status=2)


def test_the_drop_in_command_keeps_the_scripts_defaults(bert):
    (bert.folder / "vocab.txt").write_bytes(english_vocabulary(lower_case=False))
    bert.write_corpus("\n\n".join(" ".join(english_lines()[at : at + 20]) for at in range(0, 200, 20)))
    output, inputs = bert.folder / "script.tfrecord", bert.folder / "corpus" / "*"
    flags = [f"--input_file={inputs}", f"--output_file={output}", f"--vocab_file={bert.folder}/vocab.txt"]
    assert bert.run("bert", *flags, "--max_seq_length=256").status == 0
    bert.configure(recipe={"kind": "bert", "max_seq_length": 256, "do_lower_case": True, "max_predictions_per_seq": 20})
    assert [output.read_bytes()] == list(contents(bert.build("corpus.sentences=line")).values())
    assert [output.read_bytes()] != list(contents(bert.build()).values())
    assert "Lower-case the text. Default: True" in bert.run("bert", "--help").out


def test_a_vocabulary_can_be_trained(bert):
    bert.configure(tokenizer={"train": {"vocab_size": 500}})
    assert "The tokenizer has 500 pieces" in messages(bert, "recipe.do_lower_case=false")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("recipe.max_seq_length=4", "4 leaves no room for text"),
        ("recipe.max_predictions_per_seq=0", "max_predictions_per_seq"),
        ("recipe.masked_lm_prob=15", "masked_lm_prob"),
        ("recipe.dupe_factor=0", "dupe_factor"),
        ("recipe.input_file=a.txt", "corpus.paths"),
        ("recipe.vocab_file=a.txt", "tokenizer.path"),
        ("recipe.output_file=a", "name a folder in output"),
        ("tokenizer.path=short.txt", "has no [SEP], [MASK]"),
        ("tokenizer.path=spiece.vocab", "`.vocab` listing"),
        ("tokenizer.path=spiece.model", "looks like a SentencePiece model"),
        ("tokenizer.path=vocab.json", "is not a WordPiece vocab.txt"),
        ("corpus.paths=absent.txt", "absent.txt"),
    ],
)
def test_bad_input_is_refused_before_the_corpus_is_read(bert, spiece_model, override, message):
    bert.write_corpus(b"not UTF-8: \xff\n")
    shutil.copy(spiece_model, bert.folder)
    others = {"short.txt": "[CLS]\n[UNK]\n", "spiece.vocab": "<unk>\t0\n<s>\t0\n", "vocab.json": '{"[UNK]": 0}'}
    for name, content in others.items():
        (bert.folder / name).write_text(content)
    assert message in messages(bert, override, status=2)


@pytest.mark.parametrize(
    ("vocabulary", "override", "message"),
    [
        ("cased", "recipe.do_lower_case=true", "Set `do_lower_case: false`"),
        ("uncased", "recipe.do_lower_case=false", "Set `do_lower_case: true`"),
        ("Korean", "recipe.do_lower_case=true", "Set `strip_accents: false`"),
    ],
)
def test_a_casing_that_contradicts_the_vocabulary_gets_a_warning(bert, vocabulary, override, message):
    syllables = "".join(f"{chr(0xAC00 + code)}\n" for code in range(100)).encode() * (vocabulary == "Korean")
    (bert.folder / "vocab.txt").write_bytes(english_vocabulary(vocabulary != "cased") + syllables)
    assert message in messages(bert, override)


def test_a_blank_line_at_the_vocabularys_end_gets_a_warning(bert):
    (bert.folder / "vocab.txt").write_bytes(english_vocabulary() + b"\n")
    assert "records can hold id 1000" in messages(bert)


def test_a_mostly_unknown_corpus_fails_and_shows_its_words(bert):
    bert.write_corpus("Привет, привет мир\nПривет всем\n\n" * 20)
    assert "commonest unknown words: 'привет' (60)" in messages(bert, status=1)
    assert not (bert.output / "LATEST").exists()


def test_meaningless_labels_get_a_warning_that_names_the_setting(bert):
    lines = english_lines()
    bert.write_corpus("\n".join(lines[:50]), "\n".join(lines[50:100]))
    assert "The corpus is one document" in (said := messages(bert))
    assert "corpus.documents: file" in said
    assert "The corpus is one document" in messages(bert), "also when the shard is reused"
    bert.write_corpus("A title\n\n" + "\n".join(lines[:100]))
    assert "The corpus is one document" in messages(bert)
    bert.write_corpus("\n\n".join(lines[:100]))
    assert "documents of one line" not in messages(bert), "most of these lines are split"
    assert "documents of one line" in (said := messages(bert, "corpus.sentences=line"))
    assert "corpus.sentences: split" in said
    bert.write_corpus("\n\n".join([*english_documents()[:20], "\n".join(lines)]))
    assert "shards hold little but one document" in messages(bert, "corpus.shard_mb=0.05")


def test_the_trainers_flags_are_checked_with_its_defaults(bert):
    folder = record_files(bert.build())[0].parent
    config = bert.folder / "bert_config.json"

    def problems(*flags):
        return "\n".join(bert.run("validate", "--json", bert.output, "--", *flags).json["problems"])

    config.write_text(json.dumps({"vocab_size": 1000}))
    assert not problems(f"--input_file={folder}/*", *RIGHT, f"--bert_config_file={config}", "--do_train")
    assert "default is 128), but the data needs 32" in problems("--do_train", RIGHT[1])
    assert "use --max_predictions_per_seq=5" in problems(RIGHT[0], "--max_predictions_per_seq", "20")
    assert "matches no file" in problems(f"--input_file={folder}/*,{folder}/*.tfrecords", *RIGHT)
    assert f"use --input_file={folder}/*.tfrecord" in problems(f"--input_file={folder}", *RIGHT)
    config.write_text(json.dumps({"vocab_size": 999, "max_position_embeddings": 16, "type_vocab_size": 1}))
    assert problems(*RIGHT, f"--bert_config_file={config}").count("or more") == 3


def test_a_command_gets_the_flags(bert):
    program = "import sys; open('flags', 'w').write(' '.join(sys.argv[1:]))"
    bert.configure(training={"kind": "command", "command": [sys.executable, "-c", program, "{flags}"]})
    folder = record_files(bert.build())[0].parent
    assert bert.on_spec("train").status == 0
    assert {f"--input_file={folder}/*.tfrecord", *RIGHT} <= set((bert.folder / "flags").read_text().split())


def test_validate_takes_the_scripts_file_or_folder(bert, script_folder):
    first, second = script_folder / "part-0", script_folder / "part-1"
    for path, inputs in ((first, first), (script_folder, f"{first},{second}")):
        result = bert.run("validate", "--json", path)
        assert (result.status, result.json["trainer_flags"]) == (0, [f"--input_file={inputs}", *RIGHT])
    result = bert.run("validate", "--json", script_folder, "--", f"--input_file={script_folder}/*", *RIGHT)
    assert "vocab.txt is not one of the record files" in result.json["problems"][0]


def test_validate_finds_damage_to_the_scripts_files(bert, script_folder):
    flip_a_byte(script_folder / "part-1")
    (script_folder / "part-2").touch()
    (script_folder / "part-3").write_bytes(b"\0" * 100)
    problems = bert.run("validate", "--json", script_folder).json["problems"]
    assert [problem.split(": ")[0] for problem in problems] == [f"{script_folder}/part-{n}" for n in (1, 2, 3)]


def test_files_with_more_or_other_features_are_not_berts(tmp_path):
    features = BertRecipe().features(100)
    for name, schema in {"more": (*features, Feature("row_ids", 128)), "fewer": features[:3]}.items():
        table = np.zeros((1, sum(feature.length for feature in schema)), np.int32)
        (tmp_path / f"{name}.tfrecord").write_bytes(Encoder(schema).encode(table))
    (tmp_path / "empty.tfrecord").touch()
    (tmp_path / "folder").mkdir()
    for path in (tmp_path, *tmp_path.iterdir()):
        assert BertRecipe.find_script_output(str(path)) == ([], [])


def test_importing_the_recipe_is_light():
    code = "import sys, pretrain_ops.recipes.bert.recipe; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "numpy", "google.protobuf", "tokenizers"} & set(modules)
