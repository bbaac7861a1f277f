"""Encoding text a word at a time, and keeping each word's ids for as long as the process lives.

A word is the text between two `Cuts`, with its blanks. Each distinct word gets a number. The words that are new in a
batch of text are encoded together, and then every number is replaced by its word's ids.
"""

import secrets
import threading
from collections.abc import Callable, Sequence

import numpy as np

from pretrain_ops.kernels import Buffer, Bytes, Int32s, Int64s, kernel
from pretrain_ops.records.byte_masks import BLOCK_BYTES
from pretrain_ops.records.unaligned import load_8, prefetch
from pretrain_ops.tokenization.base import Utf8
from pretrain_ops.tokenization.cuts import Cuts
from pretrain_ops.tokenization.ragged import Ragged

WORD_END = 0xFF
"""No UTF-8 has this byte."""

EncodeWords = Callable[[bytes, Int64s], Ragged]
"""Takes words that each end with `WORD_END`, and where each starts and the last ends."""

# A slot is two numbers. A short word's hold its bytes, then its size in 4 bits, then its number in 20. A long word's
# hold a hash in place of the bytes.
SLOT_BITS = 20
_SHORT, _SIZE_SHIFT, _NUMBER_SHIFT = 13, 40, 44
_BLOCK_WORDS = 128  # The slots of so many words are fetched from memory before the first is needed.
_MIXER = np.uint64(0x2545F4914F6CDD1D)

# For each size, these are the masks of a key's two halves. The last row is for all long words.
_KEY_MASKS = np.array(
    [[(1 << 8 * min(size, 8)) - 1, (1 << 8 * min(max(size - 8, 0), 5)) - 1] for size in range(_SHORT + 2)], np.uint64
).view(np.int64)


def each_by(encode: Callable[[Sequence[str]], Ragged]) -> EncodeWords:
    return lambda words, starts: encode([word.decode() for word in words.split(bytes([WORD_END]))[:-1]])


