"""Sampling every source of a corpus, to train a tokenizer on.

The files of a dataset's validation and test splits are left out, unless they lie in an archive.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

from pretrain_ops.documents.descriptions import is_named_as_rows
from pretrain_ops.documents.listing import CorpusFile
from pretrain_ops.documents.table import DocumentTable
from pretrain_ops.documents.text import TextReader, empty_corpus_error
from pretrain_ops.documents.tokenizer_sample import READ_PER_SAMPLE, Sample, sample_lines, sample_texts
from pretrain_ops.errors import InputError
from pretrain_ops.pipeline.curate.result import CuratedCorpus
from pretrain_ops.pipeline.split.source_files import list_source, splits_by_name
from pretrain_ops.pipeline.split.source_text import SourceText
from pretrain_ops.sharding.blocks import Block
from pretrain_ops.sharding.stored_blocks import read_block
from pretrain_ops.spec import Spec
from pretrain_ops.store.output import Output

LEAST_SHARE = 0.1
"""This much of a sample is divided evenly, so that the letters of a small source get pieces too."""


def sample_sources(spec: Spec, sample_bytes: int, curated: CuratedCorpus | None) -> Sample:
    """Read each source with its own settings. Its part of the sample follows its weight, or else its size."""
    sources = spec.by_source()
    kept = {name: _training_blocks(source.text) for name, source in curated.sources.items()} if curated else {}
    listed = {name: _training_files(own) for name, own in sources.items() if not own.curate}
    sizes = {name: sum(file.bytes for file in files) for name, files in listed.items()}
    sizes |= {name: sum(block.end - block.start for block in blocks) for name, blocks in kept.items()}
    shares = {
        name: max(round(sample_bytes * share), 1) for name, share in _shares(spec.corpus.weights or sizes).items()
    }
    samples = [
        _sample_curated(own, kept[name], shares[name]) if own.curate else _sample(own, listed[name], shares[name])
        for name, own in sources.items()
    ]
    whole = [sample.corpus_bytes for sample in samples if sample.corpus_bytes is not None]
    lines = [line for sample in samples for line in sample.lines]
    return Sample(lines, sum(whole) if len(whole) == len(samples) else None)


def _shares(amounts: Mapping[str, float]) -> dict[str, float]:
    total, even = sum(amounts.values()) or 1, LEAST_SHARE / len(amounts)
    return {name: even + (1 - LEAST_SHARE) * amount / total for name, amount in amounts.items()}


def _training_files(spec: Spec) -> list[CorpusFile]:
    listed = [file for file in list_source(spec) if not file.left_out]
    others = splits_by_name(spec, (file.path for file in listed if not file.in_repository), is_named_as_rows)
    return [file for file in listed if file.path not in others]


def _training_blocks(text: SourceText) -> list[Block]:
    return [block for block in text.blocks if not block.held_out and block.path not in text.splits]


def _sample_curated(spec: Spec, blocks: list[Block], sample_bytes: int) -> Sample:
    """Only what curation kept is read, so that no token comes from text that was dropped or replaced."""
    if not blocks:
        raise InputError(spec.corpus.about("Curation has left no text in the train split to train a tokenizer on."))
    size, folder = sum(block.end - block.start for block in blocks), Output(spec.output).text_folder
    chosen = blocks[:: math.ceil(size / (READ_PER_SAMPLE * sample_bytes))]
    contents = (DocumentTable(read_block(folder, str(block.stored)), 1).content for block in chosen)
    return sample_texts(contents, sample_bytes, is_all=len(chosen) == len(blocks))


def _sample(spec: Spec, listed: list[CorpusFile], sample_bytes: int) -> Sample:
    corpus = spec.corpus
    reader = replace(TextReader(**corpus.text_settings()), validation_fraction=0)
    if corpus.columns:
        reader = replace(reader, text_field=corpus.columns.text)
    with corpus.naming_source():
        sample = sample_lines(listed, sample_bytes, reader)
        if not sample.lines:
            raise empty_corpus_error(len(listed))
    return sample
