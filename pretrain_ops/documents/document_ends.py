"""Finding the blank lines that end documents. NumPy narrows the search, which halves its time."""

from collections.abc import Iterator

import numpy as np

from pretrain_ops.documents.blanks import BLANKS, DOCUMENT_END

WINDOW_BYTES = 1 << 18
LEAST_BYTES = 1 << 14
"""NumPy's calls would take longer than the search of a shorter text."""
_MAY_START_BLANK = np.isin(np.arange(256), [blank.encode()[0] for blank in BLANKS])
_MAY_END_BLANK = np.isin(np.arange(256), [blank.encode()[-1] for blank in BLANKS])


def document_ends(text: bytes, start: int) -> Iterator[tuple[int, int, int]]:
    """Yield the span of each match of `DOCUMENT_END`, and the number of line feeds from `start` to its end."""
    codes, end, lines = np.frombuffer(text, np.uint8), start, 0
    while len(text) - start >= LEAST_BYTES:
        feeds = start + np.flatnonzero(codes[start : start + WINDOW_BYTES] == ord("\n"))
        # The line after the window's last line feed is not all in view, so it is always tried.
        may_be_blank = np.ones(len(feeds), np.bool_)
        may_be_blank[:-1] = _MAY_START_BLANK[codes[feeds[:-1] + 1]] & _MAY_END_BLANK[codes[feeds[1:] - 1]]
        indices = np.flatnonzero(may_be_blank)
        for index, at in zip(indices.tolist(), feeds[indices].tolist(), strict=True):
            if at >= end and (match := DOCUMENT_END.match(text, at)):
                end = match.end()
                yield at, end, lines + index + text.count(b"\n", at, end)
        start, lines = start + WINDOW_BYTES, lines + len(feeds)
    if end > start:
        start, lines = end, lines + text.count(b"\n", start, end)
    for match in DOCUMENT_END.finditer(text, start):
        start, lines = match.end(), lines + text.count(b"\n", start, match.end())
        yield match.start(), start, lines
