"""What `corpus.documents: auto` makes of a file, and what text a decoder's tokenizer gets."""

import gzip
import json
import random
from pathlib import Path

import numpy as np
import pytest
import yaml

from pretrain_ops.documents import limits, plain_text, streams
from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.documents.text import TextReader
from pretrain_ops.sharding.blocks import scan_file
from pretrain_ops.sharding.shard_text import as_lines, documents_of
from pretrain_ops.sharding.shards import read_shard, shard_of
from tests.documents.forms import FORMS, delimited, json_lines, plain, read_text, tar, zipped
from tests.project import contents, read_features
from tests.recipes.examples import set_up
from tests.recipes.own_recipe import own_recipe
from tests.samples import byte_level_tokenizer, english_documents, english_lines

DECODER = {"documents": "auto", "sentences": "auto", "as_is": True}
BY_LINE = {"documents": "auto", "sentences": "auto"}
CODE = "\n\nimport os\n\n\ndef main():\n    pass\n  \n"
TEXTS = [CODE, "no newline", "one\n", " edges \t", "\n\nblank\n\n\n", "win\r\n\r\ndows\r\n", "a\rb\n\r", "é\n\u3000"]


@pytest.fixture(params=[64, 1 << 18], ids=["small reads", "one read"])
def reads(request, monkeypatch):
    monkeypatch.setattr(streams, "READ_BYTES", request.param)


def documents_in(build):
    """Of a packed build with the byte-level tokenizer, by split."""
    tokenizer, found = byte_level_tokenizer(), {}
    for name, split in build["splits"].items():
        features = read_features({"splits": {name: split}})
        tokens = features["input_ids"][features["segment_ids"] > 0]
        ends = np.flatnonzero(tokens == tokenizer.token_to_id("<|endoftext|>")) + 1
        found[name] = [tokenizer.decode(ids[:-1].tolist()) for ids in np.split(tokens, ends)[:-1]]
    return found


def with_files(project, files):
    project.write_corpus()
    for name, content in files.items():
        (project.folder / "corpus" / name).write_bytes(content.encode() if isinstance(content, str) else content)
    project.configure(corpus={"paths": ["corpus"]})
    return project


