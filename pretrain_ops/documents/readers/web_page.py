"""Reads HTML: a page's main text, without its markup, scripts, menus and footers."""

import codecs
import re
from collections.abc import Iterator, Sequence
from typing import Any

import webencodings

from pretrain_ops.documents import limits
from pretrain_ops.documents.readers.base import Reader, Recognised, Rows
from pretrain_ops.documents.readers.row import Filtered, Row
from pretrain_ops.documents.text_settings import TextSettings
from pretrain_ops.errors import InputError

START = re.compile(rb"(?is)(?:\s|<\?xml[^>]*>|<!--.*?-->)*+<(?:!doctype\s+html|html[\s>])")
_META_CHARSET = re.compile(rb"""(?i)<meta\s[^>]{0,200}?charset\s*=\s*["']?\s*([\w:.-]+)""")
_SEARCHED_BYTES = 1 << 16
_TOO_DEEP = ">".join("*" * limits.HTML_DEPTH)


class Html(Reader):
    suffixes, metadata_fields, libraries = ("html", "htm", "xhtml"), ("url",), ("resiliparse",)
    is_whole_file = may_be_source_code = True

    def resembles(self, head: bytes, settings: TextSettings) -> bool:
        return START.match(head) is not None

    def rows(self, file: Recognised, required: Sequence[str], optional: Sequence[str]) -> Rows:
        assert file.text
        content = bytearray()
        for chunk in file.text.chunks():
            content += chunk
            if len(content) > limits.DOCUMENT_BYTES:
                limit = limits.mebibytes(limits.DOCUMENT_BYTES)
                raise InputError(f"{file.stream.path} is longer than the limit of {limit} for a page. Divide it.")
        page = bytes(content)
        # What `corpus.encoding` names has been converted already, whatever the page declares.
        if not file.settings.encoding and (markup := decoded(page)) is not None:
            yield page_row(1, markup, {})
        else:
            yield file.text.fault_in(page, 1) or page_row(1, page.decode(), {})


def decoded(content: bytes, charset: str | None = None, is_truncated: bool = False) -> str | None:
    """Decode a page strictly as UTF-8, or else as its byte-order mark, its server or its `<meta>` says."""
    for label in _encodings(content, charset):
        if label and (encoding := webencodings.lookup(label)):
            try:
                text: str = encoding.codec_info.incrementaldecoder().decode(content, final=not is_truncated)
            except UnicodeError:
                continue
            return text.removeprefix("\ufeff")
    return None


def _encodings(content: bytes, charset: str | None) -> Iterator[str | None]:
    """Yield the encodings to try. UTF-8 comes first, as labels are often wrong and it rarely fits by chance."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        yield "utf-16le" if content.startswith(codecs.BOM_UTF16_LE) else "utf-16be"
        return
    if b"\x1b" not in content or not content.isascii():  # ISO-2022-JP is escapes and ASCII, and so valid UTF-8.
        yield "utf-8"
    yield charset
    if meta := _META_CHARSET.search(content, 0, _SEARCHED_BYTES):
        yield meta[1].decode()
    yield "utf-8"


def page_row(number: int, markup: str, values: dict[str, Any]) -> Row | Filtered:
    """Return a row with the page's `text`, `title` and `url`, and with `values`."""
    from resiliparse.extract.html2text import extract_plain_text
    from resiliparse.parse.html import HTMLTree

    tree: Any = HTMLTree.parse(markup)
    if markup.count("<") >= limits.HTML_DEPTH and tree.document.query_selector(_TOO_DEEP):
        return Filtered(number, "a page nested too deeply", id=values.get("id"))
    text = extract_plain_text(tree, main_content=True, list_bullets=False, alt_texts=False)
    if not text.strip():
        return Filtered(number, "a page without main text", id=values.get("id"))
    link = None if "url" in values else tree.document.query_selector("link[rel=canonical]")
    return Row(number, {"text": text, "title": tree.title, "url": link.getattr("href") if link else None, **values})
