"""Reading and checking a fastText model's file.

The library does not check one: given half a file it never returns, or it scores with weights that were never read.
"""

import re
import struct

from pretrain_ops.errors import InputError
from pretrain_ops.settings import HUB_PREFIX
from pretrain_ops.storage import files

LABEL_PREFIX = "__label__"
_MAGIC, _SUPERVISED = struct.pack("<i", 793712314), 3
_NEWEST_VERSION, _LOSSES = 12, range(1, 5)
_HEADER = struct.Struct("<4x ii 16x iiii 4x i 12x iii 8x q")
# An entry is a name, a count and a type. The tree of a hierarchical softmax needs each label's count to be under 1e15.
_WORD, _LABEL = rb"[^\0]*+\0.{8}\0", rb"[^\0]*+\0(?!\0{8}).{6}\0\0\x01"


def read_model(path: str, kind: str) -> tuple[bytes, list[str]]:
    """Return a classifier's file and its labels. `path` is a location, or `hf:owner/name/file`."""
    location = _from_hub(path, kind) if path.startswith(HUB_PREFIX) else path
    if not files.is_file(location):
        raise InputError(f"curate: {kind}: there is no file {path}. Give the path of a fastText .bin or .ftz file.")
    content = files.read_bytes(location)
    if not content.startswith(_MAGIC):
        is_pointer = content.startswith(b"version https://git-lfs")
        fix = "It is a Git LFS pointer; run `git lfs pull`" if is_pointer else "Give a .bin or .ftz file, uncompressed"
        raise InputError(f"curate: {kind}: {path} is not a fastText model. {fix}.")
    try:
        model, labels = _parse(content)
    except (struct.error, ValueError, OverflowError, re.error):
        raise InputError(f"curate: {kind}: {path} is cut short or damaged. Download or copy it again.") from None
    if model != _SUPERVISED:
        raise InputError(f"curate: {kind}: {path} has word vectors and no labels. Give a supervised fastText model.")
    return content, labels


def _from_hub(path: str, kind: str) -> str:
    from pretrain_ops.tokenization import hub

    parts = path.removeprefix(HUB_PREFIX).split("/", 2)
    found = hub.fetch("/".join(parts[:2]), parts[2], f"{kind}.path") if len(parts) == 3 else None
    if not found:
        raise InputError(f"curate: {kind}: the Hub has no file {path}. Name one as in hf:owner/name/model.bin.")
    return found


def _parse(content: bytes) -> tuple[int, list[str]]:
    header = _HEADER.unpack_from(content)
    version, width, word_ngrams, loss, model, buckets, longest_subword, entries, words, labels, pruned = header
    vocabulary = re.compile(rb"(?s)(?:%b){%d}+((?:%b){%d}+)" % (_WORD, words, _LABEL, labels))
    if not (found := vocabulary.match(content, _HEADER.size)):
        raise ValueError
    at = found.end() + 8 * max(pruned, 0)
    (is_quantised,) = struct.unpack_from("?", content, at)
    at, inputs = _matrix(content, at + 1, is_quantised)
    end, outputs = _matrix(content, at + 1, is_quantised and struct.unpack_from("?", content, at)[0])
    uses_buckets = word_ngrams > 1 or (longest_subword != 0 and version == _NEWEST_VERSION)
    can_be_scored = (
        version <= _NEWEST_VERSION
        and loss in _LOSSES
        and entries == words + labels
        and min(width, labels) > 0
        and buckets >= uses_buckets
        and (is_quantised or pruned < 0)
        and (inputs, outputs) == ((words + (buckets if pruned < 0 else pruned), width), (labels, width))
    )
    if end != len(content) or (model == _SUPERVISED and not can_be_scored):
        raise ValueError
    names = [entry[:-10].decode() for entry in re.findall(b"(?s)" + _LABEL, found[1])]
    return model, [name.removeprefix(LABEL_PREFIX) for name in names]


def _matrix(content: bytes, at: int, is_quantised: bool) -> tuple[int, tuple[int, int]]:
    """Return where a matrix ends, and its shape."""
    if not is_quantised:
        rows, columns = struct.unpack_from("<qq", content, at)
        return at + 16 + 4 * rows * columns, (rows, columns)
    has_norms, rows, columns, code_bytes = struct.unpack_from("<?qqi", content, at)
    at = _quantiser_end(content, at + 21 + code_bytes)
    return _quantiser_end(content, at + rows) if has_norms else at, (rows, columns)


def _quantiser_end(content: bytes, at: int) -> int:
    return int(at + 16 + 4 * 256 * struct.unpack_from("<i", content, at)[0])
