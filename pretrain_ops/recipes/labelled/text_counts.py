"""Counting the characters that truncation keeps out of the records."""

import numpy as np

from pretrain_ops.kernels import Int32s, Int64s, kernel


@kernel
def cut_characters(tokens: Int32s, starts: Int64s, kept: Int64s, known: Int64s, widths: Int32s) -> float:
    """Each text keeps its first `kept` tokens, and its `known` characters are shared among its tokens by width."""
    characters = 0.0
    for text in range(len(kept)):
        if starts[text] + kept[text] < starts[text + 1]:
            whole = cut = 0
            for at in range(starts[text], starts[text + 1]):
                width = widths[np.uint64(tokens[at])]
                whole += width
                cut += width * (at >= starts[text] + kept[text])
            characters += known[text] * cut / max(whole, 1)
    return characters
