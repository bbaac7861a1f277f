"""Writing the validation split's blocks again, without the documents that have leaked."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from pretrain_ops.documents.corpus_reader import Member
from pretrain_ops.documents.document import Document
from pretrain_ops.documents.holdout import VALIDATION
from pretrain_ops.documents.ids import id_of
from pretrain_ops.documents.long_documents import joined
from pretrain_ops.documents.notes import Place
from pretrain_ops.errors import InputError
from pretrain_ops.pipeline.split.leaks import Used
from pretrain_ops.pipeline.split.leaks.jobs import TrainBlock, read_documents
from pretrain_ops.pipeline.split.leaks.search import Leak, find_leaks
from pretrain_ops.pipeline.split.scans import text_reader_of
from pretrain_ops.pipeline.split.source_text import SourceText
from pretrain_ops.sharding.blocks import BLOCKS_PER_SHARD, LARGEST_SHARD_FACTOR, Block, in_a_row, text_blocks
from pretrain_ops.sharding.stored_blocks import keep_block, keep_bytes
from pretrain_ops.spec import Spec
from pretrain_ops.store.dropped import HELD_OUT, DroppedPart, DroppedRow, encode_rows
from pretrain_ops.store.file_names import FileNames
from pretrain_ops.store.output import Output

_Run = tuple[Block, ...]
"""One block, or several if a document goes on from one to the next."""


def without_leaks(spec: Spec, sources: Mapping[str, Spec], texts: Mapping[str, SourceText]) -> dict[str, SourceText]:
    """A held-out document is compared with the train split of every source."""
    names = FileNames([file for text in texts.values() for file in text.inputs], spec.folder)
    train = [TrainBlock(block, names.of(block.path)) for text in texts.values() for block in text.blocks_of(None)]
    runs = {name: list(_runs(text.blocks_of(VALIDATION))) for name, text in texts.items()}
    if not train:
        return dict(texts)
    found = iter(find_leaks(spec, train, [run for own in runs.values() for run in own]))
    result = {}
    for name, text in texts.items():
        leaks = [(run, own) for run, own in zip(runs[name], found, strict=False) if own]
        result[name] = _without(sources[name], text, leaks, names) if leaks else text
    dropped = [text.notes.dropped[-1].name for name, text in result.items() if text is not texts[name]]
    Used(samples=[each.sample_name for each in train], dropped=dropped).keep(Output(spec.output))
    if not any(block.least_tokens for text in result.values() for block in text.blocks_of(VALIDATION)):
        raise InputError(
            "Nothing is left to hold out: every document of the validation split is also in train, wholly or nearly, "
            "so a score on it would mean nothing. Remove the copies with `curate: [dedup_exact, dedup_minhash]`, or "
            "hold out other text. For no validation split, remove corpus.validation_fraction and any validation file."
        )
    return result


def _runs(blocks: Sequence[Block]) -> Iterator[_Run]:
    # A file's held-out blocks lie between its others, and a long document's parts must follow each other.
    run: list[Block] = []
    for block in sorted(blocks, key=lambda block: block.held_out):
        run.append(block)
        if block.ends_document:
            yield tuple(run)
            run = []


def _without(spec: Spec, text: SourceText, leaks: list[tuple[_Run, dict[int, Leak]]], names: FileNames) -> SourceText:
    output, notes, rows = Output(spec.output), text.notes.model_copy(deep=True), []
    instead: dict[Block, list[Block]] = {}
    for run, own in leaks:
        documents, path, name = read_documents(run, output), run[0].path, names.of(run[0].path)
        for row, (reason, value, duplicate_of) in own.items():
            document = documents[row]
            notes.documents.filter_out(reason, str(Place(path, document.line)))
            notes.documents.text.leave_out(len(document.text))
            own_id = id_of(document, name).decode()
            rows.append(DroppedRow(own_id, HELD_OUT, reason, name, document.line, value, duplicate_of))
        kept = [document for row, document in enumerate(documents) if row not in own]
        instead |= {block: [] for block in run} | {run[0]: list(_stored_blocks(spec, kept, run))}
    notes.dropped.append(DroppedPart(name=keep_bytes(output.text_folder, encode_rows(rows)), rows=len(rows)))
    # Only stored blocks may move, as all of a file with held-out documents are.
    blocks, changed = list[Block](), {block.path for block in instead}
    for path, own_blocks in groupby(text.blocks, lambda block: block.path):
        new = [each for block in own_blocks for each in instead.get(block, [block])]
        blocks += in_a_row(new) if path in changed else new
    return text.model_copy(update={"blocks": blocks, "notes": notes})


def _stored_blocks(spec: Spec, documents: list[Document], run: _Run) -> Iterator[Block]:
    first, shard_bytes = run[0], spec.corpus.shard_bytes
    reader = spec.recipe.text_reader(text_reader_of(spec))
    is_divided = len(run) > 1
    parts = joined(documents, LARGEST_SHARD_FACTOR * shard_bytes) if is_divided else iter(documents)
    typical = shard_bytes / BLOCKS_PER_SHARD if is_divided else math.inf
    for block, stored in text_blocks(Member(first.path, parts, lambda: False), typical, reader, copy_text=True):
        keep_block(Output(spec.output).text_folder, str(block.stored), stored)
        yield replace(block, held_out=first.held_out)
