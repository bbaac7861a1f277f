"""Documents of any form, rewritten as the original scripts want them: each followed by a blank line.

Text is passed on in large runs of whole lines.
"""

import re
from collections.abc import Iterable, Iterator

from pretrain_ops.batching import batched_by_size

BLANKS = "".join(chr(code) for code in range(0x3001) if chr(code).isspace())
_WIDE_BLANKS = b"|".join(blank.encode() for blank in BLANKS if not blank.isascii())
BLANK_IN_LINE = rb"[\t\v\f\r\x1c-\x20]|(?=[\xc2\xe1-\xe3])(?:%b)" % _WIDE_BLANKS
MAY_START_BLANK = re.escape(bytes(sorted({blank.encode()[0] for blank in BLANKS})))  # Looking first halves the time.
KEPT_BLANK = b"\xff"
"""Starts a blank line that is inside a document, and stands inside a CRLF that is kept. UTF-8 has no such byte."""
NO_TEXT_BYTE = b"\xfe"
"""Marks a place while text is rewritten. UTF-8 lacks this one too."""
RUN_BYTES = 1 << 20
DOCUMENT_END = re.compile(rb"\n(?=[%b])(?:(?:%b)*+\n)++" % (MAY_START_BLANK, BLANK_IN_LINE))
"""A line's end with the blank lines after it."""
BLANK_LINES = re.compile(rb"(?:(?:%b)*+\n)++" % BLANK_IN_LINE)

_BEFORE_BLANK_LINE = re.compile(rb"\n(?=[%b])(?=(?:%b)*+\n)" % (MAY_START_BLANK, BLANK_IN_LINE))
_BLANK_TEXT = re.compile(rb"(?:\n|%b)*+" % BLANK_IN_LINE)


def is_blank(text: bytes) -> bool:
    return not text[:1].isalnum() and _BLANK_TEXT.fullmatch(text) is not None


def document_per_line(runs: Iterable[bytes]) -> Iterator[bytes]:
    for run in runs:
        if lines := DOCUMENT_END.sub(b"\n", between_line_ends(run))[1:]:
            yield lines.replace(b"\n", b"\n\n")


def document_per_file(runs: Iterable[bytes], is_exact: bool) -> Iterator[bytes]:
    """A file of nothing but blanks gives no document. With `is_exact`, its last newline and its CRLFs are kept."""
    held, has_text, run = [], False, b""
    for run in runs:
        held.append(with_kept_blanks(run, is_exact))
        if has_text := has_text or not is_blank(run):
            yield from held
            held = []
    if has_text:
        # A last newline is written as an empty line after it.
        yield KEPT_BLANK + b"\n\n" if is_exact and run.endswith(b"\n") else b"\n"


def document_per_row(texts: Iterable[bytes], is_exact: bool) -> Iterator[bytes]:
    texts = texts if is_exact else (text.removesuffix(b"\n") for text in texts)
    for batch in batched_by_size(texts, len, RUN_BYTES):
        yield with_kept_blanks((b"\n%b\n" % NO_TEXT_BYTE).join([*batch, b""]), is_exact).replace(NO_TEXT_BYTE, b"")


def with_kept_blanks(run: bytes, keeps_returns: bool = False) -> bytes:
    run = _BEFORE_BLANK_LINE.sub(b"\n" + KEPT_BLANK, between_line_ends(run))[1:]
    return run.replace(b"\r\n", b"\r%b\n" % KEPT_BLANK) if keeps_returns and b"\r" in run else run


def between_line_ends(run: bytes) -> bytes:
    """A pattern that starts with a line end is found many times as fast as one that starts with `^`."""
    return b"\n" + run if run.endswith(b"\n") else b"\n%b\n" % run
