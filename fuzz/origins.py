"""The document index: its search for the documents of each record, against a look at every pair, and its file."""

from pathlib import Path

import numpy as np
import pytest

from fuzz.target import Target, rewrite
from pretrain_ops.recipes.origins import Origins
from pretrain_ops.tracing.file_origins import FileOrigins
from pretrain_ops.tracing.index_files import DamagedIndex, read_file, write_file


def document_index(folder: Path) -> Target:
    """An input has the sizes of documents, a byte of 255, and then the record, start and size of each span."""
    path = folder / "index.origins"

    def check(data: bytes) -> str:
        sizes, _, rest = data.partition(b"\xff")
        records, starts, lengths = np.frombuffer(rest[: len(rest) // 3 * 3], np.uint8).astype(int).reshape(-1, 3).T
        records, origins = np.sort(records % 8), Origins()
        origins.add_documents([size % 16 for size in sizes[:64]])
        origins.add_spans(records, starts, ends := starts + lengths % 32)
        write_file(str(path), FileOrigins.of(origins))
        stored = read_file(str(path), FileOrigins)
        expected = [
            (record, document)
            for record, start, end in zip(records, starts, ends, strict=True)
            for document, (first, last) in enumerate(origins.documents.tolist())
            if max(start, first) < min(end, last)
        ]
        assert list(zip(*stored.pairs(), strict=True)) == expected
        assert list(zip(*stored.pairs(np.array([1, 2])), strict=True)) == [
            each for each in expected if each[0] in (1, 2)
        ]

        content = bytearray(path.read_bytes())
        content[sum(data) % len(content)] ^= 1
        for damaged in (content, content[: sum(data) % len(content)], data):
            rewrite(path, bytes(damaged))
            with pytest.raises(DamagedIndex):
                read_file(str(path), FileOrigins)
        return f"{len(expected).bit_length()} bits of pairs"

    return Target([bytes([3, 0, 5, 2, 255, 0, 0, 4, 1, 4, 4, 2, 8, 0])], check)
