"""A table with its texts, which is what each input format is parsed into."""

from typing import NamedTuple

LARGEST_INTERACTION = 1 << 24  # In bytes. Its cells are Python objects for a while, and a worker must stay under 1 GB.


class Interaction(NamedTuple):
    id: str
    table_id: str
    header: list[str]
    rows: list[list[str]]
    texts: list[str]


class Malformed(Exception):
    """Says what is wrong with a line or a record. The reader adds which one it is."""
