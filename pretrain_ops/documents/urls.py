"""Web addresses in a spec. One may end with `#sha256=…`, and its query may hold a token."""

import hashlib
import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

ALGORITHMS = ("sha256", "sha512", "sha1", "md5")


class WantedChecksum(NamedTuple):
    algorithm: str
    digest: str


def is_on_web(location: str) -> bool:
    return location.lower().startswith(("https://", "http://"))


def without_secrets(location: str) -> str:
    """Return the address in a form that is fit for a log or a manifest."""
    if not is_on_web(location):
        return location
    parts = urlsplit(location)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="..." * bool(parts.query)).geturl()


def checksum_in(url: str) -> WantedChecksum | None:
    """Return the checksum at the end of an address. Any other ending raises `ValueError`."""
    if not (fragment := urlsplit(url).fragment):
        return None
    algorithm, _, digest = fragment.lower().partition("=")
    if algorithm not in ALGORITHMS:
        raise ValueError(f"what follows # should be a checksum like #sha256=..., using one of {', '.join(ALGORITHMS)}")
    digits = 2 * hashlib.new(algorithm, usedforsecurity=False).digest_size
    if not re.fullmatch(rf"[0-9a-f]{{{digits}}}", digest):
        raise ValueError(f"a {algorithm} checksum has {digits} hexadecimal digits, and '{digest}' is not one")
    return WantedChecksum(algorithm, digest)


def file_name(url: str) -> str:
    """Return a name whose suffixes tell the format, that is safe to write under, and that is not hidden."""
    last = unquote(urlsplit(url).path.rstrip("/").rpartition("/")[2])
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", last)[-120:].lstrip(".") or "download"
