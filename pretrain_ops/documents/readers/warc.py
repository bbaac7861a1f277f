"""Reads web crawls: the HTML responses of a WARC file, and the extracted text of a WET file."""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

from pretrain_ops.documents import limits
from pretrain_ops.documents.decoding import Fault
from pretrain_ops.documents.readers import web_page
from pretrain_ops.documents.readers.base import Reader, Recognised, Rows
from pretrain_ops.documents.readers.row import Filtered, Row
from pretrain_ops.documents.streams import READ_BYTES, Stream, damaged

_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*WARC/\d\.\d+\r?\n[\w-]+:")
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_END_OF_HEADERS = re.compile(rb"\n\r?\n(?:\xef\xbb\xbf)?\s*")
_CHARSET = re.compile(r"""(?i)charset\s*=\s*["']?([\w:.-]+)""")  # FastWARC's own reading keeps the quotes.
_TOO_LARGE = "a WARC record over the size limit"
_HEADER_BYTES = 1 << 20


class Warc(Reader):
    suffixes, metadata_fields, libraries = ("warc", "wet", "wat"), ("url",), ("fastwarc", "resiliparse")
    is_binary, numbered_by = True, "record"

    def recognises(self, head: bytes) -> bool:
        return _START.match(head) is not None

    def rows(self, file: Recognised, required: Sequence[str], optional: Sequence[str]) -> Rows:
        for number, record, headers, block in _records(file.stream):
            kind, url = headers["warc-type"], headers.get("warc-target-uri")
            # Wget and WARC 1.0 put the address in angle brackets.
            values = {
                "id": headers.get("warc-record-id"),
                "url": url and url.strip("<>"),
                "date": headers.get("warc-date"),
            }
            if kind not in ("response", "conversion"):
                yield Filtered(number, f"a WARC {kind:.20} record", id=values["id"])
            elif block is None:
                yield Filtered(number, _TOO_LARGE, id=values["id"])
            elif kind == "response":
                yield _response(number, record, block, values)
            elif headers.get("content-type", "text/plain").lower().startswith("text/plain"):
                yield _conversion(number, block, values)
            else:
                yield Filtered(number, "a conversion that is not text", id=values["id"])


def _records(stream: Stream) -> Iterator[tuple[int, Any, dict[str, str], bytes | None]]:
    """Yield each record with its headers and, unless it is too large, its block. FastWARC misses truncation."""
    from fastwarc.warc import ArchiveIterator

    file: Any = stream  # It has the `read` and `tell` that FastWARC uses.
    records = ArchiveIterator(file, parse_http=False, stream_detect=False, max_header_len=_HEADER_BYTES)
    for number in count(1):
        try:
            if (record := next(records, None)) is None:
                return
            length = record.content_length
            block = record.reader.read() if length <= limits.DOCUMENT_BYTES else None
            found = record.consume() if block is None else len(block)
        except OSError as error:
            if error.errno:  # FastWARC's own errors have no number.
                raise
            raise damaged(stream.path, "WARC", f"record {number}: {error}") from error
        headers = {name.lower(): value for name, value in record.headers.items()}
        if not headers.get("content-length") or "warc-type" not in headers:
            cause = "lacks WARC-Type or Content-Length, or its lines do not end in CRLF"
            raise damaged(stream.path, "WARC", f"record {number} {cause}")
        if found != length:
            raise damaged(stream.path, "WARC", f"record {number} has {found:,} of its {length:,} bytes")
        yield number, record, headers, block


def _conversion(number: int, block: bytes, values: dict[str, Any]) -> Row | Fault:
    try:
        return Row(number, {**values, "text": block.decode()})
    except UnicodeDecodeError as error:
        message = f"byte 0x{block[error.start]:02X} is not valid UTF-8, which the text of a WET file must be."
        return Fault(number, "invalid UTF-8", message, len(block.decode(errors="replace")))


def _response(number: int, record: Any, block: bytes, values: dict[str, Any]) -> Row | Filtered:
    """Return a response's page. One without a usable page is filtered, since the file itself is not damaged."""

    def filtered(reason: str) -> Filtered:
        return Filtered(number, reason, id=values["id"])

    if not block.startswith(b"HTTP/") or not (body := _END_OF_HEADERS.search(block)):
        return filtered("a response that is not HTTP")
    record.set_bytes_content(block)
    record.is_http = True
    try:
        # Some crawlers store the page unpacked, and keep the headers that say how it was packed.
        record.parse_http("none" if block.startswith(b"<", body.end()) else "all", _HEADER_BYTES, quirks_mode=True)
        if not 200 <= (status := record.http_headers.status_code or 0) < 300:
            return filtered("a redirect" if 300 <= status < 400 else "an HTTP error")
        kind = (record.http_content_type or "").lower()
        if kind and kind not in _HTML_TYPES:
            return filtered("a response that is not HTML")
        content = record.reader.read(limits.DOCUMENT_BYTES + 1)
    except OSError:
        return filtered("a response that cannot be unpacked")
    if len(content) > limits.DOCUMENT_BYTES:
        return filtered(_TOO_LARGE)
    if not kind and not web_page.START.match(content):
        return filtered("a response that is not HTML")
    charset = _CHARSET.search(record.http_headers.get("Content-Type", ""))
    markup = web_page.decoded(content, charset[1] if charset else None, is_truncated="WARC-Truncated" in record.headers)
    if markup is None or "\0" in markup[:READ_BYTES]:
        return filtered("a page that is not in the encoding it declares")
    return web_page.page_row(number, markup, values)
