"""Turning a block's kept documents into the blocks that shards are made of."""

import math
from collections.abc import Iterator
from dataclasses import replace

import msgspec
import numpy as np

from pretrain_ops.documents.corpus_reader import Member
from pretrain_ops.documents.document import BETWEEN_DOCUMENTS, Document
from pretrain_ops.documents.text import TextReader
from pretrain_ops.pipeline.curate.measures import CHANGED, Chain, MeasuredBlock
from pretrain_ops.pipeline.curate.verdicts import Mask, Verdicts
from pretrain_ops.recipes import AnyRecipe
from pretrain_ops.sharding.blocks import BLOCKS_PER_SHARD, LARGEST_SHARD_FACTOR, Block, text_blocks
from pretrain_ops.sharding.stored_blocks import keep_block, stored_block
from pretrain_ops.storage import files
from pretrain_ops.store.keys import key_of, key_of_bytes
from pretrain_ops.store.stored import Stored


class Shaping(Stored):
    """What reading leaves until after curation: holding documents out, and the lines that a recipe wants."""

    key: str
    """A hash of everything in the other fields that affects the blocks."""
    recipe: AnyRecipe
    text: TextReader
    shard_bytes: int
    text_folder: str

    def curated_blocks(self, measured: MeasuredBlock, chain: Chain, verdicts: Verdicts) -> list[Block]:
        """Store a block's kept documents. An unchanged block is not copied, and no block is written twice."""
        block, kept = measured.block, verdicts.kept
        if not kept.any():
            return []
        changed = kept & np.any([step.measures[CHANGED] for step in verdicts.steps if CHANGED in step.measures], 0)
        is_left_alone = self.text.as_is and not self.text.validation_fraction and not self._is_too_long(block)
        if is_left_alone and kept.all() and not changed.any():
            return [block]
        key = key_of([self.key, chain.text_key if changed.any() else None, key_of_bytes(kept.tobytes())])
        stored = measured.find(key)
        blocks = msgspec.msgpack.decode(stored, type=list[Block]) if stored else []
        if not (blocks and all(files.exists(stored_block(self.text_folder, str(each.stored))) for each in blocks)):
            blocks = list(self._write(block, _documents(measured, len(chain.steps), kept, changed)))
            measured.keep(key, msgspec.msgpack.encode(blocks))
        # The stored blocks name no file or line, so they serve for the same documents anywhere.
        details = key_of([block.details, key])[:16]
        return [
            replace(each, path=block.path, first_line=each.first_line + block.first_line, details=details)
            for each in blocks
        ]

    def _is_too_long(self, block: Block) -> bool:
        return block.end - block.start > LARGEST_SHARD_FACTOR * self.shard_bytes

    def _write(self, block: Block, documents: Iterator[Document]) -> Iterator[Block]:
        reader = self.recipe.text_reader(self.text)
        assert isinstance(reader, TextReader)
        shaped = reader.shaped(documents, block.path, LARGEST_SHARD_FACTOR * self.shard_bytes)
        typical = self.shard_bytes / BLOCKS_PER_SHARD if self._is_too_long(block) else math.inf
        for new, stored in text_blocks(Member("", shaped, lambda: False), typical, reader, copy_text=True):
            keep_block(self.text_folder, str(new.stored), stored)
            # With the old cost of a cut, shards mostly end where they did, whatever was dropped here.
            cost = block.cut_cost if math.isinf(typical) and new.ends_document else new.cut_cost
            yield replace(new, first_line=new.first_line - block.first_line, cut_cost=cost)


def _documents(measured: MeasuredBlock, step_count: int, kept: Mask, changed: Mask) -> Iterator[Document]:
    texts = measured.batch(step_count).contents if changed.any() else []
    for row, (document, stays, is_changed) in enumerate(
        zip(measured.table, kept.tolist(), changed.tolist(), strict=True)
    ):
        if is_changed:
            document.content, document.gap = texts[row] + BETWEEN_DOCUMENTS, len(BETWEEN_DOCUMENTS)
        if stays:
            yield document
