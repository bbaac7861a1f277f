"""A trained classifier's outputs for rows, as the records of an export."""

from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

from pretrain_ops.containers import container_for
from pretrain_ops.errors import PretrainOpsError
from pretrain_ops.progress import Progress
from pretrain_ops.recipes.labelled.export_format import EXPORT_FORMAT, export_schema, gold_labels, labels_key
from pretrain_ops.recipes.labelled.layouts import Array, Columns
from pretrain_ops.recipes.labelled.rows import LabelledRow
from pretrain_ops.recipes.labelled.writing import ShardWriter
from pretrain_ops.records.tables import as_tables
from pretrain_ops.storage import files
from pretrain_ops.tokenization.loading import load_stored
from pretrain_ops.tokenization.wordpiece_vocabulary import WordPieceVocabulary
from pretrain_ops.training.builtin.checkpoints import TensorCheckpoints
from pretrain_ops.training.builtin.labelled.config import ClassifierConfig, labelled_settings
from pretrain_ops.training.builtin.learner import build_model, restore_weights
from pretrain_ops.training.builtin.objective import Rows
from pretrain_ops.training.checkpoints import ModelDescription

ROWS_TOKENISED_AT_ONCE = 20_000


class Teacher:
    def __init__(self, model_dir: str, step: int, description: ModelDescription) -> None:
        self._settings = labelled_settings(description.recipe)
        assert description.tokenizer
        vocabulary = load_stored(files.join(model_dir, description.tokenizer.name), description.tokenizer.key)
        assert isinstance(vocabulary, WordPieceVocabulary)
        self._vocabulary, self._special_ids = vocabulary, description.tokenizer.special_ids
        config = ClassifierConfig.model_validate(description.config)
        self._schema = export_schema(self._settings, config.width)
        self._model = build_model(config, seed=0)
        restore_weights(self._model, TensorCheckpoints(model_dir).reader(step))
        self._infer = tf.function(self._outputs, autograph=False)
        self.truncated_texts = 0

    def records(self, rows: Sequence[LabelledRow], batch_size: int) -> Iterator[memoryview]:
        """Yield the export's bytes in chunks, each valid until the next is asked for."""
        tables = as_tables(self._batches(rows, batch_size), self._schema)
        return (content for content, _ in container_for(EXPORT_FORMAT).write(tables, self._schema))

    def _batches(self, rows: Sequence[LabelledRow], size: int) -> Iterator[Columns]:
        # Rows with the same id must have the same bits, which two places in a batch need not give.
        without_ids: dict[str, tuple[Array, Array]] = {}
        with Progress("Predicting", len(rows), "rows") as progress:
            for batch, sequences in self._tokenised(rows, size):
                probabilities, features = (np.array(each) for each in self._infer(sequences))
                if not (np.isfinite(probabilities).all() and np.isfinite(features).all()):
                    raise PretrainOpsError(
                        "The teacher's predictions contain NaN. Train it again with a lower training.learning_rate."
                    )
                for at, row in enumerate(batch):
                    if not row.id:
                        own = probabilities[at], features[at]
                        probabilities[at], features[at] = without_ids.setdefault(row.text_key, own)
                yield {
                    "label_id": gold_labels(batch, self._settings),
                    "feature": features,
                    "prob": probabilities,
                    "id": np.array([row.export_id for row in batch], object),
                    "text_key": np.array([row.text_key for row in batch], object),
                    "labels_key": np.full(len(batch), labels_key(self._settings), object),
                }
                progress.advance(len(batch))

    def _tokenised(self, rows: Sequence[LabelledRow], size: int) -> Iterator[tuple[Sequence[LabelledRow], Columns]]:
        for start in range(0, len(rows), ROWS_TOKENISED_AT_ONCE):
            part = rows[start : start + ROWS_TOKENISED_AT_ONCE]
            sequences = ShardWriter(part, self._settings, self._vocabulary, self._special_ids).sequences
            self.truncated_texts += sequences.truncated_texts
            for first in range(0, len(part), size):
                yield part[first : first + size], sequences[first : first + size]

    def _outputs(self, batch: Rows) -> tuple[tf.Tensor, tf.Tensor]:
        logits, vector, _ = self._model(batch)
        return tf.sigmoid(logits) if self._settings.is_multi_label else tf.nn.softmax(logits), vector
