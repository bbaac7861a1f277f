"""Google Cloud Storage as a store, on Google's own client.

We do not use gcsfs: its event loop does not survive a fork, it caches listings, and it takes a 403 for a missing file.
Nothing here is cached. An object appears whole or not at all, which is all that a commit needs.

Under a customer-managed key, listings have no checksums, so a corpus file counts as changed whenever it is written. An
object with `Content-Encoding: gzip` is read as it is stored, that is, as a gzip file.
"""

import base64
import hashlib
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import google_crc32c
from google.api_core.exceptions import NotFound, PreconditionFailed, RequestRangeNotSatisfiable

from pretrain_ops.errors import InputError, RunError
from pretrain_ops.storage.core import FileInfo, content_type, missing
from pretrain_ops.storage.gcs_client import client, requesting
from pretrain_ops.storage.locations import join
from pretrain_ops.storage.object_store import ObjectStore

UPLOAD_CHUNK_BYTES = 32 << 20
MOST_WRITE_RACES = 10
MOST_COMPOSED = 32
NO_OBJECT = 0
"""The generation that a name has while no object has it."""

_BY_GENERATION = "generation:"
_LISTED_FIELDS = "items(name,size,crc32c,updated,generation,kmsKeyName),prefixes,nextPageToken"


class CloudStorage(ObjectStore):
    def stat(self, location: str) -> FileInfo | None:
        blob = _metadata(location)
        return _describe(location, blob) if blob else None

    def list(self, folder: str, recursive: bool = False) -> Iterator[FileInfo]:
        for info in _listing(folder, delimiter=None if recursive else "/"):
            if not info.location.endswith("/"):  # The console makes such an empty object for a folder.
                yield info

    def read(self, location: str, start: int = 0, end: int | None = None, generation: str | None = None) -> bytes:
        if end is not None and end <= start:
            return b""
        with requesting("read", location) as retry:
            try:
                # Raw, since an object that the server unzips has another size and ignores ranges.
                content: bytes = _blob(location, generation).download_as_bytes(
                    start=(start or None) if end is None else start,
                    end=None if end is None else end - 1,
                    raw_download=True,
                    single_shot_download=True,
                    retry=retry,
                )
            except RequestRangeNotSatisfiable:
                return b""
            except NotFound as error:
                raise missing(location) from error
        return content

    def put(self, path: str, location: str) -> None:
        """Every write names the generation that it replaces, so a delayed retry cannot undo a later write."""
        with open(path, "rb") as file:
            for _ in range(MOST_WRITE_RACES):
                old = _metadata(location)
                if (old and _holds(old, file)) or self._upload(location, file, old.generation if old else NO_OBJECT):
                    return
        raise RunError(f"Cannot write {location}: other runs keep writing it. Run only one at a time.")

    def put_if(self, location: str, content: bytes, generation: str | None) -> str | None:
        return self._upload(location, io.BytesIO(content), int(generation or NO_OBJECT))

    def copy(self, source: str, target: str) -> None:
        """Copy on the server. A large object takes several calls, and appears with the last."""
        original, copy = _blob(source), _blob(target)
        with requesting("write", target) as retry:
            try:
                token = copy.rewrite(original, retry=retry)[0]
                while token:
                    token = copy.rewrite(original, token, retry=retry)[0]
            except NotFound as error:
                if self.is_file(source):
                    raise
                raise missing(source) from error

    def delete(self, location: str, generation: str | None = None) -> None:
        if not (generation or self.is_file(location)):  # A run that has nothing to remove needs no right to delete.
            return
        with requesting("delete", location) as retry:
            try:
                _blob(location).delete(if_generation_match=int(generation) if generation else None, retry=retry)
            except (NotFound, PreconditionFailed):
                return  # It is gone already, perhaps by a try of ours whose reply was lost.

    def is_folder(self, location: str) -> bool:
        return any(_listing(location, page_size=1)) or not _blob(location).name

    def fingerprints(self, folder: str, locations: Iterable[str]) -> dict[str, str]:
        """A listing has no checksums of objects with a customer-managed key, so those are asked for one by one."""
        listed = super().fingerprints(folder, locations)
        unsummed = [location for location, text in listed.items() if text.startswith(_BY_GENERATION)]
        return listed | {info.location: info.fingerprint for info in self.map(self.stat, unsummed) if info}

    def write_if_different(self, location: str, content: bytes) -> None:
        """`put` compares checksums itself, which saves a download."""
        self.write(location, content)

    def append(self, location: str, content: bytes) -> None:
        """Upload only what is new. The generation keeps a retried request from adding it twice."""
        if not (old := _metadata(location)):
            return self.write(location, content)
        piece, blob = f"{location}.piece", _blob(location)
        self.write(piece, content)
        blob.content_type = old.content_type
        with requesting("write", location) as retry:
            try:
                blob.compose([_blob(location), _blob(piece)], if_generation_match=old.generation, retry=retry)
            except PreconditionFailed as error:  # A try whose reply was lost has done it, or another run writes here.
                if self.read(location, old.size) != content:
                    raise RunError(f"Another run is writing {location}. Run only one at a time.") from error
        return self.delete(piece)

    def concatenate_on_server(self, sources: Sequence[str], target: str) -> bool:
        """More objects than one request takes are joined in rounds, beside the first of them."""
        groups = [sources[at : at + MOST_COMPOSED] for at in range(0, len(sources), MOST_COMPOSED)]
        if len(groups) > 1:
            joined = [f"{sources[0]}.joined-{index}" for index in range(len(groups))]
            self.map(lambda index: self.concatenate_on_server(groups[index], joined[index]), range(len(groups)))
            self.concatenate_on_server(joined, target)
            self.map(self.delete, joined)
            return True
        blob = _blob(target)
        blob.content_type = "application/octet-stream"
        with requesting("write", target) as retry:
            blob.compose([_blob(each) for each in sources], retry=retry)
        return True

    def _upload(self, url: str, file: IO[bytes], generation: int) -> str | None:
        """Write over that generation only. Return the generation that holds this content, or None if another won."""
        blob = _blob(url)
        blob.crc32c = _digest(google_crc32c.Checksum(), file)  # The server refuses what does not match it.
        blob.cache_control = "no-cache"  # A public object would be served stale for an hour.
        blob.chunk_size = UPLOAD_CHUNK_BYTES
        with requesting("write", url) as retry:
            try:
                blob.upload_from_file(
                    file,
                    size=file.seek(0, os.SEEK_END),
                    rewind=True,
                    content_type=content_type(url),
                    if_generation_match=generation,
                    checksum=None,
                    retry=retry,
                )
            except PreconditionFailed:
                # The winner may be a duplicate attempt, or a try of ours whose reply was lost.
                winner = _metadata(url)
                return str(winner.generation) if winner and _holds(winner, file) else None
            except NotFound as error:
                self.is_folder(url)  # This raises if it is the bucket that is missing.
                raise RunError(f"The upload of {url} has expired. Run again.") from error
        return str(blob.generation)


