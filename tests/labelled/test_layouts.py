"""Worked examples of each layout. ^ is [CLS], | is [SEP], * is [MASK], ? is [UNK] and _ is padding."""

import itertools

import numpy as np
import pytest

from tests.labelled.cases import VOCABULARY, digits, features, refusal, spelled, write_rows
from tests.project import read_features, record_files


@pytest.fixture
def pairs(labelled):
    write_rows(labelled, "id,text,text_b,label", [7, "A b c", "x y z", "yes"], [-3, "cats", "x", "no"])
    return labelled


def test_joint(labelled):
    write_rows(labelled, "id,text,text_b,label", [7, "A b c", "x y z", "yes"], [-3, "a b c d e f g", "", "no"])

    got = features(labelled)

    assert spelled(got.pop("input_ids")) == ["^ a b c | x y |", "^ a b c d e f |"]
    assert digits(got.pop("segment_ids")) == ["00000111", "00000000"]
    assert digits(got.pop("input_mask")) == ["11111111"] * 2
    assert got == {"label_ids": [[1], [0]], "qas_id": [[7], [-3]]}
    assert "2 of 3 texts were truncated, by 2 tokens" in labelled.on_spec("build").err


def test_separate_pairs(pairs):
    got = features(pairs, "recipe.layout=pair", "recipe.max_seq_length=5", "recipe.class_weights={'no': 2.5}")

    assert spelled(got["input_ids_a"] + got["input_ids_b"]) == ["^ a b c |", "^ cat ##s | _", "^ x y z |", "^ x | _ _"]
    assert digits(got["input_mask_b"] + got["segment_ids_b"]) == ["11111", "11100", "00000", "00000"]
    assert (got["class_ratio"], got["qas_id"]) == ([[1], [2.5]], [[7], [-3]])


def test_pairs_in_both_orders(pairs):
    got = features(pairs, "recipe.layout=pair", "recipe.arrangement=both_orders")

    assert spelled(got["input_ids_a"]) == ["^ a b c | x y |", "^ cat ##s | x | _ _"]
    assert spelled(got["input_ids_b"]) == ["^ x y | a b c |", "^ x | cat ##s | _ _"]
    assert digits(got["segment_ids_b"] + got["input_mask_b"]) == ["00001111", "00011100", "11111111", "11111100"]


def test_pairs_in_fixed_slots(labelled):
    write_rows(labelled, "text,text_b,label", ["a b c d e f", "x y", 0], ["a", "b", 1])

    got = features(labelled, "recipe.layout=pair", "recipe.arrangement=fixed_slots", "recipe.max_seq_length=5")

    assert spelled([got["input_ids_a"][0], got["input_ids_b"][0]]) == [
        "^ a b c d e | x y _ _ _ |",
        "^ x y _ _ _ | a b c d e |",
    ]
    assert digits([got["input_mask_b"][0], got["segment_ids_b"][0]]) == ["1110001111111", "0000000111111"]


def test_student(labelled):
    write_rows(labelled, "text,text_b,label,domain", ["cats a b c d", "x", "yes", "zh"], ["a", "", "no", "en"])
    settings = ["layout=student", "max_seq_length=5", "char_len=2", "feature_size=3"]

    got = features(labelled, *(f"recipe.{each}" for each in settings))

    assert spelled(got.pop("input_ids_a")) == ["cat ##s a b c", "a _ _ _ _"]
    assert spelled(got.pop("input_ids_b")) == ["x _ _ _ _", "_ _ _ _ _"]
    assert spelled(got.pop("input_char_ids_a"))[0] == "c a s _ a _ b _ c _"
    assert spelled(got.pop("input_char_ids_b"))[0] == "x _ _ _ _ _ _ _ _ _"
    assert got == {
        "label_ids": [[1], [0]],
        "label_probs": [[0.5, 0.5]] * 2,
        "label_ratio": [[1]] * 2,
        "distillation_ratio": [[0]] * 2,
        "distillation_feature": [[0, 0, 0]] * 2,
        "adv_ids": [[1], [0]],
    }


def test_a_pair_is_cut_as_by_dropping_the_longer_texts_last_token(labelled):
    sizes = list(itertools.product(range(1, 9), repeat=2))
    write_rows(labelled, "text,text_b,label", *(["a " * a, "b " * b, a % 2] for a, b in sizes))

    for length in (8, 9):
        records = spelled(features(labelled, f"recipe.max_seq_length={length}")["input_ids"])
        for (a, b), record in zip(sizes, records, strict=True):
            while a + b > length - 3:
                a, b = (a - 1, b) if a > b else (a, b - 1)
            assert record.rstrip(" _") == f"^ {'a ' * a}| {'b ' * b}|"


