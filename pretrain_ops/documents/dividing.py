"""Dividing plain text into documents, in each of the ways that `corpus.documents` names.

A document that spans several reads is given in parts of whole lines, so that one of any length can pass through.
"""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from pretrain_ops.documents.blanks import DOCUMENT_END, has_document_end, is_blank, text_end, text_start
from pretrain_ops.documents.document import BETWEEN_DOCUMENTS, Document

LONGEST_GAP = 1 << 20

Lines = Iterable[tuple[int, bytes]]
"""Large runs of whole lines, each with the number of its first."""


def document_of(text: bytes, line: int, id: bytes = b"", metadata: bytes = b"") -> Document:
    return Document(text + BETWEEN_DOCUMENTS, line, len(BETWEEN_DOCUMENTS), id, metadata)


def at_blank_lines(lines: Lines, is_whole: bool = True) -> Iterator[Document]:
    """Give each document with the blank lines after it, so that the contents add up to the text, byte for byte."""
    from pretrain_ops.documents.document_ends import document_ends  # Loading a spec does not import NumPy.

    held, line = b"", 0
    for number, run in lines:
        text, line, start = held + run, line or number, 0
        if not held and (start := text_start(text)):
            yield Document(text[:start], line, gap=start)
            line += text.count(b"\n", 0, start)
        first_line = line
        for gap_start, end, line_feeds in document_ends(text, start):
            if end == len(text) and end - gap_start < LONGEST_GAP:
                break  # More blank lines may follow.
            yield Document(text[start:end], line, end - gap_start)
            line, start = first_line + line_feeds, end
        # The last line of text waits for the next run, which shows whether the document ends with it.
        if (last_line := text.rfind(b"\n", 0, text_end(text)) + 1) > start:
            yield Document(text[start:last_line], line, ends=False)
            line, start = line + text.count(b"\n", start, last_line), last_line
        held = text[start:]
    if held:
        ends = is_whole or has_document_end(held)
        yield Document(held, line, len(held) - text_end(held) if ends else 0, ends=ends)


def per_line(lines: Lines) -> Iterator[Document]:
    for first, run in lines:
        for number, text in enumerate(run.split(b"\n"), first):
            if not is_blank(text):
                yield document_of(text, number)


def per_file(lines: Lines, keeps_last_newline: bool) -> Iterator[Document]:
    """A file of nothing but blanks gives no document."""
    held: list[bytes] = []
    has_text = False
    for _, run in lines:
        if not is_blank(run):
            if has_text:
                yield Document(b"".join(held), 1, is_file=True, ends=False)
                held.clear()
            has_text = True
        held.append(run)
    if has_text:
        text = b"".join(held)
        yield replace(document_of(text if keeps_last_newline else text.removesuffix(b"\n"), 1), is_file=True)


def without_inner_blank_lines(parts: Iterable[Document]) -> Iterator[Document]:
    """For the recipes that read lines, a blank line ends a document, so none may stand inside one."""
    for part in parts:
        content = part.content
        content = DOCUMENT_END.sub(b"\n", content[text_start(content) :])
        part.content, part.gap = (content + b"\n", len(BETWEEN_DOCUMENTS)) if part.ends else (content, 0)
        yield part
