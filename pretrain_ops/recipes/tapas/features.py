"""The 18 features. A row of the kernels' tables has them in this order."""

from pretrain_ops.recipes.tapas.settings import TapasSettings
from pretrain_ops.records.schema import Feature, Schema

# Each of these is max_seq_length long.
IDS, MASK, SEGMENTS, COLUMNS, ROWS, LABELS, RELATIONS, RANKS, INVERSE_RANKS, VALUES, SCALES = range(11)
SEQUENCES = 11
# Then the masked positions, their ids and their weights, each max_predictions_per_seq long.
# Then single columns, counted from the end. The last two are always 0.
ID_START, ID_END, ID_HASH = range(-5, -2)

HASH_MODULUS = 2**32 - 1
NAN_BITS, ONE_BITS = 0x7FC00000, 0x3F800000


def features(settings: TapasSettings, vocab_size: int) -> Schema:
    length, predictions = settings.max_seq_length, settings.predictions
    return (
        Feature("input_ids", length, vocab_size),
        Feature("input_mask", length, 2),
        Feature("segment_ids", length, 2),
        Feature("column_ids", length, settings.max_column_id + 1),
        Feature("row_ids", length, settings.max_row_id + 1),
        Feature("prev_label_ids", length, 1),
        Feature("numeric_relations", length, 1),
        Feature("column_ranks", length),
        Feature("inv_column_ranks", length),
        Feature("numeric_values", length, dtype="float32"),
        Feature("numeric_values_scale", length, dtype="float32"),
        Feature("masked_lm_positions", predictions, length),
        Feature("masked_lm_ids", predictions, vocab_size),
        Feature("masked_lm_weights", predictions, dtype="float32"),
        Feature("table_id", 1, dtype="bytes"),
        Feature("table_id_hash", 1, HASH_MODULUS),
        Feature("next_sentence_labels", 1, 1),
        Feature("is_random_table", 1, 1),
    )
