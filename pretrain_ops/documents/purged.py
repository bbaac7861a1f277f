"""What `purge` has removed from an output. Whatever is stored later has spaces in place of those documents.

A blanked document keeps its id, line and length, and its block keeps its name. So references to it stay valid.
"""

import functools
from collections.abc import Set
from dataclasses import dataclass, replace

import msgspec

from pretrain_ops.documents.block_keys import keys_of_document, url_in
from pretrain_ops.documents.document import Document, text_hash
from pretrain_ops.documents.table import DocumentTable, encode_table
from pretrain_ops.errors import ValidationError
from pretrain_ops.storage import files
from pretrain_ops.store.output import Output

BLANKED = b'{"(purged)":true}'
"""The metadata of a blanked document."""


@dataclass(frozen=True)
class Purged:
    keys: frozenset[int] = frozenset()
    """The keys of the blocklists' lines."""
    hashes: frozenset[bytes] = frozenset()
    """The hashes of the documents' texts, by which a copy under another id is known."""
    files: frozenset[str] = frozenset()
    """The names of the corpus files in which they were found."""
    matched_keys: frozenset[int] = frozenset()
    """The keys that have matched a document in some purge."""

    def lists(self, document_id: str, url: str) -> bool:
        return not self.keys.isdisjoint(keys_of_document(document_id, url))

    def covers(self, document: Document) -> bool:
        return self.lists(document.id.decode(), url_in(document.metadata)) or text_hash(document) in self.hashes

    def blank(self, table: bytes) -> bytes | None:
        """Return a table without the text and metadata of these documents, or None if it has none of them."""
        documents = list(DocumentTable(table, 0))
        if not (covered := [each for each in documents if each.metadata != BLANKED and self.covers(each)]):
            return None
        for each in covered:
            length = len(each.content) - each.gap
            each.content, each.metadata = b" " * length + each.content[length:], BLANKED
        return encode_table(documents, b"".join(each.content for each in documents))

    def extended(self, keys: Set[int] = frozenset(), hashes: Set[bytes] = frozenset()) -> "Purged":
        return replace(self, keys=self.keys | keys, hashes=self.hashes | hashes)

    def keep(self, output: Output) -> None:
        files.write_bytes(purged_path(output), msgspec.json.encode(self, order="sorted"))


def purged_path(output: Output) -> str:
    return output.in_store("purged.json")


def load_purged(output: Output) -> Purged | None:
    fingerprint = files.fingerprint(purged_path(output))
    return _load(purged_path(output), fingerprint) if fingerprint else None


@functools.lru_cache(maxsize=1)
def _load(location: str, fingerprint: str) -> Purged:
    try:
        return msgspec.json.decode(files.read_bytes(location), type=Purged)
    except msgspec.DecodeError:
        raise ValidationError(f"{location} is damaged. Delete it, and run `pretrain-ops purge` again.") from None
