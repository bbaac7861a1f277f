"""A corpus of items, such as talks or videos: each is a few files or parts of files, and is never divided.

An archive's members are kept in the store only until their records are written, and are unpacked again if needed.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import ClassVar, NamedTuple

from pretrain_ops.documents import compression
from pretrain_ops.documents.archives import SEPARATOR, read_members
from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.documents.listing import CorpusFile
from pretrain_ops.documents.notes import Notes
from pretrain_ops.progress import report
from pretrain_ops.sharding.blocks import Block, block_digest, cut_cost_after, stored_block
from pretrain_ops.sharding.shards import Shard, group_blocks, shard_of, split_order
from pretrain_ops.sharding.trial import trial_groups
from pretrain_ops.storage import files
from pretrain_ops.store.keys import key_of


class Portion(NamedTuple):
    """Of a file. It becomes a block."""

    start: int
    end: int
    first_line: int = 1
    about: tuple[str, ...] = ()
    """What `ItemReader.items` must know of its content."""


class Item(NamedTuple):
    split: str
    name: str
    blocks: Sequence[Block]


class ItemReader(ABC):
    suffixes: ClassVar[tuple[str, ...]]
    """Of the files that it reads, in lower case."""

    def choose(self, paths: Sequence[str]) -> list[str]:
        """Among files with those suffixes, the ones that belong to the corpus."""
        return list(paths)

    def divide(self, path: str, content: bytes) -> Iterator[Portion]:
        yield Portion(0, len(content))

    @abstractmethod
    def items(self, blocks: Sequence[Block]) -> list[Item]:
        """Of the whole corpus. Raise `InputError` if there is none."""


def choose_sources(found: Sequence[CorpusFile], named: Collection[str], reader: ItemReader) -> list[CorpusFile]:
    """A folder may hold anything, but a file that is named was meant. One that is listed twice is used once."""
    by_path = {file.path: file for file in found}
    loose = set(reader.choose([path for path in by_path if path.lower().endswith(reader.suffixes)]))
    return [file for path, file in by_path.items() if path in named or path in loose or _is_archive(path)]


def _is_archive(path: str) -> bool:
    return compression.without_suffix(path.lower()).endswith((".tar", ".zip"))


def as_unpacked(path: str) -> str:
    """A member's path, with its archive taken for a folder."""
    return path.replace(SEPARATOR, "/")


def name_of(path: str) -> str:
    return files.base_name(as_unpacked(path))


def read_blocks(path: str, reader: ItemReader, notes: Notes, copy: bool) -> Iterator[tuple[Block, memoryview]]:
    """A file without one of the reader's suffixes is taken for an archive."""
    is_loose = path.lower().endswith(reader.suffixes)
    for place, content in [(path, files.read_bytes(path))] if is_loose else _wanted_members(path, reader, notes):
        report(read=len(content) if is_loose else 0)
        for start, end, first_line, about in reader.divide(place, content):
            portion = memoryview(content)[start:end]
            digest = block_digest(portion)
            yield Block(place, start, end, first_line, digest, 0, 1, 1, copy or not is_loose, about=about), portion


def _wanted_members(path: str, reader: ItemReader, notes: Notes) -> Iterator[tuple[str, bytes]]:
    """One that is wanted and cannot be read, such as a link, counts as dropped."""
    wanted, unread = [], {}

    def skip(reason: str, place: str) -> None:
        notes.skip(reason, place)
        if place.lower().endswith(reader.suffixes):
            unread[place] = reason

    for member in read_members(path, skip):
        if member.path.lower().endswith(reader.suffixes):
            wanted.append(member.path)
            yield member.path, b"".join(member.chunks())
    for place in reader.choose([*wanted, *unread]):
        if place in unread:
            notes.drop(f"{unread[place]} in place of a file", place)


def scan_items(path: str, reader: ItemReader, text_folder: str, copy: bool) -> tuple[list[Block], Notes]:
    blocks, notes = [], Notes()
    for block, content in read_blocks(path, reader, notes, copy):
        if block.stored:
            keep(block, content, text_folder)
        blocks.append(block)
    return sorted(blocks, key=lambda block: block.path), notes


def keep(block: Block, content: memoryview, text_folder: str) -> None:
    if not files.exists(location := stored_block(text_folder, block.digest)):
        with files.open_atomic(location) as file:
            file.write(content)
        report(written=len(content))


def shards_and_sample(items: Sequence[Item], shard_bytes: int) -> tuple[list[Shard], list[Shard]]:
    """A shard holds items of one split, in the order of their names. So an archive gives what its folder would."""
    items = sorted(items, key=lambda item: (item.name, [block.digest for block in item.blocks]))
    groups: list[Sequence[Block]] = []
    for split in sorted({item.split for item in items}, key=split_order):
        stand_ins = [_stand_in(item, index) for index, item in enumerate(items) if item.split == split]
        groups += group_blocks(stand_ins, shard_bytes, least_tokens=1)

    def shards(chosen: Sequence[Sequence[Block]]) -> list[Shard]:
        return [_shard_of([items[block.first_line] for block in group]) for group in chosen]

    return shards(groups), shards(trial_groups(groups, least_tokens=1))


def _stand_in(item: Item, index: int) -> Block:
    """The whole item as one block, for choosing cuts. Its `first_line` is the item's index."""
    size = sum(block.end - block.start for block in item.blocks)
    cost = cut_cost_after(key_of(item.name).encode(), ends_document=True)
    return replace(item.blocks[0], start=0, end=size, first_line=index, cut_cost=cost)


def _shard_of(items: Sequence[Item]) -> Shard:
    """An item's ranges go on, all but its last. Records and tallies hold files' names, so the key does too."""
    ranges = [
        shard_of([block]).ranges[0].model_copy(update={"goes_on": number < len(item.blocks)})
        for item in items
        for number, block in enumerate(item.blocks, start=1)
    ]
    facts = [[name_of(each.path), each.first_line, each.digest, each.goes_on] for each in ranges]
    return Shard(content=key_of([items[0].split, facts]), ranges=ranges, split=items[0].split)


def pieces_by_item(pieces: Sequence[Piece]) -> Iterator[Sequence[Piece]]:
    start = 0
    for end, piece in enumerate(pieces, start=1):
        if not piece.goes_on:
            yield pieces[start:end]
            start = end
