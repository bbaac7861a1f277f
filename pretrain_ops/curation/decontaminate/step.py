"""The `decontaminate` step."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, StrictBool, model_validator

from pretrain_ops.curation.base import Filter, Measures, Rule, UsesUnicodeTables
from pretrain_ops.settings import Integer, Locations, Text, key_error

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from pretrain_ops.curation.batch import Batch


class Decontaminate(UsesUnicodeTables, Filter):
    """Drops each document that shares a run of words with an item of a benchmark."""

    paths: Locations = Field(description="The benchmarks' files, folders or globs, in any format that a corpus has.")
    text_field: Text | list[Text] = Field("text", min_length=1, description="An item's text, as `corpus.text_field`.")
    rows_field: Text | None = Field(None, description="As `corpus.rows_field`.")
    header: StrictBool | list[Text] = Field(True, description="As `corpus.header`.")
    quoting: Literal["none", "standard"] | None = Field(None, description="As `corpus.quoting`.")
    documents: Literal["line", "blank_line", "file"] = Field("line", description="What ends an item in plain text.")
    ngram: Integer = Field(
        13, ge=1, le=100, description="How many consecutive words a document and an item must share."
    )
    min_words: Integer = Field(
        8, ge=1, description="An item shorter than `ngram` must match whole. One with fewer words than this is ignored."
    )

    verdict_settings = ("labels",)

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if "min_words" in self.model_fields_set and self.min_words > self.ngram:
            raise key_error("min_words", f"should be at most ngram, which is {self.ngram}")
        return self

    def read_inputs(self, output: str) -> Mapping[str, bytes]:
        from pretrain_ops.curation.decontaminate.benchmarks import read_benchmarks
        from pretrain_ops.curation.decontaminate.index import encode_index
        from pretrain_ops.documents.text import TextReader

        reading = self.model_dump(include={"text_field", "rows_field", "header", "quoting", "documents"})
        least = min(self.min_words, self.ngram)
        benchmarks = read_benchmarks(self.paths, TextReader(**reading, as_is=True), least, output)
        index = encode_index(list(benchmarks.values()), self.ngram, least)
        return {"paths": index, "labels": json.dumps(list(benchmarks)).encode()}

    def measure(self, batch: Batch) -> Measures:
        from pretrain_ops.curation.decontaminate.index import load_index
        from pretrain_ops.curation.dedup.words import words_of

        hits, benchmarks = load_index(self.input("paths")).search(batch.shared(words_of))
        return {"hits": hits, "benchmarks": benchmarks}

    def rules(self, measures: Measures) -> Iterable[Rule]:
        return [Rule.above("contaminated", measures["hits"], 0)]

    def counts(self, measures: Measures, reached: NDArray[np.bool_]) -> Mapping[str, int]:
        import numpy as np

        labels = json.loads(self.input("labels"))
        hit = np.unpackbits(measures["benchmarks"][reached & (measures["hits"] > 0)], axis=1, count=len(labels))
        return dict(zip(labels, hit.sum(axis=0).tolist(), strict=True))
