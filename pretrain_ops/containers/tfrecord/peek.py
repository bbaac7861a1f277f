"""Guess the features of an original script's file from its first record."""

from pretrain_ops.containers.tfrecord.examples import Example
from pretrain_ops.containers.tfrecord.wire import HEADER_BYTES
from pretrain_ops.storage import files

LARGEST_RECORD = 1 << 24


def feature_lengths(location: str) -> dict[str, int]:
    """Return no features unless the file starts with a whole `tf.train.Example`. Checksums are not read."""
    size = int.from_bytes(files.read_bytes(location, 0, 8), "little")
    if not 0 < size <= LARGEST_RECORD:
        return {}
    try:
        example = Example(files.read_bytes(location, HEADER_BYTES, HEADER_BYTES + size))
        return {name: len(values) for name, values in example.items()}
    except ValueError:
        return {}
