import random

import numpy as np
import pytest

from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.recipes.base import ShardTooSmall
from pretrain_ops.recipes.bert import sampling
from pretrain_ops.recipes.bert.recipe import BertRecipe
from pretrain_ops.store.tally import TextCounts
from pretrain_ops.tokenization import wordpiece_text
from tests.recipes.bert_cases import make_table, text_ids
from tests.recipes.plain_bert import plain_records
from tests.samples import english_documents, english_lines
from tests.tokenization.wordpiece_samples import SYMBOLS, english_vocabulary, entries_for, random_line, vocabulary_of


def random_recipe(draw):
    return BertRecipe(
        do_lower_case=draw.random() < 0.5,
        strip_accents=draw.choice([None, None, True, False]),
        do_whole_word_mask=draw.random() < 0.5,
        max_seq_length=draw.choice([5, 6, 10, 30, 64, 130, 600]),
        max_predictions_per_seq=draw.choice([1, 2, 20, 200]),
        masked_lm_prob=draw.choice([0, 0.05, 0.15, 0.25, 0.5, 1]),
        short_seq_prob=draw.choice([0, 0.1, 0.5, 1]),
        dupe_factor=draw.randint(1, 3),
        random_seed=draw.choice([0, -3, 2**32, 2**70 + 1, draw.getrandbits(31)]),
    )


def random_text(draw, english):
    blank_share = draw.choice([0, 0.1, 0.5])
    lines = [
        "" if draw.random() < blank_share else random_line(draw) if draw.random() < 0.3 else draw.choice(english)
        for _ in range(draw.choice([0, 1, 3, 30]))
    ]
    return draw.choice(["\n", "\r\n"]).join(lines) + draw.choice(["", "\n", "\n\n", "\n\r", "\n "])


@pytest.mark.parametrize("seed", range(100))
def test_records_are_those_of_plain_python_and_pass_the_checks(seed, monkeypatch):
    monkeypatch.setattr(wordpiece_text, "STRETCH_BYTES", 1000)
    draw, english = random.Random(seed), english_lines()
    recipe = random_recipe(draw)
    texts = [*(random_text(draw, english) for _ in range(draw.randint(1, 3))), "The end"]
    entries = entries_for(texts, seed)
    entries += draw.sample(entries, 10) + ["unused"] * draw.choice([0, 17_000])
    draw.shuffle(entries)
    vocabulary = vocabulary_of(entries)

    table, _ = make_table(recipe, vocabulary, texts)

    assert table.tolist() == plain_records(texts, entries, recipe)
    assert recipe.row_checker(recipe.check_tokenizer(vocabulary)).check(table) is None


@pytest.mark.parametrize("whole_words", [False, True])
def test_a_text_of_many_batches_gives_them_too(whole_words):
    recipe = BertRecipe(
        do_lower_case=True, max_seq_length=48, max_predictions_per_seq=20, dupe_factor=8, do_whole_word_mask=whole_words
    )
    texts, entries = ["\n\n".join(english_documents())[:120_000]], english_vocabulary().decode().split()
    table, _ = make_table(recipe, vocabulary_of(entries), texts)
    assert len(table) > 5000
    assert table.tolist() == plain_records(texts, entries, recipe)


def test_examples_that_take_much_memory_get_one_warning(monkeypatch, caplog):
    monkeypatch.setattr(sampling, "MUCH_MEMORY", 100_000)
    make_table(BertRecipe(dupe_factor=10), vocabulary_of([*SYMBOLS, "a"]), ["a\n\n" * 100])
    assert not caplog.text
    make_table(BertRecipe(dupe_factor=300), vocabulary_of([*SYMBOLS, "a"]), ["a\n\n" * 100])
    assert caplog.text.count("lower corpus.shard_mb") == 1


def test_the_tally_describes_the_text():
    _, tally = make_table(BertRecipe(), vocabulary_of([*SYMBOLS, "a"]), ["a a\n\u200b\nb", "a b\n\n\n\x01\n\na\n"])
    assert (tally.inputs, tally.unknown_words) == (3, {"b": 2})
    expected = {"sentences": 4, "tokens": 6, "lines_without_tokens": 2, "tokens_in_one_line_documents": 1}
    assert expected.items() <= tally.counts.items()


