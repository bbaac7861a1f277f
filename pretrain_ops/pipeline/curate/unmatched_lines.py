"""Warning of the blocklists' lines that match no document, since each may be a takedown that has not happened."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np

from pretrain_ops.batching import batched_by_size
from pretrain_ops.curation.blocklist import Blocklist
from pretrain_ops.documents.block_keys import are_listed
from pretrain_ops.documents.purged import Purged, load_purged
from pretrain_ops.pipeline.curate.measures import Chain, MeasuredBlock
from pretrain_ops.pipeline.curate.planning import PlacedStep, places_of
from pretrain_ops.pipeline.curate.result import CuratedCorpus, matches_path
from pretrain_ops.progress import plural
from pretrain_ops.sharding.blocks import Block
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files
from pretrain_ops.store.keys import key_of
from pretrain_ops.store.output import Output
from pretrain_ops.store.stored import Stored

logger = logging.getLogger(__name__)

MOST_NAMED = 5
BLOCKS_AT_ONCE = 256


class _Matches(Stored):
    """The blocklists' matches, which are stored so that an unchanged build need not read every block's measures."""

    key: str
    by_list: dict[str, set[int]]
    """The keys of each list that some document has."""


def warn_of_unmatched_lines(spec: Spec, steps: Sequence[PlacedStep], curated: CuratedCorpus) -> None:
    if not (lists := {step.path: step for step, _ in steps if isinstance(step, Blocklist) and step.input("path")}):
        return
    # A purged document has lost its URL, and may have left the corpus.
    purged = load_purged(Output(spec.output)) or Purged()
    for path, matched in _matches(spec, steps, curated, list(lists)).by_list.items():
        lines, known = lists[path].lines(), matched | purged.matched_keys
        if unmatched := [line for line, keys in lines.items() if keys.isdisjoint(known)]:
            logger.warning(
                "%s of the %s in %s match no document of the corpus, so nothing is dropped for them: %s. "
                "`pretrain-ops trace OUTPUT --text PHRASE` gives a document's id.",
                f"{len(unmatched):,}",
                plural(len(lines), "line"),
                path,
                ", ".join(map(repr, unmatched[:MOST_NAMED])) + " and more" * (len(unmatched) > MOST_NAMED),
            )


def _matches(spec: Spec, steps: Sequence[PlacedStep], curated: CuratedCorpus, paths: list[str]) -> _Matches:
    key = key_of([paths, curated.step_inputs, curated.pieces])
    if (stored := _Matches.load_if_sound(matches_path(spec))) and stored.key == key:
        return stored
    matches = _Matches(key=key, by_list={path: set() for path in paths})
    for name, source in curated.sources.items():
        chain = Chain([steps[place].step for place in places_of(name, steps)])
        for index, step in enumerate(chain.steps):
            if isinstance(step, Blocklist) and step.path in paths:
                matches.by_list[step.path].update(_found_keys(source.uncurated, chain, index, Output(spec.output)))
    files.write_unsynced(matches_path(spec), matches.model_dump_json().encode())
    return matches


def _found_keys(blocks: Sequence[Block], chain: Chain, index: int, output: Output) -> Iterator[int]:
    """Yield the listed keys that some document has, even a document that an earlier step has dropped."""
    listed = np.frombuffer(chain.steps[index].input("path"), "<u8")

    def found_in(block: Block) -> set[int]:
        keys = MeasuredBlock(block, chain, output).measures(index)["keys"]
        return set(keys[are_listed(keys, listed)].tolist())

    for some in batched_by_size(blocks, lambda _: 1, BLOCKS_AT_ONCE):
        yield from set[int]().union(*files.concurrently(found_in, some, output.path))
