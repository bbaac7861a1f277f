"""Paragraphs, rewritten as a sentence a line."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

from pretrain_ops.documents.structure import BLANK_IN_LINE, KEPT_BLANK, RUN_BYTES

# In characters. The splitter's time grows with the square of a stretch without spaces, so it sees a window at a time.
WINDOW, UNSPACED_WINDOW = 2048, 256

_PARAGRAPH_BREAK = re.compile(rb"\n((?:%b?(?:%b)*+\n)++)" % (KEPT_BLANK, BLANK_IN_LINE))
_BETWEEN_WORDS = re.compile(rb"[!-~] [!-~]")
_UNSPACED = re.compile("[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]{2}")  # Chinese and Japanese


def sentence_per_line(runs: Iterable[bytes]) -> Iterator[bytes]:
    """A paragraph's lines are joined, since prose may be hard-wrapped, and then split. Blank lines stay."""
    unfinished = ""
    for run in chain.from_iterable(map(_in_slices, runs)):
        written: list[bytes] = []
        parts = _PARAGRAPH_BREAK.split(b"\n" + run)
        for lines, blank_lines in zip(parts[::2], [*parts[1::2], b""], strict=True):
            unfinished = _write_sentences(_joined(unfinished, lines), written, is_whole=bool(blank_lines))
            written.append(blank_lines)
        yield b"".join(written)
    written = []
    _write_sentences(unfinished, written, is_whole=True)
    yield b"".join(written)


def _in_slices(run: bytes) -> Iterator[bytes]:
    """So that a very long line is not copied whole. Joining puts back the space at each cut."""
    start = 0
    while cut := _BETWEEN_WORDS.search(run, start + RUN_BYTES):
        yield run[start : cut.start() + 1]
        start = cut.end() - 1
    yield run[start:]


def _joined(start: str, more: bytes) -> str:
    lines = [start, *filter(None, map(str.strip, more.decode().split("\n")))]
    spaced = (
        line if not before or _UNSPACED.match(before[-1] + line[0]) else f" {line}" for before, line in pairwise(lines)
    )
    return "".join([start, *spaced])


def _write_sentences(paragraph: str, written: list[bytes], is_whole: bool) -> str:
    """Returns what has to wait for the rest of the paragraph."""
    start = 0
    while len(paragraph) - start > (0 if is_whole else WINDOW):
        sentences, length = _first_sentences(paragraph[start : start + WINDOW + 1])
        written.append("".join(f"{sentence}\n" for sentence in sentences if sentence).encode())
        start += length
    return paragraph[start:]


def _first_sentences(text: str) -> tuple[list[str], int]:
    """Some that are surely whole, and how much of the text they take."""
    import sentencex

    for size in (WINDOW,) if " " in text[:UNSPACED_WINDOW] else (UNSPACED_WINDOW, WINDOW):
        # The language only picks a list of abbreviations; every script's stops are known.
        sentences = list(filter(None, map(str.strip, sentencex.segment("en", text[:size]))))
        if len(text) <= size:
            return sentences, len(text)
        if len(sentences) > 1:
            return sentences[:-1], text.rindex(sentences[-1], 0, size)
    length = text.rfind(" ") + 1 or WINDOW
    return [text[:length].strip()], length
