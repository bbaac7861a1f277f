import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

from pretrain_ops.tokenization import byte_level, words
from pretrain_ops.tokenization.tokenizer_json import TokenizerJson
from tests.tokenization.test_words import lists

PARTS = [*"ab1'sé.  \n\r\t\x1c\x85\xa0\u180e\u2000\u200b\u3000\u0301語", "  ", "<end>", "<mask>", " 12345", "'ll"]
texts = st.lists(st.sampled_from(PARTS) | st.characters(codec="utf-8"), max_size=30).map("".join)


def split_by(pattern):
    split = pre_tokenizers.Split(Regex(pattern), "isolated")
    return pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)])


def trained(pre_tokenizer, normalizer=None, added=()):
    """Its merges know no limits, so that a cut in a wrong place changes the ids."""
    library = Tokenizer(models.BPE())
    library.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False)
    library.train_from_iterator([one + other for one in PARTS for other in PARTS], trainer)
    library.pre_tokenizer = pre_tokenizer
    if normalizer:
        library.normalizer = normalizer
    library.add_tokens(["<end>", AddedToken("<mask>", lstrip=True), "   ", *added])
    return TokenizerJson(library.to_str().encode(), "tokenizer.json")


@pytest.fixture(
    scope="module",
    params=[
        pytest.param([pre_tokenizers.ByteLevel(add_prefix_space=False)], id="GPT-2"),
        pytest.param([pre_tokenizers.ByteLevel(add_prefix_space=True)], id="with a space in front"),
        pytest.param([split_by(byte_level._PATTERNS[0])], id="Llama 3"),
        pytest.param([split_by(byte_level._PATTERNS[1]), normalizers.NFC()], id="Qwen 2"),
    ],
)
def by_word(request):
    tokenizer = trained(*request.param)
    assert byte_level.word_ends(json.loads(tokenizer.content))
    return tokenizer


@given(batch=st.lists(texts, max_size=8))
def test_the_ids_are_those_of_whole_texts(by_word, batch):
    assert lists(by_word.bulk_encoder(batch)) == lists(by_word.encode(batch))


def test_more_words_than_one_stretch_holds(by_word):
    batch = ["a ab\n", *[""] * words.STRETCH_LINES, " ab a"]
    ids = by_word.bulk_encoder(batch)
    assert ids.values.tolist() == by_word.encode([batch[0], batch[-1]]).values.tolist()
    assert len(ids.starts) == len(batch) + 1


@pytest.mark.parametrize(
    "settings",
    [
        {"pre_tokenizer": pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)},
        {"pre_tokenizer": split_by(r"\S+\s*")},
        {"normalizer": normalizers.Strip()},
        {"added": ["a b"]},
        {"added": [AddedToken("<s>", rstrip=True)]},
        {"added": [AddedToken(" b", single_word=True)]},
    ],
)
def test_a_tokenizer_that_looks_across_words_gets_whole_texts(settings):
    tokenizer = trained(**{"pre_tokenizer": pre_tokenizers.ByteLevel(add_prefix_space=False), **settings})
    batch = ["a b <s> a. 1"]
    assert lists(tokenizer.bulk_encoder(batch)) == lists(tokenizer.encode(batch))
    assert not byte_level.word_ends(json.loads(tokenizer.content))
