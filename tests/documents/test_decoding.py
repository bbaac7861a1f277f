import gzip
import random

import pytest

from pretrain_ops.documents import limits, streams
from pretrain_ops.documents.text import TextReader
from pretrain_ops.errors import InputError
from pretrain_ops.sharding import shards as sharding
from pretrain_ops.sharding.blocks import scan_file
from tests.documents.forms import FORMS, json_lines, plain

pytestmark = pytest.mark.usefixtures("any_read_size")

LINES = "One line.\n\ncafé 日本語 😀\n" * 20
LEGACY = {
    "windows-1252": "Le café “crème” coûte 3 € à côté de l’hôtel.",
    "windows-1251": "Сегодня хорошая погода, и мы пойдём гулять в парк.",
    "gb18030": "今天天气很好，我们一起去公园散步吧。",
    "cp932": "今日はいい天気ですね。公園に行きましょう。",
}


@pytest.mark.parametrize("content", ["\n", LINES, f"{LINES}no newline", "a\0b\n", "One.\0\nTwo.\n", "BZh is a word"])
def test_plain_utf8_is_read_as_it_stands(read, content):
    reading = read("a.txt", content)

    assert (reading.content, reading.notes.warnings) == (content.encode(), [])


@pytest.mark.parametrize("bad", [b"caf\xe9 au lait\nmore\n", b"\xe6\x97", b"\xed\xa0\x80\n", b"\xc0\xaf\n"])
def test_invalid_utf8_is_refused_with_its_line(read, bad):
    with pytest.raises(InputError, match=r"a\.txt, line 61: byte 0x(E9|E6|ED|C0) is not valid UTF-8.*corpus\.encoding"):
        read("a.txt", LINES.encode() + bad)


@pytest.mark.parametrize(("encoding", "text"), LEGACY.items())
def test_a_legacy_encoding_is_refused_until_it_is_named(read, encoding, text):
    content = f"a\n\n{text}\n".encode(encoding)
    with pytest.raises(InputError, match=r"a\.txt, line 3: .*corpus\.encoding"):
        read("a.txt", content)

    assert read("a.txt", content, encoding=encoding).documents == ["a", text]
    rows = json_lines([text] * 9, ensure_ascii=False).decode().encode(encoding)
    assert read("a.jsonl.gz", gzip.compress(rows), encoding=encoding).documents == [text] * 9


def test_a_byte_that_the_named_encoding_lacks_is_refused_or_dropped(read):
    content = b"caf\xe9\n\nb\n\x81\n\nc\n"
    with pytest.raises(InputError, match="line 4: the text is not valid cp1252"):
        read("a.txt", content, encoding="cp1252")

    reading = read("a.txt", content, encoding="cp1252", on_error="skip")
    assert (reading.documents, reading.dropped) == (["café", "c"], {"invalid cp1252": ["line 4"]})


def test_utf16_that_is_cut_in_a_character_is_refused(read):
    with pytest.raises(InputError, match="line 61: the text is not valid utf-16"):
        read("a.txt", f"{LINES}a".encode("utf-16")[:-1])


def test_nothing_in_a_file_outweighs_the_setting(read):
    assert read("a.txt", "café\n", encoding="cp1252").documents == ["cafÃ©"]
    with pytest.raises(InputError, match=r"line 1: read as cp1252, .*corpus\.encoding"):
        read("a.txt", "One line.\n".encode("utf-16"), encoding="cp1252")
    with pytest.raises(InputError, match="line 3: the text is not valid ascii"):
        read("a.txt", LINES, encoding="ascii")


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.md"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("text", ["One line.\n", "No end", "Сегодня", "あいうえお\nかきくけこ\n", "今天天气很好。\n"])
def test_utf32_and_unmarked_utf16_are_refused_until_they_are_named(read, name, encoding, text):
    with pytest.raises(InputError, match=rf"{name}, line 1: .*corpus\.encoding"):
        read(name, text.encode(encoding), format="text", on_error="skip")

    assert read(name, text.encode(encoding), format="text", encoding=encoding).content == text.encode()


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32", "utf-32-be"])
@pytest.mark.parametrize("text", [LINES, "Сегодня хорошая погода.\n" * 9, "الطقس جميل اليوم\n" * 9], ids=range(3))
def test_wide_text_under_any_name_is_not_skipped_as_binary(read, encoding, text):
    with pytest.raises(InputError, match=r"train\.en, line 1: .*corpus\.encoding"):
        read("train.en", text.encode(encoding))


