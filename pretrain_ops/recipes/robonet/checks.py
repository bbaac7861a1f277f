"""What must hold of a trajectory's record, beyond its schema."""

import struct
from collections import Counter
from collections.abc import Sequence

from pretrain_ops.records.schema import RaggedRecord

COLUMNS = 5
"""States and actions both have this many values."""

_PNG_END = b"IEND\xaeB`\x82"
_BITS, _RGB = 8, 2


class TrajectoryChecker:
    def __init__(self, resolution: int) -> None:
        self.counts = Counter[str]()
        self._resolution, self._seen = resolution, 0
        self._png_start = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">IIBB", resolution, resolution, _BITS, _RGB)

    def check(self, rows: Sequence[RaggedRecord]) -> str | None:
        for record in rows:
            if fault := self._fault(record):
                return f"record {self._seen}: {fault}"
            self.counts["frames"] += len(record["video"])
            self._seen += 1
        return None

    def _fault(self, record: RaggedRecord) -> str | None:
        if not record["video"]:
            return "its video has no frames"
        for number, frame in enumerate(record["video"]):
            if not (frame.startswith(self._png_start) and frame.endswith(_PNG_END)):
                return f"frame {number} is not a whole RGB PNG of {self._resolution} by {self._resolution} pixels"
        for name in ("states", "actions"):
            if len(record[name]) % COLUMNS:
                return f"'{name}' has {len(record[name])} values, which are not rows of {COLUMNS}"
        return None
