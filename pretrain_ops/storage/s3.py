"""Amazon S3, and servers that speak its protocol, as a store on botocore.

An ETag serves as a generation. It changes with the content, but it is an MD5 only for a small object without a managed
key, so nothing here takes it for a checksum.
"""

import base64
import hashlib
import io
import logging
import os
import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, Any

from pretrain_ops.errors import InputError, PretrainOpsError, RunError
from pretrain_ops.storage.core import FileInfo, content_type, missing
from pretrain_ops.storage.leases import CannotLock
from pretrain_ops.storage.locations import join
from pretrain_ops.storage.object_store import ObjectStore
from pretrain_ops.storage.s3_client import NoObject, PastTheEnd, request

logger = logging.getLogger(__name__)

PART_BYTES = 32 << 20
SMALLEST_PART_BYTES = 5 << 20
PARTS_AT_ONCE = 4
MOST_PARTS = 10_000
MOST_BYTES_IN_ONE_COPY = 5 * 10**9
MOST_WRITE_RACES = 10
PAGE_SIZE = 1000


Part = Callable[[], bytes] | dict[str, Any]
"""A function that reads the part's content, or the arguments that copy it on the server."""


class S3(ObjectStore):
    def stat(self, location: str) -> FileInfo | None:
        head = _head(location)
        return _describe(location, head["ContentLength"], head) if head else None

    def list(self, folder: str, recursive: bool = False) -> Iterator[FileInfo]:
        for info in _listing(folder, MaxKeys=PAGE_SIZE, **({} if recursive else {"Delimiter": "/"})):
            if not info.location.endswith("/"):  # The console makes such an empty object for a folder.
                yield info

    def read(self, location: str, start: int = 0, end: int | None = None, generation: str | None = None) -> bytes:
        if end is not None and end <= start:
            return b""
        options = _address(location) | ({"IfMatch": generation} if generation else {})
        if start or end:
            options["Range"] = f"bytes={start}-{'' if end is None else end - 1}"
        try:
            return request("read", location, lambda client: bytes(client.get_object(**options)["Body"].read()))
        except PastTheEnd:
            return b""
        except NoObject as error:
            raise missing(location) from error

    def put(self, path: str, location: str) -> None:
        """Every write names the object that it replaces, so a delayed retry cannot undo a later write."""
        with open(path, "rb") as file:
            for _ in range(MOST_WRITE_RACES):
                old = _head(location)
                if _upload(location, file, old["ETag"] if old else None):
                    return
        raise RunError(f"Cannot write {location}: other runs keep writing it. Run only one at a time.")

    def put_if(self, location: str, content: bytes, generation: str | None) -> str | None:
        if generation and not _has_generation(location, generation):  # MinIO ignores If-Match for a missing object.
            return None
        return _upload(location, io.BytesIO(content), generation)

    def copy(self, source: str, target: str) -> None:
        """Copy on the server. A copy may get another ETag, so it names its original's, and is not made twice."""
        if not (original := _head(source)):
            raise missing(source)
        size, origin = original["ContentLength"], original["ETag"].strip('"')
        if _written_with(target, marker := {"copy-of": origin}):
            return
        headers = _headers(target, marker)
        from_source = {"CopySource": _address(source), "CopySourceIfMatch": original["ETag"]}
        try:
            if size <= MOST_BYTES_IN_ONE_COPY:
                _call("copy_object", target, MetadataDirective="REPLACE", **headers, **from_source)
            else:
                parts = [from_source | {"CopySourceRange": f"bytes={start}-{end - 1}"} for start, end in _ranges(size)]
                _write_in_parts(target, headers, {}, parts)
        except NoObject as error:
            if not _written_with(target, marker):
                raise RunError(f"{source} was changed or deleted while it was copied. Run again.") from error

    def delete(self, location: str, generation: str | None = None) -> None:
        # A run that has nothing to remove needs no right to delete, and some servers ignore a deletion's condition.
        if _has_generation(location, generation):
            with suppress(NoObject):  # It is gone already, perhaps by a try of ours whose reply was lost.
                _call("delete_object", location, **({"IfMatch": generation} if generation else {}))

    def append(self, location: str, content: bytes) -> None:
        """An object that is large enough to be a part stays on the server."""
        old = _head(location)
        if not old or old["ContentLength"] < SMALLEST_PART_BYTES:
            super().append(location, content)
            return
        parts: list[Part] = [{"CopySource": _address(location)}, lambda: content]
        headers = _headers(location, marker := {"append": secrets.token_hex(8)})
        try:
            _write_in_parts(location, headers, {"IfMatch": old["ETag"]}, parts)
        except NoObject as error:
            if not _written_with(location, marker):
                raise RunError(f"Cannot write {location}: another run writes it. Run only one at a time.") from error

    def is_folder(self, location: str) -> bool:
        return any(_listing(location, MaxKeys=1)) or not _address(location)["Key"]

    @contextmanager
    def lease(self, location: str) -> Iterator[None]:
        with super().lease(location):
            if self.put_if(location, b"This write must be refused.\n", None):
                self.delete(location)
                raise CannotLock(
                    f"{location}: this server ignores conditional writes, so two runs could damage each other's work. "
                    "Upgrade the server, or use another output."
                )
            yield


