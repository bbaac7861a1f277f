"""What every kind of tokenizer offers."""

from __future__ import annotations

import functools
import json
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from pretrain_ops.batching import batched_by_size
from pretrain_ops.errors import InputError

if TYPE_CHECKING:
    from pretrain_ops.tokenization.ragged import Ragged

TokenizerKind = Literal["spiece.model", "vocab.txt", "tokenizer.json"]
"""Each goes by its usual file name."""

Utf8 = bytes | memoryview

BATCH_CHARACTERS = 1 << 15  # A library may need over 100 bytes for each.


class Loss(NamedTuple):
    """What a tokenizer does not keep of some text, white space and what it normalises away aside."""

    characters: int
    words: Counter[str]
    """The words that those characters are in, or a sample of them."""


class BulkEncoder(NamedTuple):
    """Gives what `Tokenizer.encode` does, for a great deal of UTF-8."""

    encode: Callable[[Sequence[Utf8]], Ragged]
    batch_bytes: int = 1 << 20
    """How much it is best given at once. By default, that is as much as stays in the processor's cache."""

    @classmethod
    def of_text(cls, encode: Callable[[Sequence[str]], Ragged]) -> BulkEncoder:
        return cls(lambda texts: encode([str(text, "utf-8") for text in texts]))


class Tokenizer(ABC):
    kind: ClassVar[TokenizerKind]

    content: bytes
    origin: str
    """Where it came from, for messages."""
    vocab_size: int
    """Every id is below this."""
    is_trained_here = False
    """Whether `tokenizer.train` made it, with the recipe's own settings."""
    unknown_id: int | None = None
    read_beside: Callable[[str], bytes | None] = staticmethod(lambda name: None)
    """Reads a file of the model that it belongs to. Only the tokenizer that the spec names has such files."""

    @abstractmethod
    def token_id(self, token: str) -> int | None: ...

    @abstractmethod
    def ids_by_token(self) -> dict[str, int]: ...

    @abstractmethod
    def encode(self, texts: Sequence[str]) -> Ragged:
        """Return each text's ids. No special token is added, and text that spells one stays text."""

    def file_beside(self, name: str) -> dict[str, Any]:
        """Return one of its model's JSON files, which is empty if there is none."""
        try:
            return {**json.loads(self.read_beside(name) or "{}")}
        except (ValueError, TypeError) as error:
            raise InputError(f"The {name} beside {self.origin} is not a JSON object. Correct or remove it.") from error

    @property
    def special_tokens(self) -> dict[str, int]:
        """The ids of the tokens that its file marks as special."""
        return {}

    @functools.cached_property
    def special_spellings(self) -> re.Pattern[str]:
        """This matches the longest special token at each place, as its one group."""
        return re.compile(f"({'|'.join(map(re.escape, sorted(self.special_tokens, key=len, reverse=True)))})")

    @property
    def framing(self) -> tuple[list[str], list[str]]:
        """The tokens that its file says to put before a text, and after it."""
        return [], []

    def own_token(self, role: str) -> str | None:
        """Return the token that its file names as `bos` or `eos`."""
        return None

    def with_controls(self, tokens: frozenset[str], parse: bool) -> Tokenizer:
        """Return a tokenizer to which these tokens are special too. With `parse`, text that spells one becomes it."""
        raise TypeError(f"a {self.kind} has no special tokens to set")

    @functools.cached_property
    def bulk_encoder(self) -> BulkEncoder:
        """Asking for it loads what it needs."""
        return BulkEncoder.of_text(self.encode_in_batches)

    def encode_in_batches(self, texts: Sequence[str]) -> Ragged:
        from pretrain_ops.tokenization.ragged import Ragged

        return Ragged.join([self.encode(batch) for batch in batched_by_size(texts, len, BATCH_CHARACTERS)])

    def normalised(self, text: str) -> str:
        """Return the text as the tokenizer's model gets it."""
        return text

    @property
    def keeps_all_text(self) -> bool:
        """Whether it follows from its vocabulary and rules that no character can be lost."""
        return False

    @property
    def loses_by_word(self) -> bool:
        """Whether a character's neighbours decide if it is lost, as they do in WordPiece."""
        return True

    def find_loss(self, texts: Sequence[str]) -> Loss:
        """Find the words that get the unknown token. `lost_text.count_text` is the way to ask for a whole corpus."""
        import numpy as np

        words = Counter(word for text in texts for word in text.split())
        ids, starts = self.encode_in_batches(list(words))
        unknown = np.diff(np.searchsorted(np.flatnonzero(ids == self.unknown_id), starts))
        lost = Counter({word: count for (word, count), found in zip(words.items(), unknown, strict=True) if found})
        return Loss(sum(len(word) * count for word, count in lost.items()), lost)

    @abstractmethod
    def spell(self, ids: Sequence[int]) -> str:
        """Show ids as text for people to read, with special tokens, and with the blank that a word starts with."""

    @abstractmethod
    def versions(self) -> dict[str, str]:
        """Return the versions of the libraries that decide its output. They are part of every key."""
