"""A whole input format in one file: after a line `#toy`, each line is `key|body`, and `-` withdraws the key."""

from pretrain_ops.documents.readers.base import Reader
from pretrain_ops.documents.readers.row import Filtered, Row


class Toy(Reader):
    text_field, id_field, metadata_fields = "body", "key", ("key",)

    def recognises(self, head):
        return head.startswith(b"#toy\n")

    def rows(self, file, required, optional):
        lines = b"".join(file.text.chunks()).decode().splitlines()
        for number, line in enumerate(lines[1:], 2):
            key, _, body = line.partition("|")
            yield Filtered(number, "withdrawn", id=key) if body == "-" else Row(number, {"key": key, "body": body})


def written(documents):
    """Return a file with these documents, each on one line, and a withdrawn row after them."""
    rows = (f"k{number}|{' '.join(text.split())}\n" for number, text in enumerate([*documents, "-"]))
    return "#toy\n" + "".join(rows)
