"""Byte-level BPE in kernels, for the words that a `WordCache` has not met.

The library says which characters are letters, digits and blanks, since its Unicode version is not Python's. It also
encodes every word that is out of the ordinary: one with an added token, say, or one that its normaliser would change.
"""

import codecs
import operator
import sys
import unicodedata
from itertools import chain
from typing import cast

import msgspec
import numpy as np
from tokenizers import Regex, normalizers, pre_tokenizers

from pretrain_ops.kernels import Buffer, Bytes, Flags, Int32s, Int64s, helper, inline, kernel
from pretrain_ops.tokenization.kernel_tables import ABSENT, LONGEST_PIECE, TokenTable, find_token, table_of, value_of
from pretrain_ops.tokenization.new_words import Library, NewWordEncoder
from pretrain_ops.tokenization.ragged import Ragged
from pretrain_ops.tokenization.split_patterns import SplitPattern
from pretrain_ops.tokenization.word_cache import WORD_END

_UNTRIED, _LETTER, _DIGIT, _BLANK, _MARK, _FOR_LIBRARY, _END = range(7)
_SPACE, _APOSTROPHE, _NEWLINE, _RETURN = b" '\n\r"
_S, _T, _M, _D, _R, _V, _L, _E = b"stmdrvle"
_WORD_END_AS_TEXT = bytes([WORD_END]).decode(errors="surrogateescape")

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_OTHERS = sorted(set(range(256)).difference(_PRINTABLE))
BYTE_SYMBOLS = "".join(chr(byte if byte in _PRINTABLE else 256 + _OTHERS.index(byte)) for byte in range(256))
"""The character that stands for each byte in a vocabulary."""


class BpeModel(msgspec.Struct):
    vocab: dict[str, int]
    merges: list[str | tuple[str, str]]
    ignore_merges: bool | None = False
    """Whether a piece that is a token is that token, whatever the merges would make of it."""

    def merged_parts(self) -> list[str]:
        """Return the left and the right token of each merge in turn."""
        if self.merges and isinstance(self.merges[0], str):  # Older files have a space between them.
            lines = [line for line in cast("list[str]", self.merges) if not line.startswith("#version")]
            return " ".join(lines).split(" ") if lines else []
        return list(chain.from_iterable(self.merges))


class _File(msgspec.Struct):
    model: BpeModel


def read_model(content: bytes) -> BpeModel:
    """`content` is a `tokenizer.json` that the library has accepted."""
    return msgspec.json.decode(content.removeprefix(codecs.BOM_UTF8), type=_File).model


class ByteLevelBpe(NewWordEncoder):
    def __init__(self, model: BpeModel, pattern: SplitPattern, library: Library) -> None:
        super().__init__(library)
        self._pattern, vocabulary = pattern, model.vocab
        self._byte_ids = np.array([vocabulary.get(symbol, -1) for symbol in BYTE_SYMBOLS], np.int32)
        self._kinds = np.full(sys.maxunicode + 1, _UNTRIED, np.uint8)
        self._classify([chr(code) for code in range(128)])

        parts = model.merged_parts()
        pairs = np.fromiter(map(vocabulary.__getitem__, parts), np.int64)
        merged = np.fromiter(map(vocabulary.__getitem__, map(operator.add, parts[::2], parts[1::2])), np.int64)
        self._merges = table_of(pairs[::2] << 32 | pairs[1::2], np.arange(len(merged)) << 32 | merged)
        whole = vocabulary if model.ignore_merges else {}
        self._token_ids = np.fromiter(whole.values(), np.int32)
        codes = np.frombuffer("".join(whole).encode("utf-32-le"), np.uint32)
        byte_of = np.full(codes.max(initial=511) + 1, WORD_END, np.uint8)
        byte_of[list(map(ord, BYTE_SYMBOLS))] = range(256)
        self._tokens = TokenTable.of(byte_of[codes], list(map(len, whole)))

    def _encode_ordinary(self, words: bytes, starts: Int64s, for_library: Flags) -> Ragged:
        for_library |= self._unusual(words, starts)
        ids, id_starts = np.empty(len(words), np.int32), np.zeros(len(starts), np.int64)
        rules = *self._pattern[:2], self._kinds, self._byte_ids, self._merges, *self._tokens, self._token_ids
        candidates = np.empty(LONGEST_PIECE, np.int64)
        _encode(np.frombuffer(words, np.uint8), starts, *rules, candidates, for_library, ids, id_starts)
        return Ragged(ids[: id_starts[-1]], id_starts)

    def _unusual(self, words: bytes, starts: Int64s) -> Flags:
        """Flag the words that the library would change before it splits them, and classify any new characters."""
        codes = np.frombuffer(words, np.uint8)
        flags: Flags = (codes[starts[:-1]] != _SPACE) & self._pattern.adds_space
        wide = np.frombuffer(codes[(codes >= 0x80) & (codes != WORD_END)].tobytes().decode().encode("utf-32-le"), "<u4")
        if untried := set(wide[self._kinds[wide] == _UNTRIED].tolist()):
            self._classify(list(map(chr, untried)))
        # Text that Python knows and finds to be in NFC is so for every version of Unicode.
        text = words.decode(errors="surrogateescape") if self._pattern.composes else ""
        if not unicodedata.is_normalized("NFC", text):
            flags |= [not unicodedata.is_normalized("NFC", word) for word in text.split(_WORD_END_AS_TEXT)[:-1]]
        return flags

    def _classify(self, characters: list[str]) -> None:
        text = "".join(characters)
        letters, digits, blanks, folded = (
            set(text).difference(normalizers.Replace(Regex(pattern), "").normalize_str(text))
            for pattern in (r"\p{L}", r"\p{N}", r"\s", r"(?![\x00-\x7f])(?i:s|t|r|e|v|m|l|d)")
        )
        # This pre-tokenizer has a Unicode version of its own.
        pieces = pre_tokenizers.Digits(individual_digits=True).pre_tokenize_str(f"a{'a'.join(characters)}a")
        disputed = digits.symmetric_difference(piece for piece, _ in pieces if "a" not in piece)
        for each in characters:
            kind = _LETTER if each in letters else _DIGIT if each in digits else _BLANK if each in blanks else _MARK
            is_unknown = self._pattern.composes and unicodedata.category(each) == "Cn"
            lacks_token = any(self._byte_ids[byte] < 0 for byte in each.encode())
            is_unusual = is_unknown or lacks_token or each in folded or each in disputed
            self._kinds[ord(each)] = _FOR_LIBRARY if is_unusual else kind


