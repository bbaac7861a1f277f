import pytest
import tokenizers
from tokenizers import models, normalizers, pre_tokenizers

from pretrain_ops.store.tally import Tally
from pretrain_ops.tokenization.loading import open_tokenizer
from pretrain_ops.tokenization.lost_text import count_text
from tests.samples import byte_level_tokenizer, english_lines, train_tokenizer


def tokenizer_json(model, pre_tokenizer=None, normalizer=None):
    made = tokenizers.Tokenizer(model)
    made.pre_tokenizer, made.normalizer = pre_tokenizer or pre_tokenizers.Whitespace(), normalizer
    return open_tokenizer(made.to_str().encode(), "tokenizer.json")


def numbered(*tokens):
    return {token: index for index, token in enumerate(tokens)}


def counted(tokenizer, *texts):
    tally = Tally()
    count_text(tally, texts, tokenizer)
    return tally


def test_a_fused_run_counts_each_of_its_characters():
    model = open_tokenizer(train_tokenizer(english_lines()[:500], 300), "spiece.model")
    tally = counted(model, "the " + "河" * 40 + " name", "a b河c")
    assert (tally.text.characters, tally.text.unknown) == (54, 41)
    assert tally.unknown_words == {"河" * 30: 1, "b河c": 1}


def test_white_space_and_what_normalisation_removes_or_composes_is_not_unknown():
    model = open_tokenizer(train_tokenizer(english_lines()[:500], 300, required_chars="é"), "spiece.model")
    assert counted(model, "the\t\u3000na\x01me \u200b cafe\u0301 \uff41").text.unknown == 0


@pytest.mark.parametrize(
    ("model", "unknown"),
    [
        (models.BPE(numbered("a", "b"), []), 4),
        (models.BPE(numbered("?", "a", "b"), [], unk_token="?", fuse_unk=True), 4),
        (models.BPE(numbered("a", "b", "b</w>"), [], end_of_word_suffix="</w>"), 5),
        (models.Unigram([("?", 0), ("a", -1), ("b", -1)], unk_id=0), 4),
        (models.WordPiece(numbered("[UNK]", "a", "b", "##a", "##b")), 6),
        (models.WordLevel(numbered("?", "ab"), unk_token="?"), 8),
    ],
    ids=["bpe-without-unknown", "bpe-fused", "bpe-with-suffix", "unigram", "wordpiece", "word-level"],
)
def test_each_kind_of_model_counts_what_it_loses(model, unknown):
    assert counted(tokenizer_json(model), "ab ba\naxxb жж").text.unknown == unknown


def test_what_the_pre_tokenizer_discards_is_unknown():
    tokenizer = tokenizer_json(models.BPE(numbered("a", "1"), []), pre_tokenizers.Split("1", "removed"))
    assert counted(tokenizer, "a11a a").text.unknown == 2


def test_what_the_normaliser_of_a_tokenizer_json_changes_is_not_unknown():
    tokenizer = tokenizer_json(models.BPE(numbered("a", "e"), []), normalizer=normalizers.BertNormalizer())
    assert counted(tokenizer, "A É\x00 e\u0301").text.unknown == 0


def test_a_byte_level_tokenizer_loses_only_bytes_that_it_lacks():
    whole = open_tokenizer(byte_level_tokenizer().to_str().encode(), "tokenizer.json")
    assert counted(whole, "a 河 \x00 🦊 ж").text.unknown == 0
    partial = tokenizer_json(models.BPE(numbered("a", "Ġ"), []), pre_tokenizers.ByteLevel())
    assert counted(partial, "a 河 aж").text.unknown == 2


def test_byte_fallback_loses_nothing():
    model = open_tokenizer(train_tokenizer(english_lines()[:500], 600, byte_fallback=True), "spiece.model")
    assert counted(model, "the 河 🦊").text.unknown == 0
