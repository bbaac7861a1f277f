"""Encoding a distinct word at a time must give what the library gives for whole lines."""

import random
from itertools import pairwise, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pretrain_ops.recipes.xlnet import text
from pretrain_ops.recipes.xlnet.lines import LineEncoder
from pretrain_ops.recipes.xlnet.settings import Normalisation
from pretrain_ops.recipes.xlnet.stream import StreamEncoder
from pretrain_ops.tokenization.sentencepiece_model import SentencePieceModel
from tests.recipes.plain_xlnet import line_ids
from tests.samples import english_documents, english_lines, train_tokenizer
from tests.tokenization import texts
from tests.tokenization.models import BY_LINE, BY_WORD, UNUSED, USER_DEFINED, handmade, trained, training_lines


def encoded(model, lines, uncased=False, keep_accents=False):
    encoder = StreamEncoder(model, Normalisation(uncased, keep_accents))
    _, _, (ids, starts), blank = encoder.text.encode("".join(f"{line}\n" for line in lines).encode())
    assert blank.tolist() == [not line.strip() for line in lines]
    return [ids[start:end].tolist() for start, end in pairwise(starts)]


def assert_equals_library(model, lines, uncased=False, keep_accents=False):
    for line, ids in zip(lines, encoded(model, lines, uncased, keep_accents), strict=True):
        assert ids == line_ids(line, model.processor, uncased, keep_accents), ascii(line[:200])


@pytest.fixture
def left_to_library(monkeypatch):
    asked, encode = [], LineEncoder.encode
    monkeypatch.setattr(LineEncoder, "encode", lambda self, lines: asked.extend(lines) or encode(self, lines))
    return asked


@given(st.lists(texts.lines, max_size=8), st.booleans(), st.sampled_from(list(BY_WORD)))
def test_any_unicode_equals_the_library(lines, uncased, kind):
    assert_equals_library(trained(kind), lines, uncased)


@pytest.mark.parametrize("kind", [*BY_WORD, *BY_LINE])
def test_every_kind_of_model_equals_the_library(kind):
    draw = random.Random(kind)
    lines = [texts.random_line(draw, 5) for _ in range(1500)] + training_lines()[::5]
    assert trained(kind).is_unigram_by_word == (kind in BY_WORD)
    assert_equals_library(trained(kind), lines, uncased=False)
    assert_equals_library(trained(kind), lines, uncased=True)
    assert_equals_library(trained(kind), lines, uncased=True, keep_accents=True)


def test_keep_accents_lower_cases_without_ruining_other_scripts():
    words = ["schön", "한국어", "हिन्दी"]
    model = handmade({"▁": -9.0} | {f"▁{word}": -1.0 for word in words} | dict.fromkeys("".join(words), -9.0))
    whole_words = [[model.token_id(f"▁{word}") for word in words]]
    assert encoded(model, ["SCHÖN 한국어 हिन्दी"], uncased=True, keep_accents=True) == whole_words
    assert not set(encoded(model, ["SCHÖN 한국어 हिन्दी"], uncased=True)[0]) & set(whole_words[0])


def test_a_rule_that_spans_words_is_applied(tmp_path):
    rules = tmp_path / "rules.tsv"
    rules.write_text("61 20 62\t78\n")  # "a b" becomes "x".
    model = SentencePieceModel(train_tokenizer(training_lines(), 300, normalization_rule_tsv=str(rules)), "rules")
    assert encoded(model, ["a b"]) == [model.processor.Encode("x")]


@pytest.mark.parametrize("nudge", [0, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3])
@pytest.mark.parametrize("seed", range(3))
def test_paths_that_tie_or_nearly_are_chosen_as_the_library_does(seed, nudge):
    draw = random.Random(seed)
    pieces = ["".join(letters) for size in (1, 2, 3) for letters in product("abc", repeat=size)]
    pieces += ["▁", *(f"▁{piece}" for piece in pieces[:12])]
    scores = {piece: -3.3 * len(piece) + draw.uniform(-nudge, nudge) for piece in pieces}
    model = handmade(scores | {"▁z": -47.1, "z": -50.0}, {"abc": USER_DEFINED, "cb": UNUSED})
    words = ["".join(draw.choices("abc", k=draw.randint(1, 5))) for _ in range(400)]
    assert_equals_library(model, ["z " * draw.choice([0, 1, 3, 10, 30, 100]) + word for word in words])


def test_a_near_tie_follows_the_words_before_it():
    model = handmade({"▁": -1.0, "a": -1.1, "b": -1.2, "ab": -2.30001, "z": -997.3})
    lines = ["z " * count + "ab" for count in range(210)]
    assert {model.pieces[ids[-1]] for ids in encoded(model, lines)} == {"b", "ab"}
    assert_equals_library(model, lines)


def test_a_comma_is_taken_off_the_digit_before_it():
    model = handmade({"▁": -9, ",": -9, "1": -9, "2": -9, "a": -9, "▁1": -5, "▁1,": -1, "1,": -1, "2,": -1})
    lines = {"1,": "▁1 ,", "a1,": "▁ a 1 ,", "a2,": "▁ a 2 ,", "a,": "▁ a ,", "a3,": "▁ a <unk> ,"}
    assert [" ".join(model.pieces[each] for each in ids) for ids in encoded(model, list(lines))] == [*lines.values()]


def test_an_unknown_run_is_repaired_and_never_becomes_a_control_token():
    model = handmade({"▁": -1, "a": -1})
    assert encoded(model, ["a7,", "a<sep>a"]) == [[9, 10, 0, 0], [9, 10, 0, 10]]


def test_very_long_lines_equal_the_library():
    document = " ".join(english_documents()[:20]).replace("\n", " ")
    assert_equals_library(trained(), [document, document.replace(" ", "")[:20_000], "日本語の文章です。" * 3000])


def test_lines_around_one_that_overflows_the_word_table_equal_the_library():
    model = handmade({"▁": -1.0} | {str(digit): -2.0 for digit in range(10)})
    lines = ["1 2", " ".join(map(str, range(400_000))), "399999 1"]
    assert encoded(model, lines) == model.processor.Encode(lines)


def test_the_library_may_be_asked_in_many_batches(monkeypatch):
    monkeypatch.setattr(text, "BATCH_BYTES", 300)
    assert_equals_library(trained("bpe"), training_lines())


def test_ordinary_text_is_hardly_ever_left_to_the_library(spiece_model, left_to_library):
    lines = english_lines()
    assert_equals_library(SentencePieceModel(spiece_model.read_bytes(), "spiece.model"), lines, uncased=True)
    assert 0 < len(left_to_library) < len(lines) / 10


def test_only_the_line_with_an_unknown_character_is_left_to_the_library(left_to_library):
    encoded(trained(), ["the class", "the ☃", "", "an object"])
    assert left_to_library == ["the ☃\n"]
