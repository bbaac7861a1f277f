"""A build's tokenizer as the files that `transformers.AutoTokenizer` loads, set to treat text as the recipe did."""

import json
import logging
from collections.abc import Mapping
from typing import Any

import tokenizers
from tokenizers import decoders, normalizers, pre_tokenizers, processors

from pretrain_ops.recipes.tapas.vocabulary import EMPTY
from pretrain_ops.recipes.xlnet.settings import CLS, SEP, SYMBOLS, UNK
from pretrain_ops.tokenization.base import Tokenizer
from pretrain_ops.tokenization.sentencepiece_model import SentencePieceModel

logger = logging.getLogger(__name__)

_XLNET_CONFIG = {
    **{f"{role}_token": f"<{role}>" for role in ("unk", "cls", "sep", "pad", "mask")},
    "padding_side": "left",
    "model_input_names": ["input_ids", "token_type_ids", "attention_mask"],
}


def tokenizer_files(
    tokenizer: Tokenizer, recipe: Mapping[str, Any], special_ids: Mapping[str, int], positions: int | None
) -> dict[str, bytes]:
    name, content, others = str(tokenizer.kind), tokenizer.content, {}
    config: dict[str, Any]
    match recipe["kind"]:
        case "xlnet":
            assert isinstance(tokenizer, SentencePieceModel)
            # XLNetTokenizer strips accents whatever it is told.
            kind = "PreTrainedTokenizerFast" if recipe["keep_accents"] else "XLNetTokenizer"
            config = {"tokenizer_class": kind, "do_lower_case": recipe["uncased"], **_XLNET_CONFIG}
            if tokenizer.is_unigram_by_word:
                others["tokenizer.json"] = _xlnet_json(tokenizer, recipe["uncased"], recipe["keep_accents"])
            else:
                logger.warning("transformers has only a unigram tokenizer for XLNet. Use spiece.model directly.")
        case "tapas":
            config = {"tokenizer_class": "TapasTokenizer", "do_lower_case": recipe.get("do_lower_case") is not False}
            config["strip_accents"] = recipe.get("strip_accents")
            content = _as_lines(tokenizer, renamed={special_ids[EMPTY]: EMPTY})
        case "packed":
            tokens = {index: token for token, index in tokenizer.ids_by_token().items()}
            config = {f"{role}_token": tokens[special_ids[role]] for role in ("bos", "eos") if role in special_ids}
            if name == "tokenizer.json":
                config["tokenizer_class"] = "PreTrainedTokenizerFast"
                content = _opening_with(config.get("bos_token"), tokenizer)
            else:
                pattern = "bos" if "bos" in special_ids else "none"
                config |= {"tokenizer_class": "SentencePieceBackend", "special_tokens_pattern": pattern}
                name = "tokenizer.model"
        case _:
            config = {"tokenizer_class": "BertTokenizer", "do_lower_case": recipe["do_lower_case"]}
            config["strip_accents"] = recipe.get("strip_accents")
            if recipe.get("word_splitter") == "jieba" or recipe.get("to_simplified") or recipe.get("to_half_width"):
                logger.warning("transformers' tokenizer neither uses jieba nor converts text. Do that before it.")
            content = _as_lines(tokenizer, renamed={})
    if positions:
        config["model_max_length"] = positions
    return {name: content, **others, "tokenizer_config.json": json.dumps(config, indent=2).encode() + b"\n"}


def _opening_with(start: str | None, tokenizer: Tokenizer) -> bytes:
    """A prompt must start as the documents did, whatever the tokenizer.json puts first."""
    before = [start] if start else []
    if tokenizer.framing[0] == before:
        return tokenizer.content
    changed = tokenizers.Tokenizer.from_str(tokenizer.content.decode("utf-8-sig"))
    changed.post_processor = processors.TemplateProcessing(
        single=["start"] * len(before) + ["$A"],
        special_tokens=[{"id": "start", "ids": [changed.token_to_id(each)], "tokens": [each]} for each in before],
    )
    return str(changed.to_str()).encode()


def _as_lines(tokenizer: Tokenizer, renamed: Mapping[int, str]) -> bytes:
    """We read a vocab.txt without its byte-order mark, carriage returns and blanks. `transformers` would keep them."""
    lines = tokenizer.content.decode("utf-8-sig").removesuffix("\n").split("\n")
    return "".join(f"{renamed.get(index, line.strip())}\n" for index, line in enumerate(lines)).encode()


def _xlnet_json(model: SentencePieceModel, uncased: bool, keep_accents: bool) -> bytes:
    """`transformers` can convert spiece.model itself, but only with a newer protobuf than Beam allows."""
    scores = map(model.processor.GetScore, range(model.vocab_size))
    converted = tokenizers.Tokenizer(tokenizers.models.Unigram(list(zip(model.pieces, scores, strict=True)), UNK))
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
    return str(converted.to_str()).encode()
