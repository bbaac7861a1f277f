"""Notices text that plainly does not fit `corpus.documents` or `corpus.sentences`."""

import re
from collections.abc import Iterator

from pretrain_ops.documents.blanks import has_document_end
from pretrain_ops.documents.notes import Notes

SAMPLE_BYTES = 1 << 15
LEAST_BYTES = 2000
"""A smaller corpus gives too little evidence for a warning."""

_UNDIVIDED, _DIVIDED, _PARAGRAPHS, _WRAPPED = "undivided", "divided", "paragraphs", "wrapped"
_STOP_IN_LINE = re.compile(r"[a-z]{2}[.!?][\"')\u201d]? +[\"'(\u201c]?[A-Z]|[\u3002\uff01\uff1f](?=\w)")
_BREAK_IN_SENTENCE = re.compile(r"[\w,] *\n *[a-z]|[\u3040-\u9fff\uff0c]\n[\u3040-\u9fff]")
_WIDEST_WRAP = 130


def document_misfit(start: bytes, documents: str) -> str | None:
    """Return what the start of a plain-text file looks like, if that does not fit `documents`."""
    if documents == "blank_line":
        return None if has_document_end(start) else _UNDIVIDED
    blocks = [block for block in start[:SAMPLE_BYTES].split(b"\n\n") if block.strip()]
    is_divided = len(blocks) > 2 and sum(b"\n" in block.strip() for block in blocks) > len(blocks) / 2
    return _DIVIDED if is_divided else None


def sentence_misfit(start: bytes, splits_long_lines: bool) -> str | None:
    """Return what a text looks like, if its lines plainly are not sentences."""
    text = start[:SAMPLE_BYTES].decode(errors="ignore")
    lines = [line for line in text.split("\n") if line.strip()]
    stops = len(_STOP_IN_LINE.findall(text))
    if stops > 1.5 * len(lines):
        return None if splits_long_lines else _PARAGRAPHS
    is_narrow = stops > len(lines) / 8 and max(map(len, lines)) <= _WIDEST_WRAP
    return _WRAPPED if is_narrow and len(_BREAK_IN_SENTENCE.findall(text)) > len(lines) / 3 else None


def misfit_warnings(notes: Notes, size: int, documents: str) -> Iterator[str]:
    """Yield a warning for each misfit that covers most of a corpus with `size` bytes of text."""
    found = {misfit for misfit, count in notes.misfits.items() if count > max(size / 2, LEAST_BYTES)}
    plain_files = notes.formats.get("text", 0)
    if _UNDIVIDED in found:
        per_file = "If each file is a document, set `corpus.documents: file`. " * (plain_files > 1)
        yield (
            f"The text has no blank lines, so nothing inside a file ends a document. {per_file}"
            "If each line is a document, set `corpus.documents: line`."
        )
    if _DIVIDED in found and (documents == "line" or plain_files == 1):
        yield (
            f"corpus.documents is '{documents}', but the text has groups of lines with blank lines between them. "
            "If those are its documents, set `corpus.documents: blank_line`."
        )
    if documents == "file" and plain_files < sum(notes.formats.values()) / 2:
        yield (
            "corpus.documents is 'file', but that is only for plain text. Most of these files have rows, "
            "and each row becomes a document."
        )
    if found & {_PARAGRAPHS, _WRAPPED}:
        shape = "has several sentences on a line" if _PARAGRAPHS in found else "is wrapped in the middle of sentences"
        yield f"Each line is treated as one sentence, but the text {shape}. Set `corpus.sentences: split`."
