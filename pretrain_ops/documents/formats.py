"""Tells a stream's format by its content and its name."""

import re
from collections.abc import Iterator

from pretrain_ops.documents import compression
from pretrain_ops.documents.archives import read_members, wrapping_of
from pretrain_ops.documents.decoding import ENCODING_ADVICE, UTF8, Text, encoding_of
from pretrain_ops.documents.notes import Notes
from pretrain_ops.documents.readers.base import PLAIN, READERS, Recognised, reader_for
from pretrain_ops.documents.source_code import is_source_code
from pretrain_ops.documents.streams import Stream, damaged
from pretrain_ops.documents.text_settings import AUTO, RAW, TextSettings
from pretrain_ops.errors import InputError

_SUFFIX = re.compile(r"\.([a-z]+)(?:[-.]\d+(?:-of-\d+)?)?\Z")
_LFS_POINTER = b"version https://git-lfs."
# What `datasets` saves beside its tables, each with a key that it has.
_OF_A_DATASET = {
    **dict.fromkeys(("dataset_info.json", "dataset_infos.json"), b'"citation"'),
    "dataset_dict.json": b'"splits"',
    "state.json": b'"_data_files"',
}
_NOT_TEXT = {
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "a PDF": rb"%PDF-\d",
    "an Office file or another kind of package": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "a 7z, RAR, LZ4 or .Z archive": rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18|\x1f\x9d",
}
_NOT_TEXT_START = re.compile(b"|".join(b"(%b)" % signature for signature in _NOT_TEXT.values()))
_TEXT_BYTES = bytes([*b"\0\t\n\v\f\r\x1b", *range(0x20, 0x100)])
# UTF-16 and UTF-32 may be valid UTF-8 as well. They show by NULs between characters, or at each line end; a stray NUL
# is left to the tokenizer.
_NULS_AT_START = re.compile(rb"[^\n]*?(?:\0[^\0]{1,4}\0|(?:\0\n|\n\0)[^\n]*?(?:\0\n|\n\0|\Z))")
_JUDGED_BYTES = 4096


def read_files(path: str, settings: TextSettings, notes: Notes) -> Iterator[Recognised]:
    """Yield the file, or each one in it, that has text. Each is read before the next is asked for.

    A table whose name does not tell its format shows by having the column `settings.text_field`.
    """
    seen = set()
    for stream in read_members(path, notes.skip, unpack=settings.format != RAW):
        if found := _recognise(stream, settings, notes):
            if stream.path in seen:
                notes.warn(f"{stream.path} is in its archive more than once, and each is read.")
            seen.add(stream.path)
            yield found


def _recognise(stream: Stream, settings: TextSettings, notes: Notes) -> Recognised | None:
    if (asked := settings.format) == RAW:
        return _as_the_originals_read(stream, settings, notes)
    if stream.head.startswith(_LFS_POINTER):
        raise InputError(f"{stream.path} is a Git LFS pointer, not the file itself. Run `git lfs pull`.")
    suffix = _SUFFIX.search(name := compression.without_suffix(stream.name))
    named = _by_name(name)
    if table := _by_content(stream.head, is_binary=True):
        return Recognised(stream, table, None, notes, settings)
    if named and reader_for(named).is_binary:
        raise damaged(stream.path, named.title(), "it does not start as one does")
    is_code, encoding = is_source_code(name), encoding_of(stream.head, settings.encoding)
    is_named_as_text = bool(named or is_code or (suffix and suffix[1] in ("txt", "text")))
    other = _known_binary(stream.head)
    if not other and (name != stream.name or not is_named_as_text) and _is_binary(stream.head, encoding):
        other = "binary data"
    if stream.name in _OF_A_DATASET and _OF_A_DATASET[stream.name] in stream.head:
        other = "the description of a Hugging Face dataset"
    if name != stream.name:
        if other or len(stream.head) < len("BZh91AY&SY"):
            raise damaged(stream.path, stream.name.rpartition(".")[2], "it does not start as one does")
        notes.warn(f"{stream.path} is not compressed, whatever its name says. It is read as it is.")
    if other:
        notes.skip(other, stream.path)
        return None
    if not stream.head and not is_code:
        notes.warn(f"{stream.path} is empty.")
    text = _readable(Text(stream, encoding, notes.warn))
    named = PLAIN if is_code else named  # A Markdown table is no CSV.
    return Recognised(
        stream, _text_format(text.head, named, settings) if asked == AUTO else asked, text, notes, settings
    )


def _by_content(head: bytes, is_binary: bool) -> str | None:
    readers = ((name, reader_for(name)) for name in READERS)
    return next((name for name, reader in readers if reader.is_binary == is_binary and reader.recognises(head)), None)


def _by_name(name: str) -> str | None:
    suffix = _SUFFIX.search(name)
    return next((each for each in READERS if suffix and suffix[1] in reader_for(each).suffixes), None)


def _known_binary(head: bytes) -> str | None:
    known = _NOT_TEXT_START.match(head)
    return list(_NOT_TEXT)[(known.lastindex or 0) - 1] if known else None


def _is_binary(head: bytes, encoding: str) -> bool:
    """A tenth of random bytes are control characters. Real text has a stray one at the most."""
    judged = head[:_JUDGED_BYTES]
    if encoding.startswith(("utf-16", "utf-32")):
        judged = judged.decode(encoding, "replace").replace("\ufffd", "\1").encode("ascii", "replace")
    # NULs count only in runs that are longer than those of text in UTF-16 or UTF-32.
    controls = len(judged.replace(bytes(6), b"\1" * 6).translate(None, _TEXT_BYTES))
    return controls > max(len(judged) / 20, 2)


def _readable(text: Text) -> Text:
    if (b"\0" in text.head and _NULS_AT_START.match(text.head)) or _is_binary(text.head, UTF8):
        raise InputError(
            f"{text.path}, line 1: read as {text.encoding}, it has NULs or other control characters in place of text. "
            f"{ENCODING_ADVICE}, or leave it out of corpus.paths."
        )
    return text


def _text_format(head: bytes, named: str | None, settings: TextSettings) -> str:
    likely = (name for name in READERS if reader_for(name).resembles(head, settings))
    return _by_content(head, is_binary=False) or named or next(likely, PLAIN)


def _as_the_originals_read(stream: Stream, settings: TextSettings, notes: Notes) -> Recognised:
    other = wrapping_of(stream) or _by_content(stream.head, is_binary=True) or encoding_of(stream.head, None)
    if other != UTF8:
        raise InputError(
            f"{stream.path} is {other}, and the original scripts read only plain UTF-8. To have it read all the "
            "same, add `--set corpus.format=auto`."
        )
    text = _readable(Text(stream, UTF8, notes.warn, raw=True))
    if (found := _text_format(text.head, None, settings)) != PLAIN:
        notes.warn(
            f"{stream.path} looks like {found}, but is read as plain text, as the original scripts would. To have only "
            "its text read, add `--set corpus.format=auto`."
        )
    return Recognised(stream, PLAIN, text, notes, settings)
