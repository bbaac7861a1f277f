"""Joining a document's parts, and dividing one that is too long for a shard into its lines."""

import re
import sys
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from pretrain_ops.documents import limits
from pretrain_ops.documents.blanks import BLANK_IN_LINE
from pretrain_ops.documents.document import Document
from pretrain_ops.errors import InputError

_LINE_END = re.compile(rb"\n(?:(?:%b)*+\n)*+" % BLANK_IN_LINE)


def joined(parts: Iterable[Document], longest: int = sys.maxsize) -> Iterator[Document]:
    """Yield each document whole, but one over `longest` bytes line by line, each line with the blank ones after it."""
    first: Document | None = None
    held: list[bytes] = []
    size = 0
    for part in parts:
        if first is None and part.ends and len(part.content) <= longest:
            yield part
            continue
        first, size = first or part, size + len(part.content)
        held.append(part.content)
        if size > longest:
            content, start = b"".join(held), 0
            for match in _LINE_END.finditer(content):
                # The last line waits for the blank lines after it, unless those never end.
                if match.end() < len(content) or (not part.ends and match.end() - match.start() > longest):
                    yield replace(first, content=content[start : match.end()], gap=0, ends=False)
                    start = match.end()
            held = [content[start:]]
        if part.ends:
            content = b"".join(held)
            yield replace(first, content=content, gap=min(part.gap, len(content)), ends=True)
            first, held, size = None, [], 0
    if first:
        yield replace(first, content=b"".join(held))


def whole_documents(parts: Iterable[Document], path: str, setting: str) -> Iterator[Document]:
    """Yield each document whole, or refuse one that is too long. The error names the `setting` that needs this."""
    for document in joined(parts, limits.DOCUMENT_BYTES):
        if not document.ends or len(document.content) > limits.DOCUMENT_BYTES:
            raise InputError(
                f"{path} has a document longer than the limit of {limits.mebibytes(limits.DOCUMENT_BYTES)}, and "
                f"{setting} needs whole documents. Divide it, or set corpus.documents to say where documents end."
            )
        yield document
