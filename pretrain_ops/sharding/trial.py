"""A small, even sample of a split corpus, to try a recipe on."""

from collections.abc import Iterator, Sequence

from pretrain_ops.sharding.blocks import Block
from pretrain_ops.sharding.shards import Shard, shard_of

LEAST_BYTES, MOST_BYTES = 2 << 20, 32 << 20
SHARE = 0.01
LEAST_SHARDS = 4
TOKENS_FACTOR = 16
"""A recipe may lose up to its least number of tokens at a shard's end. That must be a small part of a sample."""


def trial_shards(groups: Sequence[Sequence[Block]], least_tokens: int) -> list[Shard]:
    return [shard_of(group) for group in trial_groups(groups, least_tokens)]


def trial_groups(groups: Sequence[Sequence[Block]], least_tokens: int) -> list[Sequence[Block]]:
    """Choose whole shards if they are small, since their ends then matter, or else one of scattered blocks."""
    total = sum(map(_size, groups))
    wanted = min(max(LEAST_BYTES, total * SHARE), MOST_BYTES)
    if total <= wanted or total / len(groups) * LEAST_SHARDS <= wanted:
        return _scattered(groups, wanted, 0)
    blocks = [[block] for group in groups for block in group]
    typical_tokens = sum(block.least_tokens for (block,) in blocks) // len(groups)
    chosen = _scattered(blocks, min(wanted, total / len(groups)), min(TOKENS_FACTOR * least_tokens, typical_tokens))
    return [[block for (block,) in chosen]]


def _scattered(runs: Sequence[Sequence[Block]], size: float, tokens: int) -> list[Sequence[Block]]:
    chosen = []
    for index in _evenly(len(runs)):
        chosen.append(index)
        size, tokens = size - _size(runs[index]), tokens - sum(block.least_tokens for block in runs[index])
        if size <= 0 and tokens <= 0:
            break
    return [runs[index] for index in sorted(chosen)]


def _evenly(count: int) -> Iterator[int]:
    """Yield every index, in an order of which each start is spread over the whole: 1/2, 1/4, 3/4, 1/8 and so on."""
    bits, seen = count.bit_length() + 1, set()
    for number in range(1, 1 << bits):
        index = int(f"{number:0{bits}b}"[::-1], 2) * count >> bits
        if index not in seen:
            seen.add(index)
            yield index


def _size(blocks: Sequence[Block]) -> int:
    return sum(block.end - block.start for block in blocks)
