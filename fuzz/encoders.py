"""Any texts through the word cache and our byte-level BPE or Unigram, which must give the library's ids."""

from collections.abc import Iterable
from pathlib import Path

from fuzz.target import Target, texts_of
from tests.tokenization.models import BY_WORD, trained
from tests.tokenization.test_bulk_encoding import FAMILIES, PARTS, librarys_ids, opened
from tests.tokenization.test_words import in_bulk
from tests.tokenization.texts import BLANKS, FRAGMENTS


def byte_level_bpe(folder: Path) -> Target:
    return _against_the_library(family for family in FAMILIES if family != "T5")


def metaspace_unigram(folder: Path) -> Target:
    return _against_the_library(["T5"])


def sentencepiece(folder: Path) -> Target:
    models = [trained(kind) for kind in BY_WORD]

    def check(data: bytes) -> str:
        choice, texts = sum(data[:1]) % len(models), texts_of(data[1:], [*FRAGMENTS, *BLANKS, *" \n" * 9])
        found = in_bulk(models[choice], texts)
        assert found == models[choice].processor.Encode(texts), ascii(texts)
        return f"model {choice}, {sum(map(len, found)).bit_length()} bits of ids"

    texts = [b"\0The object's class is 2000, and\nanother.", b"\1" + bytes(range(20)), b"\1" + bytes(range(100))]
    return Target([bytes([choice]) + text for choice in range(len(models)) for text in texts], check)


def _against_the_library(families: Iterable[str]) -> Target:
    """An input's first byte chooses the tokenizer. Its cache of words lasts from one input to the next."""
    libraries = [(FAMILIES[family](), parse) for family in families for parse in (False, True)]
    ours = [opened(*each) for each in libraries]

    def check(data: bytes) -> str:
        choice, texts = sum(data[:1]) % len(ours), texts_of(data[1:], PARTS)
        library, parse = libraries[choice]
        found = in_bulk(ours[choice], texts)
        assert found == librarys_ids(library, texts, parse), ascii(texts)
        return f"tokenizer {choice}, {sum(map(len, found)).bit_length()} bits of ids"

    texts = [b"\0" + "It's 12345  e\u0301a<mask> <s>\r\n\n語▁ﬁ😀".encode(), b"\1" + bytes(range(len(PARTS)))]
    return Target([bytes([choice]) + text for choice in range(len(ours)) for text in texts], check)
