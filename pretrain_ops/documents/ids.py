"""Giving every document an id, for curation and for a recipe that writes it."""

from collections.abc import Iterator
from dataclasses import dataclass

from pretrain_ops.documents.corpus_reader import Member
from pretrain_ops.documents.document import Document, text_hash
from pretrain_ops.documents.notes import Notes
from pretrain_ops.documents.text import WholeDocumentReader


def id_of(document: Document, file_name: str) -> bytes:
    """Return a document's own id, or else its file's name if it is the whole file, or else a hash of its text."""
    if document.id:
        return document.id
    if document.is_file:
        return file_name.encode(errors="backslashreplace")
    return text_hash(document).hex().encode()


@dataclass(frozen=True)
class IdReader(WholeDocumentReader):
    file_name: str = ""
    """The path from the spec's folder, or the URL, of the file that is read next."""

    def members(self, path: str, longest: int, notes: Notes) -> Iterator[Member]:
        """Give each document an id. The input files lack these ids, so all documents are copied to the store."""
        for member in super().members(path, longest, notes):
            name = self.file_name + member.path.removeprefix(path)
            yield Member(member.path, _with_ids(member.documents, name), is_verbatim=lambda: False)


@dataclass(frozen=True)
class NamingReader(IdReader):
    names_documents = True


def _with_ids(documents: Iterator[Document], file_name: str) -> Iterator[Document]:
    for document in documents:
        if document.has_text:
            document.id = id_of(document, file_name)
            yield document
