"""Reads HTML: a page's main text, without its markup, scripts, menus and footers."""

import codecs
import re
from collections.abc import Sequence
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
        if not (fault := file.text.fault_in(bytes(content), 1)):
            # What `corpus.encoding` names has been converted already, whatever the page declares.
            markup = None if file.settings.encoding else decoded(bytes(content))
            yield page_row(1, markup or content.decode(), {})
        elif not file.settings.encoding and (markup := decoded(bytes(content))):
            yield page_row(1, markup, {})
        else:
            yield fault


def decoded(content: bytes, charset: str | None = None, is_truncated: bool = False) -> str | None:
    """Decode a page strictly as UTF-8, or else as its byte-order mark, its server or its `<meta>` says.

    UTF-8 comes first because a wrong label is common, and other text is hardly ever valid UTF-8 by chance.
    """
    meta = _META_CHARSET.search(content, 0, _SEARCHED_BYTES)
    labels = ["utf-8", charset, meta and meta[1].decode()]
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        labels = ["utf-16le" if content.startswith(codecs.BOM_UTF16_LE) else "utf-16be"]
    elif b"\x1b$" in content:  # ISO-2022-JP is all ASCII, and so valid UTF-8.
        labels.append(labels.pop(0))
    for label in labels:
        if label and (encoding := webencodings.lookup(label)):
            try:
                text: str = encoding.codec_info.incrementaldecoder().decode(content, final=not is_truncated)
            except UnicodeError:
                continue
            return text.removeprefix("\ufeff")
    return None


def page_row(number: int, markup: str, values: dict[str, Any]) -> Row | Filtered:
    """Return a row with the page's `text`, `title` and `url`, and with `values`."""
    from resiliparse.extract.html2text import extract_plain_text
    from resiliparse.parse.html import HTMLTree

    tree: Any = HTMLTree.parse(markup)
    if tree.document.query_selector(_TOO_DEEP):  # Extraction takes minutes where elements are never closed.
        return Filtered(number, "a page nested too deeply", id=values.get("id"))
    text = extract_plain_text(tree, main_content=True, list_bullets=False, alt_texts=False)
    if not text.strip():
        return Filtered(number, "a page without main text", id=values.get("id"))
    link = None if "url" in values else tree.document.query_selector("link[rel=canonical]")
    return Row(number, {"text": text, "title": tree.title, "url": link.getattr("href") if link else None, **values})
