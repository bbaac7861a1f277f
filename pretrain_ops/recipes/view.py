"""A record as its model sees it, for `inspect` and the report. A view holds ids, so that one is cheap to make."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from pretrain_ops.records.schema import Schema

if TYPE_CHECKING:
    from pretrain_ops.records.record import Record


@dataclass(frozen=True)
class Text:
    """A segment: places in the view's `ids`."""

    name: str
    places: range


@dataclass(frozen=True)
class Passage:
    """Text that is stored as text, and so has no ids."""

    name: str
    text: str


@dataclass(frozen=True)
class Table:
    """Each cell's places in the view's `ids`, by row. The first row is the header."""

    name: str
    rows: Sequence[Sequence[range]]


@dataclass(frozen=True)
class Media:
    """A sound to play, or a video's frames."""

    name: str
    summary: str
    type: Literal["audio/wav", "image/png"]
    files: Sequence[bytes]


@dataclass(frozen=True)
class View:
    ids: Sequence[int] = ()
    """The model's input, without padding."""
    parts: Sequence[Text | Passage | Table] = ()
    targets: Mapping[int, int] | None = None
    """By place, the id that the model must predict. None if the recipe masks nothing."""
    hidden: Collection[int] = ()
    """The places of targets for which the input has no token, as in a span that one sentinel replaces."""
    padding: int | None = None
    """The number of padding tokens, if it is known."""
    label: str | None = None
    media: Sequence[Media] = ()
    values: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """Whatever else is worth showing, by name."""


def runs(values: Sequence[Any], first: int = 0) -> list[range]:
    """Return the places of each run of equal values, counted from `first`."""
    starts = [at for at in range(len(values)) if not at or values[at] != values[at - 1]]
    return [range(first + start, first + end) for start, end in zip(starts, [*starts[1:], len(values)], strict=False)]


def masked_lm_targets(record: Record) -> dict[int, int]:
    """Read the masked tokens from the features that BERT and its descendants share."""
    predictions = zip(record["masked_lm_positions"], record["masked_lm_ids"], record["masked_lm_weights"], strict=True)
    return {place: target for place, target, weight in predictions if weight}


def view_by_schema(record: Record, schema: Schema, vocab_size: int) -> View:
    """The first feature whose limit is the vocabulary's size is taken for the text. The others are shown as values."""
    numbers = [feature for feature in schema if feature.dtype == "int64"]
    text = next((each.name for each in numbers if each.limit == vocab_size and each.least == 0), None)
    label = next((each.name for each in numbers if each.length == 1 and "label" in each.name), None)
    ids = record[text] if text else []
    return View(
        ids=ids,
        parts=[Text(text, range(len(ids)))] if text else [],
        label=f"{label} {record[label][0]}" if label else None,
        values={feature.name: record[feature.name] for feature in schema if feature.name not in (text, label)},
    )