def test_every_character_is_counted_once():
    texts = ["a Zèbre\r\n\u200b\na 中文\n\n \n\x01\x02\n\u200b\n\n", "\na, a"]
    _, tally = make_table(BertRecipe(), vocabulary_of([*SYMBOLS, "a", ","]), texts)
    characters = len("a Zèbre\n\u200b\na 中文") + len("\x01\x02\n\u200b") + len("a, a")
    assert tally.text == TextCounts(characters=characters, dropped=4, unknown=7, cut=0, tokens=8)
    assert (tally.inputs, tally.dropped["no tokens"].count) == (3, 1)


def test_counts_do_not_depend_on_where_stretches_end(monkeypatch):
    draw = random.Random(0)
    texts = [random_text(draw, english_lines()) + "\n\n\x01\n\u200b\n\n" for _ in range(20)]
    vocabulary = vocabulary_of(english_vocabulary().decode().split())
    _, whole = make_table(BertRecipe(), vocabulary, texts)
    monkeypatch.setattr(wordpiece_text, "STRETCH_BYTES", 1)
    _, in_stretches = make_table(BertRecipe(), vocabulary, texts)
    assert (in_stretches.text, in_stretches.inputs) == (whole.text, whole.inputs)
    assert whole.dropped["no tokens"].count >= 20


@pytest.mark.parametrize("dupe_factor", [1, 5])
def test_cut_characters_are_those_of_the_tokens_that_no_record_holds(dupe_factor):
    words = [f"w{number:04}" for number in range(2000)]
    text = "\n\n".join(" ".join(words[start : start + 100]) for start in range(0, len(words), 100))
    recipe = BertRecipe(max_seq_length=32, dupe_factor=dupe_factor)
    table, tally = make_table(recipe, vocabulary_of([*SYMBOLS, *words]), [text])
    missing = len(words) - len(set(text_ids(table, recipe).tolist()))
    assert missing > 1000
    assert tally.text.cut == round(len(text.replace("\n", "")) * missing / len(words))


def test_text_that_spells_a_marker_stays_text():
    vocabulary = vocabulary_of([*SYMBOLS, "[", "]", "CLS", "SEP", "MASK", "PAD", "UNK"])
    recipe = BertRecipe(dupe_factor=1, short_seq_prob=0)
    table, tally = make_table(recipe, vocabulary, ["[CLS] [SEP]\n[MASK][PAD] [UNK]\n"])
    assert set(text_ids(table, recipe).tolist()) == set(range(len(SYMBOLS), vocabulary.vocab_size))
    assert (tally.text.tokens, tally.text.unknown) == (15, 0)


@pytest.mark.parametrize(
    ("length", "rate", "most"), [(128, 0.15, 20), (512, 0.15, 77), (128, 0.4, 52), (100, 0.07, 7), (128, 0, 1)]
)
def test_predictions_follow_the_length_and_the_rate(length, rate, most):
    recipe = BertRecipe(max_seq_length=length, masked_lm_prob=rate, dupe_factor=1)
    table, _ = make_table(recipe, vocabulary_of([*SYMBOLS, "a"]), [("a a a\n" * 400 + "\n") * 3])
    assert table.shape[1] == 3 * length + 3 * most + 1
    assert np.count_nonzero(table[:, -1 - most : -1], axis=1).max() == max(1, round(length * rate))


def test_the_sample_for_the_report_has_the_recipes_own_casing():
    vocabulary, pieces = vocabulary_of([*SYMBOLS, "A", "a"]), [Piece(b"A\r\na\n")]
    passages, ids = BertRecipe(do_lower_case=True).encode_sample(pieces, vocabulary)
    assert (passages, ids.values.tolist()) == (["A a"], [vocabulary.ids["a"]] * 2)


def test_text_without_tokens_is_refused():
    with pytest.raises(ShardTooSmall, match="no tokens"):
        make_table(BertRecipe(), vocabulary_of(SYMBOLS), ["\u200b\n\n\x01\n"])