@pytest.mark.usefixtures("reads")
@pytest.mark.parametrize("on_error", ["fail", "skip"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_separator_ends_a_document_and_blank_lines_then_do_not(tmp_path, line_end, on_error):
    text = (
        "<|endoftext|>\n\n A fox slept.\n\n \nIt woke. <|endoftext|> So.\n\n<|endoftext|> \n<|endoftext|>\n\u3000\n"
        + "A hen sang.\n<|endoftext|>\n" * 9
        + "\nA cow ate."
    ).replace("\n", line_end)
    read = read_text(tmp_path / "a.txt", text, **DECODER, on_error=on_error)

    assert read.documents == [" A fox slept.\n\n \nIt woke. <|endoftext|> So.", *["A hen sang."] * 9, "A cow ate."]
    assert (read.notes.kept, read.notes.ambiguous) == (11, None)


@pytest.mark.parametrize("kind", ["xlnet", "bert", "packed"])
def test_separated_documents_give_the_records_of_the_usual_form(project, kind):
    set_up(project, kind).write_corpus(plain(english_documents()))
    usual = contents(project.build())
    project.write_corpus("".join(f"{document}\n<|endoftext|>\n" for document in english_documents()))

    assert contents(project.build("corpus.documents=auto", "output=other")) == usual


@pytest.mark.parametrize("on_error", ["fail", "skip"])
@pytest.mark.parametrize(
    ("documents", "others"), [("file", ["a\n\nb\n"]), ("blank_line", ["a", "b"]), ("line", ["a", "b"])]
)
def test_a_named_separator_divides_the_files_that_have_it(tmp_path, documents, others, on_error):
    settings = DECODER | {"documents": documents, "separator": "***", "on_error": on_error}

    assert read_text(tmp_path / "a.txt", "a\n\nb\n***\nc *** d\n", **settings).documents == ["a\n\nb", "c *** d"]
    assert read_text(tmp_path / "b.txt", "a\n\nb\n", **settings).documents == others


def test_the_template_for_decoders_takes_whole_files_and_separated_ones(project):
    template = yaml.safe_load(project.run("init", "packed").out)
    with_files(set_up(project, "packed"), {"a.txt": "A book.\n\nIts end.\n", "b.txt": "One.\n<|endoftext|>\nTwo.\n"})
    project.configure(corpus=template["corpus"])

    assert documents_in(project.build()) == {"train": ["A book.\n\nIts end.\n", "One.", "Two."]}


def test_a_spec_that_names_blank_lines_takes_a_separator_for_text(tmp_path):
    read = read_text(tmp_path / "a.txt", "a\n<|endoftext|>\n\nb\n", documents="blank_line")

    assert read.documents == ["a\n<|endoftext|>", "b"]


@pytest.mark.parametrize("settings", [DECODER, BY_LINE], ids=["decoder", "by line"])
def test_a_separator_counts_however_late_it_comes(tmp_path, monkeypatch, settings):
    monkeypatch.setattr(streams, "READ_BYTES", 64)
    monkeypatch.setattr(plain_text, "LOOKAHEAD_BYTES", 64)
    book = "\n\n".join(english_lines()[:40])
    late = f"{book}\n<|endoftext|>\nShort.\n".encode()
    (tmp_path / "a.tar").write_bytes(tar({"a.txt": late, "b.txt": b"Alone.", "c.txt.gz": gzip.compress(late)}))

    blocks, notes = scan_file(str(tmp_path / "a.tar"), 1000, TextReader(**settings), str(tmp_path))

    texts = [each.text for piece in read_shard(shard_of(blocks), str(tmp_path)) for each in documents_of(piece)]
    book = book if settings is DECODER else book.replace("\n\n", "\n")
    assert texts == [book, "Short.", "Alone.", book, "Short."]
    assert (notes.kept, notes.ambiguous) == (5, None)


@pytest.mark.parametrize("name", ["a.py", "A.MD", "main.cpp.gz", "Makefile", "CMakeLists.txt", "a.tar", "a.zip"])
def test_source_code_is_one_document_for_a_decoder_and_paragraphs_for_the_scripts_recipes(tmp_path, name):
    pack = {"gz": gzip.compress, "tar": lambda code: tar({"x/a.rs": code}), "zip": lambda code: zipped({"a.js": code})}
    content = pack.get(name.rpartition(".")[2], bytes)(CODE.encode())

    whole = read_text(tmp_path / name, content, **DECODER)

    assert (whole.documents, whole.notes.ambiguous) == ([CODE], None)
    assert read_text(tmp_path / name, content, **BY_LINE).documents == ["import os", "def main():\n    pass"]


def test_a_markdown_table_is_not_taken_for_rows(tmp_path):
    table = "|id|text|\n|-|-|\n|1|a|\n"

    assert read_text(tmp_path / "a.md", table, **DECODER).documents == [table]


@pytest.mark.usefixtures("reads")
def test_text_with_blank_lines_is_refused_with_the_count_of_each_choice(project):
    book = "\n" + "A first line.\nA second one.\n \n\n" * 30 + "The end."
    files = {"a.txt": book, "b.txt.gz": gzip.compress(b"x\r\n\r\ny\r\n"), "c.txt": "Only\nthis.\n", "d": "x\n\ny"}
    with_files(set_up(project, "packed"), files)
    expected = {"file": 4, "blank_line": 36, "line": 67}

    for result in (project.on_spec("build"), project.on_spec("build")):
        assert (result.status, "a.txt and 2 more files have blank lines" in result.err) == (2, True)
        assert all(f"documents: {choice}` gives {count} doc" in result.err for choice, count in expected.items())
    for choice, count in expected.items():
        assert len(documents_in(project.build(f"corpus.documents={choice}", f"output={choice}"))["train"]) == count


def test_a_users_own_recipe_is_asked_too(project):
    with own_recipe(project):
        result = project.on_spec("build", "corpus.documents=auto")

    assert (result.status, "`corpus.documents: file` gives 3 " in result.err) == (2, True)


@pytest.mark.parametrize("text", ["One\nparagraph.\n", "\n\nOne\nparagraph.\n\n\n"])
def test_text_without_blank_lines_inside_is_one_document(tmp_path, text):
    read = read_text(tmp_path / "a.txt", text, **DECODER)

    assert (read.documents, read.notes.ambiguous, read.notes.misfits) == ([text], None, {})


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.parquet", "stream.arrow", "array.json"])
def test_a_rows_text_is_kept_as_it_is(tmp_path, name):
    assert read_text(tmp_path / name, FORMS[name](TEXTS), **DECODER).documents == TEXTS


@pytest.mark.usefixtures("reads")
@pytest.mark.parametrize("settings", [{}, {"documents": "file"}, {"on_error": "skip"}, {"validation_fraction": 0.5}])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_whole_files_text_is_kept_as_it_is_but_for_its_byte_order_mark(tmp_path, encoding, settings):
    for text in [*TEXTS, "".join(TEXTS) * 9]:
        assert read_text(tmp_path / "a.py", text.encode(encoding), **DECODER | settings).documents == [text]


def test_the_parts_of_a_document_that_is_cut_add_up_to_it_and_none_is_empty(tmp_path):
    draw = random.Random(0)
    for end in ("", "\n", "\n\n", "\r\n"):
        text = "".join(draw.choice(["a line\n", "\n", "  \n", "crlf\r\n"]) for _ in range(300)) + f"last{end}"
        (tmp_path / "a.py").write_bytes(text.encode())
        blocks, _ = scan_file(str(tmp_path / "a.py"), 8, TextReader(**DECODER), str(tmp_path))
        parts = [part for each in blocks for part in documents_of(*read_shard(shard_of([each]), str(tmp_path)))]

        assert "".join(part.text for part in parts) == text
        assert all(part.text for part in parts)
        assert (
            [part.begins for part in parts]
            == [part.ends for part in parts][::-1]
            == [True] + [False] * (len(parts) - 1)
        )


def test_code_is_packed_and_held_out_file_by_file(project):
    files = {f"{number:02}.py": f"import a{number}\n{CODE}\r\nx = {number}\n" for number in range(40)}
    with_files(set_up(project, "packed"), files | {"__init__.py": ""})

    result = project.on_spec("build", "corpus.validation_fraction=0.3")

    splits = documents_in(result.json)
    assert sorted(splits["train"] + splits["validation"]) == sorted(files.values())
    assert "warning" not in result.err


def test_a_recipe_that_reads_lines_gets_the_same_from_a_row_whatever_ends_it(tmp_path):
    rows = json_lines(["a\r\nb\n", "c"])

    assert read_text(tmp_path / "a.jsonl", rows, **BY_LINE).content == b"a\nb\n\nc\n\n"


def test_a_stray_carriage_return_joins_no_words_unless_the_spec_asks_for_the_scripts_lines(tmp_path):
    read = read_text(tmp_path / "a.txt", "one\rtwo\n", **BY_LINE)

    assert (as_lines(Piece(read.content)), read.notes.warnings) == (b"one two\n", [])


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl"])
def test_a_line_over_the_limit_is_divided_into_sentences(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "LINE_BYTES", 1000)
    monkeypatch.setattr(streams, "READ_BYTES", 500)
    documents = ["One. Two.", "Short. Still short.\n" + "It goes on. " * 200 + "\nLast."]
    (tmp_path / name).write_bytes(FORMS[name](documents))

    blocks, _ = scan_file(str(tmp_path / name), 1000, TextReader(**BY_LINE), str(tmp_path))

    (piece,) = read_shard(shard_of(blocks), str(tmp_path))
    assert piece.content == plain(["One. Two.", "Short. Still short.\n" + "It goes on.\n" * 200 + "Last."])


def test_paragraphs_on_lines_need_no_setting(project):
    project.write_corpus("\n\n".join(" ".join(english_lines()[at : at + 6]) for at in range(0, 600, 6)))

    assert "warning" not in project.on_spec("build").err


@pytest.mark.parametrize(
    ("name", "content", "settings", "characters"),
    [
        ("a.txt", b"good\n\nb\xffd\ntoo\n\n\ngood\n", {"documents": "blank_line"}, 7),
        ("a.txt", b"good\nb\xffd\ngood\n", {"documents": "line"}, 3),
        ("a.txt", b"good\n<|endoftext|>\n\xc3\xa9\n\n\xff\n<|endoftext|>\ngood", {}, 4),
        ("a.py", b"b\xffd\n", {}, 4),
        ("a.jsonl", b'{"text": " \\n"}\n{"text": "ab\\ud800"}\n{broken\n{"text": "good"}\n', {}, 2 + 20 + 7),
        ("a.csv", delimited(["good"]) + b"id,text\n1,two,three\n", {}, 6 + 9),
    ],
)
def test_the_characters_of_what_is_left_out_are_counted(tmp_path, name, content, settings, characters):
    text = read_text(tmp_path / name, content, **DECODER | settings, on_error="skip").notes.documents.text

    assert (text.characters, text.dropped) == (characters, characters)


def test_a_builds_manifest_has_the_characters_that_reading_dropped(project):
    with_files(set_up(project, "packed"), {"a.jsonl": json_lines(["   ", *english_documents()])})

    assert json.loads(Path(project.build()["path"], "manifest.json").read_text())["tally"]["text"]["dropped"] == 3


@pytest.mark.parametrize(
    "command",
    [["xlnet", "--input_glob=a", "--sp_path=b"], ["bert", "--input_file=a", "--vocab_file=b", "--output_file=c"]],
)
def test_a_drop_in_command_divides_text_as_its_script_does(project, command):
    corpus = project.run(*command, "--print-spec", "--json").json["corpus"]

    assert (corpus["documents"], corpus["sentences"]) == ("blank_line", "line")
