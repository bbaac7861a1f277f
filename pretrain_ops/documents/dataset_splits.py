"""Finding a dataset's splits from the names of its files and folders, as the Hugging Face Hub and GLUE lay them out."""

import functools
import re
from collections.abc import Iterable

from pretrain_ops.documents.archives import SEPARATOR
from pretrain_ops.documents.holdout import VALIDATION

TRAIN, TEST = "train", "test"
# A name with words of two splits, such as `train_val`, belongs to the first of them here.
_WORDS = {TRAIN: "train|training", TEST: "test|testing|devtest|eval|evaluation", VALIDATION: "validation|valid|val|dev"}
_NAMES = {split: re.compile(rf"(?:\A|[-._ 0-9])(?:{words})(?:\Z|[-._ 0-9])") for split, words in _WORDS.items()}


def split_in_name(name: str) -> str | None:
    """Return the split that the name of a file or folder has a word for."""
    return next((split for split, pattern in _NAMES.items() if pattern.search(name.lower())), None)


def is_named_for_test(path: str) -> bool:
    """Tell whether a file has a name like `test.tsv`, or lies in a folder that is called `test`."""
    folder, name = f"/{path}".replace(SEPARATOR, "/").split("/")[-2:]
    return (split_in_name(name) or folder.lower()) == TEST


def split_for(named: str | None, held_out: bool) -> str | None:
    """Return a document's split, or None for `train`. Its file's name comes before `validation_fraction`."""
    return named or (VALIDATION if held_out else None)


def named_splits(paths: Iterable[str]) -> dict[str, str]:
    """Return the split of each of these files that is not for training.

    A file or folder that is named for a split counts only if one that is named for `train` lies beside it.
    """

    @functools.cache
    def named_levels(path: str) -> tuple[tuple[str, str], ...]:
        """List each folder that holds something named for a split on the way to this path, the deepest first."""
        folder, _, name = path.rpartition("/")
        split = split_in_name(name)
        return (((folder, split),) if split else ()) + (named_levels(folder) if folder else ())

    levels = {path: named_levels(path.replace(SEPARATOR, "/")) for path in paths}
    with_train = {folder for each in levels.values() for folder, split in each if split == TRAIN}
    return {
        path: split
        for path, each in levels.items()
        for folder, split in reversed(each)
        if split != TRAIN and folder in with_train
    }
