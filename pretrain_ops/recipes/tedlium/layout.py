"""What a file's folders say: its release, its split, and whether it only repeats another."""

import re
from collections.abc import Iterable, Sequence

from pretrain_ops.sharding.items import as_unpacked
from pretrain_ops.storage import files

_SPLITS = {"dev": "validation", "valid": "validation", "validation": "validation", "test": "test"}
_BY_KIND = ("stm", "sph", "wav", "flac", "audio", "transcripts")
_RELEASE = re.compile(r"/TEDLIUM_release-?([123])/")
_TRAINING_OF_RELEASE_3 = re.compile(r"(.*)/data/stm/[^/]+")
_REPEATS_OF_RELEASE_3 = re.compile(r"(.*)/(?:legacy/train|speaker-adaptation)/.+")


def home_of(path: str) -> str:
    """Return the folder that holds a file, or holds its `stm/` or `sph/`."""
    folder = files.parent(as_unpacked(path))
    return files.parent(folder) if files.base_name(folder).lower() in _BY_KIND else folder


def split_of(path: str) -> str:
    return _SPLITS.get(files.base_name(home_of(path)).lower(), "train")


def may_belong_to(recording: str, split: str) -> bool:
    """A file may belong to any split, unless it lies in the folder of another."""
    is_for_training = files.base_name(home_of(recording)).lower() == "train" or "/data/sph/" in as_unpacked(recording)
    return split_of(recording) == split or (split_of(recording) == "train" and not is_for_training)


def without_repeats(paths: Sequence[str]) -> list[str]:
    """Release 3 has its talks again in other arrangements, as links or copies."""
    roots = {match[1] for path in paths if (match := _TRAINING_OF_RELEASE_3.fullmatch(as_unpacked(path)))}
    matches = (_REPEATS_OF_RELEASE_3.fullmatch(as_unpacked(path)) for path in paths)
    return [path for path, match in zip(paths, matches, strict=True) if not (match and match[1] in roots)]


def release_of(paths: Iterable[str]) -> int | None:
    """Return None for any other corpus, and for a renamed folder of release 1 or 2, which are laid out alike."""
    unpacked = list(map(as_unpacked, paths))
    named = {int(number) for path in unpacked for number in _RELEASE.findall(path)[-1:]}
    if not named and any("/legacy/dev/stm/" in path for path in unpacked):
        return 3
    return named.pop() if len(named) == 1 else None
