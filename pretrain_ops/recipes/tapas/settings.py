"""TAPAS's settings, under the original script's names."""

from typing import Literal, Self

from pydantic import Field, model_validator

from pretrain_ops.recipes.wordpiece_settings import WordPieceSettings
from pretrain_ops.settings import Integer, Number, key_error

SPLITS = ("train", "test")
MARKERS = 2
"""A sequence is [CLS] text [SEP] table."""
LEAST_TABLE_PIECES = 2
"""The smallest crop is one header and the cell under it."""
DEFAULT_MIN_QUESTION_LENGTH = 8
LONGEST_SEQUENCE = 1 << 16
LARGEST_ID = 1 << 30

_RUNNER_FLAGS = ("runner_type", "gc_project", "gc_region", "gc_job_name", "gc_staging_location", "gc_temp_location")


class TapasSettings(WordPieceSettings):
    kind: Literal["tapas"] = "tapas"
    max_seq_length: Integer = Field(
        128, ge=1, le=LONGEST_SEQUENCE, description="Pieces in a record. At least min_question_length + 4."
    )
    max_predictions_per_seq: Integer | None = Field(
        None,
        ge=1,
        le=LONGEST_SEQUENCE,
        description="The most masked tokens in a record. By default `max_seq_length` times `masked_lm_prob`, rounded "
        "up.",
    )
    masked_lm_prob: Number = Field(0.15, ge=0, le=1, description="The share of a record's tokens that is masked.")
    random_seed: Integer = Field(12345, description="With an interaction's id, it seeds each of its records.")
    dupe_factor: Integer = Field(10, ge=1, description="Records for each table, each cropped and masked anew.")
    max_column_id: Integer = Field(512, ge=1, le=LARGEST_ID, description="The most columns in a record.")
    max_row_id: Integer = Field(512, ge=1, le=LARGEST_ID, description="The most body rows in a record.")
    min_num_rows: Integer = Field(0, ge=0, description="Leave out tables with fewer body rows.")
    min_num_columns: Integer = Field(0, ge=0, description="Leave out tables with fewer columns.")
    min_question_length: Integer = Field(
        DEFAULT_MIN_QUESTION_LENGTH, ge=1, description="The fewest pieces of text in a record."
    )
    max_question_length: Integer = Field(
        32,
        ge=1,
        le=LARGEST_ID,
        description="The most pieces of text in a record. The last word is finished even beyond it.",
    )
    always_continue_cells: bool = Field(True, description="Mask whole cells. If false, whole words are masked.")

    advice = {  # noqa: RUF012
        "input_file": "name the files in corpus.paths",
        "vocab_file": "name the vocabulary in tokenizer.path",
        "output_dir": "name the folder in output",
        **dict.fromkeys(_RUNNER_FLAGS, "say where the work runs in the runner block"),
        "extra_packages": "workers get this package by themselves, so leave it out",
        "save_main_session": "workers need no session, so leave it out",
        "compression_type": "that is the trainer's flag; the records are never compressed",
        "seq_len": "TAPAS calls it max_seq_length",
        "seed": "TAPAS calls it random_seed",
    }

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.max_question_length < self.min_question_length:
            raise key_error(
                "max_question_length",
                f"{self.max_question_length} is below min_question_length ({self.min_question_length}). "
                "Raise it, or lower min_question_length.",
            )
        least = self.min_question_length + MARKERS + LEAST_TABLE_PIECES
        if self.max_seq_length < least:
            raise key_error(
                "max_seq_length",
                f"{self.max_seq_length} leaves no room for [CLS], {self.min_question_length} pieces of text "
                f"(min_question_length), [SEP], a header and a cell. Set it to {least} or more; 128 is usual.",
            )
        return self
