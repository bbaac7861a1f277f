"""A document keeps its text, line, id and metadata on its way through the store."""

import gzip
import json
import random

import pytest

from pretrain_ops.documents import streams
from pretrain_ops.documents.text import TextReader
from pretrain_ops.errors import InputError
from pretrain_ops.sharding.blocks import scan_file
from pretrain_ops.sharding.shard_text import documents_of
from pretrain_ops.sharding.shards import group_blocks, read_shard, shard_of
from tests.documents.forms import FORMS, json_lines, parquet
from tests.project import contents
from tests.recipes.examples import set_up
from tests.samples import english_documents

ROWS = [
    {"id": 7, "url": "a.org", "meta": {"year": 1999}, "text": "One.\n\nStill one.\n"},
    {"id": 8, "url": None, "meta": {"year": 2001}, "text": "Two."},
]


@pytest.fixture
def stored(tmp_path):
    def stored(name, content, shard_bytes=1000, copy_text=False, **settings):
        (tmp_path / name).write_bytes(content)
        store, reader = str(tmp_path / "store"), TextReader(as_is=True, **settings)
        blocks, _ = scan_file(str(tmp_path / name), shard_bytes, reader, store, copy_text)
        shards = map(shard_of, group_blocks(blocks, shard_bytes, 1))
        return [each for shard in shards for piece in read_shard(shard, store) for each in documents_of(piece)]

    return stored


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


@pytest.mark.parametrize(("name", "write"), [("a.jsonl", as_lines), ("a.parquet", parquet)])
def test_a_row_keeps_its_id_and_the_listed_fields(stored, name, write):
    documents = stored(name, write(ROWS), metadata=["url", "meta.year"])

    assert [(each.text, each.line, each.id, json.loads(each.metadata)) for each in documents] == [
        ("One.\n\nStill one.\n", 1, b"7", {"url": "a.org", "meta.year": 1999}),
        ("Two.", 2, b"8", {"url": None, "meta.year": 2001}),
    ]
    assert [each.id for each in stored(name, write(ROWS), id_field="url")] == [b"a.org", b""]


@pytest.mark.parametrize(("setting", "value"), [("id_field", "ulr"), ("metadata", ["ulr"])])
@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.parquet"])
def test_a_field_that_no_row_has_is_refused(stored, name, setting, value):
    with pytest.raises(InputError, match=rf"no row has the field 'ulr' that corpus.{setting} names. .*'id'"):
        stored(name, FORMS[name](["a", "b"]), **{setting: value})


@pytest.mark.parametrize("read_bytes", [16, 1 << 18])
@pytest.mark.parametrize(
    ("text", "settings", "lines"),
    [
        ("\n\na\nb\n \n\nc\n\nd", {}, [3, 7, 9]),
        ("\n\na. B.\nb\n \n\nc\n\nd", {"sentences": "split"}, [3, 7, 9]),
        ("\na\n\nb\n", {"documents": "line"}, [2, 4]),
        ("\na\n\nb\n", {"documents": "file"}, [1]),
        ("\na\n\nb\n***\n\n\nc\n***\n***\nd\n", {"separator": "***"}, [2, 8, 11]),
    ],
)
def test_each_document_knows_the_line_at_which_it_starts(stored, monkeypatch, text, settings, lines, read_bytes):
    monkeypatch.setattr(streams, "READ_BYTES", read_bytes)

    for name, content in {"a.txt": text.encode(), "a.txt.gz": gzip.compress(text.encode())}.items():
        assert [each.line for each in stored(name, content, **settings)] == lines


@pytest.mark.parametrize("seed", range(20))
def test_text_in_its_own_file_gives_the_documents_that_its_stored_copy_does(stored, monkeypatch, seed):
    draw = random.Random(seed)
    monkeypatch.setattr(streams, "READ_BYTES", draw.choice([7, 300, 1 << 18]))
    pieces = draw.choices(["word\n", "more words\n", "\n", " \n", "\u3000\n"], [30, 30, seed % 5 + 1, 1, 1], k=400)
    text = "".join(pieces) + draw.choice(["", "end", "  "])

    in_file, copied = (stored("a.txt", text.encode(), 200, copy_text) for copy_text in (False, True))

    assert [(each.text, each.begins, each.ends) for each in in_file] == [(e.text, e.begins, e.ends) for e in copied]
    assert [each.line for each in in_file if each.begins] == [each.line for each in copied if each.begins]
    assert "".join(each.text + "\n" * each.ends for each in in_file).split() == text.split()


def test_rows_whose_joined_text_is_the_same_are_not_taken_for_each_other(project):
    first, second, *rest = english_documents()
    set_up(project, "packed").write_corpus(json_lines([first, second, *rest]))
    apart = contents(project.build())
    project.write_corpus(json_lines([f"{first}\n\n{second}", *rest]))

    assert contents(project.build()) != apart


def test_other_ids_give_a_new_build_and_write_no_record(project):
    rows = [{"id": number, "text": text} for number, text in enumerate(english_documents())]
    set_up(project, "packed").write_corpus(as_lines(rows))
    before = project.build()
    project.write_corpus(as_lines([rows[0] | {"id": 9}, *rows[1:]]))

    after = project.build()

    assert after["build_id"] != before["build_id"]
    assert (contents(after), after["shards"]["built"]) == (contents(before), 0)
