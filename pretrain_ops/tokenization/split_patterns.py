"""Recognising the pre-tokenizers of byte-level tokenizers, whose regular expressions our kernels follow."""

from collections.abc import Mapping
from typing import Any, NamedTuple

LLAMA_3, QWEN_2 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
    + digits
    + r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    for digits in (r"\p{N}{1,3}", r"\p{N}")
)


class SplitPattern(NamedTuple):
    newlines_follow_marks: bool
    """True of Llama 3's pattern. GPT-2's is `'s|'t|'re|'ve|'m|'ll|'d| ?L+| ?N+| ?[^sLN]+|s+(?!S)|s+`, by class."""
    most_digits: int
    """In one piece, or 0 for any number. With GPT-2's pattern, 1 means that digits are split off beforehand."""
    adds_space: bool
    composes: bool
    """Whether text is first normalised to NFC."""


def split_pattern(settings: Mapping[str, Any]) -> SplitPattern | None:
    """`settings` is a `tokenizer.json` as the library writes it."""
    if settings["normalizer"] not in (None, {"type": "NFC"}):
        return None
    cutter, composes = settings["pre_tokenizer"] or {}, settings["normalizer"] is not None
    match cutter.get("pretokenizers", [cutter]):
        case [{"type": "ByteLevel", "use_regex": True, "add_prefix_space": adds_space}]:  # GPT-2, RoBERTa and NeoX.
            return SplitPattern(False, 0, adds_space, composes)
        case [
            {"type": "Digits", "individual_digits": True},
            {"type": "ByteLevel", "use_regex": True, "add_prefix_space": False},
        ]:  # SmolLM2 and StarCoder.
            return SplitPattern(False, 1, False, composes)
        case [
            {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False},
            {"type": "ByteLevel", "use_regex": False, "add_prefix_space": False},
        ] if pattern in (LLAMA_3, QWEN_2):
            return SplitPattern(True, 3 if pattern == LLAMA_3 else 1, False, composes)
    return None
