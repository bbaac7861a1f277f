"""SentencePiece models for tests: trained with unusual options, or written by hand."""

import functools
import random
import struct

from pretrain_ops.tokenization.sentencepiece_model import SentencePieceModel
from tests.records.protobuf import field, varint
from tests.samples import XLNET_SYMBOLS, english_lines, train_tokenizer

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED = range(1, 6)

BY_WORD = {
    "plain": {},
    "byte fallback": {"byte_fallback": True, "character_coverage": 0.98},
    "no normaliser": {"normalization_rule_name": "identity"},
    "nfkc": {"normalization_rule_name": "nfkc"},
    "case folding": {"normalization_rule_name": "nmt_nfkc_cf"},
    "long symbols": {"user_defined_symbols": ["<eop>", "th", "the", "▁an", "00", "0,", "ﬁ"]},
}
BY_LINE = {
    "bpe": {"model_type": "bpe"},
    "characters": {"model_type": "char"},
    "no dummy prefix": {"add_dummy_prefix": False},
    "extra blanks kept": {"remove_extra_whitespaces": False},
    "blank as suffix": {"treat_whitespace_as_suffix": True},
    "pieces across words": {"split_by_whitespace": False},
}


@functools.cache
def training_lines():
    """English, numbers with commas, and a little of other scripts."""
    draw = random.Random(0)
    numbers = [" ".join(f"{draw.choice([1, 20, 300, 1000, 2000])}," for _ in range(5)) + "000 a1," for _ in range(60)]
    others = ["日本語の文章です。中文 句子", "한국어 문장", "ΟΔΟΣ οδος σας", "привет мир", "a`b '' \"c\""] * 10
    return english_lines()[:400] + numbers + others


@functools.cache
def trained(kind="plain"):
    options = {"split_by_unicode_script": False, "hard_vocab_limit": False, **(BY_WORD | BY_LINE)[kind]}
    return SentencePieceModel(train_tokenizer(training_lines(), 600, **options), kind)


def handmade(scores, types=None):
    """A unigram model with no normaliser: XLNet's symbols, then these pieces."""
    controls = ["<s>", "</s>", *XLNET_SYMBOLS["control_symbols"]]
    kinds = {"<unk>": UNKNOWN, **dict.fromkeys(controls, CONTROL), "<eop>": USER_DEFINED}
    scores = dict.fromkeys(kinds, 0.0) | scores
    kinds |= types or {}
    pieces = (
        field(1, piece.encode()) + b"\x15" + struct.pack("<f", score) + b"\x18" + varint(kinds.get(piece, NORMAL))
        for piece, score in scores.items()
    )
    content = b"".join(field(1, piece) for piece in pieces) + field(3, field(1, b"identity"))
    return SentencePieceModel(content, "handmade")
