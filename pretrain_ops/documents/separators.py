"""Plain text in which a certain line, usually `<|endoftext|>`, ends each document, and blank lines end none."""

import re
from collections.abc import Iterable, Iterator

from pretrain_ops.documents.structure import BLANK_LINES, NO_TEXT_BYTE, between_line_ends, is_blank, with_kept_blanks

USUAL_SEPARATOR = "<|endoftext|>"


class Separator:
    def __init__(self, text: str | None) -> None:
        self._text = (text or USUAL_SEPARATOR).encode()
        self._line = re.compile(rb"\n[ \t]*+%b[ \t\r]*+(?=\n)" % re.escape(self._text))

    def is_in(self, run: bytes) -> bool:
        # One byte is found much faster than many, and most text lacks the first of a separator.
        return self._text[:1] in run and self._text in run and self._line.search(between_line_ends(run)) is not None

    def ends(self, run: bytes) -> list[int]:
        """Return the place after each separator's line."""
        return [match.end() for match in self._line.finditer(between_line_ends(run))]

    def removed_from(self, run: bytes) -> bytes:
        return self._line.sub(b"", between_line_ends(run))[1:]

    def divide(self, runs: Iterable[bytes]) -> Iterator[bytes]:
        """The blank lines next to a separator belong to no document."""
        held_blanks, is_open = b"", False
        for run in runs:
            marked = self._line.sub(b"\n" + NO_TEXT_BYTE, between_line_ends(run))[1:]
            written = []
            for index, lines in enumerate(marked.split(NO_TEXT_BYTE + b"\n")):
                if index and is_open:
                    written.append(b"\n")
                    held_blanks, is_open = b"", False
                start = blanks.end() if not is_open and (blanks := BLANK_LINES.match(lines)) else 0
                if end := _end_of_text(lines):
                    written.append(with_kept_blanks(held_blanks + lines[start:end]))
                    held_blanks, is_open = lines[end:], True
                elif is_open:
                    held_blanks += lines
            if written:
                yield b"".join(written)
        if is_open:
            yield b"\n"


def _end_of_text(lines: bytes) -> int:
    """Return the place after the last line that is not blank."""
    end = len(lines)
    while end and is_blank(lines[(start := lines.rfind(b"\n", 0, end - 1) + 1) : end]):
        end = start
    return end
