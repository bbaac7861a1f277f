"""The class names that Hugging Face's `datasets` writes into the schema of a Parquet or Arrow file."""

import functools
import json
from typing import Any

from pretrain_ops.documents.readers.row import matching_name

NO_CLASS = "-1"
"""In a column with class names, this value says that the row has no label."""


@functools.lru_cache(maxsize=16)
def class_names(description: bytes, column: str) -> tuple[str, ...]:
    """Return the names in the order of their ids, or none if the column is not described as a `ClassLabel`."""
    try:
        features = json.loads(description)["info"]["features"]
        feature = _child(features, column) or functools.reduce(_child, column.split("."), features)
        feature = _item(feature)
        if feature["_type"] == "ClassLabel":
            return tuple(map(str, feature.get("names") or range(feature["num_classes"])))
    except (ValueError, LookupError, TypeError):
        pass  # A description of another shape says nothing about classes, so a -1 stays ambiguous.
    return ()


def _child(feature: Any, name: str) -> Any:
    fields = _item(feature)
    return fields.get(matching_name(name, fields)) if isinstance(fields, dict) else None


def _item(feature: Any) -> Any:
    """Return what a list of features holds. `datasets` has written such a list in both of these forms."""
    if isinstance(feature, list):
        return feature[0]
    is_list = isinstance(feature, dict) and feature.get("_type") in ("Sequence", "List", "LargeList")
    return feature["feature"] if is_list else feature
