import json
import shutil

import numpy as np
import pytest

from pretrain_ops.containers.tfrecord.decode import read_rows
from pretrain_ops.recipes.tapas.checks import TapasRowChecker
from pretrain_ops.recipes.tapas.model_limits import TOKEN_TYPES
from pretrain_ops.recipes.tapas.recipe import TapasRecipe
from pretrain_ops.records.schema import column_starts
from tests.project import flip_a_byte, record_files
from tests.recipes.tapas_cases import ENTRIES, set_up, sound_interactions
from tests.records.protobuf import example, frame, integers

FLAGS = {"max_seq_length": 64, "max_predictions_per_seq": 9, "max_question_length": 8}
RECIPE = TapasRecipe(**FLAGS)
SCHEMA = RECIPE.features(len(ENTRIES))
STARTS = dict(zip((feature.name for feature in SCHEMA), column_starts(SCHEMA), strict=False))
SPECIAL_IDS = {symbol: ENTRIES.index(symbol) for symbol in ("[CLS]", "[SEP]", "[UNK]")}
SEP_AT, HEADER_AT, BODY_AT = 9, 10, 13


@pytest.fixture
def build(project):
    return set_up(project, sound_interactions(3), **FLAGS).build()


@pytest.fixture
def rows(build):
    with open(build["splits"]["train"]["files"][0], "rb") as file:
        return next(read_rows(file.readinto, SCHEMA)).table.copy()


@pytest.fixture
def script_folder(project, build):
    return shutil.copytree(record_files(build)[0].parent, project.folder / "script")


@pytest.mark.parametrize("special_ids", [SPECIAL_IDS, {}])
def test_each_kind_of_damage_is_named(rows, special_ids):
    assert TapasRowChecker(RECIPE, special_ids).check(rows) is None
    for feature, at, value, said in [
        ("input_mask", 63, 1, "input_mask"),
        ("input_ids", 63, 7, "input_mask"),
        ("segment_ids", 2, 1, "segment_ids that"),
        ("input_ids", 0, 7, "[CLS] and [SEP]"),
        ("input_ids", SEP_AT, 7, "[CLS] and [SEP]"),
        ("column_ids", 1, 1, "no such cell"),
        ("row_ids", 63, 1, "no such cell"),
        ("column_ranks", HEADER_AT, 1, "no such cell"),
        ("numeric_values", 63, 0, "no such cell"),
        ("numeric_values_scale", 1, 0, "no such cell"),
        ("column_ids", HEADER_AT, 2, "row by row"),
        ("row_ids", BODY_AT, 2, "row by row"),
        ("column_ranks", BODY_AT, 1, "fit together"),
        ("numeric_values", BODY_AT, 0, "fit together"),
        ("numeric_values_scale", BODY_AT, 0, "fit together"),
        ("masked_lm_weights", 0, 0, "masked_lm_weights"),
        ("masked_lm_ids", 8, 7, "masked_lm_weights"),
        ("masked_lm_positions", 0, SEP_AT, "masked_lm_positions"),
        ("masked_lm_positions", 0, 63, "masked_lm_positions"),
    ]:
        damaged = rows.copy()
        damaged[4, STARTS[feature] + at] = value
        problem = TapasRowChecker(RECIPE, special_ids).check(damaged) or "sound"
        assert problem.startswith("record 4 "), (feature, at)
        assert said in problem, (feature, at)
    assert "masked_lm_prob" in TapasRowChecker(TapasRecipe(**FLAGS, masked_lm_prob=0.05), special_ids).check(rows)


def test_rows_of_noise_are_refused():
    generator = np.random.default_rng(0)
    for limit in [1, 2, 2, 3, 64] * 40:
        noise = generator.integers(limit, size=(1, column_starts(SCHEMA)[-1]), dtype=np.int32)
        assert TapasRowChecker(RECIPE, {}).check(noise)


def test_validate_reads_the_scripts_folder_or_one_of_its_files(project, script_folder):
    assert project.run("validate", script_folder).status == 0
    assert project.run("validate", script_folder / "train.tfrecord").status == 0
    flip_a_byte(script_folder / "train.tfrecord")
    (script_folder / "test.tfrecord").unlink()

    train, test = project.run("validate", "--json", script_folder).json["problems"]

    assert "CRC" in train
    assert test.endswith("test.tfrecord: it is missing")


