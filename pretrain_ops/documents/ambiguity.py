"""Plain text whose blank lines may end documents or only paragraphs, so that the spec has to say which."""

from collections import Counter
from collections.abc import Iterable, Iterator

from pretrain_ops.documents.blanks import DOCUMENT_END, between_line_ends, is_blank
from pretrain_ops.documents.notes import Notes
from pretrain_ops.errors import InputError
from pretrain_ops.progress import plural

_CHOICES = {
    "file": "each file is one document",
    "blank_line": "a blank line ends a document",
    "line": "each line is one document",
}


class Choices:
    """Counts the documents that each value of `corpus.documents` would make of one file."""

    def __init__(self) -> None:
        self.counts = Counter[str]()
        self._after_blank = True

    @property
    def are_ambiguous(self) -> bool:
        return self.counts["blank_line"] > 1

    def counting(self, runs: Iterable[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
        for number, run in runs:
            text, ends = DOCUMENT_END.subn(b"\n", b"\n" * self._after_blank + between_line_ends(run))
            self._after_blank = is_blank(run[run.rfind(b"\n", 0, -1) + 1 :])
            # A document starts after each group of blank lines, except for a group that ends the run.
            self.counts.update(blank_line=ends - self._after_blank, line=text.count(b"\n") - 1)
            self.counts["file"] = min(self.counts["line"], 1)
            yield number, run


def refuse_ambiguous_files(notes: Notes) -> None:
    if files := notes.ambiguous:
        named = f"{files.ids[0]} " + (f"and {plural(files.count - 1, 'more file')} have" if files.count > 1 else "has")
        choices = (
            f"  `corpus.documents: {choice}` gives {plural(notes.documents_by_choice[choice], 'document')}: {meaning}"
            for choice, meaning in _CHOICES.items()
        )
        question = f"{named} blank lines, which may end documents or only paragraphs. Choose one of these settings:"
        raise InputError("\n".join([question, *choices]))
