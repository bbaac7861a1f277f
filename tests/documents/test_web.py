import functools
import gzip

import pytest

from pretrain_ops.documents import limits
from pretrain_ops.documents.formats import read_files
from pretrain_ops.documents.notes import Notes
from pretrain_ops.documents.text_settings import TextSettings
from pretrain_ops.errors import InputError
from tests.documents.forms import warc_record

TEXT = "Boats\n\nThe café & its boat."
PAGE = (
    '<!DOCTYPE html><html><head>{meta}<title>A title</title><link rel="canonical" href="https://example.org/c">'
    "<script>let a = 1;</script></head><body><nav><a href='/'>Home</a></nav>"
    "<main><h1>Boats</h1><p>The café &amp;\nits <b>boat</b>.</p></main><footer>Imprint</footer></body></html>"
)
UTF8_PAGE = PAGE.format(meta="").encode()
LATIN_PAGE = PAGE.format(meta='<meta http-equiv="Content-Type" content="text/html; charset=ISO-8859-1">')


@pytest.fixture
def read(read):
    """A decoder's recipe gets the text as it is, with its blank lines."""
    return functools.partial(read, as_is=True)


def response(body=UTF8_PAGE, headers="Content-Type: text/html", status="200 OK", **fields):
    return warc_record("response", f"HTTP/1.1 {status}\r\n{headers}\r\n\r\n".encode() + body, **fields)


def chunked(content):
    return b"9\r\n%b\r\n%x\r\n%b\r\n0\r\n\r\n" % (content[:9], len(content) - 9, content[9:])


def first_row(path, content):
    path.write_bytes(content)
    return next(row for file in read_files(str(path), TextSettings(), Notes()) for row in file.rows(["text"]))


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (UTF8_PAGE, "Content-Type: Text/HTML; charset=UTF-8"),
        (UTF8_PAGE, "Server: without a type"),
        (UTF8_PAGE, "Content-Type: text/html; charset=iso-8859-1"),
        (UTF8_PAGE.decode().encode("cp1252"), 'Content-Type: text/html; charset="windows-1252"'),
        (LATIN_PAGE.encode("latin-1"), "Content-Type: application/xhtml+xml"),
        (UTF8_PAGE.decode().encode("utf-16"), "Content-Type: text/html"),
        (chunked(UTF8_PAGE), "Content-Type: text/html\r\nTransfer-Encoding: chunked"),
        (chunked(gzip.compress(UTF8_PAGE)), "content-encoding: gzip\r\nTransfer-Encoding: chunked"),
        (UTF8_PAGE, "Content-Type: text/html\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked"),
    ],
    ids=range(9),
)
def test_a_response_gives_its_main_text_however_it_was_sent(read, body, headers):
    assert read("a.warc", response(body, headers)).documents == [TEXT]


@pytest.mark.usefixtures("any_read_size")
def test_a_crawls_other_records_are_filtered_with_their_reasons(read):
    records = [
        warc_record("warcinfo", b"software: a crawler"),
        warc_record("request", b"GET / HTTP/1.1\r\n\r\n"),
        response(),
        response(status="301 Moved"),
        response(status="404 Not Found"),
        response(b"\x89PNG", "Content-Type: image/png"),
        response(b"<html><script>run()</script></html>"),
        response(b"<p>caf\xe9 au lait</p>"),
        response(b"no gzip", "Content-Type: text/html\r\nContent-Encoding: gzip"),
        response(b"<div>" * 50_000 + b"deep"),
        warc_record("response", b"example.org. 300 IN A 192.0.2.1"),
        warc_record("conversion", b"The old boat.\n\nIts oars.\n"),
    ]
    reading = read("crawl", b"".join(map(gzip.compress, records)))

    assert (reading.documents, reading.dropped) == ([TEXT, "The old boat.\n\nIts oars.\n"], {})
    assert reading.filtered == {
        "a WARC warcinfo record": ["record 1"],
        "a WARC request record": ["record 2"],
        "a redirect": ["record 4"],
        "an HTTP error": ["record 5"],
        "a response that is not HTML": ["record 6"],
        "a page without main text": ["record 7"],
        "a page that is not in the encoding it declares": ["record 8"],
        "a response that cannot be unpacked": ["record 9"],
        "a page nested too deeply": ["record 10"],
        "a response that is not HTTP": ["record 11"],
    }


def test_a_page_that_the_crawler_cut_inside_a_character_is_kept(read):
    assert read("a.warc", response("<p>Noël, café".encode()[:-1], Truncated="length")).documents == ["Noël, caf"]


def test_a_record_over_the_limit_is_passed_over(read, monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 1000)
    bomb = response(gzip.compress(b"a" * 9999), "Content-Type: text/html\r\nContent-Encoding: gzip")
    reading = read("a.warc", response(b"a" * 1000) + bomb + response())

    assert reading.documents == [TEXT]
    assert reading.filtered == {"a WARC record over the size limit": ["record 1", "record 2"]}


def test_a_page_has_its_address(tmp_path):
    crawled, saved = first_row(tmp_path / "a.warc", response()), first_row(tmp_path / "a.html", UTF8_PAGE)

    assert (crawled.get("url"), crawled.get("id")) == ("https://example.org/a", "<urn:uuid:1>")
    assert (saved.get("url"), saved.get("title")) == ("https://example.org/c", "A title")


def test_a_crawl_that_is_cut_off_or_damaged_is_an_error(read):
    record = warc_record("conversion", b"The old boat.")
    cuts = [record + record[:size] for size in range(1, len(record) - 4)]
    for content in [*cuts, b"", record + b"junk\r\n" + record, record.replace(b"\r\n", b"\n"), record + bytes(99)]:
        with pytest.raises(InputError, match=r"(?i)a\.warc\.wet is a truncated or damaged WARC file"):
            read("a.warc.wet", content, on_error="skip")


def test_damage_to_the_compression_of_a_crawl_keeps_its_own_message(read):
    with pytest.raises(InputError, match="damaged gzip file"):
        read("a.warc.gz", gzip.compress(response() * 900)[:-20])


def test_a_bad_byte_in_extracted_text_is_a_bad_document(read):
    with pytest.raises(InputError, match=r"a\.wet, record 1: byte 0xE9 .*on_error: skip"):
        read("a.wet", warc_record("conversion", b"caf\xe9"))


@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        ("a.html", UTF8_PAGE, {}),
        ("a.HTM.gz", gzip.compress(UTF8_PAGE), {}),
        ("index", b"\n<!-- saved -->\n" + UTF8_PAGE, {}),
        ("a.html", LATIN_PAGE.encode("latin-1"), {}),
        ("a.html", LATIN_PAGE.encode("utf-16"), {}),
        ("a.html", UTF8_PAGE.decode().encode("cp437"), {"encoding": "cp437"}),
        ("a.php", UTF8_PAGE, {"format": "html", "documents": "file"}),
    ],
    ids=range(7),
)
def test_a_saved_page_gives_its_main_text(read, name, content, settings):
    assert read(name, content, **settings).documents == [TEXT]


def test_a_saved_page_that_declares_no_encoding_must_be_utf8(read):
    with pytest.raises(InputError, match=r"a\.html, line 1: byte 0xE9 .*corpus\.encoding"):
        read("a.html", UTF8_PAGE.decode().encode("latin-1"))


def test_a_file_that_is_said_to_be_a_crawl_must_be_one(read):
    with pytest.raises(InputError, match=r"a\.txt is not warc"):
        read("a.txt", "Prose.", format="warc")
