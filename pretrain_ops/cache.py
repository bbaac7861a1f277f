"""Where to keep what can be made again, when the home folder may be read-only, another user's, or absent."""

import os
import stat
import tempfile
from pathlib import Path

_NAME = "pretrain-ops"


def cache_folder(name: str, root: str | None = None) -> Path | None:
    """Return a folder that exists and is writable: under `root`, in the user's cache, or among the temporary files."""
    home_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    # A user without a home keeps the `~`, which would become a folder in the current one.
    for each in filter(None, (root, None if home_cache.startswith("~") else home_cache)):
        if folder := _writable(Path(each, _NAME, name)):
            return folder
    private = _private_temporary_folder()
    return _writable(private / name) if private else None


def _writable(folder: Path) -> Path | None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder


def _private_temporary_folder() -> Path | None:
    """The cache holds code, so it may not be in a folder that another user could have prepared."""
    try:
        folder = Path(tempfile.gettempdir(), f"{_NAME}-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        facts = folder.lstat()
    except OSError:
        return None
    is_private = stat.S_ISDIR(facts.st_mode) and facts.st_uid == os.getuid() and not facts.st_mode & 0o022
    return folder if is_private else None
