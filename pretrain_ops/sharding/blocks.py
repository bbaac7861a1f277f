"""One file to blocks: runs of whole documents, each ending at a place where a shard may be cut.

A block ends where the text just before it says so, so an edit moves only the ends near it.
Each file is scanned by itself, and only the blocks' descriptions are kept.
"""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass

import xxhash

from pretrain_ops.documents.corpus_reader import CorpusReader, ReadAgain, Unit
from pretrain_ops.documents.notes import Notes
from pretrain_ops.errors import InputError
from pretrain_ops.progress import report
from pretrain_ops.storage import files

BLOCKS_PER_SHARD = 32
LARGEST_SHARD_FACTOR = 2

# Added to the cost of a cut inside a document, so that any cut between documents is preferred.
_INSIDE_DOCUMENT = 1e6


class DamagedText(InputError):
    """A block in the store is missing, or is not what its name says. The corpus can give it again."""


@dataclass(frozen=True)
class Block:
    path: str
    start: int
    end: int
    first_line: int
    digest: str
    cut_cost: float
    """Of a cut after it. Random, but fixed by the text; among neighbours, the cheapest is taken."""
    words: int
    least_tokens: int
    stored: bool
    held_out: bool = False
    about: tuple[str, ...] = ()
    """What a reader of items has noted of its content."""
    continues: bool = False
    """Whether it starts inside a document."""

    @property
    def ends_document(self) -> bool:
        return self.cut_cost < _INSIDE_DOCUMENT


def scan_file(
    path: str, shard_bytes: int, reader: CorpusReader, text_folder: str, copy_text: bool = False
) -> tuple[list[Block], Notes]:
    """Text that is not in the file as it stands is stored in `text_folder` by digest; with `copy_text`, all is."""
    try:
        return _scan(path, shard_bytes, reader, text_folder, copy_text)
    except ReadAgain as request:
        return _scan(path, shard_bytes, request.reader, text_folder, copy_text)


def _scan(
    path: str, shard_bytes: int, reader: CorpusReader, text_folder: str, copy_text: bool
) -> tuple[list[Block], Notes]:
    blocks, notes = [], Notes()
    for member in reader.members(path, LARGEST_SHARD_FACTOR * shard_bytes, notes):
        places = {False: (0, 1, False), True: (0, 1, False)}
        for text, cut_cost, held_out in _runs(member.units, shard_bytes / BLOCKS_PER_SHARD):
            digest, (lines, words, tokens) = block_digest(text), reader.measure(path, text)
            stored = copy_text or not member.is_verbatim()
            if stored and not files.exists(stored_block(text_folder, digest)):
                files.write_unsynced(stored_block(text_folder, digest), text)
            report(read=0 if reader.reports_progress else len(text), written=len(text) if stored else 0)
            start, line, continues = places[held_out]
            end = start + len(text)
            block = Block(
                member.path, start, end, line, digest, cut_cost, words, tokens, stored, held_out, (), continues
            )
            blocks.append(block)
            places[held_out] = end, line + lines, not block.ends_document
    # An archive then gives what its folder would, in whatever order it was packed.
    return sorted(blocks, key=lambda block: block.path), notes


def block_digest(text: bytes | memoryview) -> str:
    return hashlib.sha256(text).hexdigest()[:32]


def stored_block(folder: str, digest: str) -> str:
    return files.join(folder, digest[:2], digest)


def _runs(units: Iterator[Unit], typical: float) -> Iterator[tuple[bytes, float, bool]]:
    """Each block's text, the cost of a cut after it, and whether it is held out."""
    runs: tuple[list[bytes], list[bytes]] = [], []
    sizes, ends = [0, 0], [True, True]
    for unit, ends_document, held_out in units:
        runs[held_out].append(unit)
        size = sizes[held_out] = sizes[held_out] + len(unit)
        ends[held_out] = ends_document
        # The last test is for text that repeats, whose draws all fall the same way.
        if (size * 8 >= typical and _draw(unit) * typical < 1) or size >= 8 * typical:
            yield b"".join(runs[held_out]), cut_cost_after(unit, ends_document), held_out
            runs[held_out].clear()
            sizes[held_out] = 0
    for held_out in (False, True):
        if runs[held_out]:
            yield b"".join(runs[held_out]), cut_cost_after(runs[held_out][-1], ends[held_out]), held_out


def _draw(unit: bytes) -> float:
    """Exponential, with the unit's length as its rate: each byte is equally likely to bring a cut."""
    return -math.log((xxhash.xxh3_64_intdigest(unit) + 1.0) / 2.0**64) / len(unit)


def cut_cost_after(unit: bytes, ends_document: bool) -> float:
    return _draw(unit) + (0 if ends_document else _INSIDE_DOCUMENT)