def test_other_records_are_not_taken_for_the_scripts(tmp_path):
    assert TapasRecipe.find_script_output(str(tmp_path)) == ([], [])
    names = ("input_ids", "input_mask", "segment_ids", "masked_lm_positions", "masked_lm_ids", "next_sentence_labels")
    for content in (b"", b"junk" * 9, frame(example(*(integers(name, [1] * 16) for name in names)))):
        (tmp_path / "train.tfrecord").write_bytes(content)
        assert TapasRecipe.find_script_output(str(tmp_path)) == ([], [])


def test_the_trainers_defaults_count_and_the_right_flags_pass(project, script_folder):
    for folder in (project.output, script_folder):
        wrong = project.run("validate", "--json", folder, "--", "--max_seq_length=128").json

        assert [problem.rpartition("use ")[2] for problem in wrong["problems"]] == wrong["trainer_flags"][2:]
        assert wrong["trainer_flags"][2:] == [
            "--max_seq_length=64",
            "--max_predictions_per_seq=9",
            "--compression_type=",
        ]
        assert "the trainer's default is GZIP" in wrong["problems"][2]
        assert project.run("validate", folder, "--", *wrong["trainer_flags"]).status == 0


def test_flags_that_name_files_are_checked(project, script_folder):
    config = project.folder / "config.json"
    right = ["--max_seq_length=64", "--max_predictions_per_seq=9", "--compression_type", ""]
    for flag, content, said in [
        (f"--input_file_train={script_folder}/*", "", "is the test split"),
        (f"--input_file_eval={script_folder}/dev*", "", "matches no file"),
        (f"--input_file_train={config}", "", "not one of the record files"),
        (f"--bert_config_file={config}", "[", "not a JSON object"),
        (f"--bert_config_file={config}", '{"type_vocab_size": 2}', "needs 7 sizes"),
    ]:
        config.write_text(content)
        [problem] = project.run("validate", "--json", script_folder, "--", *right, flag).json["problems"]
        assert said in problem
    config.write_text('{"type_vocab_size": [3, 256, 256, 2, 256, 256, 10]}')
    assert project.run("validate", script_folder, "--", *right, f"--bert_config_file={config}").status == 0


def config_problems(project, folder, **config):
    path = project.folder / "config.json"
    path.write_text(json.dumps(config))
    flags = ["--max_seq_length=64", "--max_predictions_per_seq=9", "--compression_type=", f"--bert_config_file={path}"]
    result = project.run("validate", "--json", folder, "--", *flags)
    assert result.status == bool(result.json["problems"])
    return result.json["problems"]


def test_ids_of_each_type_must_fit_the_config(project, script_folder):
    least = [2, 4, 4, 1, 4, 4, 1]
    for folder in (project.output, script_folder):
        assert config_problems(project, folder, type_vocab_size=least, max_position_embeddings=64) == []
        for at, name in enumerate(TOKEN_TYPES):
            sizes = [size - (index == at) for index, size in enumerate(least)]
            [problem] = config_problems(project, folder, type_vocab_size=sizes)
            assert f" {name} up to {least[at] - 2}, but the records reach {least[at] - 1}: set it to {least}" in problem


def test_tokens_and_positions_must_fit_the_config(project, build):
    sizes = list(TOKEN_TYPES.values())

    tokens, positions = config_problems(
        project, project.output, type_vocab_size=sizes, vocab_size=20, max_position_embeddings=63
    )

    assert "has vocab_size 20" in tokens
    assert "has max_position_embeddings 63" in positions
    assert config_problems(project, project.output, type_vocab_size=sizes, vocab_size=len(ENTRIES)) == []


def test_ranks_count_the_rows_that_are_cropped_away(project):
    [table] = sound_interactions(1)
    set_up(project, [table._replace(header=["one"], rows=[[f"{n}.5"] for n in range(300)])], **FLAGS).build()

    [problem] = config_problems(project, project.output, type_vocab_size=list(TOKEN_TYPES.values()))

    assert "inv_column_ranks up to 255, but the records reach 300" in problem
