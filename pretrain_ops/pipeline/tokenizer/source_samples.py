"""Sampling every source of a corpus, to train a tokenizer on."""

from collections.abc import Mapping
from dataclasses import replace

from pretrain_ops.documents.descriptions import is_named_as_rows
from pretrain_ops.documents.listing import CorpusFile
from pretrain_ops.documents.text import TextReader, empty_corpus_error
from pretrain_ops.documents.tokenizer_sample import Sample, sample_lines
from pretrain_ops.pipeline.split.source_files import list_source, splits_by_name
from pretrain_ops.spec import Spec

LEAST_SHARE = 0.1
"""This much of a sample is divided evenly, so that the letters of a small source get pieces too."""


def sample_sources(spec: Spec, sample_bytes: int) -> Sample:
    """Read each source with its own settings. Its part of the sample follows its weight, or else its size."""
    sources = spec.by_source()
    listed = {name: _training_files(own) for name, own in sources.items()}
    sizes = {name: sum(file.bytes for file in files) for name, files in listed.items()}
    shares = _shares(spec.corpus.weights or sizes)
    samples = [_sample(own, listed[name], round(sample_bytes * shares[name])) for name, own in sources.items()]
    whole = [sample.corpus_bytes for sample in samples if sample.corpus_bytes is not None]
    lines = [line for sample in samples for line in sample.lines]
    return Sample(lines, sum(whole) if len(whole) == len(samples) else None)


def _shares(amounts: Mapping[str, float]) -> dict[str, float]:
    total, even = sum(amounts.values()) or 1, LEAST_SHARE / len(amounts)
    return {name: even + (1 - LEAST_SHARE) * amount / total for name, amount in amounts.items()}


def _training_files(spec: Spec) -> list[CorpusFile]:
    listed = [file for file in list_source(spec) if not file.left_out]
    others = splits_by_name(spec, filter(is_named_as_rows, (file.path for file in listed)))
    return [file for file in listed if file.path not in others]


def _sample(spec: Spec, listed: list[CorpusFile], sample_bytes: int) -> Sample:
    corpus = spec.corpus
    reader = replace(TextReader(**corpus.text_settings()), validation_fraction=0)
    if corpus.columns:
        reader = replace(reader, text_field=corpus.columns.text)
    with corpus.naming_source():
        sample = sample_lines(listed, max(sample_bytes, 1), reader)
        if not sample.lines:
            raise empty_corpus_error(len(listed))
    return sample
