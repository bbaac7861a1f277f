"""The `blocklist` step, which drops the documents that a takedown list names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import webencodings
from pydantic import Field

from pretrain_ops.curation.base import Filter, Measures, Rule
from pretrain_ops.documents.block_keys import are_listed, keys_of_document, keys_of_line, url_in
from pretrain_ops.errors import InputError
from pretrain_ops.settings import Location
from pretrain_ops.storage import files
from pretrain_ops.store.output import Output

if TYPE_CHECKING:
    from pretrain_ops.curation.batch import Batch

IS_BLANKED = "(is blanked)"
"""The one measure that `purge` changes."""

# Marks that come along when an id is copied from a page, or when files are joined.
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\u202a\u202c"))
_QUOTED = re.compile(r"""["“](.*)["”]|['‘](.*)['’]|<(.*)>""")  # noqa: RUF001 - a word processor's quotes
_CELLS = re.compile(r'"[,;]|[,;]\s*"')
_PAGE = re.compile(r"(?:\w+://)?[\w.:@-]+\.[\w:]+/\S*")
_NO_PLAIN_TEXT = re.compile(r"[\0-\x08]|\A\s*(?:\{\\rtf|<!doctype|<html|[\[{]\s*[\"{])", re.IGNORECASE)


class Blocklist(Filter):
    """Drops the documents that a file lists."""

    path: Location = Field(description="A text file with an id, a URL or a domain on each line.")

    verdict_settings = ("path",)
    is_takedown = True

    def lines(self) -> dict[str, set[int]]:
        """Return the keys that each line stands for."""
        found = {}
        for number, line in enumerate(re.split(r"\r\n|[\r\n]", self._text()), 1):
            line = line.translate(_INVISIBLE).strip()
            entry = re.split(r"(?:^|\s)#(?:\s|$)", line)[0].strip()
            entry = entry.rstrip(",; ")  # A spreadsheet writes its empty columns too.
            if self._has_columns(entry):
                raise InputError(
                    f"{self.path}, line {number} has several columns. Keep only the id, URL or domain, "
                    "and put it in double quotes if it has a comma or a semicolon of its own."
                )
            if quoted := _QUOTED.fullmatch(entry):
                entry = quoted[quoted.lastindex or 0].replace('""', '"')
            if entry:
                # An id may itself have quotes or a "#".
                found[entry] = {key for form in {entry, line} for key in keys_of_line(form)}
        return found

    def _has_columns(self, entry: str) -> bool:
        """Tell whether a line is a table's row, which would match nothing. Outside CSV, a URL may have a comma."""
        if "\t" in entry or _CELLS.search(entry.replace('""', "")):
            return True
        is_page = _PAGE.fullmatch(entry) and not self.path.lower().endswith(".csv")
        return ("," in entry or ";" in entry) and not is_page and not _QUOTED.fullmatch(entry)

    def keys(self) -> set[int]:
        return {key for keys in self.lines().values() for key in keys}

    def _text(self) -> str:
        if not files.is_file(self.path):
            raise InputError(f"blocklist: {self.path} does not exist. Correct the path, or create an empty file.")
        try:
            text = str(webencodings.decode(files.read_bytes(self.path), "utf-8", errors="strict")[0])
        except UnicodeDecodeError:
            text = "\0"
        if _NO_PLAIN_TEXT.search(text):
            raise InputError(
                f"blocklist: {self.path} is not plain UTF-8 text. "
                "Save it as a text file with one id, URL or domain on each line."
            )
        return text

    def read_inputs(self, output: str) -> Mapping[str, bytes]:
        import numpy as np

        from pretrain_ops.documents.purged import load_purged

        purged = load_purged(Output(output))
        keys = self.keys().union(purged.keys if purged else ())
        return {"path": np.array(sorted(keys), "<u8").tobytes()}

    def measure(self, batch: Batch) -> Measures:
        """The measures do not depend on the list, so a longer list reads no text."""
        import numpy as np

        from pretrain_ops.documents.purged import BLANKED

        metadata = batch.column("metadata")
        keys = [list(keys_of_document(*each)) for each in zip(batch.ids, map(url_in, metadata), strict=True)]
        return {
            "keys": np.array([key for own in keys for key in own], np.uint64),
            "counts": np.array(list(map(len, keys)), np.int32),
            IS_BLANKED: np.array([each == BLANKED for each in metadata], bool),
        }

    def rules(self, measures: Measures) -> Iterable[Rule]:
        import numpy as np

        listed, keys, counts = np.frombuffer(self.input("path"), "<u8"), measures["keys"], measures["counts"]
        fails = measures[IS_BLANKED].copy()
        fails[np.repeat(np.arange(len(counts)), counts)[are_listed(keys, listed)]] = True
        return [Rule("blocklisted", fails)]
