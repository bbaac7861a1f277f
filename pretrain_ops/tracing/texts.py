"""Getting a document's text back. It lies in the store or in the user's file, and either may have lost it since."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from pretrain_ops.documents.blanks import BLANK_IN_LINE
from pretrain_ops.documents.document import Document, text_hash
from pretrain_ops.documents.table import DocumentTable
from pretrain_ops.errors import InputError
from pretrain_ops.sharding.shards import Shard, ShardRange, read_shard
from pretrain_ops.sharding.stored_blocks import DamagedText, read_block
from pretrain_ops.storage import files
from pretrain_ops.tracing.build_index import BuildIndex
from pretrain_ops.tracing.indexed_corpus import Place
from pretrain_ops.tracing.shard_list import NamedShard

_MOST_BYTES_IN_A_CHARACTER = 4
_ELLIPSIS = "…"


class TextIsGone(Exception):
    """A file's text can no longer be read as the build read it. The message names the file."""


def documents_of_piece(index: BuildIndex, shard: NamedShard, piece: int) -> Sequence[Document]:
    """Read what one file gives to a shard. It is checked against the hashes from the time of the build."""
    alone = Shard(content="", source=shard.source, ranges=[shard.ranges[piece]])
    try:
        return index.recipe.documents(read_shard(alone, index.output.text_folder))[0]
    except DamagedText:
        raise TextIsGone(f"The store no longer has the text that this build read from {shard.names[piece]}.") from None
    except (InputError, OSError):
        raise TextIsGone(f"{shard.ranges[piece].path} has changed or gone since this build read it.") from None


class Texts:
    """Reads documents' text. The last piece that was read whole is cached, since neighbours often follow."""

    def __init__(self, index: BuildIndex) -> None:
        self._index = index
        self._piece: dict[tuple[int, int], Sequence[Document]] = {}

    def start_of(self, start: Place, characters: int) -> str:
        text = b""
        for part in self._parts(start):
            text += part.content[: len(part.content) - part.gap]
            if len(text) > characters * _MOST_BYTES_IN_A_CHARACTER:
                break
        return excerpt(text, characters)

    def _parts(self, start: Place) -> Iterator[Document]:
        for number, row in self._index.parts_of(start):
            shard, listed = self._index.shards[number], self._index.documents(number)
            piece = bisect_right(listed.piece_ends, row)
            first = shard.ranges[piece].end - sum(listed.sizes[row : listed.piece_ends[piece]])
            direct = Document(self._bytes_at(shard.ranges[piece], first, listed.sizes[row]), 0, listed.gaps[row])
            if text_hash(direct) == listed.hashes[row]:
                yield direct
                continue
            # The file has changed, or the recipe's documents are not stored as plain text.
            if (number, piece) not in self._piece:
                self._piece = {(number, piece): documents_of_piece(self._index, shard, piece)}
            yield self._piece[number, piece][row - listed.piece_ends[piece]]

    def _bytes_at(self, at: ShardRange, start: int, size: int) -> bytes:
        """Return these bytes of a range's text as they are now, as far as one block or the file has them."""
        if start < at.start:
            return b""
        block = bisect_right(at.block_ends, start)
        try:
            if (from_end := len(at.block_ends) - block) > len(at.stored_blocks):
                return files.read_bytes(at.path, start, start + size)
            table = DocumentTable(read_block(self._index.output.text_folder, at.stored_blocks[-from_end]), 0)
        except (InputError, OSError):
            return b""  # Reading the whole piece then names the cause.
        return bytes(table.content[start - [at.start, *at.block_ends][block] :][:size])


def phrase_pattern(phrase: str) -> re.Pattern[bytes]:
    """Compile a phrase so that any white space matches, since a reader may have put each sentence on its own line."""
    if not (words := phrase.split()):
        raise InputError("The phrase is empty. Give some words of the document.")
    blanks = b"(?:\\n|%b)++" % BLANK_IN_LINE
    return re.compile(blanks.join(re.escape(word.encode(errors="surrogateescape")) for word in words))


def excerpt(text: bytes, characters: int, around: int = 0) -> str:
    """Return so many characters of a text, with the byte at `around` in their first third."""
    most = characters * _MOST_BYTES_IN_A_CHARACTER
    before, after = (
        part.decode(errors="ignore") for part in (text[max(around - most, 0) : around], text[around:][: most + 4])
    )
    lead = min(len(before), max(characters // 3, characters - len(after)))
    start = _ELLIPSIS * (lead < len(before)) + before[len(before) - lead :]
    return start + after[: characters - lead] + _ELLIPSIS * (len(after) > characters - lead)
