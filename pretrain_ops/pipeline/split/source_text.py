"""The blocks of one source, once all its files are read and checked."""

from collections.abc import Mapping, Sequence

from pydantic import Field

from pretrain_ops.documents.dataset_splits import split_for
from pretrain_ops.documents.descriptions import settle_descriptions
from pretrain_ops.documents.listing import CorpusFile
from pretrain_ops.documents.notes import Notes
from pretrain_ops.documents.text import empty_corpus_error
from pretrain_ops.pipeline.split.reading_checks import judge_reading
from pretrain_ops.pipeline.split.scans import FileScan
from pretrain_ops.pipeline.split.source_files import named_files, splits_of_scans, without_copies
from pretrain_ops.sharding.blocks import Block
from pretrain_ops.spec import Spec
from pretrain_ops.store.keys import key_of_bytes
from pretrain_ops.store.manifest import InputFile
from pretrain_ops.store.stored import Stored


class SourceText(Stored):
    inputs: list[InputFile]
    blocks: list[Block]
    notes: Notes
    text_bytes: int
    splits: dict[str, str] = Field(default_factory=dict)
    """The split of each file or member that its name keeps out of training."""

    def blocks_of(self, split: str | None) -> list[Block]:
        """None stands for `train`."""
        return [block for block in self.blocks if split_for(self.splits.get(block.path), block.held_out) == split]


def source_text(spec: Spec, listed: Sequence[CorpusFile], scans: Mapping[str, FileScan]) -> SourceText:
    inputs = [describe_input(file, scans[file.path]) for file in listed]
    scans = without_copies(spec, scans)
    notes = Notes.total([scans[file.path].notes for file in listed])
    notes, left_out = settle_descriptions(notes, named_files(spec, listed))
    blocks = [block for file in listed for block in scans[file.path].blocks if block.path not in left_out]
    text_bytes = sum(block.end - block.start for block in blocks)
    judge_reading(spec, listed, notes, text_bytes)
    if not any(block.least_tokens for block in blocks):
        raise empty_corpus_error(len(listed))
    splits = splits_of_scans(spec, scans.values())
    return SourceText(inputs=inputs, blocks=blocks, notes=notes, text_bytes=text_bytes, splits=splits)


def describe_input(file: CorpusFile, scan: FileScan) -> InputFile:
    content = key_of_bytes("".join(block.digest for block in scan.blocks).encode())
    documents = key_of_bytes("".join(block.details for block in scan.blocks).encode())
    return InputFile(
        path=file.path,
        bytes=file.bytes,
        content=content,
        documents=documents,
        url=file.url,
        fingerprint=file.fingerprint,
    )
