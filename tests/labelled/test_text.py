"""Casing, masks, spelled control tokens, and what becomes of the rows' characters."""

from pathlib import Path

import pytest

from tests.labelled.cases import VOCABULARY, features, manifest, spelled, write_rows

NO_LIMITS = ("validation.max_dropped_rate=1", "validation.max_unknown_rate=1")


def counted(tally):
    return {name: tally["text"][name] for name in ("characters", "dropped", "unknown", "cut", "tokens")}


def words_of(project, entries, *overrides):
    (project.folder / "vocab.txt").write_text("\n".join(entries) + "\n", encoding="utf-8")
    return " ".join(entries[each] for each in features(project, *overrides)["input_ids"][0][1:] if each > 3)


@pytest.mark.parametrize(
    ("more", "settings", "expected"),
    [
        ("", [], "a e"),
        ("ABCDEé", [], "A é"),
        ("éèàùç", [], "a é"),
        ("ABCDEé", ["recipe.do_lower_case=true"], "a e"),
        ("éèàùç", ["recipe.strip_accents=true"], "a e"),
    ],
)
def test_casing_follows_the_vocabulary_unless_the_spec_says_otherwise(labelled, more, settings, expected):
    write_rows(labelled, "text,label", ["A é", 0], ["b", 1])

    assert words_of(labelled, [*VOCABULARY, *more], *settings) == expected


def test_a_trained_vocabulary_keeps_marks(labelled):
    write_rows(labelled, "text,label", *([word, number] for number, word in enumerate(["मेल", "मूल"]) for _ in range(9)))
    labelled.configure(tokenizer={"train": {"vocab_size": 200}})

    ids, built = features(labelled)["input_ids"], labelled.build()

    entries = Path(built["path"], manifest(built)["tokenizer"]["name"]).read_text(encoding="utf-8").split("\n")
    words = ["".join(entries[each].removeprefix("##") for each in row if "[" not in entries[each]) for row in ids]
    assert (words[0], words[-1]) == ("मेल", "मूल")


def test_a_long_record_gets_its_whole_share_of_masks(labelled):
    write_rows(labelled, "text,label", ["a " * 600, 0], ["b " * 600, 1])

    got = features(labelled, "recipe.max_seq_length=512", "recipe.masked_lm_prob=0.15")

    assert got["masked_lm_weights"] == [[1] * 77] * 2


@pytest.mark.parametrize("splitter", ["wordpiece", "jieba"])
def test_text_that_spells_a_control_token_stays_text(labelled, splitter):
    write_rows(labelled, "text,label", ["[SEP] [MASK] a[CLS]b [PAD] [UNK]", 0], ["b", 1])
    entries = [*VOCABULARY, "[", "]", "SEP", "MASK", "CLS", "PAD", "UNK"]
    settings = [f"recipe.word_splitter={splitter}", "recipe.do_lower_case=false", "recipe.max_seq_length=32"]

    assert words_of(labelled, entries, *settings) == "[ SEP ] [ MASK ] a [ CLS ] b [ PAD ] [ UNK ]"


def test_every_character_is_counted_once(labelled):
    rows = [
        ["a b c d e f g h", "", 0],  # Six tokens fit, so " g h" is cut.
        ["привет cats", "x", 1],
        ["a b c d e f привет", "", 1],  # What is cut off here is unknown already.
        ["no label", "at all", ""],
        ["", "only b", 0],
        ["\u200b\u200b", "", 0],
    ]
    write_rows(labelled, "text,text_b,label", *rows)

    tally = manifest(labelled.build("corpus.on_error=skip", *NO_LIMITS))["tally"]

    assert counted(tally) == {"characters": 67, "dropped": 14 + 6 + 2, "unknown": 12, "cut": 4, "tokens": 8 + 4 + 7}
    assert (set(tally["dropped"]), set(tally["filtered"])) == ({"no label", "no tokens"}, {"no text"})


def test_a_row_without_tokens_gives_no_record_and_the_others_keep_their_ids(labelled):
    write_rows(labelled, "id,text,label", [5, "a", 0], [6, "\u200b", 0], [7, "b", 1])

    got = features(labelled, *NO_LIMITS)

    assert spelled(got["input_ids"]) == ["^ a | _ _ _ _ _", "^ b | _ _ _ _ _"]
    assert (got["qas_id"], got["label_ids"]) == ([[5], [7]], [[0], [1]])


def test_copies_and_both_orders_count_their_text_once(labelled):
    write_rows(labelled, "text,text_b,label", ["a b c d", "x y", 0], ["a", "b", 1])
    expected = {"characters": 12, "dropped": 0, "unknown": 0, "cut": 2, "tokens": 8}

    for settings in (["layout=pair", "arrangement=both_orders"], ["masked_lm_prob=0.2", "dupe_factor=3"]):
        assert counted(manifest(labelled.build(*(f"recipe.{each}" for each in settings)))["tally"]) == expected


def test_jiebas_unknown_words_count_by_their_characters(labelled):
    write_rows(labelled, "text,label", ["好dog好好好好好好", 0], ["cat", 1])

    counts = counted(manifest(labelled.build("recipe.word_splitter=jieba", *NO_LIMITS))["tally"])

    assert counts == {"characters": 13, "dropped": 0, "unknown": 3, "cut": 2, "tokens": 9}


@pytest.mark.parametrize(("splitter", "back"), [("wordpiece", "cat ,好"), ("jieba", " ,好")])
def test_the_sample_loses_its_capitals_and_unknown_words(labelled, splitter, back):
    write_rows(labelled, "text,label", ["cat A,я", 0], ["好", 1])

    counts = manifest(labelled.build(f"recipe.word_splitter={splitter}", *NO_LIMITS))["tally"]["text"]

    assert (counts["sampled"], counts["decoded_back"]) == (8, len(back))