class WordCache:
    """It has a fixed number of slots, and starts afresh when it is full."""

    def __init__(self, cuts: Cuts, encode_words: EncodeWords, slot_bits: int = SLOT_BITS) -> None:
        self._cuts, self._encode_words, self._slot_count = cuts, encode_words, 1 << slot_bits
        self._seed = secrets.randbits(63) | 1  # No text can then be written so that its words collide.
        self._lock = threading.Lock()  # A Beam worker has threads.
        self._forget()

    def _forget(self, least_bytes: int = 0) -> None:
        self._slots, self._count, self._is_usable = np.zeros(2 * self._slot_count, np.int64), 0, True
        self._words = np.empty(max(16 * self._slot_count, least_bytes), np.uint8)
        self._ids = np.empty(4 * self._slot_count, np.int32)
        self._word_starts, self._id_starts = np.zeros(self._slot_count, np.int64), np.zeros(self._slot_count, np.int64)

    def encode(self, texts: Sequence[Utf8]) -> Ragged:
        return self.encode_joined(texts, np.cumsum([0, *map(len, texts)], dtype=np.int64))

    def encode_joined(self, parts: Sequence[Utf8], text_starts: Int64s) -> Ragged:
        """Join the parts, and encode the texts that start at these places. The last place is the end."""
        text = np.frombuffer(b"".join([*parts, bytes(BLOCK_BYTES)]), np.uint8)
        edges, first_words = self._cuts.find(text, text_starts)
        ids, starts, step = [], np.zeros_like(text_starts), self._slot_count // 4
        with self._lock:
            for first in range(0, len(edges) - 1, step):
                numbers = self._numbers(text, edges[first : first + step + 1])
                table = Ragged(self._ids, self._id_starts)
                own = Ragged(numbers, (first_words - first).clip(0, len(numbers))).expanded(table)
                ids.append(own.values)
                starts += own.starts
        return Ragged(ids[0] if len(ids) == 1 else np.concatenate([np.empty(0, np.int32), *ids]), starts)

    def _numbers(self, text: Bytes, edges: Int64s) -> Int32s:
        """Number the words between these edges, and encode the new ones."""
        most_bytes = edges[-1] - edges[0] + len(edges)
        has_room = self._word_starts[self._count] + most_bytes <= len(self._words)
        if not (self._is_usable and has_room and self._count < self._slot_count // 2):
            self._forget(most_bytes)
        self._is_usable = False  # It stays so if the new words fail to get their ids.
        numbers, keys, known = np.empty(len(edges) - 1, np.int32), np.empty(3 * _BLOCK_WORDS, np.int64), self._count
        self._count = _number(
            text, edges, self._seed, self._slots, known, self._words, self._word_starts, keys, numbers
        )
        if self._count > known:
            starts, used = self._word_starts[known : self._count + 1], self._id_starts[known]
            new = self._encode_words(self._words[starts[0] : starts[-1]].tobytes(), starts - starts[0])
            if used + len(new.values) > len(self._ids):
                self._ids = np.concatenate([self._ids[:used], np.empty(used + len(new.values), np.int32)])
            self._ids[used : used + len(new.values)] = new.values
            self._id_starts[known : self._count + 1] = used + new.starts
        self._is_usable = True
        return numbers


@kernel
def _number(
    text: Bytes,
    edges: Int64s,
    seed: int,
    slots: Int64s,
    count: int,
    words: Buffer,
    word_starts: Int64s,
    keys: Int64s,
    numbers: Int32s,
) -> int:
    """Add the new words to the `count` that `words` holds, and return the new count.

    The hashes have no sign, since Numba takes it for granted that signed numbers never overflow.
    """
    for first in range(0, len(numbers), _BLOCK_WORDS):
        block = min(_BLOCK_WORDS, len(numbers) - first)
        for word in range(block):
            start, end = edges[np.uint64(first + word)], edges[np.uint64(first + word + 1)]
            size = min(end - start, _SHORT + 1)
            low = load_8(text, start) & _KEY_MASKS[np.uint64(size), 0]
            high = load_8(text, start + 8) & _KEY_MASKS[np.uint64(size), 1] | size << _SIZE_SHIFT
            while end - start > _SHORT:
                end -= 8
                low = np.int64(np.uint64(low ^ low >> 29) * np.uint64(seed)) ^ load_8(text, end)
            mixed = np.uint64(low) * np.uint64(seed) + np.uint64(high) * _MIXER
            slot = np.int64((mixed ^ mixed >> np.uint64(32)) * _MIXER) >> 40 & len(slots) - 2
            prefetch(slots, slot)
            keys[np.uint64(3 * word)], keys[np.uint64(3 * word + 1)], keys[np.uint64(3 * word + 2)] = low, high, slot
        for word in range(block):
            low, high, slot = keys[np.uint64(3 * word)], keys[np.uint64(3 * word + 1)], keys[np.uint64(3 * word + 2)]
            while True:
                held = slots[np.uint64(slot + 1)]
                number = held >> _NUMBER_SHIFT & (1 << SLOT_BITS) - 1
                difference = slots[np.uint64(slot)] ^ low | (held ^ high) << 64 - _NUMBER_SHIFT
                if not difference and high >> _SIZE_SHIFT <= _SHORT:
                    break
                start, size = edges[first + word], edges[first + word + 1] - edges[first + word]
                if not held:
                    number, at, count = count, word_starts[count], count + 1
                    slots[slot], slots[slot + 1] = low, high | number << _NUMBER_SHIFT
                    for offset in range(size):
                        words[at + offset] = text[start + offset]
                    words[at + size], word_starts[count] = WORD_END, at + size + 1
                    break
                if not difference:
                    # `WORD_END` stops this at the end of the stored word.
                    at, same = word_starts[number], 0
                    while same < size and words[at + same] == text[start + same]:
                        same += 1
                    if same == size and words[at + size] == WORD_END:
                        break
                slot = slot + 2 & len(slots) - 1
            numbers[np.uint64(first + word)] = number
    return count
