"""The document that a row holds."""

import re

from pretrain_ops.documents import limits
from pretrain_ops.documents.decoding import Fault
from pretrain_ops.documents.readers.row import MISSING, AmbiguousName, Row, listed

FIELD_ADVICE = "Name the field with the text in corpus.text_field."
_RETURN = re.compile(rb"\r(?:\r?\n)?")


def text_of(row: Row, field: str, keeps_returns: bool = False) -> bytes | Fault:
    """Return a row's text, with line feeds for every kind of line end unless it `keeps_returns`."""
    try:
        value = row.values if isinstance(row.values, str) else row.get(field)
    except AmbiguousName as error:
        return Fault(row.number, error.reason, str(error))
    if not isinstance(value, str):
        if value is MISSING:
            has = f"Its fields are {listed(row.values)}." if isinstance(row.values, dict) else "It is no object."
            return Fault(row.number, f"no field {field!r}", f"it has no field {field!r}. {has} {FIELD_ADVICE}")
        if isinstance(value, bytes):
            value = value.decode(errors="surrogateescape")
        elif isinstance(value, list) and all(isinstance(line, str) for line in value):
            value = "\n".join(value)
        elif value is None or value != value:  # NaN is what pandas writes for a missing value.
            value = ""
        else:
            return Fault(row.number, "not text", f"its {field!r} is not text but {value!r:.60}. {FIELD_ADVICE}")
    try:
        text: bytes = value.encode()
    except UnicodeEncodeError as error:
        half = ord(error.object[error.start])
        return Fault(
            row.number, "invalid UTF-8", f"\\u{half:x} in its text is half of a character. Mend it.", len(value)
        )
    if len(text) > limits.DOCUMENT_BYTES:
        limit = limits.mebibytes(limits.DOCUMENT_BYTES)
        return Fault(row.number, "too long", f"its text is longer than the limit of {limit}. Divide it.", len(value))
    return _RETURN.sub(b"\n", text) if "\r" in value and not keeps_returns else text
