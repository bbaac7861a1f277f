"""The lines of an `.stm` file: `file channel speaker start end <label> text`."""

import codecs
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from pretrain_ops.recipes.media import Unusable

GENDERS = ("unknown", "female", "male")
NO_GENDER = -1

_GENDER_IDS = {"": NO_GENDER, "<NA": NO_GENDER, "F": 1, "M": 2} | {name: at for at, name in enumerate(GENDERS)}
_LINE = re.compile(r"\S+\s+(\S+)\s+(\S+)\s+(\S+)\s+(\S+)(?:\s+(<\S*))?(?:\s(.*))?", re.DOTALL | re.ASCII)


class Segment(NamedTuple):
    id: str
    speaker: str
    gender: int
    text: str
    start_ms: int
    end_ms: int

    @property
    def is_gap(self) -> bool:
        return self.text.strip().lower() == "ignore_time_segment_in_scoring"


class Line(NamedTuple):
    number: int
    offset: int
    content: bytes

    @property
    def recording(self) -> str:
        return self.content.split(maxsplit=1)[0].decode(errors="replace")


def lines_of(transcript: bytes, first_line: int = 1) -> Iterator[Line]:
    """Yield the lines that are neither blank nor comments."""
    offset = 0
    for number, line in enumerate(transcript.splitlines(keepends=True), first_line):
        content = line.removeprefix(codecs.BOM_UTF8).strip()
        if content and not content.startswith(b";;"):
            yield Line(number, offset, content)
        offset += len(line)


def parse(line: Line) -> Segment:
    try:
        match = _LINE.fullmatch(line.content.decode().strip())
    except UnicodeDecodeError:
        raise Unusable("a line that is not UTF-8") from None
    if not match:
        raise Unusable("a line with too few fields")
    channel, speaker, start, end, label, text = match.groups(default="")
    if channel not in ("1", "A"):
        raise Unusable("a channel other than the first")
    start_ms, end_ms = _milliseconds(start), _milliseconds(end)
    if float(end) < float(start):
        raise Unusable("a segment that ends before it starts")
    if (gender := _GENDER_IDS.get(re.split("[,_]", label)[-1][:-1])) is None:
        raise Unusable("a label that does not end in unknown, female, male, F or M")
    return Segment("-".join([speaker, start, end, label]), speaker, gender, _without_key(text), start_ms, end_ms)


def _milliseconds(seconds: str) -> int:
    """The time is truncated as TFDS does it, so 2.01 gives 2009."""
    try:
        value = float(seconds) * 1000
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise Unusable("a time that is not a number of seconds")
    return int(value)


def _without_key(text: str) -> str:
    """Release 1 ends each line with a key in parentheses."""
    words, space, last = text.rpartition(" ")
    return words if space and last.startswith("(") else text
