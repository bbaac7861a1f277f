"""A build's tokenizer as the files that `transformers.AutoTokenizer` loads, set to treat text as the recipe did."""

from __future__ import annotations

import codecs
import json
import logging
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from pretrain_ops.recipes import is_users_own
from pretrain_ops.recipes.tapas.vocabulary import EMPTY
from pretrain_ops.recipes.xlnet.settings import CLS, SEP, SYMBOLS, UNK
from pretrain_ops.store.manifest import TokenizerFile
from pretrain_ops.tokenization.base import Tokenizer
from pretrain_ops.tokenization.byte_bpe_training import framing_processor
from pretrain_ops.tokenization.wordpiece_vocabulary import WordPieceVocabulary

if TYPE_CHECKING:
    from pretrain_ops.tokenization.sentencepiece_model import SentencePieceModel

logger = logging.getLogger(__name__)

CONFIG = "tokenizer_config.json"
_ROLES = {"bos": "bos_token", "eos": "eos_token", "pad": "pad_token", "mask": "mask_token"}
_HAS_DROPOUT = re.compile(rb'"dropout"\s*:\s*[0-9]')
_XLNET_CONFIG = {
    **{f"{role}_token": f"<{role}>" for role in ("unk", "cls", "sep", "pad", "mask")},
    "padding_side": "left",
    "model_input_names": ["input_ids", "token_type_ids", "attention_mask"],
}


def tokenizer_file_names(stored: TokenizerFile, recipe_kind: str) -> list[str]:
    """List what `tokenizer_files` may give, without loading the tokenizer."""
    if recipe_kind == "xlnet":
        return ["spiece.model", "tokenizer.json", CONFIG]
    by_suffix = {"json": "tokenizer.json", "model": "tokenizer.model", "txt": "vocab.txt"}
    return [by_suffix[stored.name.rpartition(".")[2]], CONFIG]


def tokenizer_files(
    tokenizer: Tokenizer,
    recipe: Mapping[str, Any],
    special_ids: Mapping[str, int],
    positions: int | None,
    log_level: int = logging.WARNING,
) -> dict[str, bytes]:
    """What `transformers` cannot do as the recipe did is logged at `log_level`."""
    name, content, others = str(tokenizer.kind), tokenizer.content, {}
    config: dict[str, Any]
    match recipe["kind"]:
        case "xlnet":
            from pretrain_ops.tokenization.sentencepiece_model import SentencePieceModel

            assert isinstance(tokenizer, SentencePieceModel)
            # XLNetTokenizer strips accents whatever it is told.
            kind = "PreTrainedTokenizerFast" if recipe["keep_accents"] else "XLNetTokenizer"
            config = {"tokenizer_class": kind, "do_lower_case": recipe["uncased"], **_XLNET_CONFIG}
            if tokenizer.is_unigram_by_word:
                others["tokenizer.json"] = _xlnet_json(tokenizer, recipe["uncased"], recipe["keep_accents"])
            else:
                logger.log(log_level, "transformers has only a unigram tokenizer for XLNet. Use spiece.model directly.")
        case "tapas":
            config = {"tokenizer_class": "TapasTokenizer", "do_lower_case": recipe.get("do_lower_case") is not False}
            config["strip_accents"] = recipe.get("strip_accents")
            content = _as_lines(tokenizer, renamed={special_ids[EMPTY]: EMPTY})
        case "bert" | "labelled":
            config = {"tokenizer_class": "BertTokenizer", "do_lower_case": recipe["do_lower_case"]}
            config["strip_accents"] = recipe.get("strip_accents")
            if recipe.get("word_splitter") == "jieba" or recipe.get("to_simplified") or recipe.get("to_half_width"):
                logger.log(log_level, "transformers' tokenizer neither uses jieba nor converts text. Do that first.")
            content = _as_lines(tokenizer, renamed={})
        case _ if isinstance(tokenizer, WordPieceVocabulary):
            config = {"tokenizer_class": "BertTokenizer", "do_lower_case": tokenizer.is_cased is False}
            config["strip_accents"] = tokenizer.is_cased is False and not tokenizer.has_marks
            content = _as_lines(tokenizer, renamed={})
        case kind:
            config = {
                key: _spelling(special_ids[role], tokenizer) for role, key in _ROLES.items() if role in special_ids
            }
            # A prompt starts as the documents did. An encoder's input, whose rows have padding, also ends as they did.
            start, end = config.get("bos_token"), config["eos_token"] if "pad" in special_ids else None
            config = _other_roles(tokenizer, config) | config
            if name == "tokenizer.json":
                config["tokenizer_class"] = "PreTrainedTokenizerFast"
                keeps_frame = is_users_own(kind) or _has_frame(tokenizer, start, end)
                content = _as_json(tokenizer, None if keeps_frame else (start, end))
            else:
                pattern = "_".join(role for role, token in (("bos", start), ("eos", end)) if token) or "none"
                config |= {"tokenizer_class": "SentencePieceBackend", "special_tokens_pattern": pattern}
                name = "tokenizer.model"
    if positions:
        config["model_max_length"] = positions
    return {name: content, **others, CONFIG: json.dumps(config, indent=2).encode() + b"\n"}


