"""Finding blank lines in UTF-8 without decoding it. A blank is whatever Python's `str.strip` removes."""

import re

BLANKS = "".join(chr(code) for code in range(0x3001) if chr(code).isspace())
_WIDE_BLANKS = b"|".join(blank.encode() for blank in BLANKS if not blank.isascii())
BLANK_IN_LINE = rb"[\t\v\f\r\x1c-\x20]|(?=[\xc2\xe1-\xe3])(?:%b)" % _WIDE_BLANKS
_MAY_START_BLANK = re.escape(bytes(sorted({blank.encode()[0] for blank in BLANKS})))  # This halves the time.
DOCUMENT_END = re.compile(rb"\n(?=[%b])(?:(?:%b)*+\n)++" % (_MAY_START_BLANK, BLANK_IN_LINE))
"""A line's end with the blank lines after it."""

_BLANK_LINES = re.compile(rb"(?:(?:%b)*+\n)*+" % BLANK_IN_LINE)
_BLANK_TEXT = re.compile(rb"(?:\n|%b)*+" % BLANK_IN_LINE)
_TAIL_BYTES = 64


def is_blank(text: bytes) -> bool:
    return not text[:1].isalnum() and _BLANK_TEXT.fullmatch(text) is not None


def has_document_end(text: bytes) -> bool:
    return DOCUMENT_END.search(text) is not None


def text_start(lines: bytes, start: int = 0) -> int:
    """Return the place after any blank lines that begin at `start`."""
    blanks = _BLANK_LINES.match(lines, start)
    return blanks.end() if blanks else start


def text_end(lines: bytes) -> int:
    """Return the end of the last line that is not blank, before its line feed."""
    # Stripping copies the text, so the last bytes are tried first.
    tail = lines[-_TAIL_BYTES:]
    end = len(lines) - len(tail) + len(kept) if (kept := tail.rstrip()) else len(lines.rstrip())
    while end and is_blank(lines[(start := lines.rfind(b"\n", 0, end) + 1) : end]):
        end = max(start - 1, 0)
    line_feed = lines.find(b"\n", end) if end else 0
    return line_feed if line_feed >= 0 else len(lines)


def between_line_ends(run: bytes) -> bytes:
    """Put a line feed on both sides, since a pattern that starts with one is found much faster than one with `^`."""
    return b"\n" + run if run.endswith(b"\n") else b"\n%b\n" % run
