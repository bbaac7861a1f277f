"""While a build's folder is being filled or removed, a list in the store names the files that are ours.

The folder has no manifest then, so without the list `gc` could not tell them from a user's own files.
"""

import re

from pretrain_ops.storage import files
from pretrain_ops.store.output import Build, Output
from pretrain_ops.store.stored import Stored


class Contents(Stored):
    names: list[str]
    """These paths start at the build's folder."""

    def note(self, output: Output, build: Build) -> None:
        files.write_unsynced(_location(output, build), self.model_dump_json().encode())


def forget_contents(output: Output, build: Build) -> None:
    files.remove(_location(output, build))


def unfinished_builds(output: Output) -> dict[Build, Contents]:
    matches = (re.fullmatch(r"([0-9a-f]+)\.json", name) for name in files.list_names(output.in_store("unfinished")))
    builds = (output.build(match[1]) for match in matches if match)
    return {build: Contents.load_if_sound(_location(output, build)) or Contents(names=[]) for build in builds}


def _location(output: Output, build: Build) -> str:
    return output.in_store("unfinished", f"{build.id}.json")
