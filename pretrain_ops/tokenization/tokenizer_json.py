"""A `tokenizer.json` of the Hugging Face `tokenizers` library."""

from __future__ import annotations

import functools
import json
import os
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import tokenizers

from pretrain_ops.errors import InputError
from pretrain_ops.tokenization import unmatchable
from pretrain_ops.tokenization.base import BulkEncoder, Loss, Tokenizer
from pretrain_ops.tokenization.sentencepiece_file import WORD_START
from pretrain_ops.tokenization.split_patterns import SplitPattern, split_pattern

if TYPE_CHECKING:
    from pretrain_ops.tokenization.new_words import NewWordEncoder
    from pretrain_ops.tokenization.ragged import Ragged


def _load(content: bytes) -> tuple[tokenizers.Tokenizer, int]:
    """Return the library's tokenizer, and a number above all its ids."""
    library = tokenizers.Tokenizer.from_str(content.decode("utf-8-sig"))
    # The file may ask for these, and each would lose tokens or make them differ from run to run.
    library.no_truncation()
    library.no_padding()
    if getattr(library.model, "dropout", None):
        library.model.dropout = None
    # Where ids have no gaps, as is usual, this saves a copy of the vocabulary.
    own = library.get_vocab_size(with_added_tokens=False)
    has_gaps = None in map(library.model.id_to_token, range(own))
    ids = library.get_vocab().values() if has_gaps else [own - 1, *library.get_added_tokens_decoder()]
    return library, max(0, *ids) + 1


_load_shared = functools.lru_cache(maxsize=2)(_load)


