"""What the steps hand to a recipe that takes no tokenizer, so that none of them needs a case for it."""

from collections.abc import Sequence
from typing import NoReturn

from pretrain_ops.tokenization.base import Tokenizer


class NoTokenizer(Tokenizer):
    content, origin, vocab_size = b"", "no tokenizer", 0

    def token_id(self, token: str) -> None:
        return None

    def ids_by_token(self) -> dict[str, int]:
        return {}

    def encode(self, texts: Sequence[str]) -> NoReturn:
        raise TypeError("a recipe without `tokenizer_kinds` cannot encode text")

    def spell(self, ids: Sequence[int]) -> NoReturn:
        raise TypeError("a recipe without `tokenizer_kinds` cannot spell ids")

    def versions(self) -> dict[str, str]:
        return {}
