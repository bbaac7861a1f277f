"""Loading a tokenizer of the right kind from a file, a model hub or the store."""

import functools
import pkgutil
import re
from collections.abc import Sequence

from pretrain_ops.errors import InputError
from pretrain_ops.settings import HUB_PREFIX
from pretrain_ops.storage import files, store_for
from pretrain_ops.store.keys import key_of_bytes
from pretrain_ops.tokenization.absent import NoTokenizer
from pretrain_ops.tokenization.base import Tokenizer, TokenizerKind

_CLASSES: dict[TokenizerKind, str] = {
    "spiece.model": "pretrain_ops.tokenization.sentencepiece_model:SentencePieceModel",
    "vocab.txt": "pretrain_ops.tokenization.wordpiece_vocabulary:WordPieceVocabulary",
    "tokenizer.json": "pretrain_ops.tokenization.tokenizer_json:TokenizerJson",
}
_FILE_NAMES: dict[TokenizerKind, tuple[str, ...]] = {
    "spiece.model": ("spiece.model", "tokenizer.model"),
    "vocab.txt": ("vocab.txt",),
    "tokenizer.json": ("tokenizer.json",),
}
_DESCRIPTIONS: dict[TokenizerKind, str] = {
    "spiece.model": "a SentencePiece model",
    "vocab.txt": "a WordPiece vocab.txt",
    "tokenizer.json": "a tokenizer.json",
}
_PIECE_WITH_SCORE = re.compile(rb"(?:[^\t\n]+\t-?[0-9][0-9.e+-]*\r?\n){2}")


def open_tokenizer(content: bytes, origin: str, kinds: Sequence[TokenizerKind] = tuple(_CLASSES)) -> Tokenizer:
    """The kind is told by the content, and must be one of `kinds`."""
    wanted = " or ".join(_DESCRIPTIONS[kind] for kind in kinds)
    fix = "Name the right file in tokenizer.path, or train one with `tokenizer: {train: {vocab_size: 32000}}`."
    if _PIECE_WITH_SCORE.match(content):
        raise InputError(f"{origin} is SentencePiece's `.vocab` listing, not {wanted}. {fix}")
    kind = _kind_of(content)
    if kind not in kinds:
        seems = "" if kind == "vocab.txt" else f": it looks like {_DESCRIPTIONS[kind]}"
        raise InputError(f"{origin} is not {wanted}{seems}. {fix}")
    tokenizer: Tokenizer = pkgutil.resolve_name(_CLASSES[kind])(content, origin)
    return tokenizer


def _kind_of(content: bytes) -> TokenizerKind:
    if re.match(rb'(?:\xef\xbb\xbf)?\s*\{\s*"[^"\n]+"\s*:', content):
        return "tokenizer.json"
    # A model starts with its first piece: a field 1 whose own field 1 is the text and whose field 2 is the score.
    return "spiece.model" if re.match(rb"(?s)\n.\n.{2,130}?\x15", content) else "vocab.txt"


def load_given(place: str, kinds: Sequence[TokenizerKind]) -> Tokenizer:
    """`place` is a file, a folder that `transformers` saved, or `hf:NAME`."""
    if place.startswith(HUB_PREFIX) or store_for(place).is_folder(place):
        names, home = [name for kind in kinds for name in _FILE_NAMES[kind]], place
    elif files.exists(place):
        names, home = [files.base_name(place)], files.parent(place)
    else:
        raise InputError(
            f"tokenizer.path: {place} is not a file. Correct it (relative paths start at the spec's folder), "
            "name a published one as `hf:NAME`, or have one trained with `tokenizer: {train: {vocab_size: 32000}}`."
        )
    for name in names:
        if (content := _read(home, name)) is not None:
            tokenizer = open_tokenizer(content, files.join(home, name), kinds)
            tokenizer.read_beside = functools.cache(functools.partial(_read, home))
            return tokenizer
    raise InputError(f"tokenizer.path: {place} has no {' or '.join(names)}, which this recipe needs. Name another.")


def _read(home: str, name: str) -> bytes | None:
    if home.startswith(HUB_PREFIX):
        from pretrain_ops.tokenization.hub import download

        return download(home.removeprefix(HUB_PREFIX), name)
    location = files.join(home, name)
    return files.read_bytes(location) if files.exists(location) else None


@functools.lru_cache(maxsize=2)
def load_stored(location: str, key: str) -> Tokenizer:
    if not key:
        return NoTokenizer()
    content = files.read_bytes(location) if files.exists(location) else b""
    if key_of_bytes(content) != key:
        raise InputError(f"{location} is missing or damaged. Build again, from prepare_tokenizer on.")
    return open_tokenizer(content, location)
