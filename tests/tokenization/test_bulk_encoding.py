"""A `tokenizer.json` gives the library's ids in bulk too, through the word cache and our own kernels."""

import functools
import json
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

from pretrain_ops.errors import InputError
from pretrain_ops.tokenization.cuts import cuts_of
from pretrain_ops.tokenization.kernel_tables import LONGEST_PIECE
from pretrain_ops.tokenization.split_patterns import LLAMA_3, QWEN_2
from pretrain_ops.tokenization.tokenizer_json import TokenizerJson
from pretrain_ops.tokenization.word_cache import WordCache, each_by
from tests.tokenization.models import trained as sentencepiece_model
from tests.tokenization.test_words import in_bulk, lists

PARTS = [
    *"ae1'sSé.  \n\n\r\t\0\x1c\x85\xa0\u180e\u2000\u200b\u3000\u0301語ſ²٣\u0600\u1100\u1161ﬁ😀\U00011de0",
    *("  ", "<end>", "<mask>", "<s>", " 12345", "'ll", "'RE", "'ve", "'t", "'d", "'m"),
]
UNMERGED = ["111", *map("".join, product("aesS", repeat=4))]
"""No merge leads to these tokens."""
BYTES = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
GPT_2 = pre_tokenizers.ByteLevel(add_prefix_space=False)


def awkward_texts(seed, count):
    """Some have no blanks for long, and some are longer than a kernel looks at in one step."""
    draw = random.Random(seed)

    def text():
        parts = [*draw.sample(PARTS, draw.choice([2, 4, 8, len(PARTS)])), chr(draw.randrange(0xD800))]
        return "".join(draw.choices(parts, k=draw.choice([0, 1, 3, 10, 30, 30, 30, 500])))

    return [text() for _ in range(count)]


def split_by(pattern):
    return pre_tokenizers.Sequence([pre_tokenizers.Split(Regex(pattern), "isolated"), BYTES])


@functools.cache
def _with_merges_of_all_pairs():
    """Its merges know no limits, so that a cut in a wrong place changes the ids."""
    library = Tokenizer(models.BPE())
    library.pre_tokenizer = BYTES
    trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False)
    library.train_from_iterator([one + other for one in PARTS for other in PARTS], trainer)
    return library.to_str()


def trained(pre_tokenizer=GPT_2, normalizer=None, added=(), ignore_merges=False, lacks=""):
    settings = json.loads(_with_merges_of_all_pairs())
    model = settings["model"]
    model["ignore_merges"] = ignore_merges
    for token in UNMERGED:
        model["vocab"].setdefault(token, len(model["vocab"]))
    model["vocab"] = {token: index for token, index in model["vocab"].items() if set(token).isdisjoint(lacks)}
    model["merges"] = [pair for pair in model["merges"] if "".join(pair) in model["vocab"]]
    library = Tokenizer.from_str(json.dumps(settings))
    library.pre_tokenizer, library.normalizer = pre_tokenizer, normalizer
    library.add_tokens(["<end>", *added])
    library.add_special_tokens(["<s>"])
    return library


def like_t5():
    pieces = sorted({"▁", *(one + other for one in ["", "▁", *"ae1's"] for other in "ae1'sé.語\u0301ﬁ\x85\t")})
    library = Tokenizer(models.Unigram([("<unk>", 0), *((piece, -2 - len(piece) / 3) for piece in pieces)], 0, False))
    library.normalizer = normalizers.Precompiled(sentencepiece_model().character_map)
    library.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    library.add_special_tokens(["<s>"])
    return library


FAMILIES = {
    "GPT-2": trained,
    "RoBERTa": lambda: trained(added=[AddedToken("<mask>", lstrip=True)]),
    "with a space in front": lambda: trained(pre_tokenizers.ByteLevel(add_prefix_space=True)),
    "NeoX": lambda: trained(normalizer=normalizers.NFC(), added=["  ", "   ", "e\u0301a"]),
    "SmolLM2": lambda: trained(pre_tokenizers.Sequence([pre_tokenizers.Digits(True), GPT_2]), lacks="Ā"),
    "Llama 3": lambda: trained(split_by(LLAMA_3), ignore_merges=True),
    "Llama 3 with a mask": lambda: trained(split_by(LLAMA_3), added=[AddedToken("<mask>", lstrip=True)]),
    "Qwen 2": lambda: trained(split_by(QWEN_2), normalizers.NFC()),
    "T5": like_t5,
}


def opened(library, parse=False):
    return TokenizerJson(library.to_str().encode(), "tokenizer.json", parse=parse)


def librarys_ids(library, texts, parse=False):
    library.encode_special_tokens = not parse
    return [each.ids for each in library.encode_batch_fast(texts, add_special_tokens=False)]


