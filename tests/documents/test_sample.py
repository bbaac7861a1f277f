import gzip

import pytest

from pretrain_ops.documents.listing import CorpusFile
from pretrain_ops.documents.text import TextReader
from pretrain_ops.documents.tokenizer_sample import sample_lines
from pretrain_ops.errors import InputError
from pretrain_ops.storage import files
from tests.documents.forms import FORMS
from tests.samples import english_documents

WORDS = [f"wörd{number:06}" for number in range(60_000)]


def sample(folder, contents, sample_bytes):
    for index, content in enumerate(contents):
        (folder / f"{index}.txt").write_bytes(content)
    inputs = [CorpusFile(path=f"{folder}/{index}.txt", bytes=len(content)) for index, content in enumerate(contents)]
    return sample_lines(inputs, sample_bytes, TextReader()).lines


def test_a_small_corpus_gives_all_its_lines_that_have_text(tmp_path):
    assert sample(tmp_path, [b"one\r\n\n \ntwo", b"", b"three\n"], 100) == ["one", "two", "three"]


@pytest.mark.parametrize("file_count", [1, 7, 600])
@pytest.mark.parametrize("separator", [" ", "\n"])
def test_a_large_corpus_gives_whole_words_from_all_over_and_is_hardly_read(
    tmp_path, monkeypatch, file_count, separator
):
    each = -(-len(WORDS) // file_count)
    contents = [separator.join(WORDS[at : at + each]).encode() for at in range(0, len(WORDS), each)]
    asked, read = [], files.read_bytes
    monkeypatch.setattr(
        files, "read_bytes", lambda path, start, end: asked.append(end - start) or read(path, start, end)
    )
    lines = sample(tmp_path, contents, 40_960)
    words = " ".join(lines).split()
    assert 0.9 * 40_960 < sum(len(line.encode()) for line in lines) <= sum(asked) <= 40_960
    assert words == sorted(set(words) & set(WORDS))
    assert {int(word[4:]) // 12_000 for word in words} == set(range(5))
    assert sample(tmp_path, contents, 40_960) == lines


@pytest.mark.parametrize("line", ["日本語の文章です。", "日本語の文章です。" * 50 + " a "])
def test_text_with_few_blanks_fills_the_sample(tmp_path, line):
    text = "".join(sample(tmp_path, [(line * (200_000 // len(line))).encode()], 40_960))
    assert len(text.encode()) > 0.9 * 40_960
    assert set(text) == set(line)


@pytest.mark.parametrize("sample_bytes", [40_960, 1 << 20])
@pytest.mark.parametrize("form", ["a.jsonl.gz", "a.parquet", "utf-16.txt"])
def test_every_format_gives_the_same_sample(tmp_path, form, sample_bytes):
    plain = sample(tmp_path, [FORMS["a.txt"](english_documents())], sample_bytes)

    assert sample(tmp_path, [FORMS[form](english_documents())], sample_bytes) == plain


def test_only_the_start_of_a_large_compressed_file_is_decoded(tmp_path):
    cut_off = gzip.compress(("\n".join(WORDS) * 20).encode(), 1)[:-100]

    assert len(sample(tmp_path, [cut_off], 40_960)) > 3000


def test_no_tokenizer_is_trained_on_what_is_not_utf8(tmp_path):
    with pytest.raises(InputError, match=r"1\.txt, line 1: byte 0xF6 is not valid UTF-8"):
        sample(tmp_path, [b"Plain English.\n" * 300, "\n".join(WORDS).encode("cp1252")], 40_960)
