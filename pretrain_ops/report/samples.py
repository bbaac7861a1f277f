"""A recipe's view of a record, spelt out. The terminal, JSON and the report all show this."""

import base64
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Literal

from pretrain_ops.recipes.view import Media, Passage, Table, Text, View
from pretrain_ops.report.values import plain_values
from pretrain_ops.tokenization.base import Tokenizer

MOST_FRAMES_SHOWN = 16
CHARACTERS_IN_A_TOKEN = 4


@dataclass(frozen=True)
class Span:
    text: str
    """What stands in the model's input."""
    target: str | None = None
    """If it is masked, what the model must predict."""

    def trimmed(self) -> tuple[str, str, str]:
        """Return the blank before a masked span, if any, then its text and its target. A lone blank is made visible."""
        text, target = (each.strip(" ") or "\N{OPEN BOX}" for each in (self.text, self.target or ""))
        return " " * (self.target or "").startswith(" "), text, target


@dataclass(frozen=True)
class Segment:
    name: str
    spans: list[Span]
    kind: Literal["text"] = "text"


@dataclass(frozen=True)
class Grid:
    name: str
    rows: list[list[list[Span]]]
    kind: Literal["table"] = "table"


@dataclass(frozen=True)
class Clip:
    name: str
    summary: str
    urls: list[str]
    """`data:` URLs of one sound, or of some frames at even distances."""
    kind: Literal["audio", "frames"]


@dataclass(frozen=True)
class Sample:
    file: str
    index: int
    parts: list[Segment | Grid | Clip] = field(default_factory=list)
    tokens: int | None = None
    masked: int | None = None
    padding: int | None = None
    label: str | None = None
    values: dict[str, list[Any]] = field(default_factory=dict)

    def facts(self) -> list[str]:
        counts = {"tokens": self.tokens, "masked": self.masked, "of padding": self.padding}
        return [*(f"{count:,} {name}" for name, count in counts.items() if count), *filter(None, [self.label])]


def spell_out(view: View, tokenizer: Tokenizer, file: str, index: int, most_tokens: int | None = None) -> Sample:
    """With `most_tokens`, what lies beyond them is left out."""
    end = len(view.ids) if most_tokens is None else most_tokens
    targets = view.targets or {}

    def spans(places: range) -> list[Span]:
        found = []
        for masked, run in groupby(range(places.start, min(places.stop, end)), key=targets.__contains__):
            stretch = list(run)
            text = _spell(tokenizer, [view.ids[place] for place in stretch if place not in view.hidden])
            found.append(Span(text, _spell(tokenizer, [targets[place] for place in stretch]) if masked else None))
        return found

    def part(each: Text | Passage | Table) -> Segment | Grid:
        if isinstance(each, Passage):
            shown = each.text[: most_tokens and most_tokens * CHARACTERS_IN_A_TOKEN]
            return Segment(each.name, [Span(shown + "…" * (len(shown) < len(each.text)))])
        if isinstance(each, Text):
            return Segment(each.name, spans(each.places))
        return Grid(each.name, [list(map(spans, row)) for row in each.rows if row[0].start < end])

    return Sample(
        file=file,
        index=index,
        parts=[
            *(part(each) for each in view.parts if not isinstance(each, Text) or each.places.start < end),
            *map(_clip, view.media),
        ],
        tokens=len(view.ids) or None,
        masked=None if view.targets is None else len(targets),
        padding=view.padding,
        label=view.label,
        values={name: plain_values(values) for name, values in view.values.items()},
    )


def _clip(media: Media) -> Clip:
    shown = media.files[:: math.ceil(len(media.files) / MOST_FRAMES_SHOWN) or 1]
    urls = [f"data:{media.type};base64,{base64.b64encode(each).decode()}" for each in shown]
    return Clip(media.name, media.summary, urls, "audio" if media.type == "audio/wav" else "frames")


def _spell(tokenizer: Tokenizer, ids: Sequence[int]) -> str:
    if strays := [each for each in ids if not 0 <= each < tokenizer.vocab_size]:
        raise ValueError(f"it has the id {strays[0]}, but the tokenizer has {tokenizer.vocab_size:,} pieces")
    return tokenizer.spell(ids)