@inline
def _merge_of(left: int, right: int, merges: Int64s) -> int:
    """Return the rank of two tokens' merge in the high half, and its id in the low."""
    return value_of(left * (1 << 32) | right, merges)


@helper
def _merge(ids: Int32s, count: int, merges: Int64s, candidates: Int64s) -> int:
    """Merge the pair of the lowest rank, the leftmost first, until none is left. Return how many ids remain."""
    for at in range(count - 1):
        candidates[at] = _merge_of(ids[at], ids[at + 1], merges)
    while count > 1:
        best, place = ABSENT, 0
        for at in range(count - 1):
            if candidates[at] < best:
                best, place = candidates[at], at
        if best == ABSENT:
            break
        ids[place], count = best & 0xFFFFFFFF, count - 1
        for at in range(place + 1, count):
            ids[np.uint64(at)], candidates[np.uint64(at)] = ids[np.uint64(at + 1)], candidates[np.uint64(at + 1)]
        for at in range(max(place - 1, 0), min(place + 1, count - 1)):
            candidates[at] = _merge_of(ids[at], ids[at + 1], merges)
    return count


@helper
def _character(text: Bytes, at: int, kinds: Buffer) -> tuple[int, int]:
    """Return the kind of the character at `at`, and where it ends."""
    first = text[at]
    if first < 0x80:
        return int(kinds[first]), at + 1
    if first == WORD_END:
        return _END, at
    size = 2 if first < 0xE0 else 3 if first < 0xF0 else 4
    code = first & 0x7F >> size
    for following in range(at + 1, at + size):
        code = code << 6 | text[following] & 0x3F
    return int(kinds[code]), at + size


@helper
def _run_end(text: Bytes, at: int, kind: int, most: int, kinds: Buffer) -> int:
    """Pass the characters of a kind: `most` of them, or all if that is 0."""
    while True:
        found, end = _character(text, at, kinds)
        if found != kind:
            return at
        at, most = end, most - 1
        if most == 0:
            return at


@helper
def _piece_end(text: Bytes, at: int, like_llama: bool, most_digits: int, kinds: Buffer) -> int:
    """Return where the pattern's match at `at` ends, or -1 at a character that is for the library."""
    first, (kind, second) = text[at], _character(text, at, kinds)
    if kind == _FOR_LIBRARY:
        return -1
    next_kind = _character(text, second, kinds)[0]
    if first == _APOSTROPHE and next_kind == _LETTER:
        to_lower = 0x20 if like_llama else 0
        one, two = text[at + 1] | to_lower, text[at + 2] | to_lower
        if one in (_S, _T, _M, _D):
            return at + 2
        if (one in (_R, _V) and two == _E) or one == two == _L:
            return at + 3
    if like_llama:
        is_led = first == _SPACE and next_kind == _MARK
        is_led |= next_kind == _LETTER and kind != _DIGIT and first not in (_NEWLINE, _RETURN)
    else:
        is_led = first == _SPACE and (next_kind in (_LETTER, _MARK) or (next_kind == _DIGIT and not most_digits))
    if is_led:
        at, kind = second, next_kind
    end = _run_end(text, at, kind, most_digits if kind == _DIGIT else 0, kinds)
    if kind == _MARK and like_llama:
        while text[end] in (_NEWLINE, _RETURN):
            end += 1
    if kind != _BLANK:
        return end
    if like_llama:
        for last in range(end - 1, at - 1, -1):
            if text[last] in (_NEWLINE, _RETURN):
                return last + 1
    after = _character(text, end, kinds)[0]
    if end == second or after == _END or (after == _DIGIT and most_digits and not like_llama):
        return end
    end -= 1  # The last blank is left for what follows.
    while text[end] & 0xC0 == 0x80:
        end -= 1
    return end


@kernel
def _encode(
    text: Bytes,
    starts: Int64s,
    like_llama: bool,
    most_digits: int,
    kinds: Buffer,
    byte_ids: Int32s,
    merges: Int64s,
    tokens: Int64s,
    token_bytes: Buffer,
    token_starts: Int64s,
    token_ids: Int32s,
    candidates: Int64s,
    for_library: Flags,
    ids: Int32s,
    id_starts: Int64s,
) -> None:
    """A word that is flagged `for_library`, before or here, gets no ids."""
    for word in range(len(starts) - 1):
        at, size = starts[word], id_starts[word]
        while text[at] != WORD_END and not for_library[word]:
            end = _piece_end(text, at, like_llama, most_digits, kinds)
            if end < 0 or end - at > LONGEST_PIECE:
                for_library[word], size = True, id_starts[word]
                break
            token = find_token(text[at:end], tokens, token_bytes, token_starts) if len(token_ids) else -1
            if token >= 0:
                ids[size], size = token_ids[token], size + 1
            else:
                for offset in range(end - at):
                    ids[size + offset] = byte_ids[text[at + offset]]
                size += _merge(ids[size:], end - at, merges, candidates)
            at = end
        id_starts[word + 1] = size