def test_masking_hides_its_share_and_keeps_the_answers(labelled):
    write_rows(labelled, "text,text_b,label", *(["a b c d e f g h", "i j k l m n o p q", n % 2] for n in range(300)))
    plain = np.array(features(labelled, "recipe.max_seq_length=24")["input_ids"] * 2)

    got = read_features(
        labelled.build("recipe.max_seq_length=24", "recipe.masked_lm_prob=0.15", "recipe.dupe_factor=2")
    )

    assert (got["masked_lm_weights"] == [1, 1, 1, 0]).all()
    positions = got["masked_lm_positions"][:, :3]
    assert set(positions.flat) == set(range(1, 19)) - {9}
    assert (np.take_along_axis(plain, positions, 1) == got["masked_lm_ids"][:, :3]).all()
    shown = np.take_along_axis(got["input_ids"], positions, 1)
    assert (shown == VOCABULARY.index("[MASK]")).mean() == pytest.approx(0.8, abs=0.03)
    assert (shown == got["masked_lm_ids"][:, :3]).mean() == pytest.approx(0.1, abs=0.03)
    assert (positions[:300] != positions[300:]).any()
    np.put_along_axis(got["input_ids"], positions, got["masked_lm_ids"][:, :3], 1)
    assert (got["input_ids"] == plain).all()


SEQUENCE = ("input_ids", "input_mask", "segment_ids")
OF_PAIR = [f"{name}_{side}" for name in SEQUENCE for side in "ab"]


@pytest.mark.parametrize(
    ("settings", "integers", "floats"),
    [
        (
            ["layout=student", "char_len=3"],
            {"input_ids_a": 8, "input_ids_b": 8, "input_char_ids_a": 24, "input_char_ids_b": 24, "adv_ids": 1},
            {"label_probs": 2, "label_ratio": 1, "distillation_ratio": 1, "distillation_feature": 768},
        ),
        (["layout=pair"], dict.fromkeys(OF_PAIR, 8) | {"qas_id": 1}, {"class_ratio": 1}),
        (["layout=pair", "arrangement=fixed_slots"], dict.fromkeys(OF_PAIR, 19) | {"qas_id": 1}, {"class_ratio": 1}),
        (
            ["masked_lm_prob=0.2", "max_predictions_per_seq=2"],
            dict.fromkeys(SEQUENCE, 8) | {"masked_lm_positions": 2, "masked_lm_ids": 2, "qas_id": 1},
            {"masked_lm_weights": 2},
        ),
    ],
)
def test_the_older_readers_feature_lists_parse_every_record(pairs, settings, integers, floats):
    import tensorflow as tf

    wanted = {name: tf.io.FixedLenFeature([size], tf.int64) for name, size in integers.items()}
    wanted |= {name: tf.io.FixedLenFeature([size], tf.float32) for name, size in floats.items()}
    wanted["label_ids"] = tf.io.FixedLenFeature([], tf.int64)

    records = list(tf.data.TFRecordDataset(record_files(pairs.build(*(f"recipe.{each}" for each in settings)))))

    assert [int(tf.io.parse_single_example(record, wanted)["label_ids"]) for record in records] == [1, 0]
    assert set(tf.train.Example.FromString(records[1].numpy()).features.feature) == set(wanted)
    assert "yes" in pairs.run("inspect", pairs.output).out


def test_chinese_is_converted_and_split_by_jieba(labelled):
    write_rows(labelled, "text,label", ["漢語\u3000Ｃａ ｔ，好dog", 0], ["好 好 好 好 好", 1])
    options = ["word_splitter=jieba", "to_simplified=true", "to_half_width=true", "layout=student", "char_len=1"]

    got = features(labelled, *(f"recipe.{each}" for each in options))

    assert spelled(got["input_ids_a"])[0] == "汉 语 cat , 好 ? _ _"
    assert spelled(got["input_char_ids_a"])[0] == "汉 语 c , 好 d _ _"
    assert "unknown to the tokenizer" in labelled.on_spec("build").err
    assert spelled(features(labelled, "validation.max_unknown_rate=1")["input_ids"])[0].startswith("^ 漢 ? ?")


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("recipe.char_len=3", "is for `layout: student`"),
        ("recipe.dupe_factor=2", "equal copies"),
        ("recipe.labels=[yes, no]", "in quotes"),
        ("recipe.labels=[a, a]", "twice"),
        ("corpus.text_field=x", "corpus.columns"),
        ("corpus.columns={lable: x}", "did you mean 'label'"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(pairs, setting, said):
    assert said in refusal(pairs, setting)
