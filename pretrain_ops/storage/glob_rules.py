"""What a glob leaves out or refuses on every store, such as the files that operating systems and tools leave."""

import functools
import re
from collections.abc import Callable
from fnmatch import fnmatchcase

from pretrain_ops.errors import InputError
from pretrain_ops.storage.locations import base_name, parent

_SYSTEM = re.compile(
    r"\..*|~\$.*|.*~|icon\r|thumbs\.db|ehthumbs\.db|desktop\.ini|__macosx|__pycache__|lost\+found|@eadir"
    r"|\$recycle\.bin|system volume information|_success|_temporary|_(common_)?metadata|.*_\$folder\$",
    re.IGNORECASE | re.DOTALL,
)


def not_a_file(path: str) -> InputError:
    return InputError(f"{path} is a dangling link, a pipe or a device. Remove it, or list only files.")


def unreadable(folder: str) -> InputError:
    return InputError(f"{folder} may not be read. Change its permissions, or leave it out of corpus.paths.")


def is_hidden_or_system(name: str) -> bool:
    return _SYSTEM.fullmatch(name) is not None


def unwanted_test(pattern: str) -> Callable[[str], bool]:
    """Return a test for hidden and system paths. One is wanted only if the pattern spells its name or its dot."""
    parts = pattern.split("/")
    dotted = [part for part in parts if part.startswith(".")]

    def is_unwanted_name(name: str) -> bool:
        return is_hidden_or_system(name) and name not in parts and not any(fnmatchcase(name, part) for part in dotted)

    @functools.cache
    def is_unwanted_folder(folder: str) -> bool:
        return any(map(is_unwanted_name, folder.split("/")))

    return lambda path: is_unwanted_name(base_name(path)) or is_unwanted_folder(parent(path))
