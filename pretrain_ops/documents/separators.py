"""Plain text in which a certain line, usually `<|endoftext|>`, ends each document, and blank lines end none."""

import re
from collections.abc import Iterator
from itertools import chain

from pretrain_ops.documents.blanks import between_line_ends, is_blank, text_end, text_start
from pretrain_ops.documents.dividing import Lines, document_of
from pretrain_ops.documents.document import Document

USUAL_SEPARATOR = "<|endoftext|>"


class Separator:
    def __init__(self, text: str | None) -> None:
        self._text = (text or USUAL_SEPARATOR).encode()
        self._line = re.compile(rb"\n[ \t]*+%b[ \t\r]*+(?=\n)" % re.escape(self._text))

    def is_in(self, run: bytes) -> bool:
        # One byte is found much faster than many, and most text lacks the first of a separator.
        return self._text[:1] in run and self._text in run and self._line.search(between_line_ends(run)) is not None

    def divide(self, lines: Lines) -> Iterator[Document]:
        """The blank lines next to a separator belong to no document."""
        held: list[bytes] = []
        line = 0
        for number, run in chain(lines, [(0, self._text)]):  # The end of the file ends a document too.
            for index, stretch in enumerate(self._line.split(between_line_ends(run))):
                if index and held:
                    text, held = b"".join(held), []
                    yield document_of(text[: text_end(text)], line)
                if is_blank(stretch):
                    held += [stretch[1:]] if held else []
                elif held:
                    yield Document(b"".join(held), line, ends=False)
                    held = [stretch[1:]]
                else:
                    start = text_start(stretch)
                    held, line = [stretch[start:]], number + stretch.count(b"\n", 1, start)
                number += stretch.count(b"\n") + 1
