"""How large input may be. `docs/corpus.md` states these."""

LINE_BYTES = 8 << 20
"""A line is tokenised whole, and a worker must stay under 1 GB."""
DOCUMENT_BYTES = 128 << 20
"""For what has to be held whole. Plain text that only passes through may have documents of any length."""
WRAPPINGS = 6
"""Archives and compressions inside each other."""
EXPANSION, EXPANSION_ALLOWANCE = 250, 64 << 20
"""Unpacking may give so many times the bytes that it has read, plus the allowance. Text gives 3 to 10 times."""


def mebibytes(size: int) -> str:
    return f"{size / (1 << 20):g} MiB"
