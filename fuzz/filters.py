"""Any texts through the quality filters' kernels, which must agree with the same rules in plain Python."""

from pathlib import Path

from fuzz.target import Target, texts_of
from tests.curation.plain_filters import PIECES, check_kernels, words_in


def quality_filters(folder: Path) -> Target:
    def check(data: bytes) -> str:
        texts = texts_of(data, PIECES)
        check_kernels(texts)
        return f"{len(texts).bit_length()} bits of texts, {len(words_in(texts[0])).bit_length()} bits of words"

    prose = "“I can't,” said Mr. Li (see https://a.org:80/b-c).[2]  It's 5km...\r\nSee me@10.1.2.3/x-y. Да!\n"
    return Target([b"\0" + prose.encode() * 3, b"\1" + bytes(range(256)), b"\0" + "a\xa0b\n😀".encode()], check)
