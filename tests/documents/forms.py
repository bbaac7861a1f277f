"""The same documents in every form that a corpus may have."""

import bz2
import csv
import gzip
import html
import io
import json
import lzma
import tarfile
import zipfile
from typing import NamedTuple

import pyarrow
import pyarrow.ipc
import pyarrow.parquet

from pretrain_ops.documents.long_documents import joined
from pretrain_ops.documents.notes import Notes
from pretrain_ops.documents.text import TextReader

DOCUMENTS = ['One, "quoted"; and\ta tab.\nA <b> & c.', "Café crème.", "日本語 😀\n'Last' line\\n"]


def plain(documents):
    return "".join(f"{document}\n\n" for document in documents).encode()


def rows(documents):
    return [{"id": number, "text": document} for number, document in enumerate(documents)]


def json_lines(documents, **options):
    return "".join(json.dumps(row, **options) + "\n" for row in rows(documents)).encode()


def delimited(documents, header=("id", "text"), **options):
    written = io.StringIO()
    csv.writer(written, **options).writerows([header, *enumerate(documents)])
    return written.getvalue().encode()


def parquet(table, **options):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(table), written := io.BytesIO(), row_group_size=2, **options)
    return written.getvalue()


def arrow(documents, new_writer):
    table, written = pyarrow.Table.from_pylist(rows(documents)), io.BytesIO()
    with new_writer(written, table.schema) as writer:
        writer.write_table(table, max_chunksize=2)
    return written.getvalue()


def wiki(documents):
    form = '<doc id="{0}" url="?curid={0}" title="A "{0}"">\nA "{0}"\n\n{1}\n\n</doc>\n'
    return "".join(form.format(at, html.escape(each, quote=False)) for at, each in enumerate(documents)).encode()


def warc_record(kind, block, **fields):
    fields = {"Type": kind, "Record-ID": "<urn:uuid:1>", "Target-URI": "<https://example.org/a>", **fields}
    headers = "".join(f"WARC-{name}: {value}\r\n" for name, value in fields.items())
    return f"WARC/1.0\r\n{headers}Content-Length: {len(block)}\r\n\r\n".encode() + block + b"\r\n\r\n"


def tar(members, *odd):
    with tarfile.open(fileobj=(written := io.BytesIO()), mode="w") as archive:
        for header in odd:
            archive.addfile(header)
        for name, content in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    return written.getvalue()


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(written := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return written.getvalue()


def zstd(content):
    return pyarrow.compress(content, "zstd", asbytes=True)


def _recoded(content, encoding, mark=""):
    return (mark + content.decode()).encode(encoding)


COMPRESSIONS = {"gz": gzip.compress, "zst": zstd, "bz2": bz2.compress, "xz": lambda data: lzma.compress(data, preset=0)}
FORMS = {
    "a.txt": plain,
    "a.jsonl": json_lines,
    "unescaped.ndjson": lambda each: json_lines(each, ensure_ascii=False),
    "array.json": lambda each: json.dumps(rows(each)).encode(),
    "indented-array.json": lambda each: json.dumps(rows(each), indent=2, ensure_ascii=False).encode(),
    "indented-objects.json": lambda each: json_lines(each, indent=2),
    "strings.json": lambda each: json.dumps(each).encode(),
    "a.csv": delimited,
    "semicolons.csv": lambda each: delimited(each, delimiter=";", quoting=csv.QUOTE_ALL),
    "a.tsv": lambda each: delimited(each, delimiter="\t", lineterminator="\n"),
    "a.parquet": lambda each: parquet(rows(each)),
    "file.arrow": lambda each: arrow(each, pyarrow.ipc.new_file),
    "stream.arrow": lambda each: arrow(each, pyarrow.ipc.new_stream),
    "joined-streams.arrow": lambda each: b"".join(arrow(part, pyarrow.ipc.new_stream) for part in (each[:2], each[2:])),
    "wiki_00": wiki,
    "a.warc.wet": lambda each: b"".join(warc_record("conversion", document.encode()) for document in each),
    "json-by-content.txt": json_lines,
    "csv-by-content": delimited,
    "parquet-by-content": lambda each: parquet(rows(each)),
    "arrow-by-content": lambda each: arrow(each, pyarrow.ipc.new_stream),
    "gzip-by-content": lambda each: gzip.compress(plain(each)),
    **{f"a.txt.{name}": lambda each, pack=pack: pack(plain(each)) for name, pack in COMPRESSIONS.items()},
    **{
        f"two-streams.txt.{name}": lambda each, pack=pack: pack(plain(each)[:9]) + pack(plain(each)[9:]) + b"\0" * 8
        for name, pack in COMPRESSIONS.items()
    },
    "a.jsonl.gz": lambda each: gzip.compress(json_lines(each)),
    "a.parquet.zst": lambda each: zstd(parquet(rows(each))),
    "A.CSV.GZ": lambda each: gzip.compress(delimited(each)),
    "a.tar": lambda each: tar({"./in/a.parquet": parquet(rows(each))}),
    "a.tgz": lambda each: gzip.compress(tar({"a.csv.bz2": bz2.compress(delimited(each))})),
    "a.zip": lambda each: zipped({"in/": b"", "in/é.txt": plain(each)}),
    "nested.tar.xz": lambda each: COMPRESSIONS["xz"](tar({"b.zip": zipped({"a.jsonl": json_lines(each)})})),
    "crlf.txt": lambda each: plain(each).replace(b"\n", b"\r\n"),
    "cr.txt": lambda each: plain(each).replace(b"\n", b"\r"),
    "cr.jsonl": lambda each: json_lines(each).replace(b"\n", b"\r"),
    "crlf-inside.jsonl": lambda each: json_lines([document.replace("\n", "\r\n") + "\r\n" for document in each]),
    "cr-inside.jsonl": lambda each: json_lines([document.replace("\n", "\r") for document in each]),
    "cr-inside.csv": lambda each: delimited([document.replace("\n", "\r") for document in each]),
    "marked.csv": lambda each: _recoded(delimited(each), "utf-8-sig"),
    "unicode-text-from-excel.txt": lambda each: _recoded(delimited(each, delimiter="\t"), "utf-16"),
    "utf-8-sig.txt": lambda each: _recoded(plain(each), "utf-8-sig"),
    "utf-16.txt": lambda each: _recoded(plain(each), "utf-16"),
    "marked-utf-16-be.jsonl": lambda each: _recoded(json_lines(each, ensure_ascii=False), "utf-16-be", "\ufeff"),
}


class Reading(NamedTuple):
    read: list
    notes: Notes

    @property
    def content(self):
        return b"".join(document.content for document in self.read)

    @property
    def documents(self):
        return [document.text for document in self.read if document.has_text]

    @property
    def dropped(self):
        return _places(self.notes.documents.dropped)

    @property
    def filtered(self):
        return _places(self.notes.documents.filtered)


def _places(by_reason):
    return {reason: [place.rpartition(", ")[2] for place in each.ids] for reason, each in by_reason.items()}


def read_text(path, content, **settings):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    members = TextReader(**settings).members(str(path), 1 << 20, notes := Notes())
    return Reading([document for member in members for document in joined(member.documents)], notes)
