from pathlib import Path

import pytest
import tokenizers

from pretrain_ops.spec.tokenizer import TokenizerTraining
from pretrain_ops.store.output import Build
from pretrain_ops.tokenization.byte_bpe_training import SpecialTokens, train_byte_bpe
from tests.project import read_features
from tests.samples import english_lines

PLAIN = SpecialTokens.of(["<|endoftext|>"])
UNSEEN = "  naïve\t日本語 🙂 \x00\x1c\ufeff ﬁ Ａ e\u0301 \r\n\n▁ Ġ "


def trained(lines, vocab_size, special=PLAIN):
    return tokenizers.Tokenizer.from_buffer(train_byte_bpe(lines, vocab_size, special))


def test_the_same_text_gives_the_same_file_with_as_many_tokens_as_asked_for():
    first, second = (train_byte_bpe(english_lines()[:500], 900, PLAIN) for _ in range(2))

    assert first == second
    assert tokenizers.Tokenizer.from_buffer(first).get_vocab_size() == 900


def test_indentation_is_learnt_with_its_line_end():
    assert trained(["if a:", "    pass"] * 9, 300).encode("a:\n    pass").tokens == ["a", ":", "ĊĠĠĠ", "Ġpass"]


def test_special_tokens_get_the_first_and_the_last_ids_and_frame_a_text():
    tokenizer = trained(english_lines()[:50], 300, SpecialTokens.of(["<s>", "</s>"], ["<mask>"], "<s>", "</s>"))

    assert tokenizer.encode(" <mask>").ids == [0, 299, 1]


def test_a_tiny_corpus_builds_and_text_that_training_never_saw_comes_back(project):
    project.configure(recipe={"kind": "packed", "seq_len": 200}, tokenizer={"train": {"kind": "byte_bpe"}})
    project.write_corpus("Hello.\n")
    assert "The text gives only 261 tokens" in project.on_spec("build").err
    project.write_corpus(text := f"{UNSEEN}<|endoftext|> x")

    built = project.build("corpus.documents=file")

    stored, features = Build(built["path"]).manifest().tokenizer, read_features(built)
    tokenizer = tokenizers.Tokenizer.from_file(str(Path(built["path"], stored.name)))
    assert (stored.vocab_size, stored.special_ids) == (261, {"eos": 0})
    assert tokenizer.decode(features["input_ids"][features["segment_ids"] > 0].tolist()) == text


@pytest.mark.parametrize(
    ("kind", "phrase"),
    [("packed", "the special tokens alone need 257"), ("xlnet", "tokenizer.train.kind: xlnet cannot train a byte_bpe")],
)
def test_bad_settings(project, kind, phrase):
    project.configure(recipe={"kind": kind}, tokenizer={"train": {"kind": "byte_bpe", "vocab_size": 256}})

    result = project.on_spec("build")

    assert (result.status, phrase in result.err) == (2, True)


def test_a_spec_without_a_kind_finds_the_tokenizer_that_the_first_release_kept():
    assert set(TokenizerTraining().as_stored()) == {"vocab_size", "sample_mb", "character_coverage", "revision"}
