"""Files of a corpus, from their bytes to their documents."""

import gzip
import re
from pathlib import Path

from fuzz.target import Target, outcome_of, texts_of
from pretrain_ops.errors import InputError
from tests.documents.forms import COMPRESSIONS, DOCUMENTS, FORMS, Reading, read_text, warc_record, wiki
from tests.documents.test_web import LATIN_PAGE, UTF8_PAGE, chunked

_WIKITEXT_PARTS = [
    " \n",
    "\n",
    " = A = \n",
    " = = B = = \n",
    "= C =\n",
    " Text . \n",
    " = ",
    "=",
    "é",
    " ",
    "\r",
    "\x85",
]


def wikitext(folder: Path) -> Target:
    """The articles must hold all of the text, in its order."""

    def check(data: bytes) -> str:
        text = "".join(texts_of(data, _WIKITEXT_PARTS))
        try:
            reading = _read(folder / "wiki.txt", text.encode(), format="wikitext")
        except InputError as error:
            return outcome_of(error)
        if not reading.dropped:
            assert _visible("".join(reading.documents)) == _visible(text), ascii(text)
        return _outcome(reading)

    return Target([b"\0 \n = A = \n \n Text . \n \n = B = \n \n More . \n", b"\1" + bytes(range(12)) * 2], check)


def wiki_dumps(folder: Path) -> Target:
    as_json = b'{"id": "1", "url": "?curid=1", "title": "A &amp; B", "text": "A &amp; B\\n\\n&lt;Text&gt;"}\n'
    return _any_bytes(folder / "wiki_00", [wiki(DOCUMENTS), as_json * 2], format="wiki")


def rows(folder: Path) -> Target:
    names = ["a.jsonl", "array.json", "indented-objects.json", "strings.json", "a.csv", "a.tsv", "csv-by-content"]
    return _in_any_form(folder, [*names, "utf-16.txt", "crlf.txt"])


def archives(folder: Path) -> Target:
    return _in_any_form(folder, ["a.tgz", "a.zip", "nested.tar.xz", *(f"two-streams.txt.{to}" for to in COMPRESSIONS)])


def _in_any_form(folder: Path, names: list[str]) -> Target:
    """An input's first byte chooses the file's name, and whether a bad row is skipped."""
    targets = [_any_bytes(folder / name, [], on_error=way) for way in ("fail", "skip") for name in names]
    seeds = [bytes([number]) + FORMS[name](DOCUMENTS) for number, name in enumerate(names * 2)]
    return Target(seeds, lambda data: targets[sum(data[:1]) % len(targets)].check(data[1:]))


def web_pages(folder: Path) -> Target:
    pages = [UTF8_PAGE, LATIN_PAGE.encode("latin-1"), UTF8_PAGE.decode().encode("utf-16")]
    return _any_bytes(folder / "page.html", pages)


def crawls(folder: Path) -> Target:
    """After a first byte of 1 comes a response, which gets a right length. It must be read or filtered."""
    responses = [
        b"Content-Type: text/html; charset=utf-8\r\n\r\n" + UTF8_PAGE,
        b"Transfer-Encoding: chunked\r\nContent-Encoding: gzip\r\n\r\n" + chunked(gzip.compress(UTF8_PAGE, mtime=0)),
        b"Content-Encoding: br, deflate, zstd\r\nContent-Type: text/html; charset=shift_jis\r\n\r\nab",
    ]
    responses = [b"HTTP/1.1 200 OK\r\n" + each for each in responses]
    records = warc_record("response", responses[0]) + warc_record("conversion", b"Text.", Truncated="length")
    whole = _any_bytes(folder / "crawl.warc", [], format="warc")

    def check(data: bytes) -> str | None:
        if not data.startswith(b"\1"):
            return whole.check(data[1:])
        reading = _read(folder / "crawl.warc", warc_record("response", data[1:]))
        assert len(reading.documents) + len(reading.filtered) + len(reading.dropped) == 1
        return _outcome(reading)

    return Target([b"\0" + records, *(b"\1" + each for each in responses)], check)


def _any_bytes(path: Path, seeds: list[bytes], **settings: str) -> Target:
    def check(data: bytes) -> str:
        try:
            return _outcome(_read(path, data, **settings))
        except InputError as error:
            return outcome_of(error)[:80]

    return Target(seeds, check)


def _read(path: Path, content: bytes, **settings: str) -> Reading:
    path.unlink(missing_ok=True)
    reading: Reading = read_text(path, content, as_is=True, **settings)
    for document in reading.read:
        for part in (document.content, document.id, document.metadata):
            part.decode()  # Kernels take it for granted that stored text is UTF-8.
    return reading


def _outcome(reading: Reading) -> str:
    return f"{len(reading.documents).bit_length()} bits of documents, {[*reading.filtered, *reading.dropped][:1]}"[:50]


def _visible(text: str) -> str:
    return re.sub(r"[\s\ufeff]", "", text)
