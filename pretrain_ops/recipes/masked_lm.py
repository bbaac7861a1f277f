"""What the recipes with BERT's kind of masking share."""

import math


def most_predictions(length: int, share: float) -> int:
    """Return the max_predictions_per_seq at which a full record gets its whole share of masks."""
    # Rounding first keeps 100 * 0.07, which floats make 7.000000000000001, at 7.
    return max(1, math.ceil(round(length * share, 6)))
