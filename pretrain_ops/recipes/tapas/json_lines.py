"""A line of JSON: `{"id": "a", "header": ["Year"], "rows": [["1999"]], "texts": ["A title"]}`.

`texts` are the original's questions, such as a page's title. A number is kept as it is written, `null` and `NaN` are
empty cells, and other keys are ignored. A table without an `id` gets a hash of its content.
"""

import difflib
import json
from itertools import chain
from typing import Any

from pretrain_ops.recipes.tapas.interaction import Interaction, Malformed
from pretrain_ops.store.keys import key_of

_FORM = 'Write one object on each line: {"id": "...", "header": [...], "rows": [[...], ...], "texts": [...]}'
_KEYS, _REQUIRED_KEYS = ("id", "header", "rows", "texts"), ("header", "rows")
_SPELLINGS = {None: "", True: "true", False: "false"}

# A number is kept as it is written. NaN is what pandas and Python write for a missing value.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda name: "" if name == "NaN" else name)


def parse_line(line: str) -> Interaction:
    if line.lstrip().startswith("["):
        raise Malformed(f"it starts a JSON array. Convert the file with `jq -c '.[]'`. {_FORM}")
    if line.strip() == "{":
        raise Malformed(f"it starts an indented object. Convert the file with `jq -c .`. {_FORM}")
    try:
        content = _DECODER.decode(line)
    except json.JSONDecodeError as error:
        raise Malformed(f"it is not JSON (column {error.colno}: {error.msg}). {_FORM}") from error
    except RecursionError as error:
        raise Malformed(f"it is nested too deeply. {_FORM}") from error
    if not isinstance(content, dict):
        raise Malformed(f"it is not a JSON object. {_FORM}")
    for key in _KEYS:
        if key not in content:
            _check_absence(key, content)
    [interaction_id] = _strings([content.get("id")], "id")
    header, texts = _strings(content["header"], "header"), _strings(content.get("texts"), "texts")
    rows = [_strings(row, "a row") for row in _list(content["rows"], "rows")]
    if "\\ud" in line or "\\uD" in line:
        try:
            "".join(chain([interaction_id], header, *rows, texts)).encode()
        except UnicodeEncodeError as error:
            half = ord(error.object[error.start])
            raise Malformed(f"\\u{half:x} is half of a surrogate pair. Remove it") from error
    if content.get("id") is None:  # The id seeds a table's records and picks its split, so each needs its own.
        interaction_id = f"table:{key_of([header, rows, texts])[:16]}"
    return Interaction(interaction_id, "", header, rows, texts)


def _check_absence(key: str, content: dict[str, Any]) -> None:
    others = {name.lower(): name for name in content if name not in _KEYS}
    if near := difflib.get_close_matches(key, others, n=1):
        raise Malformed(f"it has no '{key}', but has {others[near[0]]!r}. {_FORM}")
    if key in _REQUIRED_KEYS:
        raise Malformed(f"it has no '{key}'. {_FORM}")


def _list(value: Any, name: str) -> list[Any]:
    if not isinstance(value, list | None):
        raise Malformed(f"{name} is not a list, but {json.dumps(value):.60}. {_FORM}")
    return value or []


def _strings(value: Any, name: str) -> list[str]:
    items = _list(value, name)
    try:
        "".join(items)  # The fastest way to learn that all are strings.
    except TypeError:
        if nested := [item for item in items if isinstance(item, list | dict)]:
            raise Malformed(f"{name} holds {json.dumps(nested[0]):.60} where text should be. {_FORM}") from None
        return [_SPELLINGS.get(item, item) for item in items]
    return items
