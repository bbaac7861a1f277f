"""What the index keeps of one shard's documents."""

from collections.abc import Sequence
from typing import Self

import msgspec
from xxhash import xxh3_128_digest

from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.documents.document import Document
from pretrain_ops.recipes.base import Recipe
from pretrain_ops.sharding.shards import Shard
from pretrain_ops.store.keys import key_of


class DocumentList(msgspec.Struct, gc=False):
    """Each list but the first has an item for each document."""

    piece_ends: list[int]
    """How many documents there are up to the end of each file's piece."""
    ids: list[bytes]
    """An id is empty if the document goes by its file's name or by its hash."""
    hashes: list[bytes]
    metadata: list[bytes]
    are_files: list[bool]
    lines: list[int]
    """Lines count from the piece's first, so that an edit earlier in the file leaves them as they are."""
    sizes: list[int]
    gaps: list[int]

    @classmethod
    def of(cls, pieces: Sequence[Piece], by_piece: Sequence[Sequence[Document]]) -> Self:
        documents: list[Document] = []
        piece_ends, lines = [], []
        for piece, own in zip(pieces, by_piece, strict=True):
            documents += own
            lines += [each.line - piece.first_line for each in own]
            piece_ends.append(len(documents))
        return cls(
            piece_ends,
            ids=[each.id for each in documents],
            # This is `text_hash`, whose call would take longer than hashing a short document.
            hashes=[xxh3_128_digest(each.content[: -each.gap or None]) for each in documents],
            metadata=[each.metadata for each in documents],
            are_files=[each.is_file for each in documents],
            lines=lines,
            sizes=[len(each.content) for each in documents],
            gaps=[each.gap for each in documents],
        )


def document_list_key(shard: Shard, recipe: Recipe) -> str:
    """Hash what a shard's list depends on. A stored block's name already covers its ids, metadata and lines."""
    ranges = [
        [
            each.digest,
            each.continues,
            each.goes_on,
            each.stored_blocks,
            [at - each.first_line for at in each.table_lines],
        ]
        for each in shard.ranges
    ]
    return key_of([recipe.reading_settings(), ranges])
