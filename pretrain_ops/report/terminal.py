"""Samples as lines for a terminal. Nothing that a record or a file's name holds reaches it as a control sequence."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any

from pretrain_ops.report.printable import printable
from pretrain_ops.report.samples import Clip, Grid, Sample, Span
from pretrain_ops.report.values import describe_values

MOST_VALUES = 200
_MARKED = re.compile("«[^«»]*»")


def sample_lines(sample: Sample, colour: bool) -> Iterator[str]:
    yield _heading(sample.file, sample.index, sample.facts())
    for part in sample.parts:
        if isinstance(part, Grid):
            lines = [f"  {part.name}:", *(f"    {line}" for line in _table_lines(part))]
        elif isinstance(part, Clip):
            lines = [f"  {part.name}: {part.summary}"]
        else:
            lines = [f"  {part.name}: {_text(part.spans)}"]
        yield from (_MARKED.sub("\x1b[33m\\g<0>\x1b[0m", line) if colour else line for line in lines)
    for name, values in sample.values.items():
        yield _one_line(f"  {name}: {describe_values(values, MOST_VALUES)}")


def feature_lines(file: str, index: int, features: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    yield _heading(file, index, [])
    for name, feature in features.items():
        values = feature["values"]
        yield _one_line(f"  {name} ({feature['dtype']}[{len(values)}]): {describe_values(values, MOST_VALUES)}")


def _heading(file: str, index: int, facts: list[str]) -> str:
    return _one_line(f"{file}, record {index}" + (f": {', '.join(facts)}" if facts else ""))


def _one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


def _text(spans: list[Span]) -> str:
    return _one_line("".join(span.text if span.target is None else _masked(span) for span in spans).strip(" "))


def _masked(span: Span) -> str:
    blank, seen, target = span.trimmed()
    return f"{blank}«{target}»" if seen == target else f"{blank}«{seen} → {target}»"


def _table_lines(grid: Grid) -> Iterator[str]:
    rows = [list(map(_text, row)) for row in grid.rows]
    widths = [max(map(_width, column)) for column in zip_longest(*rows, fillvalue="")]
    for number, row in enumerate(rows):
        yield " | ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=False)).rstrip()
        if not number:
            yield "-+-".join("-" * width for width in widths)


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text if not unicodedata.combining(each))
