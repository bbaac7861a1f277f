"""Tells a code repository from a dataset. Under `documents: file`, only a repository's JSON, CSV and HTML are text."""

from collections.abc import Iterable

from pretrain_ops.documents.archives import SEPARATOR, read_members
from pretrain_ops.documents.compression import without_suffix
from pretrain_ops.documents.dataset_splits import split_in_name
from pretrain_ops.documents.source_code import is_description, is_source_code

DATASET_SHARE = 0.9
"""A dataset may come with a script or two. It is still one if its splits have this share of the bytes."""
_PROJECT_FILES = ("package.json", "tsconfig.json", "composer.json")
_PAGES, _TABLES = (".html", ".htm", ".xhtml"), (".json", ".jsonl", ".csv", ".tsv", ".parquet", ".arrow")


def is_repository(sizes: Iterable[tuple[str, int]]) -> bool:
    """Tell whether the files with these paths and sizes are a code repository."""
    has_code, total, in_splits = False, 0, 0
    for path, size in sizes:
        *_, folder, name = f"/{path}".replace(SEPARATOR, "/").lower().split("/")
        name, total = without_suffix(name), total + size
        if name.endswith(_TABLES) and (split_in_name(name) or folder == "train"):
            in_splits += size
        elif name in _PROJECT_FILES or (
            is_source_code(name) and not is_description(name) and not name.endswith(_PAGES)
        ):
            has_code = True
    return has_code and in_splits < DATASET_SHARE * total


def archive_is_repository(path: str) -> bool:
    members = read_members(path, skip=lambda reason, member: None)  # The reading that asks this lists what is skipped.
    return is_repository((member.path, sum(map(len, member.chunks()))) for member in members)