@pytest.mark.parametrize("parse", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_ids_are_the_librarys(family, parse):
    library, texts = FAMILIES[family](), awkward_texts(family, 100 if parse else 600)
    tokenizer, expected = opened(library, parse), librarys_ids(library, texts, parse)
    assert cuts_of(json.loads(tokenizer.content))
    assert in_bulk(tokenizer, texts[:50]) == expected[:50]
    for _ in range(2):  # The second time, the cache has the words.
        assert in_bulk(tokenizer, texts) == expected
    assert in_bulk(tokenizer, []) == []


@pytest.mark.parametrize("family", ["GPT-2", "NeoX", "SmolLM2", "Llama 3", "Qwen 2", "T5"])
def test_ordinary_words_do_not_reach_the_library(family, monkeypatch):
    library, texts = FAMILIES[family](), ["a's 111 aea.\n\neé 語"]
    monkeypatch.setattr(TokenizerJson, "encode", None)
    assert in_bulk(opened(library), texts) == librarys_ids(library, texts)


@pytest.mark.parametrize("family", ["GPT-2", "T5"])
def test_pieces_around_the_longest_that_a_kernel_takes(family):
    library, texts = FAMILIES[family](), [f"a {'a' * (LONGEST_PIECE + more)}. e" for more in (*range(-5, 1), 5000)]
    assert in_bulk(opened(library), texts) == librarys_ids(library, texts)


def test_a_piece_that_is_a_token_needs_no_merges_if_the_file_says_so():
    assert {len(ids) for ids in in_bulk(opened(FAMILIES["Llama 3"]()), UNMERGED)} == {1}
    assert min(len(ids) for ids in in_bulk(opened(FAMILIES["Qwen 2"]()), UNMERGED)) > 1


def cache_of(tokenizer, encode, slot_bits):
    return WordCache(cuts_of(json.loads(tokenizer.content)), each_by(encode), slot_bits)


def test_a_cache_that_fills_up_while_threads_share_it():
    tokenizer, batches = opened(trained()), [awkward_texts(seed, 1 + seed % 7) for seed in range(30)] * 2
    cache = cache_of(tokenizer, tokenizer.encode, slot_bits=7)
    with ThreadPoolExecutor(3) as pool:
        found = pool.map(lambda batch: lists(cache.encode([text.encode() for text in batch])), batches)
    assert list(found) == [lists(tokenizer.encode(batch)) for batch in batches]


def test_each_word_is_encoded_once_but_again_after_a_failure():
    tokenizer, asked, long = opened(trained()), [], " " + "ae" * 20

    def encode(words):
        asked.append(words)
        if " bad" in words:
            raise InputError("bad")
        return tokenizer.encode(words)

    cache = cache_of(tokenizer, encode, slot_bits=10)
    cache.encode([f"a e e{long}{long}".encode()])
    cache.encode([f"a{long} s".encode()])
    with pytest.raises(InputError):
        cache.encode([b"a 1 bad"])
    assert lists(cache.encode([b"a 1"])) == lists(tokenizer.encode(["a 1"]))
    assert asked == [["a", " e", long], [" s"], [" 1", " bad"], ["a", " 1"]]


def test_a_word_with_many_ids_for_its_bytes():
    library, texts = like_t5(), ["\ufdfa a " * 40]
    tokenizer = opened(library)
    assert in_bulk(tokenizer, texts) == in_bulk(tokenizer, texts) == librarys_ids(library, texts)


@pytest.mark.parametrize(
    "settings",
    [
        {"pre_tokenizer": BYTES},
        {"pre_tokenizer": split_by(r"\S+\s*")},
        {"normalizer": normalizers.Strip()},
        {"added": ["a b"]},
        {"added": [AddedToken("<r>", rstrip=True)]},
        {"added": [AddedToken(" b", single_word=True)]},
    ],
)
def test_a_tokenizer_that_looks_across_words_gets_whole_texts(settings):
    library, texts = trained(**settings), ["a b <r> a. 1"]
    assert in_bulk(opened(library), texts) == librarys_ids(library, texts)
    assert not cuts_of(json.loads(library.to_str()))


def test_only_a_tokenizer_with_every_byte_keeps_all_text():
    keeping = [family for family, make in FAMILIES.items() if opened(make()).keeps_all_text]
    assert keeping == [family for family in FAMILIES if family not in ("SmolLM2", "T5")]
    assert not opened(trained(pre_tokenizers.Sequence([pre_tokenizers.Split("a", "removed"), GPT_2]))).keeps_all_text


def test_the_vocabulary_size_is_above_every_id():
    for library in (trained(), trained(lacks="Ā"), like_t5()):
        assert opened(library).vocab_size == max(Tokenizer.from_str(library.to_str()).get_vocab().values()) + 1
