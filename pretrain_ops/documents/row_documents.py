"""Turning the rows of a file into documents, each with its text, id and metadata."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from pretrain_ops.documents import limits
from pretrain_ops.documents.blanks import is_blank
from pretrain_ops.documents.decoding import Fault
from pretrain_ops.documents.dividing import document_of
from pretrain_ops.documents.document import Document
from pretrain_ops.documents.readers.base import Reader, Recognised
from pretrain_ops.documents.readers.row import MISSING, AmbiguousName, Filtered, MissingColumn, Row, listed
from pretrain_ops.documents.readers.text_field import FIELD_ADVICE, text_of
from pretrain_ops.errors import InputError

NO_TEXT = "no text"

_encode_json = msgspec.json.Encoder(enc_hook=str).encode


def documents_of_rows(file: Recognised, reject: Callable[[Fault], None]) -> Iterator[Document]:
    """Yield a document for each good row. `reject` raises an error for a bad row, or counts it as dropped."""
    settings, text_fields, fields = file.settings, file.text_fields, _Fields(file)
    is_exact, is_file = settings.keeps_every_character, file.reader.is_whole_file
    try:
        for row in file.rows(text_fields, fields.names):
            if isinstance(row, Filtered):
                file.notes.filter_out(row.reason, file.place(row.number, row.id), row.characters)
            elif isinstance(row, Fault):
                reject(row)
            elif isinstance(text := text_of(row, text_fields, is_exact), Fault):
                reject(text._replace(id=fields.id_of(row)))
            elif len(text) > limits.LINE_BYTES and (long_line := settings.long_line_in(text, row.number)):
                reject(long_line._replace(number=row.number, id=fields.id_of(row)))
            elif is_blank(text):
                file.notes.filter_out(NO_TEXT, file.place(row.number, fields.id_of(row)), len(text.decode()))
            elif isinstance(details := fields.of(row), Fault):
                reject(details._replace(characters=len(text.decode()), id=fields.id_of(row)))
            else:
                document = document_of(text if is_exact else text.removesuffix(b"\n"), row.number, *details)
                document.is_file = is_file
                yield document
    except MissingColumn as error:
        raise InputError(f"{error} {FIELD_ADVICE}") from error
    fields.refuse_unseen()


class _Fields:
    """The fields of one file's rows that go into a document beside its text. A row may lack any of them."""

    def __init__(self, file: Recognised) -> None:
        settings = file.settings
        self._path, self._id = file.stream.path, file.id_field(settings.id_field)
        self._metadata = list(dict.fromkeys([*file.reader.metadata_fields, *settings.metadata]))
        self.names = list(dict.fromkeys([self._id, *self._metadata, "url"]))
        self._names_id = settings.id_field != Reader.id_field
        # A field that the spec names and no row has is most likely misspelt.
        self._unseen = dict.fromkeys(settings.metadata, "corpus.metadata")
        self._unseen |= {self._id: "corpus.id_field"} if self._names_id else {}
        self._last: Row | None = None

    def of(self, row: Row) -> tuple[bytes, bytes] | Fault:
        """Return a row's id as text, and its metadata as JSON."""
        self._last = row
        try:
            # Most rows have no id, and looking for other spellings of its name would slow each of them.
            if self._names_id or type(row.values) is not dict:
                given = self._value(row, self._id)
            else:
                given = row.values.get(self._id)
            metadata = {name: self._value(row, name) for name in self._metadata} if self._metadata else None
            if url := _url_in(row.values):
                metadata = {"url": url} | metadata if metadata else {"url": url}
            return _as_text(given), _encode_json(metadata) if metadata else b""
        except AmbiguousName as error:
            return Fault(row.number, error.reason, str(error))
        except UnicodeEncodeError:
            return Fault(row.number, "invalid UTF-8", "its id or metadata has half of a surrogate pair. Remove it.")

    def id_of(self, row: Row) -> str | None:
        """Return the id of a row that is left out, if it has a sound one."""
        try:
            return None if (given := row.get(self._id)) is MISSING else _as_text(given).decode() or None
        except (AmbiguousName, UnicodeEncodeError):
            return None

    def _value(self, row: Row, name: str) -> Any:
        if (value := row.get(name)) is MISSING:
            return None
        self._unseen.pop(name, None)
        return value

    def refuse_unseen(self) -> None:
        if self._last and self._unseen:
            name, setting = next(iter(self._unseen.items()))
            found = [*self._last.values, *self._last.unread] if isinstance(self._last.values, dict) else []
            raise InputError(
                f"{self._path}: no row has the field {name!r} that {setting} names. Its fields are {listed(found)}. "
                "Correct the name, or give such files a source of their own in corpus.sources."
            )


def _url_in(values: Any) -> str | None:
    """Return a row's URL. It is always kept, so that a blocklist that is added later can still match it."""
    if type(values) is not dict:
        return None
    url = values.get("url") or values.get("URL") or values.get("Url")
    if not url and type(inner := values.get("metadata") or values.get("meta")) is dict:
        url = inner.get("url")
    return url if type(url) is str else None


def _as_text(value: Any) -> bytes:
    if isinstance(value, str):
        return value.encode()
    if value is None or value != value:  # NaN is what pandas writes for a missing value.
        return b""
    return _encode_json(value).strip(b'"')
