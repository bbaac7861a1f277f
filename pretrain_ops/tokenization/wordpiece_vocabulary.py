"""A WordPiece `vocab.txt`: an entry a line, whose number is its id."""

from __future__ import annotations

import functools
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pretrain_ops.errors import InputError
from pretrain_ops.progress import plural
from pretrain_ops.tokenization.base import Loss, Tokenizer

if TYPE_CHECKING:
    from pretrain_ops.tokenization.ragged import Ragged
    from pretrain_ops.tokenization.wordpiece import EncodedLines, WordPieceEncoder

CONTINUATION = "##"
UNKNOWN = "[UNK]"
_CHARACTERS_AS_PROOF, _SHARE_AS_PROOF = 5, 0.01


class WordPieceVocabulary(Tokenizer):
    kind = "vocab.txt"

    def __init__(self, content: bytes, origin: str) -> None:
        self.content, self.origin = content, origin
        self._lines = lines = _read_lines(content, origin)
        self.ids = {line.strip(): index for index, line in enumerate(lines)}
        """An entry that repeats has the id of its last line."""
        self.entries = list(self.ids)
        """The distinct entries, in the order of their first lines."""
        self.vocab_size = len(lines)
        self.unknown_id = self.ids.get(UNKNOWN)

    def token_id(self, token: str) -> int | None:
        return self.ids.get(token)

    def own_token(self, role: str) -> str | None:
        return "[SEP]" if role == "eos" and "[SEP]" in self.ids else None

    def ids_by_token(self) -> dict[str, int]:
        return self.ids

    def encode(self, texts: Sequence[str]) -> Ragged:
        return self._encode_lines(texts).ids

    def find_loss(self, texts: Sequence[str]) -> Loss:
        encoded = self._encode_lines(texts)
        return Loss(int(encoded.unknown_characters.sum()), encoded.unknown_words)

    def _encode_lines(self, texts: Sequence[str]) -> EncodedLines:
        """The pieces alone decide the casing, so that the same file always gives the same ids."""
        lines = "".join(text.replace("\n", " ") + "\n" for text in texts)
        lower_case = self.is_cased is False
        return encoder_for(self, lower_case, lower_case and not self.has_marks).encode_lines(lines.encode())

    def spell(self, ids: Sequence[int]) -> str:
        entries = (self._lines[each].strip() for each in ids)
        return "".join(
            entry.removeprefix(CONTINUATION) if entry[:2] == CONTINUATION else f" {entry}" for entry in entries
        )

    def versions(self) -> dict[str, str]:
        return {}

    def require(self, symbols: Sequence[str]) -> dict[str, int]:
        """Return the symbols' ids, or raise an `InputError` that names those that are missing."""
        if missing := [symbol for symbol in symbols if symbol not in self.ids]:
            raise InputError(
                f"{self.origin} has no {', '.join(missing)} in its {plural(self.vocab_size, 'line')}. A WordPiece "
                f"vocab.txt has one entry on each line and nothing else, and needs {', '.join(symbols)}. "
                "Add what is missing, or name another file in tokenizer.path."
            )
        return {symbol: self.ids[symbol] for symbol in symbols}

    @functools.cached_property
    def is_cased(self) -> bool | None:
        """Whether it was made from text with capitals. None if no entry is in a script that has case."""
        return self._was_made_with(self._capitalised, self._words_with_case) if self._words_with_case else None

    @property
    def needs_lower_case(self) -> bool:
        """Whether every word with a capital would be unknown, whatever a config says. bert-base-chinese is such."""
        return self.is_cased is False and not self._capitalised

    @functools.cached_property
    def has_marks(self) -> bool:
        """Whether it was made from text that kept its accents, vowel signs and Hangul syllables."""
        return self._was_made_with([entry for entry in self.entries if _without_accents(entry) != entry], self.entries)

    @functools.cached_property
    def _words_with_case(self) -> list[str]:
        return [entry for entry in self.entries if entry.lower() != entry.upper() and entry[0] not in "[<"]

    @functools.cached_property
    def _capitalised(self) -> list[str]:
        return [word for word in self._words_with_case if word != word.lower()]

    @staticmethod
    def _was_made_with(some: Sequence[str], among: Sequence[str]) -> bool:
        """Training gives each character an entry of its own. A few words that were added by hand prove nothing."""
        characters = sum(len(entry.removeprefix(CONTINUATION)) == 1 for entry in some)
        return characters >= _CHARACTERS_AS_PROOF or len(some) > _SHARE_AS_PROOF * len(among)


@functools.lru_cache(maxsize=2)
def encoder_for(vocabulary: WordPieceVocabulary, lower_case: bool, strip_accents: bool) -> WordPieceEncoder:
    from pretrain_ops.tokenization.wordpiece import WordPieceEncoder  # It imports NumPy.

    return WordPieceEncoder(vocabulary.ids, vocabulary.require([UNKNOWN])[UNKNOWN], lower_case, strip_accents)


def _without_accents(text: str) -> str:
    if text.isascii():
        return text
    return "".join(each for each in unicodedata.normalize("NFD", text) if unicodedata.category(each) != "Mn")


def _read_lines(content: bytes, origin: str) -> list[str]:
    """The file must be UTF-8, since trainers and other libraries are given it as it is."""
    if b"\r" in content.strip() and b"\n" not in content.strip():
        raise InputError(f"{origin} ends its lines with carriage returns alone. Convert it with `tr '\\r' '\\n'`.")
    try:
        text = content.decode().removeprefix("\ufeff").replace("\r", "")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{origin}, line {line}: byte 0x{content[error.start]:02X} is not valid UTF-8, so this is no WordPiece "
            "vocab.txt. Convert it, or name another file."
        ) from error
    return text.removesuffix("\n").split("\n") if text else []
