"""Finding the card, licence and metadata that come with a dataset of rows, which are not training text."""

import re
from collections.abc import Collection, Sequence

from pretrain_ops.documents.compression import without_suffix
from pretrain_ops.documents.formats import format_by_name
from pretrain_ops.documents.notes import Notes
from pretrain_ops.documents.readers.base import PLAIN
from pretrain_ops.documents.source_code import is_description
from pretrain_ops.storage.locations import base_name, parent

REASON = "a data set's README or licence"
METADATA = "a data set's metadata"
_METADATA = re.compile(
    r"(?:dataset_infos?|dataset_dict|dataset-metadata|datapackage|croissant|metadata)\.json"
    r"|(?:md5|sha\d*|check)sums?(?:\.txt)?|.*\.(?:md5|sha1|sha256)"
)
# `save_to_disk` writes the first beside its tables, and `map` then leaves the others, which repeat the rows.
_BESIDE_SAVED_TABLES = re.compile(r"state\.json|cache-[0-9a-f]{16}(?:_\d+_of_\d+)?\.arrow")
NOT_ROWS = {PLAIN, "html", "warc"}
"""Files in these formats are never taken for a dataset's tables."""


def is_named_as_rows(path: str) -> bool:
    return (format_by_name(without_suffix(base_name(path).lower())) or PLAIN) not in NOT_ROWS


def about_datasets(paths: Sequence[str], named: Collection[str], is_all_rows: bool) -> dict[str, str]:
    """Return the files that only describe a dataset of rows, each with what it is.

    This goes by names, since such a file may not be readable as the rows are. A file that the spec names is kept.
    """
    listed, about = set(paths), {}
    saved_tables = {parent(path) for path in paths if path.endswith(".arrow")}
    for path in listed.difference(named):
        folder, name = parent(path), base_name(path).lower()
        is_loading_script = name == f"{base_name(folder).lower()}.py" and f"{folder}/README.md" in listed
        is_of_saved_tables = folder in saved_tables and _BESIDE_SAVED_TABLES.fullmatch(name)
        if is_description(name):
            about[path] = REASON
        elif _METADATA.fullmatch(name) or is_loading_script or is_of_saved_tables:
            about[path] = METADATA
    has_rows = [is_all_rows or is_named_as_rows(path) for path in listed - about.keys()]
    if not any(has_rows):
        return {}
    # Among other plain text, these may be documents too.
    return about if all(has_rows) else {path: what for path, what in about.items() if is_named_as_rows(path)}


def settle_descriptions(notes: Notes, named: Collection[str]) -> tuple[Notes, set[str]]:
    """Return a whole corpus's notes, and the files to leave out of it.

    This finds what names cannot tell: a README in an archive, or beside rows whose files have no suffix.
    Where a corpus has other plain text, as a source tree does, its README is as much a document as the rest.
    """
    is_of_rows = notes.formats.total() > 0 and not notes.formats["text"]
    left_out = {path for path in notes.descriptions if is_of_rows and path not in named}
    kept = [own for path, own in notes.descriptions.items() if path not in left_out]
    settled = Notes.total([notes.model_copy(update={"descriptions": {}}), *kept])
    for path in sorted(left_out):
        settled.skip(REASON, path)
    return settled, left_out
