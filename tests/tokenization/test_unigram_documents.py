"""Long texts, a distinct word at a time, must give what the library gives for them whole."""

import random
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pretrain_ops.tokenization.sentencepiece_model import SentencePieceModel
from pretrain_ops.tokenization.unigram_documents import DocumentEncoder
from pretrain_ops.tokenization.words import WordBreaks, find_words
from tests.samples import english_documents, train_tokenizer
from tests.tokenization import texts
from tests.tokenization.models import BY_LINE, BY_WORD, UNUSED, USER_DEFINED, handmade, trained, training_lines
from tests.tokenization.test_words import in_bulk, lists


def assert_equals_library_by_word(model, lines):
    (stretch,) = find_words("".join(f"{line}\n" for line in lines).encode(), WordBreaks.of(" \n"))
    encoder = DocumentEncoder(model.processor, model.pieces, model.piece_types, model.encode_in_batches)
    assert lists(encoder.encode_stretch(stretch)) == model.processor.Encode(lines)


@given(st.lists(texts.lines, min_size=1, max_size=8), st.sampled_from(["plain", "case folding", "long symbols"]))
def test_any_unicode_equals_the_library(lines, kind):
    assert_equals_library_by_word(trained(kind), [line.replace("▁", "") for line in lines])


@pytest.mark.parametrize("kind", [*BY_WORD, *BY_LINE])
def test_every_kind_of_model_equals_the_library(kind):
    draw, model = random.Random(kind), trained(kind)
    documents = ["\n".join(texts.random_line(draw) for _ in range(9)) for _ in range(40)] * 5
    for batch in (documents, [document.replace("▁", "") for document in documents], []):
        assert in_bulk(model, batch) == [model.processor.Encode(document) for document in batch]
    assert model.encodes_documents_by_word == (kind in ("plain", "case folding", "long symbols"))


def test_a_text_whose_score_is_reset_many_times_equals_the_library():
    assert_equals_library_by_word(trained(), [" ".join(english_documents()).replace("\n", " ")])


@pytest.mark.parametrize("nudge", [0, 1e-6, 1e-4, 1e-2])
@pytest.mark.parametrize("seed", range(3))
def test_paths_that_tie_or_nearly_are_chosen_as_the_library_does(seed, nudge):
    draw = random.Random(seed)
    pieces = ["".join(letters) for size in (1, 2, 3) for letters in product("abc", repeat=size)]
    pieces += [*(f"▁{piece}" for piece in pieces[:12]), "?a", *["▁"] * (seed > 0)]
    scores = {piece: -3.3 * len(piece) + draw.uniform(-nudge, nudge) for piece in pieces}
    model = handmade(scores | {"z": -950.3}, {"abc": USER_DEFINED, "cb": UNUSED})
    words = ["".join(draw.choices("aaabbbcccz?", k=draw.randint(1, 7))) for _ in range(400)]
    assert_equals_library_by_word(model, [" ".join(draw.choices(words, k=3000)) for _ in range(3)])


@pytest.mark.parametrize("symbol", ["\n", "\n\n", ".\n"])
def test_a_symbol_that_holds_a_line_end_is_kept(symbol):
    model = SentencePieceModel(train_tokenizer(training_lines(), 600, user_defined_symbols=[symbol]), "model")
    documents = ["It was here.\n\nIt was there."] * 200
    assert in_bulk(model, documents) == model.processor.Encode(documents)
    assert model.pieces.index(symbol) in model.processor.Encode(documents[0])
