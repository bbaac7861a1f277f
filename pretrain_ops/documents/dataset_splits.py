"""Finding a dataset's splits from the names of its files and folders, as the Hugging Face Hub and GLUE lay them out."""

import functools
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from pretrain_ops.documents.archives import SEPARATOR
from pretrain_ops.documents.holdout import VALIDATION
from pretrain_ops.documents.source_code import is_source_code
from pretrain_ops.storage.locations import base_name

TRAIN, TEST = "train", "test"
# A name with words of two splits, such as `train_val`, belongs to the first of them here.
_WORDS = {TRAIN: "train|training", TEST: "test|testing|devtest|eval|evaluation", VALIDATION: "validation|valid|val|dev"}
_NAMES = {split: re.compile(rf"(?<![^-._ 0-9])(?:{words})(?![^-._ 0-9])") for split, words in _WORDS.items()}
_ANY_SPLIT = re.compile(rf"(?i)(?<![a-z])(?:{'|'.join(_WORDS.values())})(?![a-z])")


class _Level(NamedTuple):
    """A file or folder whose name has the word for a split."""

    folder: str
    split: str
    rest: str
    """The other letters of its name, without its suffixes."""


def split_in_name(name: str) -> str | None:
    """Return the split that the name of a file or folder has a word for."""
    return next((split for split, pattern in _NAMES.items() if pattern.search(name.lower())), None)


def is_named_for_test(path: str) -> bool:
    """Tell whether a file has a name like `test.tsv`, or lies in a folder that is called `test`."""
    folder, name = f"/{path}".replace(SEPARATOR, "/").split("/")[-2:]
    return (split_in_name(name) or folder.lower()) == TEST


def split_for(named: str | None, held_out: bool) -> str | None:
    """Return a document's split, or None for `train`. Its file's name overrules `validation_fraction`."""
    return named or (VALIDATION if held_out else None)


def named_splits(paths: Iterable[str], has_rows: Callable[[str], bool]) -> dict[str, str]:
    """Return the split of each of these files that is not for training.

    A file or folder that is named for a split counts only if one that is named for `train` lies beside it. Plain text
    is often named by its title, so there the two names may differ only in the split and in numbers: `wiki.test.txt`
    counts beside `wiki.train.txt`, but `The Acid Test.txt` does not beside `The Night Train.txt`. Source code and web
    pages never count.
    """

    @functools.cache
    def named_levels(path: str) -> tuple[_Level, ...]:
        """List the file and the folders on this path that are named for a split, the deepest first."""
        folder, _, name = path.rpartition("/")
        level = (_Level(folder, split, _rest_of_name(name, split)),) if (split := split_in_name(name)) else ()
        return level + (named_levels(folder) if folder else ())

    levels = {}
    for path in filter(_ANY_SPLIT.search, paths):
        unpacked = path.replace(SEPARATOR, "/")
        if (found := named_levels(unpacked)) and (has_rows(path) or not is_source_code(base_name(unpacked).lower())):
            levels[path] = found
    trains = [(path, level) for path, own in levels.items() for level in own if level.split == TRAIN]
    folders = {level.folder for path, level in trains if has_rows(path)}
    names = {(level.folder, level.rest) for _, level in trains}
    return {
        path: split
        for path, own in levels.items()
        for folder, split, rest in reversed(own)
        if split != TRAIN and ((folder, rest) in names or (folder in folders and has_rows(path)))
    }


def _rest_of_name(name: str, split: str) -> str:
    before, after = _NAMES[split].split(name.lower(), maxsplit=1)
    return re.sub(r"[\W\d_]", "", before + after.partition(".")[0])
