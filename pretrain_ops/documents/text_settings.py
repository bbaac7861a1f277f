"""How a spec and its recipe want text to be read."""

from collections.abc import Sequence
from dataclasses import dataclass

from pretrain_ops.documents import limits
from pretrain_ops.documents.decoding import Fault

AUTO, RAW = "auto", "raw"
SKIPPING = "`corpus.on_error: skip`"
LONG_LINE_ADVICE = "Put line breaks in it, or, unless the recipe is packed, set `corpus.sentences: split`."


@dataclass(frozen=True)
class TextSettings:
    """The fields up to `columns` are those of a spec's `corpus` block. The defaults are the original scripts'."""

    documents: str = "blank_line"
    separator: str | None = None
    sentences: str = "line"
    format: str = AUTO
    text_field: str | Sequence[str] = "text"
    id_field: str = "id"
    metadata: Sequence[str] = ()
    rows_field: str | None = None
    header: bool | Sequence[str] = True
    quoting: str | None = None
    encoding: str | None = None
    on_error: str = "fail"
    validation_fraction: float = 0.0
    columns: dict[str, str | None] | None = None
    """The column for each role, for a recipe that reads more of a row than its text."""
    as_is: bool = False
    """Whether the recipe tokenises each document as one text, as a decoder's does, and not line by line."""
    is_for_curation: bool = False
    """Whether sentences, blank lines and the held-out split are left until the documents have been curated."""
    in_repository: bool = False
    """Whether the file is one of a code repository's, whose JSON, CSV and HTML `documents: file` reads as text."""
    separated_files: tuple[str, ...] = ()
    """The files and members that an earlier reading found to have separators."""

    @property
    def text_fields(self) -> tuple[str, ...]:
        return (self.text_field,) if isinstance(self.text_field, str) else tuple(self.text_field)

    @property
    def may_read_code(self) -> bool:
        """Whether JSON, CSV and HTML in a code repository are read as text. They are not if the spec names fields."""
        is_about_rows = self.text_fields != ("text",) or self.rows_field or self.header is not True
        return self.documents == "file" and self.format == AUTO and not is_about_rows

    @property
    def keeps_every_character(self) -> bool:
        """Whether a row or a whole file keeps its last newline and its carriage returns."""
        return self.as_is and self.sentences != "split"

    @property
    def takes_long_lines(self) -> bool:
        """Whether a line that is too long to be tokenised whole is divided into sentences."""
        return self.sentences == "split" or (self.sentences == AUTO and not self.as_is)

    def long_line_in(self, document: bytes, first_line: int) -> Fault | None:
        if len(document) > limits.LINE_BYTES and not self.takes_long_lines:
            for number, line in enumerate(document.split(b"\n"), first_line):
                if len(line) > limits.LINE_BYTES:
                    limit = limits.mebibytes(limits.LINE_BYTES)
                    message = f"a line of its text is longer than the limit of {limit}. {LONG_LINE_ADVICE}"
                    return Fault(number, "a line too long", message, len(document.decode(errors="replace")))
        return None
