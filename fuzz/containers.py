"""ArrayRecord files, Megatron's files and TFRecord's offset index, through each way in which they are read.

An input is a list of edits to a sound file, since most of an ArrayRecord file is padding. A reader may refuse the file,
and must otherwise give the records that were written.
"""

import struct
from collections.abc import Callable
from pathlib import Path

import numpy as np

from fuzz.target import Target, outcome_of, rewrite
from pretrain_ops.containers.arrayrecord import chunks, footer, records
from pretrain_ops.containers.errors import UnreadableRecord
from pretrain_ops.containers.tfrecord.dealing import Dealer
from pretrain_ops.records.schema import ANY_LENGTH, Feature
from pretrain_ops.store.companions import with_companion
from pretrain_ops.store.shards import index_path
from tests.containers.test_conformance import Written, as_lists
from tests.records.protobuf import frame

_SCHEMA = [Feature("input_ids", ANY_LENGTH, 1000)]
_RECORDS = [{"input_ids": ids} for ids in ([1, 999, 0], [], [7] * 130, [5, 6], [8, 9])]
_EDIT = struct.Struct("<BHQ")
_NO_EDIT = _EDIT.pack(0, 0, 0)


def array_records(folder: Path) -> Target:
    written = Written(folder / "arrayrecord", "arrayrecord", _SCHEMA, _RECORDS)
    return _edits_of(written, written.path)


def sealed_array_records(folder: Path) -> Target:
    """A fuzzer cannot find a hash by chance, so here each record and the footer's entries are sealed as they are."""
    written = Written(folder / "sealed", "arrayrecord", _SCHEMA, _RECORDS)
    sound = written.path.read_bytes()
    offsets = footer.read_offsets(lambda start, end: sound[start:end], len(sound))

    def check(data: bytes) -> str:
        edits, _, chunk = data.partition(b"|\xfe|")
        content = sound[: offsets[-2]]
        kind, count, size = struct.unpack("<BHi", chunk[:7].ljust(7, b"\0"))
        content += chunks.wrap_chunk(kind, count, size, chunk[7:], len(content))
        entries = np.frombuffer(_edited(offsets[:-1].tobytes(), edits, len(_RECORDS) * 8), np.int64)
        entries = entries[entries >= 0]
        content += footer.encode_ending(entries, entries, len(content))
        rewrite(written.path, content)
        written.stored = written.stored._replace(bytes=len(content))
        return _read_every_way(written, is_checked=False)

    last = struct.pack("<BHi", chunks.RECORDS, 1, offsets[-1] - offsets[-2] - chunks.HEADER_BYTES - 3)
    return Target([_NO_EDIT + b"|\xfe|" + last + sound[offsets[-2] + chunks.HEADER_BYTES : offsets[-1]]], check)


def megatron_index(folder: Path) -> Target:
    written = Written(folder / "megatron", "megatron", _SCHEMA, _RECORDS)
    return _edits_of(written, Path(with_companion(str(written.path))[0]))


def offset_index(folder: Path) -> Target:
    """The file itself is sound, so no damage to its index may even stop the loader."""
    written = Written(folder / "offsets", "tfrecord", _SCHEMA, _RECORDS)
    target = _edits_of(written, Path(index_path(str(written.path))))

    def check(data: bytes) -> None:
        assert target.check(data) == "sound"

    return Target(target.seeds, check)


def dealing(folder: Path) -> Target:
    """An input's first two bytes are the number of hands and the size of a block, and each later one is a record's."""

    def check(data: bytes) -> None:
        hands, step = [bytearray() for _ in range(sum(data[:1]) % 5 + 1)], sum(data[1:2]) + 1
        frames, dealer = [frame(bytes([size]) * size) for size in data[2:30]], Dealer([each.extend for each in hands])
        stream = b"".join(frames)
        for at in range(0, len(stream), step):
            dealer.write(stream[at : at + step])
        assert hands == [b"".join(frames[first :: len(hands)]) for first in range(len(hands))]

    return Target([bytes([2, 17, 0, 1, 40, 3])], check)


def _edits_of(written: Written, path: Path) -> Target:
    sound = path.read_bytes()

    def check(data: bytes) -> str:
        rewrite(path, _edited(sound, data))
        return _read_every_way(written, is_checked=True)

    return Target([_NO_EDIT, _NO_EDIT * 3], check)


def _edited(sound: bytes, edits: bytes, size: int | None = None) -> bytes:
    """Each edit changes or replaces up to eight bytes that are not padding, or cuts the file there."""
    content = bytearray(sound)
    places = np.flatnonzero(np.convolve(np.frombuffer(sound, np.uint8) != 0, np.ones(17, bool), "same"))
    for how, place, value in _EDIT.iter_unpack(edits[: len(edits) - len(edits) % _EDIT.size][: 8 * _EDIT.size]):
        at, width = places[place % len(places)], 1 << how % 4
        old = int.from_bytes(content[at : at + width], "little")
        new = (old + value, old - value, old ^ value, value)[how // 4 % 4]
        content[at : at + width] = (new % 256**width).to_bytes(width, "little")
        if how == 255:
            del content[at:]
    return bytes(content if size is None else content[:size].ljust(size, b"\0"))


def _read_every_way(written: Written, is_checked: bool) -> str:
    def fetched(indices: list[int]) -> list[object]:
        records._offsets_of.cache_clear()
        fetcher = written.container.fetcher([written.stored], _SCHEMA)
        found = fetcher.fetch(np.zeros(len(indices), np.int64), np.array(indices))
        return list(as_lists([found(np.arange(len(indices)))], _SCHEMA))

    every = list(range(len(_RECORDS)))
    ways: list[tuple[Callable[[], object], list[int]]] = [
        (written.read, every),
        (lambda: written.read_at(every), every),
        (lambda: fetched(every), every),
        *((lambda index=index: fetched([index]), [index]) for index in every),
    ]
    faults = set()
    for read, indices in ways:
        try:
            found = read()
        except UnreadableRecord as error:
            faults.add(outcome_of(error))
        else:
            assert not is_checked or found == [_RECORDS[index] for index in indices], (indices, found)
    return "; ".join(sorted(faults)) or "sound"
