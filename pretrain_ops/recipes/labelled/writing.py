"""A shard's rows as records."""

import io
from collections.abc import Iterator, Sequence

import numpy as np

from pretrain_ops.recipes.base import SpecialIds
from pretrain_ops.recipes.labelled.layouts import Array, Columns, Sequences
from pretrain_ops.recipes.labelled.masking import masked
from pretrain_ops.recipes.labelled.rows import LabelledRow
from pretrain_ops.recipes.labelled.settings import USUAL_FEATURE_SIZE, LabelledSettings
from pretrain_ops.recipes.labelled.text_counts import cut_characters
from pretrain_ops.recipes.labelled.words import tokenise
from pretrain_ops.recipes.origins import Origins
from pretrain_ops.records.schema import Rows, column_starts
from pretrain_ops.records.tables import TABLE_VALUES, as_tables
from pretrain_ops.store.tally import NO_TOKENS, Tally, TextCounts
from pretrain_ops.tokenization.wordpiece_vocabulary import WordPieceVocabulary


def label_ids(rows: Sequence[LabelledRow], settings: LabelledSettings) -> Array:
    """Return each row's label id, or its flags with `multi_label`. An unlabelled row gets zeros."""
    ids = {label: index for index, label in enumerate(settings.classes)}
    if not settings.is_multi_label:
        return np.array([[ids[row.labels[0]] if row.labels else 0] for row in rows], np.int32)
    table = np.zeros((len(rows), len(ids)), np.int32)
    for flags, row in zip(table, rows, strict=True):
        flags[[ids[label] for label in row.labels or ()]] = 1
    return table


def as_attachment(columns: Columns) -> bytes:
    """Encode one shard's values of the features that only the whole corpus tells."""
    content = io.BytesIO()
    for array in (np.array(list(columns), "<U32"), *columns.values()):
        np.save(content, array)
    return content.getvalue()


class ShardWriter:
    def __init__(
        self,
        rows: Sequence[LabelledRow],
        settings: LabelledSettings,
        vocabulary: WordPieceVocabulary,
        special_ids: SpecialIds,
    ) -> None:
        self._rows, self._settings, self._special_ids = rows, settings, special_ids
        self._vocab_size = vocabulary.vocab_size
        texts = [text for row in rows for text in (row.text, row.text_b)]
        self._tokens = tokenise(texts, settings, vocabulary, special_ids)
        self.sequences = Sequences(self._tokens, settings, special_ids)
        self._lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        self._has_tokens = self.sequences.sizes.any(axis=1)
        self._attached: Columns = {}

    def attach(self, attachment: bytes) -> None:
        content = io.BytesIO(attachment)
        self._attached = {str(name): np.load(content) for name in np.load(content)}

    def tables(self, seed: int, tally: Tally, origins: Origins) -> Iterator[Rows]:
        self._count(tally)
        origins.add_documents(self._has_tokens)
        for _ in range(self._settings.dupe_factor):
            origins.add_record_for_each_document()
        schema = self._settings.features(self._vocab_size)
        batches = self._batches(TABLE_VALUES // column_starts(schema)[-1] + 1, np.random.RandomState(seed))
        return as_tables(batches, schema)

    def _count(self, tally: Tally) -> None:
        tally.inputs += len(self._rows)
        for number in np.flatnonzero(~self._has_tokens).tolist():
            tally.drop(NO_TOKENS, self._rows[number].export_id)
        tally.text.add(self._text_counts())
        tally.add_unknown_words(self._tokens.unknown_words)
        tally.counts |= {
            "texts": sum(1 + bool(row.text_b) for row in self._rows),
            "truncated_texts": self.sequences.truncated_texts,
            "truncated_tokens": self.sequences.truncated_tokens,
            "unlabelled_rows": sum(row.labels is None for row in self._rows),
        }

    def _text_counts(self) -> TextCounts:
        tokens, lengths = self._tokens, self._lengths
        unknown = np.minimum(tokens.unknown_characters, lengths)  # Lower-casing can make a text longer.
        return TextCounts(
            characters=int(lengths.sum()),
            dropped=int(lengths.reshape(-1, 2)[~self._has_tokens].sum()),
            unknown=int(unknown.sum()),
            cut=round(cut_characters(*tokens.texts, self.sequences.kept.ravel(), lengths - unknown, tokens.widths)),
            tokens=len(tokens.texts.values),
        )

    def _batches(self, size: int, random: np.random.RandomState) -> Iterator[Columns]:
        settings, numbers = self._settings, np.flatnonzero(self._has_tokens)
        for first in [*range(0, len(numbers), size)] * settings.dupe_factor:
            batch = numbers[first : first + size]
            columns = self.sequences[batch] | self._of_rows([self._rows[number] for number in batch.tolist()])
            columns |= {name: values[batch] for name, values in self._attached.items()}
            if settings.masked_lm_prob:
                columns |= masked(columns, settings, self._special_ids, self._vocab_size, random)
            yield columns

    def _of_rows(self, rows: Sequence[LabelledRow]) -> Columns:
        """Return the rows' own features. The attachment then replaces `qas_id` and a teacher's outputs."""
        settings, count = self._settings, len(rows)
        columns = {"label_ids": label_ids(rows, settings)}
        if settings.layout == "pair":
            weights = settings.class_weights or {}
            columns["class_ratio"] = np.array([[weights.get(row.labels[0], 1) if row.labels else 1] for row in rows])
        if settings.layout != "student":
            return columns | {"qas_id": np.zeros((count, 1), np.int32)}
        domains = {domain: index for index, domain in enumerate(settings.domains or ())}
        return columns | {
            "label_probs": np.full((count, len(settings.classes)), 1 / len(settings.classes)),
            "label_ratio": np.array([[row.labels is not None] for row in rows]),
            "distillation_ratio": np.full((count, 1), settings.teacher is not None),
            "distillation_feature": np.zeros((count, settings.feature_size or USUAL_FEATURE_SIZE), np.float32),
            "adv_ids": np.array([[domains[row.domain] if row.domain else 0] for row in rows]),
        }
