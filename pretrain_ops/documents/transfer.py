"""Fetches one file over HTTP, however often the connection breaks.

A lost connection, or an answer such as 503 or 429, is tried again with growing waits. A file whose server sends neither
`ETag` nor `Last-Modified` is fetched by every build. If a server tells no size and does not send in chunks, a
connection that closed early looks like the file's end. Only a checksum, or a format such as gzip, then shows the cut.
"""

import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any

import requests
import tenacity
import urllib3

from pretrain_ops import distribution
from pretrain_ops.documents import urls
from pretrain_ops.errors import InputError, RunError
from pretrain_ops.progress import Progress, format_size
from pretrain_ops.storage import files
from pretrain_ops.store.stored import Stored

logger = logging.getLogger(__name__)

TRIES = 7
"""A download is given up after so many tries in a row that get no further."""
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS, SILENT_SECONDS = 0.5, 120, 60
OVERLAP_BYTES = 1024
"""So much is fetched again and compared where a server has no other way to say that the file is still the same."""

_READ_BYTES = 1 << 20
_PASSING = {HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS, 500, 502, 503, 504}
_WEB_PAGE = re.compile(rb"\s*<(?:!doctype html|html)", re.IGNORECASE)


class Version(Stored):
    """What a server says of a file."""

    size: int | None
    etag: str | None
    modified: str | None
    is_chunked: bool = False

    @classmethod
    def of(cls, response: requests.Response) -> "Version":
        headers, is_part = response.headers, response.status_code == HTTPStatus.PARTIAL_CONTENT
        size = headers.get("Content-Range", "").rpartition("/")[2] if is_part else headers.get("Content-Length", "")
        return cls(
            size=int(size) if size.isdecimal() else None,
            etag=headers.get("ETag"),
            modified=headers.get("Last-Modified"),
            is_chunked=not is_part and "chunked" in headers.get("Transfer-Encoding", "").lower(),
        )

    @property
    def shows_changes(self) -> bool:
        return bool(self.etag or self.modified)

    @property
    def shows_end(self) -> bool:
        """Whether a connection that closes early can be told from the end of the file."""
        return self.size is not None or self.is_chunked

    def agrees_with(self, other: "Version") -> bool:
        """A server may give the size in one answer and not in the next."""
        has_same_size = None in (self.size, other.size) or self.size == other.size
        return has_same_size and (self.etag, self.modified) == (other.etag, other.modified)


class NotOnServer(InputError):
    """The server has no file at this address."""


class _Interrupted(Exception):
    def __init__(self, cause: str, asked_wait: str = "") -> None:
        super().__init__(cause)
        self.wait_seconds = int(asked_wait) if asked_wait.isdecimal() else 0


def _wait_seconds(state: Any) -> float:
    growing = tenacity.wait_exponential(FIRST_WAIT_SECONDS)(state)
    return float(min(max(growing, state.outcome.exception().wait_seconds), LONGEST_WAIT_SECONDS))


