"""Finding the files that a corpus's paths reach twice, so that their text is used once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pretrain_ops.documents.archives import SEPARATOR
from pretrain_ops.documents.compression import without_suffix
from pretrain_ops.documents.listing import CorpusFile
from pretrain_ops.storage.locations import parent

LINK = "a link to a file that is read"
COPY = "a compressed copy of what is read"


def without_repeats(found: Sequence[CorpusFile]) -> list[CorpusFile]:
    """Keep each path where it first appears, and mark every later name of the same file as left out."""
    first_names: dict[object, str] = {}
    return [
        file if first_names.setdefault(file.inode or path, path) == path else replace(file, left_out=LINK)
        for path, file in {file.path: file for file in found}.items()
    ]


def compressed_copies(texts: Mapping[str, Mapping[str, str]]) -> set[str]:
    """Return the compressed files and archives whose text also lies where unpacking them would put it.

    `texts` has, for each file, a hash of the text of each of its members, or of itself if it is no archive.
    """
    read: set[tuple[str, str]] = set()
    copies = set()
    for path in sorted(texts, key=lambda path: (path not in texts[path], path != without_suffix(path))):
        places = [[(place, text) for place in _unpacked(member)] for member, text in texts[path].items()]
        if places and all(read.intersection(each) for each in places):
            copies.add(path)
        else:
            read.update(each[0] for each in places)
    return copies


def _unpacked(path: str) -> Iterator[str]:
    """Yield the paths that a file may have once it is unpacked. An archive may or may not get a folder of its own."""
    archive, is_member, member = without_suffix(path).partition(SEPARATOR)
    if not is_member:
        yield archive
        return
    member = member.removeprefix("./")
    yield f"{without_suffix(archive).removesuffix('.tar').removesuffix('.zip')}/{member}"
    yield f"{parent(archive)}/{member}"
