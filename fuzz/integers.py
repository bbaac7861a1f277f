"""A packed list of any length through the compiled decoders, which must agree with protobuf's own parser."""

import io
from pathlib import Path

from google.protobuf.descriptor_pb2 import SourceCodeInfo

from fuzz.target import Target
from pretrain_ops.containers import container_for
from pretrain_ops.containers.errors import DamagedRecord
from pretrain_ops.records.schema import ANY_LENGTH, Feature
from pretrain_ops.records.sequences import Sequences
from tests.records.protobuf import entry, example, field, frame, varint

_RANGES = [(0, 2), (0, 200), (0, 32_000), (0, 2**21), (0, 2**31), (-(2**31), 2**31)]
_SHORTS = Feature("a", ANY_LENGTH, least=-(2**15), limit=2**15)


def packed_lists(folder: Path) -> Target:
    """An input's first byte chooses the limits, and whether the length is the declared one."""

    def check(data: bytes) -> str:
        (how, choice), packed = divmod(sum(data[:1]), len(_RANGES)), data[1:]
        least, limit = _RANGES[choice]
        length = max(1, sum(byte < 0x80 for byte in packed) + (0, 0, 1, -1)[how % 4])
        feature = Feature("a", ANY_LENGTH if how % 4 == 1 else length, limit, least=least)
        feature = _SHORTS if (how % 4, choice) == (1, 0) else feature
        content = frame(example(entry("a", field(3, field(1, packed)))))
        try:
            [read] = container_for("tfrecord").read(io.BytesIO(content), [feature])
        except DamagedRecord:
            return f"{least} to {limit}, way {how % 4}: refused"
        if isinstance(read, Sequences):
            values = read.values.tolist()
        else:
            values = (read["a"] if feature.length == ANY_LENGTH else read.table[0]).tolist()
        assert values == SourceCodeInfo.Location.FromString(field(1, packed)).path  # A packed list of int32.
        assert feature.length in (ANY_LENGTH, len(values))
        assert all(feature.least <= value < feature.limit for value in values)
        return f"{least} to {limit}, way {how % 4}: read, with {len(values).bit_length()} bits of length"

    seeds = [
        bytes([how * len(_RANGES) + choice])
        + b"".join(varint(least + 7**power % (limit - least)) for power in range(size))
        for choice, (least, limit) in enumerate(_RANGES)
        for how in (0, 1)
        for size in (1, 9, 40)
    ]
    return Target([*seeds, bytes([len(_RANGES)]) + b"".join(map(varint, [-1, -32768, 32767, 0, 128]))], check)