def _address(url: str) -> dict[str, str]:
    bucket, _, key = url.partition("://")[2].rstrip("/").partition("/")
    if not re.fullmatch(r"[\w.-]+", bucket, re.ASCII):
        raise InputError(f"{url}: '{bucket}' is not a valid bucket name. Write it as s3://bucket/folder.")
    return {"Bucket": bucket, "Key": key}


def _call(method: str, url: str, **options: Any) -> Any:
    action, address = {"head_object": "read", "delete_object": "delete"}.get(method, "write"), _address(url)
    return request(action, url, lambda client: getattr(client, method)(**address, **options))


def _head(url: str) -> Any:
    """Return the object's metadata, or None."""
    try:
        head = _call("head_object", url) if _address(url)["Key"] else None
    except NoObject:
        return None
    # Servers spell the names of metadata in different cases.
    return head and head | {"Metadata": {name.lower(): value for name, value in head["Metadata"].items()}}


def _has_generation(url: str, generation: str | None) -> bool:
    head = _head(url)
    return bool(head) and generation in (None, head["ETag"])


def _listing(url: str, **options: Any) -> Iterator[FileInfo]:
    bucket, key = _address(url).values()
    prefix = f"{key}/" if key else ""
    while True:
        try:
            page = request("list", url, lambda client: client.list_objects_v2(Bucket=bucket, Prefix=prefix, **options))
        except NoObject as error:
            raise InputError(
                f"Cannot list {url}: the server does not answer like S3. Correct AWS_ENDPOINT_URL."
            ) from error
        for folder in page.get("CommonPrefixes", ()):
            yield FileInfo(join(url, folder["Prefix"][len(prefix) : -1]), "folder")
        for each in page.get("Contents", ()):
            yield _describe(join(url, each["Key"][len(prefix) :]), each["Size"], each)
        if not page["IsTruncated"]:
            return
        options["ContinuationToken"] = page["NextContinuationToken"]


def _describe(url: str, size: int, facts: dict[str, Any]) -> FileInfo:
    content = f"{size}:" + facts["ETag"].strip('"')
    # A listing has milliseconds, and a HEAD request only seconds.
    return FileInfo(url, "file", size, int(facts["LastModified"].timestamp()), content, content, facts["ETag"])


def _headers(url: str, metadata: dict[str, str]) -> dict[str, Any]:
    return {
        "ContentType": content_type(url),
        "Metadata": metadata,
    }


def _upload(url: str, file: IO[bytes], generation: str | None) -> str | None:
    """Write over that generation only. Return the generation that holds this content, or None if another won."""
    file.seek(0)
    digest, size = hashlib.file_digest(file, "sha256").hexdigest(), file.seek(0, os.SEEK_END)  # type: ignore[call-overload]
    headers = _headers(url, {"sha256": digest})
    condition = {"IfMatch": generation} if generation else {"IfNoneMatch": "*"}
    try:
        if size > PART_BYTES and not isinstance(file, io.BytesIO):
            parts = [partial(os.pread, file.fileno(), end - start, start) for start, end in _ranges(size)]
            return _write_in_parts(url, headers, condition, parts)
        file.seek(0)
        return str(_call("put_object", url, **_checked(file.read()), **headers, **condition)["ETag"])
    except NoObject:
        return _written_with(url, headers["Metadata"])


def _written_with(url: str, metadata: dict[str, str]) -> str | None:
    """Return the generation of an object with this metadata. A try whose reply was lost may have written it."""
    head = _head(url)
    return head["ETag"] if head and metadata.items() <= head["Metadata"].items() else None


def _checked(body: bytes) -> dict[str, Any]:
    """The server refuses a body that does not match its MD5."""
    return {"Body": body, "ContentMD5": base64.b64encode(hashlib.md5(body, usedforsecurity=False).digest()).decode()}


def _ranges(size: int) -> list[tuple[int, int]]:
    step = max(PART_BYTES, -(-size // MOST_PARTS))
    return [(start, min(start + step, size)) for start in range(0, size, step)]


def _write_in_parts(url: str, headers: dict[str, Any], condition: dict[str, str], parts: Sequence[Part]) -> str:
    """The object appears with the last request. Parts are billed until their upload is completed or aborted."""
    upload = {"UploadId": _call("create_multipart_upload", url, **headers)["UploadId"]}

    def send(number: int, part: Part) -> dict[str, Any]:
        if callable(part):
            reply = _call("upload_part", url, PartNumber=number, **upload, **_checked(part()))
        else:
            reply = _call("upload_part_copy", url, PartNumber=number, **upload, **part)["CopyPartResult"]
        return {"PartNumber": number, "ETag": reply["ETag"]}

    try:
        with ThreadPoolExecutor(PARTS_AT_ONCE) as pool:
            sent = {"Parts": list(pool.map(send, range(1, len(parts) + 1), parts))}
        return str(_call("complete_multipart_upload", url, MultipartUpload=sent, **upload, **condition)["ETag"])
    except BaseException:
        try:
            _call("abort_multipart_upload", url, **upload)
        except NoObject:
            logger.debug("The upload of %s had ended already.", url)
        except PretrainOpsError as error:
            logger.warning("The parts of an unfinished upload stay in the bucket, and are billed. %s", error)
        raise
