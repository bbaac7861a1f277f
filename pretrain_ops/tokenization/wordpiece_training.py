"""Train a WordPiece vocabulary, the same one every time."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import tokenizers

from pretrain_ops.errors import InputError
from pretrain_ops.tokenization import wordpiece_text
from pretrain_ops.tokenization.wordpiece import LONGEST_WORD
from pretrain_ops.tokenization.wordpiece_vocabulary import CONTINUATION, UNKNOWN

logger = logging.getLogger(__name__)

SYMBOLS = ("[PAD]", UNKNOWN, "[CLS]", "[SEP]", "[MASK]")
_WORDS_AT_ONCE = 1000


def count_words(lines: Iterable[str], lower_case: bool, strip_accents: bool) -> Counter[str]:
    """Count the words as the encoder will look them up."""
    words: Counter[str] = Counter()
    for stretch in wordpiece_text.stretches("".join(f"{line}\n" for line in lines).encode()):
        normalised = wordpiece_text.text_of(wordpiece_text.normalise(stretch.words, lower_case, strip_accents))
        for spaced, count in zip(normalised.split("\n"), np.bincount(stretch.lines.values).tolist(), strict=False):
            for word in spaced.split():
                if len(word) <= LONGEST_WORD:
                    words[word] += count
    return words


def train_vocabulary(words: Counter[str], vocab_size: int, character_coverage: float) -> bytes:
    """Return a `vocab.txt`: the symbols, the characters, and then pieces in the order in which BPE merged them."""
    if not words:
        raise InputError(
            f"tokenizer.train: the text has no word of 1 to {LONGEST_WORD} characters, and WordPiece takes no others. "
            "Put blanks between its words."
        )
    alphabet = _commonest_characters(words, character_coverage)
    known = {word: count for word, count in words.items() if alphabet.issuperset(word)}
    inner = {character for word in known if len(word) > 1 for character in word}
    given = [*SYMBOLS, *sorted(alphabet), *(CONTINUATION + character for character in sorted(inner))]
    if len(given) > vocab_size:
        raise InputError(
            f"tokenizer.train.vocab_size is {vocab_size}, but the text's characters alone need {len(given)}. "
            "Raise it, or lower tokenizer.train.character_coverage."
        )
    os.environ["TOKENIZERS_PARALLELISM"] = "false"  # This process forks its workers afterwards.
    library = tokenizers.Tokenizer(tokenizers.models.WordPiece())
    library.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    # The library breaks ties by id, and would number the `##` characters in an order that differs from run to run.
    trainer = tokenizers.trainers.WordPieceTrainer(vocab_size=vocab_size, special_tokens=given, show_progress=False)
    library.train_from_iterator(_repeated(known), trainer)
    ids = library.get_vocab()
    if len(ids) < vocab_size:
        logger.warning("tokenizer.train.vocab_size is %d, but the text gives only %d pieces.", vocab_size, len(ids))
    return "".join(f"{entry}\n" for entry in sorted(ids, key=ids.__getitem__)).encode()


def _commonest_characters(words: Counter[str], coverage: float) -> set[str]:
    counts: Counter[str] = Counter()
    for word, count in words.items():
        for character in word:
            counts[character] += count
    alphabet, uncovered = set(), coverage * counts.total()
    for character, count in counts.most_common():
        if uncovered > 0:
            alphabet.add(character)
        uncovered -= count
    return alphabet


def _repeated(words: dict[str, int]) -> Iterator[str]:
    """The library takes text, and not counts."""
    for word, count in words.items():
        for done in range(0, count, _WORDS_AT_ONCE):
            yield f"{word} " * min(count - done, _WORDS_AT_ONCE)
