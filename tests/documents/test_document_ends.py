import random

import pytest

from pretrain_ops.documents import document_ends as module
from pretrain_ops.documents.blanks import DOCUMENT_END

PARTS = ["\n", "\n", "\n", " ", "\r", "\u3000", "\u00a0", "\u201c", "\u2000", "a", "a longer line"]


@pytest.mark.parametrize(("window", "least"), [(1, 1), (7, 3), (64, 1), (64, 100)])
def test_the_narrowed_search_finds_what_the_pattern_does(monkeypatch, window, least):
    monkeypatch.setattr(module, "WINDOW_BYTES", window)
    monkeypatch.setattr(module, "LEAST_BYTES", least)
    draw = random.Random(window)
    for _ in range(40):
        text, start = "".join(draw.choices(PARTS, k=60)).encode(), draw.randrange(5)
        spans = [match.span() for match in DOCUMENT_END.finditer(text, start)]
        expected = [(first, end, text.count(b"\n", start, end)) for first, end in spans]
        assert list(module.document_ends(text, start)) == expected