def _other_roles(tokenizer: Tokenizer, named: Mapping[str, str]) -> dict[str, str]:
    """Name the special tokens that the recipe does not use, and that a later task may."""
    special = tokenizer.special_tokens
    roles = {
        f"{role}_token": token
        for role in ("unk", "pad", "mask")
        for token in (f"[{role.upper()}]", f"<{role}>")
        if token in special
    }
    if tokenizer.unknown_id is not None:
        roles["unk_token"] = _spelling(tokenizer.unknown_id, tokenizer)
    if "mask_token" in roles and "bos_token" in named:  # An encoder's classifier reads its start token.
        roles |= {"cls_token": named["bos_token"], "sep_token": named["eos_token"]}
    return roles


def _spelling(token_id: int, tokenizer: Tokenizer) -> str:
    """The whole vocabulary takes a while to list, and is seldom needed."""
    tokens = tokenizer.special_tokens if token_id in tokenizer.special_tokens.values() else tokenizer.ids_by_token()
    return next(token for token, index in tokens.items() if index == token_id)


def _has_frame(tokenizer: Tokenizer, start: str | None, end: str | None) -> bool:
    before, after = tokenizer.framing
    return before == [start] * bool(start) and (not end or after == [end])


def _as_json(tokenizer: Tokenizer, frame: tuple[str | None, str | None] | None) -> bytes:
    """Return the file without dropout, as we use it, and with another start and end token if `frame` names them."""
    import tokenizers

    content = tokenizer.content.removeprefix(codecs.BOM_UTF8)
    if not frame and not _HAS_DROPOUT.search(content):
        return content
    changed = tokenizers.Tokenizer.from_buffer(content)
    if getattr(changed.model, "dropout", None):
        changed.model.dropout = None
    if frame:
        changed.post_processor = framing_processor(changed, *frame)
    return str(changed.to_str()).encode()


def _as_lines(tokenizer: Tokenizer, renamed: Mapping[int, str]) -> bytes:
    """We read a vocab.txt without its byte-order mark, carriage returns and blanks. `transformers` would keep them."""
    lines = tokenizer.content.decode("utf-8-sig").removesuffix("\n").split("\n")
    return "".join(f"{renamed.get(index, line.strip())}\n" for index, line in enumerate(lines)).encode()


def _xlnet_json(model: SentencePieceModel, uncased: bool, keep_accents: bool) -> bytes:
    """`transformers` can convert spiece.model itself, but only with a newer protobuf than Beam allows."""
    import tokenizers
    from tokenizers import decoders, normalizers, pre_tokenizers, processors

    # The other pieces are put into the JSON afterwards, which saves building a trie that nothing would search.
    converted = tokenizers.Tokenizer(tokenizers.models.Unigram([(symbol, 0.0) for symbol in SYMBOLS], UNK))
    converted.normalizer = normalizers.Sequence(
        [
            *(normalizers.Replace(quotes, '"') for quotes in ("``", "''")),
            *([] if keep_accents else [normalizers.NFKD(), normalizers.StripAccents()]),
            *([normalizers.Lowercase()] if uncased else []),
            *([normalizers.Precompiled(model.character_map)] if model.character_map else []),
        ]
    )
    converted.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    converted.post_processor = processors.TemplateProcessing(
        single="$A:0 <sep>:0 <cls>:2",
        pair="$A:0 <sep>:0 $B:1 <sep>:1 <cls>:2",
        special_tokens=[("<sep>", SEP), ("<cls>", CLS)],
    )
    converted.decoder = decoders.Metaspace()
    converted.add_special_tokens(list(SYMBOLS))
    content = json.loads(converted.to_str())
    scores = model.processor.GetScore(list(range(model.vocab_size)))
    content["model"]["vocab"] = list(zip(model.pieces, scores, strict=True))
    return msgspec.json.encode(content)
