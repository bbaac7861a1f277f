"""What must hold of a document's record, beyond its schema."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from pretrain_ops.records.schema import Rows

_NEVER_EMPTY = ("id", "source", "text")
_decode_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class TextChecker:
    def __init__(self, names: Sequence[str]) -> None:
        self.counts: Counter[str] = Counter()
        self._names, self._seen = names, 0

    def check(self, rows: Rows) -> str | None:
        for cells in rows.table.reshape(len(rows.table), len(self._names), 2).tolist():
            for name, (start, end) in zip(self._names, cells, strict=True):
                if fault := _fault(name, rows.blob[start:end]):
                    return f"record {self._seen}: its '{name}' {fault}"
            self._seen += 1
        return None


def _fault(name: str, value: bytes) -> str | None:
    try:
        value.decode()
        if name == "metadata":
            _decode_object(value)
    except UnicodeDecodeError:
        return "is not UTF-8"
    except msgspec.DecodeError:
        return "is not a JSON object"
    return "is empty" if not value and name in _NEVER_EMPTY else None
