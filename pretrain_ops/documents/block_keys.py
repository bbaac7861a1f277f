"""Matching documents with a blocklist's lines. Both sides become 64-bit keys, so a long list is one sorted array."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import unquote

import msgspec
import xxhash

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# A scheme and a login, a host, a port, and the rest without its fragment.
_ADDRESS = re.compile(r"(?:(?:[a-zA-Z][\w+.-]*:)?//(?:[^/?#@]*@)?)?([^\s/?#:@]+)(?::\d*)?([/?][^#]*)?(?:#.*)?")


class _Page(msgspec.Struct):
    url: object = None


def url_in(metadata: bytes) -> str:
    url = msgspec.json.decode(metadata, type=_Page).url if b'"url"' in metadata else ""
    return url if isinstance(url, str) else ""


def keys_of_document(document_id: str, url: str) -> Iterator[int]:
    """Yield the keys of a document's id, its URL, its host and each domain above that. An id may be a URL too."""
    yield _key("id", document_id)
    for address in filter(None, (url, document_id if "://" in document_id else "")):
        if parts := _split(address):
            yield _page_key(*parts)
            labels = parts[0].split(".")
            yield from (_key("domain", ".".join(labels[start:])) for start in range(len(labels) - 1))


def keys_of_line(line: str) -> Iterator[int]:
    """Yield the keys of a blocklist's line. It counts as an id, and also as a URL or a domain if it looks like one."""
    yield _key("id", line)
    if parts := _split(line.removeprefix("*").removeprefix(".")):
        host, rest = parts
        if "//" in line or rest:
            yield _page_key(host, rest)
        elif "." in host:
            yield _key("domain", host)


def are_listed(keys: NDArray[np.uint64], listed: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Flag the keys that are in the sorted array `listed`."""
    return listed.searchsorted(keys, "right") > listed.searchsorted(keys, "left")


def _split(address: str) -> tuple[str, str] | None:
    if not (match := _ADDRESS.fullmatch(address.strip())):
        return None
    host = match[1].lower().rstrip(".")
    if not host.isascii():
        with suppress(UnicodeError):  # It is no host name then, and matches only the same spelling.
            host = host.encode("idna").decode()
    path, mark, query = (match[2] or "").partition("?")
    return host, unquote(path.rstrip("/") + mark + query)


def _page_key(host: str, rest: str) -> int:
    return _key("url", host.removeprefix("www.") + rest)


def _key(kind: str, text: str) -> int:
    return xxhash.xxh3_64_intdigest(f"{kind} {unicodedata.normalize('NFC', text.strip())}".encode())