class Transfer:
    """A download into a local file, which is continued if an earlier run left it unfinished."""

    def __init__(self, url: str, target: str) -> None:
        self._url, self._shown = url.partition("#")[0], urls.without_secrets(url.partition("#")[0])
        self._target, self._version_path = Path(target), f"{target}.json"
        self._furthest = self._size()
        self._retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Interrupted),
            after=self._note_failure,
            stop=tenacity.stop_after_attempt(TRIES),
            wait=_wait_seconds,
            reraise=True,
        )

    def run(self, known: Version | None) -> Version | None:
        """Return the version that is now whole in the target, or None if the server still has the known one."""
        try:
            return self._retrying(self._fetch, known)
        except _Interrupted as interruption:
            raise RunError(
                f"{self._shown}: {interruption}, {TRIES} times in a row. Check the address and the network, "
                "and run again. The download will resume."
            ) from None

    def discard(self) -> None:
        files.remove(self._version_path)
        self._target.unlink(missing_ok=True)

    def _note_failure(self, state: Any) -> None:
        if self._size() > self._furthest:
            state.attempt_number, self._furthest = 1, self._size()
        if state.attempt_number < TRIES:
            logger.info("%s: %s. Trying again in %g s.", self._shown, state.outcome.exception(), _wait_seconds(state))

    def _size(self) -> int:
        return self._target.stat().st_size if self._target.exists() else 0

    def _unfinished(self) -> tuple[Version | None, int]:
        """Return the version that the target has a part of, and the byte to ask for first."""
        if not (self._size() and (version := Version.load_if_sound(self._version_path))):
            return None, 0
        overlap = int(self._size() == version.size) if version.shows_changes else OVERLAP_BYTES
        return version, max(self._size() - overlap, 0)

    def _fetch(self, known: Version | None) -> Version | None:
        headers = {}
        if start := self._unfinished()[1]:
            headers["Range"] = f"bytes={start}-"
        elif known and known.etag:
            headers["If-None-Match"] = known.etag
        elif known and known.modified:
            headers["If-Modified-Since"] = known.modified
        with _as_interruptions(self._shown), self._get(headers) as response:
            return self._receive(response, known)

    def _get(self, headers: dict[str, str]) -> requests.Response:
        # Places in a file that is compressed on the way would mean nothing.
        common = {"Accept-Encoding": "identity", "User-Agent": f"{distribution.NAME}/{distribution.VERSION}"}
        return requests.get(self._url, headers=common | headers, stream=True, timeout=SILENT_SECONDS)

    def _receive(self, response: requests.Response, known: Version | None) -> Version | None:
        status, version = response.status_code, Version.of(response)
        is_known = status == HTTPStatus.NOT_MODIFIED or (known and response.ok and version.agrees_with(known))
        if known and known.shows_changes and is_known:
            self.discard()
            return None
        if status in (HTTPStatus.PARTIAL_CONTENT, HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE):
            self._check_continuation(response, version)
            logger.info("Resuming %s at %s", self._shown, format_size(self._size()))
        elif status == HTTPStatus.OK:
            logger.info("Downloading %s%s", self._shown, f" ({format_size(version.size)})" if version.size else "")
            self.discard()
            files.write_bytes(self._version_path, version.to_json())
        else:
            raise self._refusal(response)
        self._append(response, version)
        if not version.shows_end:
            # The file may well be whole, so a server that stays busy only costs the check.
            version = self._retrying.copy(retry_error_callback=lambda _: version)(self._with_size, version)
        if version.size not in (None, self._size()):
            raise _Interrupted("the connection ended too soon")
        return version

    def _with_size(self, version: Version) -> Version:
        """A server that gave no length may still give it with a part of the file."""
        with self._get({"Range": "bytes=0-0"}) as response:
            status, asked_again = response.status_code, Version.of(response)
        if status in _PASSING:
            raise self._refusal(response)
        # Any other answer may be a page that says that the link has been used.
        if status != HTTPStatus.PARTIAL_CONTENT or asked_again.size is None:
            return version
        sized = version.model_copy(update={"size": asked_again.size})
        files.write_bytes(self._version_path, sized.to_json())
        return sized

    def _check_continuation(self, response: requests.Response, version: Version) -> None:
        unfinished, start = self._unfinished()
        is_asked_part = response.headers.get("Content-Range", "").startswith(f"bytes {start}-")
        if unfinished and version.agrees_with(unfinished) and is_asked_part:
            with self._target.open("rb") as file:
                file.seek(start)
                overlap = file.read()
            arrived = response.raw.read(len(overlap), decode_content=False) if overlap else b""
            if arrived == overlap:
                return
            if overlap.startswith(arrived):
                raise _Interrupted("the connection ended too soon")
        self.discard()
        raise _Interrupted("the file has changed since its download began")

    def _append(self, response: requests.Response, version: Version) -> None:
        left = max((version.size or 0) - self._size(), 0)
        if left > (free := shutil.disk_usage(self._target.parent).free):
            raise RunError(
                f"{self._shown} needs {format_size(left)} more in {self._target.parent}, which has {format_size(free)} "
                "free. Free some space and run again."
            )
        with self._target.open("ab") as file, Progress("Downloading", 1, "files", left) as progress:
            while content := response.raw.read1(_READ_BYTES, decode_content=False):
                if not file.tell() and _WEB_PAGE.match(content):
                    raise InputError(
                        f"{self._shown} is a web page, not a corpus file. Use the URL of its download link. "
                        "If that needs a login, download the file yourself."
                    )
                file.write(content)
                file.flush()
                progress.advance(0, read=len(content), written=len(content))
            os.fsync(file.fileno())

    def _refusal(self, response: requests.Response) -> Exception:
        answer = f"the server answered {response.status_code} {response.reason}".strip()
        if response.status_code in _PASSING:
            return _Interrupted(answer, response.headers.get("Retry-After", ""))
        needs_login = response.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
        fix = "Put the login in ~/.netrc, or renew a signed address" if needs_login else "Correct the address"
        kind = NotOnServer if response.status_code == HTTPStatus.NOT_FOUND else InputError
        return kind(f"{self._shown}: {answer}. {fix}.")


@contextmanager
def _as_interruptions(shown: str) -> Iterator[None]:
    """The libraries' own messages quote the whole address, so only their innermost cause is passed on."""
    try:
        yield
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        cause: BaseException = error
        while inner := cause.__cause__ or cause.__context__:
            cause = inner
        said = re.sub(r"\?\S+", "?...", str(getattr(cause, "strerror", None) or cause))
        if "CERTIFICATE_VERIFY_FAILED" in said:
            raise InputError(f"{shown}: {said}. To trust your own certificates, set REQUESTS_CA_BUNDLE.") from None
        if isinstance(error, ValueError | requests.TooManyRedirects):
            raise InputError(f"{shown}: {said}. Correct the address.") from None
        raise _Interrupted(f"the connection failed ({said})") from None
