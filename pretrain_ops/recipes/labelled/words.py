"""A row's text as tokens: the conversions, then WordPiece or jieba."""

import functools
import importlib
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pretrain_ops.kernels import Int32s, Int32Table, Int64s
from pretrain_ops.recipes.base import SpecialIds
from pretrain_ops.recipes.labelled.settings import LabelledSettings
from pretrain_ops.tokenization.ragged import Ragged
from pretrain_ops.tokenization.wordpiece_vocabulary import CONTINUATION, UNKNOWN, WordPieceVocabulary, encoder_for
from pretrain_ops.tokenization.wordpiece_widths import token_widths

_CHINESE = re.compile("[\u4e00-\u9fa5]")
_WIDE_FORMS = {
    code: int(form.split()[1], 16)
    for code in (0x3000, *range(0xFF00, 0xFFF0))
    if (form := unicodedata.decomposition(chr(code))).startswith("<wide>")
}


class Tokens(NamedTuple):
    texts: Ragged
    """Each text's tokens, as rows of the next three tables."""
    ids: Int32s
    characters: Int32Table
    widths: Int32s
    """How much text each token stands for, or 0 if it is unknown."""
    unknown_characters: Int64s
    """How many of each text's characters became the unknown token."""
    unknown_words: Counter[str]


def converted(text: str, settings: LabelledSettings) -> str:
    if text.isascii():
        return text
    if settings.to_simplified:  # OpenCC would stop at a NUL.
        text = _simplifier().convert(text.replace("\0", ""))
    return text.translate(_WIDE_FORMS) if settings.to_half_width else text


def jieba_words(text: str, lower_case: bool) -> list[str]:
    """Blanks are removed first, and a word with any Chinese in it is split into its characters."""
    words = _jieba().cut("".join((text.lower() if lower_case else text).split()))
    return [token for word in words for token in (word if _CHINESE.search(word) else [word])]


def jieba_vocabulary(lines: Iterable[str], lower_case: bool, size: int) -> bytes:
    counts = Counter(word for line in lines for word in jieba_words(line, lower_case))
    entries = ["[PAD]", UNKNOWN, "[CLS]", "[SEP]", "[MASK]", *sorted(counts, key=lambda word: (-counts[word], word))]
    return "".join(f"{entry}\n" for entry in entries[:size]).encode()


def tokenise(
    texts: Sequence[str], settings: LabelledSettings, vocabulary: WordPieceVocabulary, special_ids: SpecialIds
) -> Tokens:
    texts, unknown_id = [converted(text, settings) for text in texts], special_ids[UNKNOWN]
    casing = settings.casing(vocabulary)
    if settings.word_splitter == "jieba":
        words = [jieba_words(text, casing.do_lower_case) for text in texts]
        counts = Counter(word for each in words for word in each)
        numbers = {word: number for number, word in enumerate(counts)}
        tokens = Ragged.of([[numbers[word] for word in each] for each in words])
        ids = np.array([vocabulary.ids.get(word, unknown_id) for word in numbers], np.int32)
        unknown = Counter({word: count for word, count in counts.items() if word not in vocabulary.ids})
        lengths = np.fromiter(map(len, numbers), np.int32)
        widths = lengths * (ids != unknown_id)
        unknown_characters = np.diff(np.append(0, np.cumsum((lengths - widths)[tokens.values]))[tokens.starts])
    else:
        lines = "".join(text.replace("\n", " ") + "\n" for text in texts).encode()
        encoded = encoder_for(vocabulary, *casing).encode_lines(lines)
        tokens, unknown, unknown_characters = encoded.ids, encoded.unknown_words, encoded.unknown_characters
        ids, widths = np.arange(vocabulary.vocab_size, dtype=np.int32), token_widths(vocabulary)
        numbers = vocabulary.ids
    characters = np.zeros((len(ids), settings.char_len or 0), np.int32)
    for token, number in numbers.items() if settings.char_len else ():
        spelling = [UNKNOWN] if token == UNKNOWN else (token.removeprefix(CONTINUATION) or token)[: settings.char_len]
        characters[number, : len(spelling)] = [vocabulary.ids.get(each, unknown_id) for each in spelling]
    return Tokens(tokens, ids, characters, widths, unknown_characters, unknown)


@functools.cache
def _simplifier() -> Any:
    return importlib.import_module("opencc").OpenCC("t2s")


@functools.cache
def _jieba() -> Any:
    jieba = importlib.import_module("jieba")
    jieba.setLogLevel(logging.WARNING)
    # By itself it would load whatever lies in the shared temporary folder as jieba.cache.
    splitter = jieba.Tokenizer()
    splitter.FREQ, splitter.total = splitter.gen_pfdict(splitter.get_dict_file())
    splitter.initialized = True
    return splitter