class TokenizerJson(Tokenizer):
    kind = "tokenizer.json"

    def __init__(
        self, content: bytes, origin: str, controls: frozenset[str] = frozenset(), parse: bool = False
    ) -> None:
        os.environ["TOKENIZERS_PARALLELISM"] = "false"  # There is a worker for each core already.
        self.content, self.origin, self._controls, self._parse = content, origin, controls, parse
        try:
            # Only parsing changes the library's object, so a build otherwise loads it once.
            self._library, self.vocab_size = _load(content) if parse else _load_shared(content)
        except Exception as error:  # The library raises nothing more specific.
            raise InputError(
                f"{origin} is not a tokenizer.json ({error}). Give the file of that name, not vocab.json or a config."
            ) from error
        model = self._library.model
        if isinstance(model, tokenizers.models.Unigram):
            self.unknown_id = json.loads(content)["model"].get("unk_id")
        elif unknown := getattr(model, "unk_token", None):
            self.unknown_id = self.token_id(unknown)
        if parse:
            self._library.add_special_tokens([each for each in self.special_tokens if each not in self._added_tokens])
        self._library.encode_special_tokens = not parse

    @functools.cached_property
    def special_tokens(self) -> dict[str, int]:
        marked = [token for token, each in self._added_tokens.items() if each.special]
        tokens = [*marked, *sorted(self._controls), *self.framing[0], *self.framing[1]]
        return {token: index for token in tokens if (index := self.token_id(token)) is not None}

    @functools.cached_property
    def framing(self) -> tuple[list[str], list[str]]:
        text = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0}, "a")).encode("a")
        framed = self._library.post_process(text)
        place = framed.special_tokens_mask.index(0)
        tokens = [self._library.id_to_token(index) or "" for index in framed.ids]
        return tokens[:place], tokens[place + 1 :]

    def with_controls(self, tokens: frozenset[str], parse: bool) -> TokenizerJson:
        if not parse and tokens <= self.special_tokens.keys():
            return self
        return TokenizerJson(self.content, self.origin, tokens, parse)

    @functools.cached_property
    def _encoder(self) -> tokenizers.Tokenizer:
        """A model may have special tokens among its own pieces, as XLM-R's has, and then finds them in any text."""
        if self._parse or not any(map(self._may_come_from_text, self.special_tokens)):
            return self._library
        return tokenizers.Tokenizer.from_str(unmatchable.renamed(self._library.to_str(), self.special_tokens.keys()))

    def _may_come_from_text(self, token: str) -> bool:
        model = self._library.model
        if token in self._added_tokens and not self._added_tokens[token].special:
            return True
        if model.token_to_id(token) is None:
            return False
        return not isinstance(model, tokenizers.models.BPE) or token in (each.value for each in model.tokenize(token))

    @functools.cached_property
    def _added_tokens(self) -> dict[str, tokenizers.AddedToken]:
        return {each.content: each for each in self._library.get_added_tokens_decoder().values()}

    def token_id(self, token: str) -> int | None:
        found: int | None = self._library.token_to_id(token)
        return found

    def ids_by_token(self) -> dict[str, int]:
        return dict(self._library.get_vocab())

    def encode(self, texts: Sequence[str]) -> Ragged:
        from pretrain_ops.tokenization.ragged import Ragged

        try:
            encodings = self._encoder.encode_batch_fast(list(texts), add_special_tokens=False)
        except Exception as error:  # The library raises nothing more specific.
            if self.unknown_id is not None:
                raise
            raise InputError(
                f"The corpus has text that {self.origin} does not know, and that has no unknown token ({error}). "
                "Use a tokenizer that was made for this text."
            ) from error
        return Ragged.of([each.ids for each in encodings])

    @functools.cached_property
    def bulk_encoder(self) -> BulkEncoder:
        from pretrain_ops.tokenization.cuts import cuts_of
        from pretrain_ops.tokenization.word_cache import WordCache, each_by

        if not (cuts := cuts_of(self._rules)):
            return BulkEncoder.of_text(self.encode_in_batches)
        own = self._own_model()
        return BulkEncoder(WordCache(cuts, own.encode if own else each_by(self.encode_in_batches)).encode)

    def _own_model(self) -> NewWordEncoder | None:
        """Return our kernels' version of the model, if they have one. The tokenizer must be one that has `Cuts`."""
        from pretrain_ops.tokenization.new_words import Library

        added = [each["content"] for each in self._rules["added_tokens"] if self._parse or not each["special"]]
        library = Library(self.encode_in_batches, self.normalised, added)
        if self._byte_level_pattern:
            from pretrain_ops.tokenization.byte_level import ByteLevelBpe, read_model

            model = read_model(self.content if self._encoder is self._library else self._encoder.to_str().encode())
            # The library takes one merge for another if their tokens share an id.
            is_sound = len(set(model.vocab.values())) == len(model.vocab)
            return ByteLevelBpe(model, self._byte_level_pattern, library) if is_sound else None
        if isinstance(self._library.model, tokenizers.models.Unigram) and not split_pattern(self._rules):
            from pretrain_ops.tokenization.metaspace_unigram import MetaspaceUnigram

            return MetaspaceUnigram(self._encoder.to_str(), library)
        return None

    @functools.cached_property
    def _rules(self) -> dict[str, Any]:
        """The parts of the file that act before the model, as the library writes them."""
        without_model = tokenizers.Tokenizer(tokenizers.models.BPE())
        without_model.normalizer, without_model.pre_tokenizer = self._encoder.normalizer, self._encoder.pre_tokenizer
        fields = "content", "single_word", "lstrip", "rstrip", "normalized", "special"
        tokens = self._encoder.get_added_tokens_decoder().values()
        added = [{field: getattr(each, field) for field in fields} for each in tokens]
        return {**json.loads(without_model.to_str()), "added_tokens": added}

    @functools.cached_property
    def _byte_level_pattern(self) -> SplitPattern | None:
        is_plain_bpe = isinstance(self._library.model, tokenizers.models.BPE) and not any(self._affixes)
        return split_pattern(self._rules) if is_plain_bpe else None

    @functools.cached_property
    def keeps_all_text(self) -> bool:
        byte_ids = map(self._encoder.model.token_to_id, tokenizers.pre_tokenizers.ByteLevel.alphabet())
        return self._byte_level_pattern is not None and {None, self.unknown_id}.isdisjoint(byte_ids)

    def normalised(self, text: str) -> str:
        return str(self._library.normalizer.normalize_str(text)) if self._library.normalizer else text

    @property
    def loses_by_word(self) -> bool:
        return isinstance(self._library.model, tokenizers.models.WordLevel) or any(self._affixes)

    @functools.cached_property
    def _affixes(self) -> tuple[str, str]:
        """The marks of a token that continues a word, and of one that ends it."""
        model = self._library.model
        return getattr(model, "continuing_subword_prefix", "") or "", getattr(model, "end_of_word_suffix", "") or ""

    def find_loss(self, texts: Sequence[str]) -> Loss:
        cutter, words, discarded = self._library.pre_tokenizer, Counter[tuple[str, str]](), 0
        for text in map(self.normalised, texts):
            parts = cutter.pre_tokenize_str(text) if cutter else [(text, (0, len(text)))]
            words.update((text[start:end], part) for part, (start, end) in parts)
            discarded += _visible_length(text)
        characters, lost_words = 0, Counter[str]()
        for (word, part), count in words.items():
            discarded -= count * _visible_length(word)
            if lost := min(self._unspelled(part), _visible_length(word)):
                characters += count * lost
                lost_words[word.strip()] += count
        return Loss(characters + max(discarded, 0), lost_words)

    def _unspelled(self, part: str) -> int:
        """Count the symbols of a pre-tokenized word that no known token spells."""
        prefix, suffix = self._affixes
        known = (token.value for token in self._encoder.model.tokenize(part) if token.id != self.unknown_id)
        spelled = "".join(token.removeprefix(prefix).removesuffix(suffix) for token in known)
        return max(_visible_length(part) - _visible_length(spelled), 0)

    def spell(self, ids: Sequence[int]) -> str:
        # Decoders drop the blank before a text's first word, so another word goes first.
        lead = self._library.encode("a", add_special_tokens=False).ids
        before, whole = (self._library.decode(each, skip_special_tokens=False) for each in (lead, [*lead, *ids]))
        return str(whole.removeprefix(before))

    def versions(self) -> dict[str, str]:
        return {"tokenizers": tokenizers.__version__}


def _visible_length(text: str) -> int:
    return len("".join(text.replace(WORD_START, " ").split()))
