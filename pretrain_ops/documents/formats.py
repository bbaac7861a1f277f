"""Recognises a file's format by its content and its name, and leaves out what is not text."""

import functools
import re
from collections.abc import Callable, Iterator

from pretrain_ops.documents import compression
from pretrain_ops.documents.archives import SEPARATOR, read_members, wrapping_of
from pretrain_ops.documents.decoding import ENCODING_ADVICE, UTF8, Text, encoding_of
from pretrain_ops.documents.notes import Notes
from pretrain_ops.documents.readers.base import PLAIN, READERS, Recognised, reader_for
from pretrain_ops.documents.repositories import archive_is_repository
from pretrain_ops.documents.source_code import is_source_code
from pretrain_ops.documents.streams import Stream, damaged
from pretrain_ops.documents.text_settings import AUTO, RAW, TextSettings
from pretrain_ops.errors import InputError

_SUFFIX = re.compile(r"\.([a-z]+)(?:[-.]\d+(?:-of-\d+)?)?\Z")
_TEXT_FIELD = re.compile(rb'(?i)"text"\s*:|\A[^\n]*\btext\b')
_LFS_POINTER = b"version https://git-lfs."
# What `datasets` saves beside its tables, each with a key that it has.
_OF_A_DATASET = {
    **dict.fromkeys(("dataset_info.json", "dataset_infos.json"), b'"citation"'),
    "dataset_dict.json": b'"splits"',
    "state.json": b'"_data_files"',
}
_UNREAD = {
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF.{4}WEBP",
    "audio or video": rb"RIFF.{4}(?:WAVE|AVI )|OggS\0|fLaC\0|ID3[\2-\4]\0|\0\0\0.ftyp|\x1a\x45\xdf\xa3",
    "a PDF": rb"%PDF-\d",
    "an Office file or another kind of package": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "a 7z, RAR, LZ4 or .Z archive": rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18|\x1f\x9d",
    "an SQLite database": rb"SQLite format 3\0",
    "an Avro file": rb"Obj\x01",
    "an ORC file": rb"ORC[\0-\x1f].?[\0-\x08]",
    "an HDF5 or NumPy file": rb"\x89HDF\r|\x93NUMPY",
    "a Python pickle": rb"\x80[\4\5]\x95",
    "an ARC web archive": rb"filedesc://",
}
# These are text, but more markup than content. `format: text` takes them as they are.
_XML = rb"(?:<\?xml[^>]*>)?\s*"
_UNREAD_MARKUP = {
    "a MediaWiki XML dump (which WikiExtractor converts)": _XML + rb"<mediawiki[\s>]",
    "a Stack Exchange XML dump": _XML + rb'<\w+>\s*<row Id="',
    "a PubMed XML dump": _XML + rb"<(?:!DOCTYPE )?PubmedArticleSet",
    "an RTF or PostScript file": rb"\{\\rtf\d|%!PS",
    "a web page saved as MHTML": rb"From: <Saved by |MIME-Version: 1.0\s+Content-Type: multipart/related",
}
_TEXT_BYTES = bytes([*b"\0\t\n\v\f\r\x1b", *range(0x20, 0x100)])
# UTF-16 and UTF-32 may be valid UTF-8 as well. They show by NULs between characters, or at each line end; a stray NUL
# is left to the tokenizer.
_NULS_AT_START = re.compile(rb"[^\n]*?(?:\0[^\0]{1,4}\0|(?:\0\n|\n\0)[^\n]*?(?:\0\n|\n\0|\Z))")
_JUDGED_BYTES = 4096


def read_files(path: str, settings: TextSettings, notes: Notes) -> Iterator[Recognised]:
    """Yield the file, or each one in it, that has text. Each is read before the next is asked for."""
    seen, is_repository = set(), functools.cache(lambda: archive_is_repository(path))

    def reads_whole(stream: Stream) -> bool:
        is_member = stream.path.startswith(path + SEPARATOR)
        return settings.may_read_code and (settings.in_repository or (is_member and is_repository()))

    for stream in read_members(path, notes.skip, unpack=settings.format != RAW):
        if found := _recognise(stream, settings, notes, reads_whole):
            if stream.path in seen:
                notes.warn(f"{stream.path} is in its archive more than once. Every copy is read.")
            seen.add(stream.path)
            yield found


