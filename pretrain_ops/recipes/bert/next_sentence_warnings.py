"""Warnings about a corpus whose documents make the next-sentence labels meaningless."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pretrain_ops.recipes.bert.documents import Documents

MOSTLY, NEARLY_ALL = 0.8, 0.95


class Shape(NamedTuple):
    """How the text is divided. The fields are among a tally's counts."""

    shards: int = 0
    one_document_shards: int = 0
    """The number of shards in which one document holds nearly all the tokens."""
    documents: int = 0
    sentences: int = 0
    tokens: int = 0
    tokens_in_one_line_documents: int = 0
    """A line that was split counts as several."""

    @classmethod
    def of(cls, documents: Documents) -> Shape:
        tokens, sentence_starts, document_starts = documents
        bounds = sentence_starts[document_starts]
        sizes = bounds[1:] - bounds[:-1]
        return cls(
            shards=1,
            one_document_shards=int(sizes.max(initial=0) > NEARLY_ALL * len(tokens)),
            documents=len(sizes),
            sentences=len(sentence_starts) - 1,
            tokens=len(tokens),
            tokens_in_one_line_documents=int(sizes[document_starts[1:] - document_starts[:-1] == 1].sum()),
        )


def next_sentence_warnings(shape: Shape) -> Iterator[str]:
    if shape.one_document_shards:
        where = (
            "The corpus is one document, or nearly, so its next-sentence labels are"
            if shape.shards == 1
            else f"{shape.one_document_shards:,} of {shape.shards:,} shards hold little but one document, or "
            "a part of it, so their next-sentence labels are"
        )
        yield (
            f"{where} meaningless: a 'random' sentence has no other to come from. Put a blank line between "
            "documents. If each file is one, set `corpus.documents: file`; if each line is, "
            "`corpus.documents: line`."
            + " If documents really are that long, raise corpus.shard_mb."
            * (shape.shards > 1)
        )
    if shape.tokens_in_one_line_documents > MOSTLY * shape.tokens:
        yield (
            f"{shape.tokens_in_one_line_documents / shape.tokens:.0%} of the text is in documents of one line, so "
            "next-sentence labels are meaningless: such a document gives only 'random' pairs. If a line holds several "
            "sentences, set `corpus.sentences: split`. If not, keep blank lines only between documents."
        )
