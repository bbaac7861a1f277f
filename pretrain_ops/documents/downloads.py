"""Files from the web, kept in the output's store. All of one file lies in `store/downloads/<key>/`."""

import hashlib
import itertools
import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from pretrain_ops.cache import cache_folder
from pretrain_ops.documents import urls
from pretrain_ops.documents.transfer import Transfer, Version
from pretrain_ops.errors import InputError
from pretrain_ops.storage import files, store_for
from pretrain_ops.storage.leases import Busy
from pretrain_ops.store.keys import key_of
from pretrain_ops.store.output import Output
from pretrain_ops.store.stored import Stored

logger = logging.getLogger(__name__)


class _Finished(Stored):
    version: Version
    digest: str
    fingerprint: str | None
    """The fingerprint of our copy, so that a damaged copy is fetched again."""


def download_folder(url: str, output: str) -> str:
    """Return a download's folder. It is keyed by any checksum, since a mirror or a new signature changes the URL."""
    return Output(output).in_store("downloads", key_of([urls.file_name(url), urls.checksum_in(url) or url]))


def download(url: str, output: str) -> str:
    """Return the location of a whole and current copy. A file that has not changed is not fetched again."""
    folder, wanted = download_folder(url, output), urls.checksum_in(url)
    location, sidecar = files.join(folder, urls.file_name(url)), files.join(folder, ".finished.json")
    unfinished = files.join(store_for(folder).local_path(folder) or _cache_folder(folder), ".unfinished")
    with _waiting_for(f"{unfinished}.lock"):
        known = _Finished.load_if_sound(sidecar)
        known = known if known and known.fingerprint == files.fingerprint(location) else None
        transfer, whole = Transfer(url, unfinished), known.version if known and known.version.shows_end else None
        if (known and wanted) or not (version := transfer.run(whole)):
            return location
        try:
            digest = _checked_digest(unfinished, url)
        except InputError:
            transfer.discard()
            raise
        if not (known and known.digest == digest):  # An unchanged file keeps its scan.
            store_for(location).put(unfinished, location)
        finished = _Finished(version=version, digest=digest, fingerprint=files.fingerprint(location))
        files.write_bytes(sidecar, finished.to_json())
        transfer.discard()
    if not (wanted or version.shows_end):
        logger.warning(
            "The server does not say how long %s is, so a truncated download would go unnoticed, and every build "
            "downloads it again. Add #sha256=... to the URL, with the checksum that its publisher gives.",
            urls.without_secrets(url),
        )
    elif not (wanted or version.shows_changes):
        logger.warning(
            "The server does not say when %s changes, so every build downloads it again. "
            "To download it only once, add #sha256=%s to the URL.",
            *(urls.without_secrets(url), digest),
        )
    return location


def _cache_folder(remote_folder: str) -> str:
    """Return the local folder for a download into a bucket, whose objects cannot be appended to."""
    if not (cache := cache_folder("downloads")):
        raise InputError("Downloads need a local cache folder. Set XDG_CACHE_HOME to a writable folder.")
    return str(cache / key_of(remote_folder))


def _checked_digest(path: str, url: str) -> str:
    wanted = urls.checksum_in(url)
    algorithm = wanted.algorithm if wanted else "sha256"
    with open(path, "rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()
    if wanted and digest != wanted.digest:
        raise InputError(
            f"{urls.without_secrets(url.partition('#')[0])} has the {algorithm} checksum {digest}, but corpus.paths "
            f"says {wanted.digest}. Run again to download it again. If the file has changed, correct the checksum."
        )
    return digest


@contextmanager
def _waiting_for(lock: str) -> Iterator[None]:
    with ExitStack() as held:
        for seconds in itertools.count():
            try:
                held.enter_context(files.lock(lock))
                break
            except Busy:
                if not seconds % 60:
                    logger.info("Waiting for another run, which is downloading into %s", files.parent(lock))
                time.sleep(1)
        yield
