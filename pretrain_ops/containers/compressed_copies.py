"""Recognise what `gzip FILE` and similar programs leave in the place of a record file."""

from pretrain_ops.storage import files

SUFFIXES = {
    ".gz": "gzip",
    ".gzip": "gzip",
    ".zlib": "zlib",
    ".zz": "zlib",
    ".zst": "zstd",
    ".zstd": "zstd",
    ".bz2": "bzip2",
    ".xz": "xz",
    ".lz4": "LZ4",
    ".sz": "Snappy",
    ".zip": "zip",
}


def absence_fault(location: str) -> str:
    """Say that the file is missing, and name what `gzip FILE` or its like left in its place."""
    for suffix, codec in SUFFIXES.items():
        if files.is_file(location + suffix):
            copy = files.base_name(location) + suffix
            return f"it is missing, and {copy} is in its place; undo that {codec} compression"
    return "it is missing"
