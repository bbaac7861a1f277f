"""Removing files, and finding those that belong to no single stage."""

import os
import re
import time
from collections.abc import Sequence

from pretrain_ops.progress import Progress
from pretrain_ops.recipes.base import Recipe
from pretrain_ops.recipes.protocols import side_files_of
from pretrain_ops.recipes.tokenizer_files import tokenizer_file_names
from pretrain_ops.report.summary import REPORT_NAME, SUMMARY_NAME
from pretrain_ops.retention.ownership import SECONDS_KEPT, OwnedFolder, Owner
from pretrain_ops.storage import files, store_for
from pretrain_ops.store.companions import with_companion
from pretrain_ops.store.dropped import dropped_names
from pretrain_ops.store.manifest import Manifest
from pretrain_ops.store.output import Output
from pretrain_ops.store.unfinished_builds import Contents

_JOB_FILES = ("job.json", "{key}.json", "{key}.jsonl", "{number}.json")
# Airflow's tasks and the remote runners write these for every stage. They are removed once they have expired.
RUN_FOLDERS = (
    OwnedFolder("store/results", ["{word}-{key}.json"]),
    OwnedFolder("store/pointers", ["{key}/{word}.json"]),
    OwnedFolder(
        "store/work",
        [folder + name for folder in ("{word}/", "{word}/{word}/") for name in _JOB_FILES],
        is_written_during_gc=True,
    ),
)
_CLAIMS = OwnedFolder("store/claims", ["{key}.json"], is_written_during_gc=True)
_BUILD_FOLDERS = ("builds", "store/history", "store/pins", "store/unfinished")
_PARTIAL = re.compile(r"(?:.*/)?\.[0-9a-f]{16}\.partial")


class Removal:
    """Removes files and counts them. A file's bytes count as freed only when its last hard link goes."""

    def __init__(self) -> None:
        self.files = self.bytes = 0

    def remove(self, locations: Sequence[str]) -> None:
        def remove(location: str) -> int | None:
            progress.advance()
            if not (info := store_for(location).stat(location)):
                return None
            files.remove(location)
            return info.size if info.hard_links == 1 else 0

        with Progress("Removing", len(locations), "files") as progress:
            sizes = files.concurrently(remove, locations, locations[0]) if locations else []
        self.files += sum(size is not None for size in sizes)
        self.bytes += sum(filter(None, sizes))


def half_written_files(output: Output, stages: Sequence[Owner]) -> list[str]:
    """Return what killed runs were writing. Call this only while no build is running. An object store has none.

    Some folders are also written while `gc` runs, as by a training. A file there must have expired first.
    """
    if not store_for(output.path).leaves_partial_files:
        return []
    owned = (*RUN_FOLDERS, _CLAIMS, *(folder for stage in stages for folder in stage.stores))
    found = [files.join(folder, name) for folder in (output.path, output.in_store()) for name in os.listdir(folder)]
    in_use, cutoff = {folder.path for folder in owned if folder.is_written_during_gc}, time.time() - SECONDS_KEPT
    for path in {*_BUILD_FOLDERS, *(folder.path for folder in owned)}:
        folder = files.join(output.path, path)
        found += (files.join(folder, name) for name, at in files.walk(folder) if path not in in_use or at < cutoff)
    return [location for location in found if _PARTIAL.fullmatch(location)]


def contents_of(manifest: Manifest, recipe: Recipe) -> Contents:
    """Return the names of all our files in a build's folder, except the manifest."""
    records = [f"tfrecords/{name}" for file in manifest.files for name in with_companion(file.name)]
    stored = manifest.tokenizer
    tokenizer = [stored.name, *tokenizer_file_names(stored, recipe.kind)] if stored.key else []
    return Contents(
        names=[
            *records,
            *side_files_of(recipe, manifest),
            *tokenizer,
            *dropped_names(manifest),
            REPORT_NAME,
            SUMMARY_NAME,
        ]
    )
