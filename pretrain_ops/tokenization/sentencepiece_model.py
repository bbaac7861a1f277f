"""A SentencePiece model, and the facts about it that the library does not tell."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import sentencepiece

from pretrain_ops.errors import InputError
from pretrain_ops.tokenization.base import BulkEncoder, Tokenizer
from pretrain_ops.tokenization.sentencepiece_file import UNIGRAM, WHOLE_WORDS, WORD_START, PieceType, model_message

if TYPE_CHECKING:
    from pretrain_ops.tokenization.ragged import Ragged

_STOCK_RULES = (b"nmt_nfkc", b"nfkc", b"nmt_nfkc_cf", b"nfkc_cf", b"identity")


# A build opens its model twice, as the user's file and as the stored copy, and these take 50 ms each time.
@functools.lru_cache(maxsize=2)
def _processor_of(content: bytes) -> sentencepiece.SentencePieceProcessor:
    processor = sentencepiece.SentencePieceProcessor()
    processor.LoadFromSerializedProto(content)
    return processor


@functools.lru_cache(maxsize=2)
def _pieces_of(processor: sentencepiece.SentencePieceProcessor) -> list[str]:
    return list(processor.IdToPiece(list(range(processor.GetPieceSize()))))


class SentencePieceModel(Tokenizer):
    kind = "spiece.model"

    def __init__(self, content: bytes, origin: str) -> None:
        self.content, self.origin = content, origin
        try:
            self.processor = _processor_of(content)
        except (RuntimeError, ValueError, OSError) as error:
            raise InputError(
                f"{origin} is not a SentencePiece model. Give the binary `.model` file, not a `.vocab` or "
                "`vocab.txt`; or have one trained with `tokenizer: {train: {vocab_size: 32000}}`."
            ) from error
        self.vocab_size = self.processor.GetPieceSize()
        self.unknown_id = self.processor.unk_id()

    @functools.cached_property
    def special_tokens(self) -> dict[str, int]:
        special = {PieceType.UNKNOWN, PieceType.CONTROL}
        return {self.pieces[index]: index for index, kind in enumerate(self.piece_types) if kind in special}

    def own_token(self, role: str) -> str | None:
        index = self.processor.bos_id() if role == "bos" else self.processor.eos_id()
        return self.processor.IdToPiece(index) if index >= 0 else None

    def with_controls(self, tokens: frozenset[str], parse: bool) -> SentencePieceModel:
        unmarked = {self.token_id(token) for token in tokens - self.special_tokens.keys()}
        if not unmarked and not parse:
            return self
        marked = model_message().FromString(self.content)
        for index, piece in enumerate(marked.pieces):
            if index in unmarked:
                piece.type = PieceType.CONTROL  # Text never gives a control piece.
        return (_ParsingModel if parse else SentencePieceModel)(marked.SerializeToString(), self.origin)

    def token_id(self, token: str) -> int | None:
        found: int = self.processor.PieceToId(token)
        return found if self.processor.IdToPiece(found) == token else None

    def ids_by_token(self) -> dict[str, int]:
        return {piece: index for index, piece in enumerate(self.pieces)}

    def encode(self, texts: Sequence[str]) -> Ragged:
        import numpy as np

        from pretrain_ops.tokenization.ragged import Ragged

        arrays = self.processor.EncodeAsNumpy(list(texts), num_threads=1) if len(texts) else []
        return Ragged(np.concatenate([np.empty(0, np.int32), *arrays]), np.cumsum([0, *map(len, arrays)]))

    @functools.cached_property
    def bulk_encoder(self) -> BulkEncoder:
        from pretrain_ops.tokenization.unigram_documents import DocumentEncoder

        if not self.encodes_documents_by_word:
            return BulkEncoder.of_text(self.encode_in_batches)
        encoder = DocumentEncoder(self.processor, self.pieces, self.piece_types, self.encode_in_batches)
        # The more text at once, the fewer words are new.
        return BulkEncoder.of_text(encoder.encode)._replace(batch_bytes=1 << 24)

    def normalised(self, text: str) -> str:
        return str(self.processor.Normalize(text))

    @property
    def loses_by_word(self) -> bool:
        return bool(self._message.trainer_spec.model_type == WHOLE_WORDS)

    def spell(self, ids: Sequence[int]) -> str:
        pieces = zip(ids, self.processor.IdToPiece(list(ids)), strict=True)
        parts = (bytes.fromhex(piece[3:5]) if self.processor.IsByte(each) else piece.encode() for each, piece in pieces)
        return b"".join(parts).decode(errors="replace").replace(WORD_START, " ")

    def versions(self) -> dict[str, str]:
        return {"sentencepiece": sentencepiece.__version__}

    @functools.cached_property
    def pieces(self) -> list[str]:
        return _pieces_of(self.processor)

    @functools.cached_property
    def piece_types(self) -> list[int]:
        return [piece.type for piece in self._message.pieces]

    @functools.cached_property
    def is_unigram_by_word(self) -> bool:
        """Say whether it is a unigram model for which a line's pieces are its words' pieces, joined."""
        trainer, normalizer = self._message.trainer_spec, self._message.normalizer_spec
        return (
            trainer.model_type == UNIGRAM
            and not trainer.treat_whitespace_as_suffix
            and normalizer.name in _STOCK_RULES
            and all((normalizer.add_dummy_prefix, normalizer.remove_extra_whitespaces, normalizer.escape_whitespaces))
            and not any(WORD_START in piece[1:] or " " in piece for piece in self.pieces)
        )

    @property
    def encodes_documents_by_word(self) -> bool:
        """Say whether it also treats a line end as a blank, and does not spell an unknown character in bytes."""
        return (
            self.is_unigram_by_word
            and self.processor.Normalize("a\nb") == self.processor.Normalize("a b")
            and not any("\n" in piece for piece in self.pieces)
            and PieceType.BYTE not in self.piece_types
            and PieceType.NORMAL in self.piece_types
        )

    @functools.cached_property
    def character_map(self) -> bytes:
        """Return the model's compiled normalisation rules."""
        return bytes(self._message.normalizer_spec.precompiled_charsmap)

    @functools.cached_property
    def _message(self) -> Any:
        return model_message().FromString(self.content)

    def is_cased(self) -> bool | None:
        """Return None if its scripts have no case, or if it lower-cases text by itself."""
        return self._is_cased

    @functools.cached_property
    def _is_cased(self) -> bool | None:
        words = [piece for piece in self.pieces if piece.lower() != piece.upper() and not piece.startswith("<")]
        if len(words) < 20 or self.processor.Normalize("A") == self.processor.Normalize("a"):
            return None
        return sum(word != word.lower() for word in words) > len(words) / 100


class _ParsingModel(SentencePieceModel):
    """Gives a special token where the text spells one, which the library never does."""

    def encode(self, texts: Sequence[str]) -> Ragged:
        from pretrain_ops.tokenization.ragged import Ragged

        encoded: list[list[int]] = [[] for _ in texts]
        for ids, text in zip(encoded, texts, strict=True):
            for index, part in enumerate(self.special_spellings.split(text)):
                ids += [self.special_tokens[part]] if index % 2 else self.processor.Encode(part)
        return Ragged.of(encoded)

    @property
    def encodes_documents_by_word(self) -> bool:
        return False
