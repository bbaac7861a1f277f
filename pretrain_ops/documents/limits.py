"""The limits on the size of input, which the documentation states."""

LINE_BYTES = 8 << 20
"""A line is tokenised whole, and a worker must stay under 1 GB."""
DOCUMENT_BYTES = 128 << 20
"""This limits what has to be held whole. Plain text that only passes through may have documents of any length."""
HTML_DEPTH = 2000
"""Finding a page's main text takes time that grows with the square of its depth. Browsers stop at 512."""
WRAPPINGS = 6
"""This many archives and compressions may lie inside each other."""
EXPANSION, EXPANSION_ALLOWANCE = 10_000, 64 << 20
"""Unpacking may give so many times the bytes that it has read, plus the allowance.

Text gives 3 to 10 times, and short rows that all repeat a long licence give up to a few thousand.
"""


def mebibytes(size: int) -> str:
    return f"{size / (1 << 20):g} MiB"
