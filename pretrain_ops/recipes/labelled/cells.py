"""A row's cells, by their roles, as a `LabelledRow`."""

import ast
import re
import unicodedata
from typing import Any

from pretrain_ops.documents import limits
from pretrain_ops.documents.readers.row import listed
from pretrain_ops.recipes.labelled.class_names import NO_CLASS
from pretrain_ops.recipes.labelled.rows import LabelledRow
from pretrain_ops.recipes.labelled.settings import LabelledSettings

COLUMN_ADVICE = "Name the right ones in corpus.columns, as in {text: review, label: stars}."
_FLAGS = frozenset({"0", "1", "true", "false"})
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")


class BadRow(Exception):
    """A row cannot be used. The arguments are a `Fault`'s reason and message."""


def row_from(
    cells: dict[str, Any], settings: LabelledSettings, needs_labels: bool, has_class_names: bool
) -> LabelledRow | None:
    """Return None if it has no text. A -1 under class names gives an unlabelled row, even with `needs_labels`."""
    text, text_b = _text(cells.get("text"), "text"), _text(cells.get("text_b"), "text_b")
    if not text:
        return None
    if not text_b and settings.layout == "pair":
        raise BadRow("no text_b", "it has no text_b, which `layout: pair` needs. Add one.")
    labels = _labels(cells.get("label"), settings)
    if labels is None and needs_labels:
        raise BadRow(
            "no label",
            "it has no label (in plain text, __label__NAME starts the line). "
            f"Add one{', or [] if no class applies' * settings.is_multi_label}: only a student with a "
            "recipe.teacher can learn from unlabelled rows.",
        )
    if has_class_names and labels and NO_CLASS in labels and not settings.lists_minus_one:
        labels = [label for label in labels if label != NO_CLASS] or None
    return LabelledRow(text, text_b, labels, _name(cells.get("id"), "id"), _name(cells.get("domain"), "domain"))


def text_length(cells: dict[str, Any]) -> int:
    """Count the characters of a row's texts, even if the row is bad."""
    texts = (cells.get("text"), cells.get("text_b"))
    decoded = (text.decode(errors="replace") if isinstance(text, bytes) else text for text in texts)
    return sum(len(str(text).strip()) for text in decoded if text is not None and text == text)


def _labels(value: Any, settings: LabelledSettings) -> list[str] | None:
    """Return a row's labels. An empty cell means unlabelled, and only an empty list means that no class applies."""
    if isinstance(value, str) and settings.is_multi_label:
        value = _labels_in(value.strip(), settings.label_separators)
    if value == [] and settings.is_multi_label:
        return []
    given = [name for each in (value if type(value) is list else [value]) if (name := _name(each, "label"))]
    names = sorted(set(given))
    if len(names) < len(given) and _FLAGS.issuperset(names):
        raise BadRow("flags for labels", f"its labels {listed(given)} look like flags. List the classes that apply.")
    if len(names) > 1 and not settings.is_multi_label:
        message = f"it has the labels {listed(names)}. Keep only one, or set recipe.label_type to multi_label."
        raise BadRow("several labels", message)
    return names or None


def _labels_in(cell: str, separators: str) -> list[Any]:
    if not cell.startswith("["):
        return re.split(f"[{re.escape(separators)}]", cell)
    try:  # As pandas and JSON write a list.
        labels = list(ast.literal_eval(cell))
    except (ValueError, SyntaxError, TypeError, RecursionError):
        labels = None
    if labels is None or re.search(r"""['"]\s+['"]""", cell):  # Python would join ['a' 'b'] into one name.
        raise BadRow("unreadable labels", f'its labels {cell!r:.60} are not a list. Write a|b, or ["a", "b"].')
    return labels


def _text(value: Any, role: str) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="surrogateescape")
    elif value is None or value != value:  # NaN is what pandas writes for a missing value.
        return ""
    elif not isinstance(value, str | int | float):
        raise BadRow("not text", f"its {role} is {value!r:.60}, not text or a number. {COLUMN_ADVICE}")
    elif role == "id" and isinstance(value, float) and abs(value) >= 2**53:
        raise BadRow("a rounded id", f"its id {value!r} was saved as a float, and has lost digits. Save ids as text.")
    text = str(value).lower() if isinstance(value, bool) else str(value).strip()
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise BadRow("invalid UTF-8", f"its {role} is not valid UTF-8. Correct it.") from None
    if size > limits.LINE_BYTES:
        limit = limits.mebibytes(limits.LINE_BYTES)
        raise BadRow("too long", f"its {role} is longer than the limit of {limit}. Shorten it.")
    return text


def _name(value: Any, role: str) -> str | None:
    """Normalise a label, id or domain. 1.0 becomes 1, since a column with a gap is often saved as floats."""
    name = unicodedata.normalize("NFC", _text(value, role))
    whole = _WHOLE_NUMBER.fullmatch(name)
    return whole[1] if whole else name or None
