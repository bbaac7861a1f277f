import json
import random

import numpy as np
import pytest
import sentencepiece
import tokenizers

from pretrain_ops.recipes.packed.recipe import PackedRecipe
from tests.project import read_features
from tests.recipes.examples import set_up
from tests.samples import byte_level_tokenizer, english_documents, english_lines

ODD_DOCUMENTS = ["  indented\n\tand tabbed  ", "x", "naïve 日本語 🙂 \x00\x1c \ufeff", "a lone \r stays", "<eos> " * 9]
WITHOUT_UNKNOWN = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0})).to_str()


@pytest.fixture
def packed(project):
    return set_up(project, "packed")


def documents_in(build, decode, eos_id):
    features = read_features(build)
    tokens = features["input_ids"][features["segment_ids"] > 0]
    *documents, rest = np.split(tokens, np.flatnonzero(tokens == eos_id) + 1)
    assert not len(rest)
    return [decode(document[:-1].tolist()) for document in documents]


def write_mixed_corpus(project):
    draw = random.Random(0)
    documents = draw.sample([*english_documents(), *ODD_DOCUMENTS], len(english_documents()) + len(ODD_DOCUMENTS))
    texts = [
        "".join(each + draw.choice(["\n\n", "\n \n\u3000\n"]) for each in documents[at : at + 30]) for at in (0, 30)
    ]
    project.write_corpus("\n\n" + texts[0], texts[1].replace("\n", "\r\n"), "", "\n\n".join(documents[60:]))
    return documents


def test_the_worked_example(packed):
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({w: i for i, w in enumerate(["?", *"abcdef", "</s>"])})
    )
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.add_special_tokens(["</s>"])
    tokenizer.enable_truncation(1)
    tokenizer.enable_padding(length=9)
    tokenizer.save(str(packed.folder / "tokenizer.json"))
    packed.write_corpus("a b\n\nc d\ne f\n")

    features = read_features(packed.build("recipe.seq_len=5"))

    assert {name: values.tolist() for name, values in features.items()} == {
        "input_ids": [[1, 2, 7, 3, 4], [5, 6, 7, 0, 0]],
        "segment_ids": [[1, 1, 1, 2, 2], [1, 1, 1, 0, 0]],
        "positions": [[0, 1, 2, 0, 1], [0, 1, 2, 0, 0]],
    }


@pytest.mark.parametrize("shard_mb", [16, 0.05, 0.002])
def test_decoding_gives_back_every_document_in_order_even_one_cut_between_shards(packed, shard_mb):
    documents, tokenizer = write_mixed_corpus(packed), byte_level_tokenizer()

    build = packed.build(f"corpus.shard_mb={shard_mb}")

    assert documents_in(build, tokenizer.decode, tokenizer.token_to_id("<|endoftext|>")) == documents


def test_a_trained_tokenizer_is_lossless(packed):
    documents = write_mixed_corpus(packed)

    build = packed.build("tokenizer.train.vocab_size=600")

    model = sentencepiece.SentencePieceProcessor(model_file=str(next(packed.output.glob("builds/*/*.model"))))
    assert documents_in(build, model.decode, model.eos_id()) == documents


@pytest.mark.system
def test_gpt2_from_the_hub(packed):
    documents = write_mixed_corpus(packed)

    build = packed.build("tokenizer.path=hf:openai-community/gpt2")

    assert documents_in(build, tokenizers.Tokenizer.from_pretrained("openai-community/gpt2").decode, 50256) == documents


@pytest.mark.parametrize(
    ("config", "overrides", "token"),
    [
        ({}, [], "<|endoftext|>"),
        ({"eos_token": "<|stop|>"}, [], "<|stop|>"),
        ({"eos_token": {"content": "<|stop|>"}}, ["tokenizer.path=."], "<|stop|>"),
        ({"eos_token": "<|stop|>"}, ["recipe.eos_token=z"], "z"),
    ],
)
def test_the_end_token(packed, config, overrides, token):
    (packed.folder / "tokenizer_config.json").write_text(json.dumps(config))
    packed.write_corpus("a\n")

    assert read_features(packed.build(*overrides))["input_ids"][0, 1] == byte_level_tokenizer().token_to_id(token)


@pytest.mark.parametrize(
    ("file", "override", "phrase"),
    [
        (None, "recipe.eos_token=<end>", "Its special tokens: '<|stop|>', '<|endoftext|>'"),
        ('{"a": 0, "b": 1}', "recipe.seq_len=9", "is not a tokenizer.json"),
        ("[PAD]\n[UNK]\n", "recipe.seq_len=9", "is not a tokenizer.json or a SentencePiece model"),
        (tokenizers.Tokenizer(tokenizers.models.BPE()).to_str(), "recipe.seq_len=9", "Name it in recipe.eos_token"),
        (WITHOUT_UNKNOWN, "recipe.eos_token=a", "has no unknown token"),
        (None, "training={kind: command, command: [python, '{flags}']}", "has no original trainer"),
    ],
    ids=["no such end token", "vocab.json", "vocab.txt", "no end token", "no unknown token", "flags"],
)
def test_bad_input(packed, file, override, phrase):
    if file:
        (packed.folder / "tokenizer.json").write_text(file)

    result = packed.on_spec("build", override)

    assert (result.status, phrase in result.err) == (2, True)


def test_unknown_words_are_shown(packed, spiece_model):
    packed.write_corpus(f"слово {english_lines()[0][:9].lower()} слово другое\n" * 50)

    result = packed.on_spec("build", f"tokenizer.path={spiece_model}")

    assert result.status == 1
    assert "unknown words: 'слово' (100), 'другое' (50)" in result.err


@pytest.mark.parametrize(
    ("row", "column", "value", "fault"),
    [
        (0, 2, 5, "record 0 has a document that does not close"),
        (0, 3, 4, "record 0 has a document that does not open"),
        (0, 5, 2, "record 0 has segment_ids"),
        (0, 9, 4, "record 0 has segment_ids"),
        (0, 14, 0, "record 0 has positions"),
        (0, 9, 0, "record 0 has padding"),
        (1, 4, 1, "record 1 has padding"),
        (2, 0, 1, "record 2 has padding"),
    ],
)
def test_the_checker_names_each_fault(row, column, value, fault):
    last = [5, 6, 7, 0, 0, 1, 1, 1, 0, 0, 0, 1, 2, 0, 0]
    rows = np.array([[1, 2, 7, 3, 4, 1, 1, 1, 2, 2, 0, 1, 2, 0, 1], last, last], np.int32)
    sound, checker = (PackedRecipe(seq_len=5).row_checker({"bos": 3, "eos": 7, "unknown": 4}) for _ in range(2))
    assert sound.check(rows[:2]) is None
    assert sound.counts == {"tokens": 8, "unknown_tokens": 1}
    rows[row, column] = value

    assert (checker.check(rows[:2]) or checker.check(rows[2:])).startswith(fault)


def test_the_checker_sees_every_place_of_a_long_segment():
    ids = [*[4] * 99, 7, *[4] * 50]
    row = np.array([[*ids, *[1] * 100, *[2] * 50, *range(100), *range(50)]], np.int32)
    recipe, special_ids = PackedRecipe(seq_len=150), {"eos": 7, "unknown": 4}
    sound = recipe.row_checker(special_ids)
    assert (sound.check(row), sound.counts) == (None, {"tokens": 150, "unknown_tokens": 149})
    for column in range(150, 450):
        assert recipe.row_checker(special_ids).check(row + 2 * np.eye(1, 450, column, np.int32))
