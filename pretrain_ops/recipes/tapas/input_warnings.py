"""Warnings about a corpus of tables that gives sound records, but fewer or less varied ones than it could."""

from collections.abc import Iterator

from pretrain_ops.recipes.tapas.settings import TapasSettings
from pretrain_ops.store.tally import Tally

WITHOUT_ID = "interactions_without_id"
LOST_COPIES = "copies_too_long"
"""This counts the lost copies of tables whose other copies gave records."""


def input_warnings(settings: TapasSettings, tally: Tally) -> Iterator[str]:
    if (without_id := tally.counts.get(WITHOUT_ID, 0)) > 1:
        yield (
            f"{without_id:,} interactions have no id. A record is seeded by that id, so they all get the same "
            "random draws. Give each an id of its own."
        )
    if lost := tally.counts.get(LOST_COPIES):
        yield (
            f"{lost:,} copies of tables gave no record, since their text and first cells did not fit in "
            f"max_seq_length ({settings.max_seq_length}). To keep them, raise it or lower max_question_length."
        )
