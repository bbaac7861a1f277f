"""Reading benchmark files, with the readers of a corpus."""

import logging
import os
import re
from collections.abc import Sequence

from pretrain_ops.curation.batch import Batch
from pretrain_ops.curation.dedup.words import Hashed, words_of
from pretrain_ops.documents.listing import find_files
from pretrain_ops.documents.long_documents import joined
from pretrain_ops.documents.notes import Notes
from pretrain_ops.documents.source_code import is_description
from pretrain_ops.documents.text import TextReader
from pretrain_ops.errors import InputError
from pretrain_ops.progress import plural
from pretrain_ops.storage import files

logger = logging.getLogger(__name__)

# The readers' advice names the keys of `corpus`, of which the step has only some.
_OWN_KEY = re.compile(r"corpus\.(?=paths|text_field|rows_field|header|quoting|documents)")
_OTHER_ADVICE = re.compile(r"(?<=\. )[A-Z](?:(?!\. ).)*corpus\.(?:on_error|encoding|format)\b.*")


def read_benchmarks(patterns: Sequence[str], reader: TextReader, least_words: int, output: str) -> dict[str, Hashed]:
    """Return the words of each file's items, by what the report calls its count of hits."""
    try:
        items = _read_items(patterns, reader, output)
    except InputError as error:
        message = _OTHER_ADVICE.sub("", str(error)).rstrip()
        if message != str(error) and not _OWN_KEY.search(message):
            message += " Correct the file, or save it as JSON Lines in UTF-8."
        raise InputError(f"curate: {_OWN_KEY.sub('decontaminate.', message)}") from error
    folder, benchmarks = os.path.commonpath([os.path.dirname(f"/{path}") for path in items] or ["/"]), {}
    for path, texts in items.items():
        words, label = words_of(Batch.of(texts)), f"documents that quote {os.path.relpath(f'/{path}', folder)}"
        if short := int((words.sizes < least_words).sum()):
            said = f"{short:,} of its {len(texts):,} items have fewer than {least_words} words, and are ignored"
            logger.warning("decontaminate: %s: %s.", path, said)
            label += f" ({said})"
        benchmarks[label] = words
    if not any((words.sizes >= least_words).any() for words in benchmarks.values()):
        raise InputError(
            f"curate: decontaminate has nothing to search for: no item in {', '.join(patterns)} has "
            f"{least_words} words. Check decontaminate.paths and text_field, or lower min_words."
        )
    return benchmarks


def _read_items(patterns: Sequence[str], reader: TextReader, output: str) -> dict[str, list[str]]:
    items, notes = {}, Notes()
    for listed in find_files(patterns, output, download=True):
        for file in reader.open(listed.path, notes):
            if file.path in patterns or not is_description(files.base_name(file.path).lower()):
                name = (listed.url or listed.path) + file.path.removeprefix(listed.path)
                items[name] = [each.text for each in joined(file.parts(is_sample=False)) if each.has_text]
    for what, skipped in notes.skipped.items():
        notes.warn(f"Skipped {plural(skipped.count, 'file')}, such as {skipped.ids[0]}, which is {what}.")
    for message in notes.warnings:
        logger.warning("decontaminate: %s", message)
    return items