def _blob(url: str, generation: str | None = None) -> Any:
    bucket, _, name = url.partition("://")[2].rstrip("/").partition("/")
    if not (bucket[:1].isalnum() and bucket[-1].isalnum()) or set(bucket) & set("*?["):
        raise InputError(f"{url}: '{bucket}' is not a valid bucket name. Write it as gs://bucket/folder.")
    return client().bucket(bucket).blob(name, generation=int(generation) if generation else None)


def _metadata(url: str) -> Any:
    """Return the object's blob with its metadata, or None."""
    blob = _blob(url)
    if not blob.name:
        return None
    with requesting("read", url) as retry:
        return blob.bucket.get_blob(blob.name, retry=retry)


def _listing(url: str, **options: Any) -> Iterator[FileInfo]:
    folder = _blob(url)
    prefix = f"{folder.name}/" if folder.name else ""
    with requesting("list", url) as retry:
        for page in folder.bucket.list_blobs(
            prefix=prefix or None, fields=_LISTED_FIELDS, retry=retry, **options
        ).pages:
            yield from (FileInfo(join(url, name[len(prefix) : -1]), "folder") for name in page.prefixes)
            yield from (_describe(join(url, blob.name[len(prefix) :]), blob) for blob in page)


def _describe(url: str, blob: Any) -> FileInfo:
    """Under a customer-managed key only `stat` gives a checksum, and a version must be the same in a listing."""
    write = f"{_BY_GENERATION}{blob.generation}"
    # A checksum is the same for a copy, and after a duplicate attempt.
    content = f"{blob.size}:{blob.crc32c}" if blob.crc32c else write
    version = write if blob.kms_key_name else content
    return FileInfo(url, "file", blob.size, blob.updated.timestamp(), content, version, str(blob.generation))


def _holds(blob: Any, file: IO[bytes]) -> bool:
    return bool(
        blob.size == file.seek(0, os.SEEK_END)
        and blob.crc32c == _digest(google_crc32c.Checksum(), file)
        and blob.md5_hash in (None, _digest(hashlib.md5(usedforsecurity=False), file))
    )


def _digest(checksum: Any, file: IO[bytes]) -> str:
    file.seek(0)
    while block := file.read(1 << 20):
        checksum.update(block)
    return base64.b64encode(checksum.digest()).decode()
