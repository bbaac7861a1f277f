"""Counting what becomes of a shard's characters: dropped, unknown, cut off, or in the records."""

from collections import Counter

import numpy as np

from pretrain_ops.kernels import Bytes, Flags, Int32s, Int64s, kernel
from pretrain_ops.kernels.bits import count_ones
from pretrain_ops.records.byte_masks import BLOCK_BYTES, above, first_bits
from pretrain_ops.store.tally import NO_TOKENS, Tally
from pretrain_ops.tokenization.wordpiece import EncodedLines


class TextCounter:
    """Is shown a shard's lines in order. A document goes by the number of blank lines before it."""

    def __init__(self) -> None:
        self._characters = self._unknown = self._blank_lines = self._tokenless_lines = 0
        self._unknown_words: Counter[str] = Counter()
        self._known_by_sentence: list[Int32s] = []
        self._documents_with_tokens: list[Int64s] = []
        self._tokenless_characters: Counter[int] = Counter()
        self._paths: dict[int, str] = {}
        self._tokens_by_line: list[Int64s] = []

    def add_lines(self, text: bytes, lines: EncodedLines, path: str) -> None:
        characters = np.empty(len(lines.blank), np.int64)
        _count_characters(np.frombuffer(text, np.uint8), lines.line_starts, characters)
        documents = self._blank_lines + np.cumsum(lines.blank)
        self._tokens_by_line.append(np.diff(lines.ids.starts))
        has_tokens = self._tokens_by_line[-1] > 0
        self._blank_lines = int(documents[-1])
        self._characters += int(characters[~lines.blank].sum())
        self._unknown += int(lines.unknown_characters.sum())
        self._unknown_words.update(lines.unknown_words)
        self._known_by_sentence.append((characters - 1 - lines.unknown_characters)[has_tokens].astype(np.int32))
        with_tokens = documents[has_tokens]
        self._documents_with_tokens.append(with_tokens[np.diff(with_tokens, prepend=-1) > 0])
        tokenless = ~has_tokens & ~lines.blank
        for document, size in zip(documents[tokenless].tolist(), characters[tokenless].tolist(), strict=True):
            self._tokenless_lines += 1
            self._tokenless_characters[document] += size
            self._paths.setdefault(document, path)

    def first_tokens(self) -> Int64s:
        """Return the first token of every line, blank or not, and then the number of tokens."""
        return np.cumsum(np.concatenate([[0], *self._tokens_by_line]))

    def add_to(self, tally: Tally, tokens: Int32s, line_starts: Int64s, is_written: Flags, widths: Int32s) -> None:
        """`line_starts` are those of the lines with tokens, and `is_written` says which tokens any record holds."""
        numbers = np.concatenate(self._documents_with_tokens)
        kept = int(np.count_nonzero(np.diff(numbers, prepend=-1)))
        doubtful = np.fromiter(self._tokenless_characters, np.int64)
        dropped = doubtful[~np.isin(doubtful, numbers)].tolist()
        # A document's last line end stands between documents, and so does not count.
        for document in dropped:
            tally.drop(NO_TOKENS, self._paths[document])
            tally.text.dropped += self._tokenless_characters[document] - 1
        tally.inputs += kept + len(dropped)
        tally.text.characters += self._characters - kept - len(dropped)
        tally.text.unknown += self._unknown
        known = np.concatenate(self._known_by_sentence)
        tally.text.cut += round(_cut_characters(tokens, line_starts, known, is_written, widths))
        tally.text.tokens += len(tokens)
        tally.counts["lines_without_tokens"] = self._tokenless_lines
        tally.add_unknown_words(self._unknown_words)


@kernel
def _count_characters(text: Bytes, line_starts: Int64s, counts: Int64s) -> None:
    """Count each line's characters, with its line end. In UTF-8, the bytes from 0x80 to 0xBF start no character."""
    for line in range(len(counts)):
        at, end = line_starts[line], line_starts[line + 1]
        count = end - at
        while at < min(end, len(text) - BLOCK_BYTES):
            count -= count_ones(first_bits(above(text, at, 0x7F) & ~above(text, at, 0xBF), end - at))
            at += BLOCK_BYTES
        while at < end:
            count, at = count - (text[at] >> 6 == 2), at + 1
        counts[line] = count


@kernel
def _cut_characters(tokens: Int32s, line_starts: Int64s, known: Int32s, is_written: Flags, widths: Int32s) -> float:
    """Tokens have no offsets in the text, so a line's known characters are shared among them by their widths."""
    characters = 0.0
    for line in range(len(known)):
        ids, flags = tokens[line_starts[line] : line_starts[line + 1]], is_written[line_starts[line] :]
        written = 0
        for at in range(len(ids)):
            written += flags[at]
        if written < len(ids):
            whole = cut = 0
            for at in range(len(ids)):
                whole += widths[ids[at]]
                cut += widths[ids[at]] * (not flags[at])
            characters += known[line] * cut / max(whole, 1)
    return characters
