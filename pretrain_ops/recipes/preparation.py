"""For a recipe that must see the whole corpus before any shard is written."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.documents.text import TextReader
from pretrain_ops.sharding.shards import Shard
from pretrain_ops.store.stored import Stored


@dataclass(frozen=True)
class WholeCorpus:
    paths: Sequence[str]
    text: TextReader
    shards: Sequence[Shard]
    kept: Mapping[str, Any]
    """What the recipe's `kept_settings` gave."""
    read: Callable[[Shard], list[Piece]]
    keep: Callable[[bytes], str]
    """Stores an attachment where workers find it, and gives its name."""


class Preparation(Stored):
    settings: dict[str, Any]
    """The values of the recipe's `found_settings`. Later steps and the manifest have them as if the spec did."""
    attachments: list[str]
    """One for each shard. It is part of that shard's keys alone, so other shards outlast a change to it."""
    inputs: dict[str, str]
    """Keys of what else went in, by the words with which a rebuild names them."""
    warnings: list[str]