def test_utf16_without_a_mark_needs_its_byte_order(read):
    with pytest.raises(InputError, match=r"a\.txt, line 1: .*BOM.*corpus\.encoding.*utf-16-le"):
        read("a.txt", LINES.encode("utf-16-be"), encoding="utf-16")


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.py"])
def test_binary_data_under_the_name_of_text_is_an_error(read, name):
    with pytest.raises(InputError, match=rf"{name}, line 1: .*control characters"):
        read(name, random.Random(0).randbytes(999), on_error="skip")


def test_an_empty_file_is_warned_of(read):
    assert "a.jsonl is empty" in read("a.jsonl", "").notes.warnings[0]


def test_binary_data_with_a_utf16_string_in_it_is_not_text(read):
    reading = read("a.lnk", "A window's title".encode("utf-16-le") + bytes(99))

    assert (reading.content, list(reading.notes.skipped)) == (b"", ["binary data"])


@pytest.mark.parametrize("on_error", ["fail", "skip"])
def test_a_return_inside_a_line_of_plain_text_stays_and_is_warned_of(read, on_error):
    content = f"{LINES}One\rtwo\n{LINES}One\rmore\n"
    reading = read("a.txt", content, on_error=on_error)

    assert reading.content == content.encode()
    assert ["line 61: a carriage return" in warning for warning in reading.notes.warnings] == [True]


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.csv", "utf-16.txt"])
def test_a_file_whose_end_is_zeros_is_an_error(read, name):
    with pytest.raises(InputError, match=r"truncated or damaged .*zeros"):
        read(name, FORMS[name](["Some words."] * 500) + bytes(100), on_error="skip")


def test_zeros_that_two_reads_share_are_an_error(read, monkeypatch):
    monkeypatch.setattr(streams, "READ_BYTES", 1 << 18)
    with pytest.raises(InputError, match=r"truncated or damaged .*zeros"):
        read("a.txt", b"a b\n" * ((1 << 16) - 512) + bytes(4096) + b"c d\n" * 100)


def test_zeros_without_end_are_not_taken_for_a_long_line(read, monkeypatch):
    monkeypatch.setattr(streams, "READ_BYTES", 1 << 18)
    with pytest.raises(InputError, match=r"truncated or damaged .*zeros"):
        read("a.txt", LINES.encode() * 10 + bytes(limits.LINE_BYTES + 1))


def test_a_file_that_turns_to_crlf_late_gives_the_clean_files_shard(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "READ_BYTES", 1000)
    clean = plain(f"Document {number}." for number in range(6000))
    shards = []
    for content in (clean, clean[:60_000] + clean[60_000:].replace(b"\n", b"\r\n")):
        (tmp_path / "a.txt").write_bytes(content)
        blocks, _ = scan_file(str(tmp_path / "a.txt"), 30_000, TextReader(), str(tmp_path / "store"))
        shards.append(sharding.shard_of(blocks))

    assert {bool(block.stored) for block in blocks} == {False, True}
    assert shards[0].content == shards[1].content
    assert sharding.read_shard(shards[1], str(tmp_path / "store"))[0].content == clean


def test_raw_converts_nothing(read):
    content = '\ufeff\r\n{"text": "a"}\r'.encode()

    assert read("a.csv", content, format="raw").content == content
    assert "looks like json" in read("a.txt", json_lines(["a"]), format="raw").notes.warnings[0]


@pytest.mark.parametrize(("content", "name"), [(gzip.compress(b"a"), "gzip"), (LINES.encode("utf-16"), "utf-16-le")])
def test_raw_refuses_what_the_originals_would(read, content, name):
    with pytest.raises(InputError, match=rf"a\.txt is {name}, .*corpus\.format=auto"):
        read("a.txt", content, format="raw")


@pytest.mark.parametrize("end", ["", "\nmore\n"])
def test_only_a_line_over_the_limit_is_refused_with_its_number(read, monkeypatch, end):
    monkeypatch.setattr(streams, "READ_BYTES", 1 << 22)
    longest = "one\ntwo\n" + "x" * limits.LINE_BYTES

    assert read("a.txt", longest + end).content == (longest + end).encode()
    with pytest.raises(InputError, match=r"a\.txt, line 3 is longer than the limit of 8 MiB.*sentences: split"):
        read("a.txt", f"{longest}x{end}")
