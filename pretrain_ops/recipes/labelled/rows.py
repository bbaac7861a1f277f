"""A labelled row. A shard holds each as a line of JSON, which is the same from any format."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.documents.document import Document
from pretrain_ops.sharding.passages import PASSAGE_BYTES, PASSAGES
from pretrain_ops.store.keys import key_of


class LabelledRow(msgspec.Struct, array_like=True, gc=False):
    text: str
    text_b: str
    labels: list[str] | None
    """An unlabelled row has None."""
    id: str | None
    domain: str | None

    def line(self) -> bytes:
        return msgspec.json.encode(self) + b"\n"

    @property
    def text_key(self) -> str:
        """A hash of the row's texts, in which white space does not count."""
        return key_of([self.text.split(), self.text_b.split()])[:16]

    @property
    def export_id(self) -> str:
        """The row's id, or else a hash of its text. It is never the row's position."""
        return self.id or f"text:{self.text_key}"


class PlacedRow(NamedTuple):
    row: LabelledRow
    place: str
    """Its file and line."""
    class_names: tuple[str, ...] = ()
    """The names that its file gives to the labels 0, 1 and so on."""
    shard: int = 0
    path: str = ""


class FileFacts(msgspec.Struct):
    """What holds for all rows of a file. It is the metadata of the first."""

    numbered_by: str
    class_names: tuple[str, ...]


def placed_rows(documents: Iterable[tuple[str, Document, int]]) -> Iterator[PlacedRow]:
    """Decode documents that come in their files' order, each with its file's path and its shard's index."""
    decoder, facts = msgspec.json.Decoder(LabelledRow), FileFacts("line", ())
    for path, document, shard in documents:
        if document.metadata:
            facts = msgspec.json.decode(document.metadata, type=FileFacts)
        place = f"{path}, {facts.numbered_by} {document.line}"
        yield PlacedRow(decoder.decode(document.content), place, facts.class_names, shard, path)


def rows_of(pieces: Iterable[Piece]) -> list[LabelledRow]:
    decoder = msgspec.json.Decoder(LabelledRow)
    return [row for piece in pieces for row in decoder.decode_lines(piece.content)]


def as_documents(piece: Piece) -> list[Document]:
    """Return the rows as the index has them: the texts on a line each, with the labels and the domain as metadata."""
    return [
        Document(
            (f"{row.text}\n{row.text_b}" if row.text_b else row.text).encode(),
            stored.line,
            id=row.export_id.encode(),
            metadata=msgspec.json.encode({"labels": row.labels, "domain": row.domain}),
        )
        for row, stored in zip(rows_of([piece]), piece.documents, strict=True)
    ]


def sample_texts(pieces: Sequence[Piece]) -> list[str]:
    """Return how the texts of a few rows start. The rows are taken at even distances, and only they are decoded."""
    step = max(sum(len(piece.content) for piece in pieces) // PASSAGES, 1)
    lines, offset = [], 0
    for content in (piece.content for piece in pieces):
        starts = sorted({content.rfind(b"\n", 0, at) + 1 for at in range(offset, len(content), step)})
        lines += [Piece(content[start : content.index(b"\n", start)]) for start in starts]
        offset = (offset - len(content)) % step
    return [" ".join(f"{row.text} {row.text_b}"[:PASSAGE_BYTES].split()) for row in rows_of(lines)]
