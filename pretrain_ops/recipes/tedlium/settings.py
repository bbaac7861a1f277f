"""The `recipe` block for speech."""

from typing import Literal

from pydantic import Field

from pretrain_ops.settings import Settings

SAMPLE_RATE = 16_000
SAMPLES_IN_MS = SAMPLE_RATE // 1000
OVERRUNS = "segments_cut_short"
"""The name under which the tally counts the segments that end after their audio."""


class TedliumSettings(Settings):
    kind: Literal["tedlium"] = "tedlium"
    drop_ignored: bool = Field(False, description="Leave out the gaps whose text is ignore_time_segment_in_scoring.")
    audio: Literal["int64", "pcm16"] = Field(
        "int64", description="Samples as TFDS stores them, or as little-endian bytes in about a third of the space."
    )

    advice = {"release": "the release is detected from the corpus, so remove it"}  # noqa: RUF012
