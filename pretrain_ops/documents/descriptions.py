"""The README and licence that come with a data set of rows, which describe it and are no part of it."""

import re
from collections.abc import Collection

from pretrain_ops.documents.notes import Notes

REASON = "a data set's README or licence"
_NAME = re.compile(r"(?:readme|licen[cs]e|copying|notice|citation|changelog)(?:\.(?:md|txt|rst|cff|bib))?")


def is_description(name: str) -> bool:
    """Judge a base name in lower case."""
    return _NAME.fullmatch(name) is not None


def settle_descriptions(notes: Notes, named: Collection[str]) -> tuple[Notes, set[str]]:
    """Return a whole corpus's notes, and the files to leave out of it.

    Where a corpus has other plain text, as a source tree does, its README is as much a document as the rest.
    """
    is_of_rows = notes.formats.total() > 0 and not notes.formats["text"]
    left_out = {path for path in notes.descriptions if is_of_rows and path not in named}
    kept = [own for path, own in notes.descriptions.items() if path not in left_out]
    settled = Notes.total([notes.model_copy(update={"descriptions": {}}), *kept])
    for path in sorted(left_out):
        settled.skip(REASON, path)
    return settled, left_out