def _recognise(
    stream: Stream, settings: TextSettings, notes: Notes, reads_whole: Callable[[Stream], bool]
) -> Recognised | None:
    if (asked := settings.format) == RAW:
        return _as_the_originals_read(stream, settings, notes)
    if stream.head.startswith(_LFS_POINTER):
        raise InputError(f"{stream.path} is a Git LFS pointer, not the file itself. Run `git lfs pull`.")
    named = format_by_name(name := compression.without_suffix(stream.name))
    if binary := _by_content(stream.head, is_binary=True):
        return Recognised(stream, binary, None, notes, settings)
    if named and reader_for(named).is_binary:
        raise damaged(stream.path, named.title(), "it lacks the format's signature")
    is_code, encoding = is_source_code(name), encoding_of(stream.head, settings.encoding)
    other = _kind_of(stream.head, _UNREAD)
    is_named_as_text = name == stream.name and (named or is_code or _suffix_of(name) in ("txt", "text"))
    if not other and not is_named_as_text and _is_binary(stream.head, encoding) and not _is_wide_text(stream.head):
        other = "binary data"
    if stream.name in _OF_A_DATASET and _OF_A_DATASET[stream.name] in stream.head and not reads_whole(stream):
        other = "the description of a Hugging Face dataset"
    if name != stream.name:
        if other or len(stream.head) < len("BZh91AY&SY"):
            raise damaged(stream.path, stream.name.rpartition(".")[2], "it lacks the format's signature")
        notes.warn(f"{stream.path} is not compressed, although its name says so. It is read as an uncompressed file.")
    text = None if other else _readable(Text(stream, encoding, notes.warn))
    if text and asked != PLAIN:
        other = _kind_of(text.head, _UNREAD_MARKUP)
    if other or not text:
        notes.skip(str(other), stream.path)
        return None
    if not stream.head and not is_code:
        notes.warn(f"{stream.path} is empty.")
    if asked == AUTO:
        asked = _text_format(text.head, named or (PLAIN if is_code else None), settings)  # A Markdown table is no CSV.
        if asked != PLAIN and reader_for(asked).may_be_source_code and reads_whole(stream):
            asked = _as_source_code(text, asked)
    elif asked != PLAIN and reader_for(asked).is_binary:
        raise InputError(f"{stream.path} is not {asked}. Leave it out of corpus.paths, or set `corpus.format: auto`.")
    return Recognised(stream, asked, text, notes, settings)


def _as_source_code(text: Text, found: str) -> str:
    if not reader_for(found).is_whole_file and _TEXT_FIELD.search(text.head, 0, _JUDGED_BYTES):
        text.warn(
            f"{text.path} has rows with a text field, but it is in a code repository, so `documents: file` reads it "
            "as one document. To make each row a document, put the file in a source of its own."
        )
    return PLAIN


def _suffix_of(name: str) -> str | None:
    return found[1] if (found := _SUFFIX.search(name)) else None


def _by_content(head: bytes, is_binary: bool) -> str | None:
    readers = ((name, reader_for(name)) for name in READERS)
    return next((name for name, reader in readers if reader.is_binary == is_binary and reader.recognises(head)), None)


def format_by_name(name: str) -> str | None:
    """Return the format that the suffix of a name in lower case stands for."""
    suffix = _suffix_of(name)
    return next((each for each in READERS if suffix in reader_for(each).suffixes), None)


def _kind_of(head: bytes, signatures: dict[str, bytes]) -> str | None:
    return next((kind for kind, signature in signatures.items() if re.match(signature, head, re.DOTALL)), None)


def _is_wide_text(head: bytes) -> bool:
    """Recognise UTF-16 and UTF-32 without a byte-order mark, which get an error and are not skipped as binary."""
    for encoding in ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"):
        words = head[:_JUDGED_BYTES].decode(encoding, "replace")[:-1].replace("\ufffd", "\0").split()
        if len(words) > 1 and all(map(str.isprintable, words)):
            return True
    return False


def _is_binary(head: bytes, encoding: str) -> bool:
    """Judge by control characters. A tenth of random bytes are such, and real text has only a stray one."""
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
            f"{stream.path} is {other}, and the original scripts read only plain UTF-8. To read it anyway, "
            "add `--set corpus.format=auto`."
        )
    text = _readable(Text(stream, UTF8, notes.warn, raw=True))
    if (found := _text_format(text.head, None, settings)) != PLAIN:
        notes.warn(
            f"{stream.path} looks like {found}, but is read as plain text, as the original scripts would. To read only "
            "the documents' text, add `--set corpus.format=auto`."
        )
    return Recognised(stream, PLAIN, text, notes, settings)
