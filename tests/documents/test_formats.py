import json

import pytest

from pretrain_ops.documents import limits
from pretrain_ops.documents.formats import read_files
from pretrain_ops.documents.notes import Notes
from pretrain_ops.documents.text_settings import TextSettings
from pretrain_ops.errors import InputError
from tests.documents.forms import DOCUMENTS, FORMS, delimited, json_lines, parquet, plain, tar, wiki


@pytest.mark.usefixtures("any_read_size")
@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_text(read, name):
    documents = ["A first one.", "Two.", "Three.", *DOCUMENTS]
    reading = read(name, FORMS[name](documents))

    assert reading.content == plain(documents)
    assert (reading.notes.kept, reading.dropped, reading.notes.warnings) == (6, {}, [])


@pytest.mark.parametrize(
    "text",
    [
        "[Emma by Jane Austen 1816]\n",
        "{curly} words\n",
        "Images, text, and sound\nOne, two, three\n",
        "<doctor> said\n",
    ],
)
def test_prose_is_not_taken_for_rows(read, text):
    assert read("a.txt", text).content == text.encode()


def test_the_format_can_be_named(read):
    with pytest.raises(InputError, match=r"`corpus\.format: text`"):
        read("a.txt", '{"a": 1} is how JSON looks.')
    assert read("a.jsonl", '{"text": "a"}', format="text").documents == ['{"text": "a"}']
    assert read("a.txt", "text\na\nb\n", format="csv").documents == ["a", "b"]


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.parquet", "wiki_00"])
def test_a_row_is_one_document_whatever_blank_lines_it_has(read, name):
    documents = ["One.\n\n \nTwo. Three.", "Four."]

    assert read(name, FORMS[name](documents), as_is=True).documents == documents
    assert read(name, FORMS[name](documents)).content == b"One.\nTwo. Three.\n\nFour.\n\n"
    assert read(name, FORMS[name](documents), sentences="split").content == b"One.\nTwo.\nThree.\n\nFour.\n\n"


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("meta.body", {"meta": {"body": "a\nb"}}),
        ("meta.body", {"meta.body": "a\nb"}),
        ("parts.1.body", {"parts": [{"body": "no"}, {"body": "a\nb"}]}),
        ("text", {"Text": "a\nb"}),
        ("text", {"text": ["a", "b"]}),
    ],
)
def test_the_text_field(read, field, value):
    assert read("a.jsonl", json.dumps(value), text_field=field).documents == ["a\nb"]
    assert read("a.parquet", parquet([value]), text_field=field).documents == ["a\nb"]


@pytest.mark.parametrize("name", ["a.jsonl", "array.json", "a.csv", "semicolons.csv", "a.parquet", "stream.arrow"])
def test_a_missing_field_is_told_the_ones_that_there_are(read, name):
    with pytest.raises(InputError, match=r"no (field|column) 'body'\. Its \w+ are 'id', 'text'\..*corpus\.text_field"):
        read(name, FORMS[name](DOCUMENTS), text_field="body")


@pytest.mark.parametrize(
    "content",
    [
        "My export\n\nid;Text \n1;a, b\n;\n\n2;c\n",
        'sep=,\ntext,id,,\n"a, b",1,,\nc,2\n',
        'text\n"a, b"\nc\ntext\n',
        'id, text\n1, "a, b"\n2, c\n',
        'id,text\r"1\n1","a, b"\r2,c\r',
        "id\ttext\n1\ta, b\n2\tc",
    ],
)
def test_spreadsheet_habits(read, content):
    reading = read("a.csv", content)

    assert reading.documents == ["a, b", "c"]
    assert len(reading.notes.warnings) == content.startswith("My export")


@pytest.mark.parametrize("again", ["id,text", "\ufeffid,text", '\ufeff"ID","Text"'])
def test_empty_rows_and_the_headers_of_joined_files_are_counted(read, again):
    reading = read("a.csv", f"id,text\n1,a\n\n , \n{again}\n2,b\ntext,id\nc,3\n")

    assert (reading.documents, reading.dropped, reading.notes.documents.inputs) == (["a", "b", "c"], {}, 7)
    assert reading.filtered == {"an empty row": ["line 3", "line 4"], "a repeated header": ["line 5", "line 7"]}


def test_only_the_same_spelling_repeats_the_header_of_a_single_column(read):
    assert read("a.csv", "text\na\nText\n- text -\ntext\nb\n").documents == ["a", "Text", "- text -", "b"]


def test_the_empty_cell_of_a_single_column_is_a_row_without_text(read):
    assert read("a.csv", 'text\na\n""\n').filtered == {"no text": ["line 3"]}


@pytest.mark.parametrize("name", ["a.parquet", "file.arrow"])
@pytest.mark.parametrize("first", [["a"], ["b", "c"], ["a longer one"] * 9])
def test_tables_that_were_joined_never_pass_for_one_of_them(read, name, first):
    with pytest.raises(InputError, match=r"several files joined into one|damaged"):
        read(name, FORMS[name](first) + FORMS[name](["d"]))


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.jsonl"])
def test_two_columns_that_could_each_be_the_text_are_refused(read, name):
    row = {"Text": "a", "TEXT": "b"}
    content = {"a.csv": "Text,TEXT\na,b\n", "a.parquet": parquet([row]), "a.jsonl": json.dumps(row)}[name]
    with pytest.raises(InputError, match="the columns 'Text', 'TEXT' could each be 'text'"):
        read(name, content)


def test_rows_far_below_the_start_are_not_taken_for_none(read):
    with pytest.raises(InputError, match="has no column 'text'"):
        read("a.csv", "\n" * 300_000 + "text\na\n")


def test_what_describes_a_saved_dataset_is_skipped(read):
    members = {"a.arrow": FORMS["stream.arrow"](["a"]), "state.json": b'{"_data_files": []}'}
    reading = read("a.tar", tar({**members, "dataset_info.json": b'{"citation": ""}'}))

    assert (reading.documents, [each.count for each in reading.notes.skipped.values()]) == (["a"], [2])
    assert read("state.json", json_lines(["a"])).documents == ["a"]


def test_tsv_that_was_written_without_quoting_keeps_its_quotes(read):
    texts = ['"Hello," he said.', '"Open', 'A 5" nail']

    assert read("a.tsv", "text\tid\n" + "".join(f"{text}\t1\n" for text in texts)).documents == texts


GOOD = b'{"text": "a"}\n\n'
BAD_ROWS = [
    ("a.jsonl", GOOD + b'{"text": "b\n' + GOOD, "line 3", "invalid JSON"),
    ("a.jsonl", GOOD + b'{"text": "b\tc"}\n' + GOOD, "line 3", "invalid JSON"),
    ("a.jsonl", GOOD + b'{"body": "b"}\n' + GOOD, "line 3", "no field 'text'"),
    ("a.jsonl", GOOD + b"7\n" + GOOD, "line 3", "no field 'text'"),
    ("a.jsonl", GOOD + b'{"text": 7}\n' + GOOD, "line 3", "not text"),
    ("a.jsonl", GOOD + b'{"text": "\\ud83d"}\n' + GOOD, "line 3", "invalid UTF-8"),
    ("a.jsonl", GOOD + b'{"text": "\xe9"}\n' + GOOD, "line 3", "invalid UTF-8"),
    (
        "a.jsonl",
        GOOD + b'{"text": "b", "c": %b}\n' % (b"[" * 200 + b"1" + b"]" * 200) + GOOD,
        "line 3",
        "nested too deeply",
    ),
    ("a.jsonl", GOOD + b"[" * 100_000 + b"\n" + GOOD, "line 3", "nested too deeply"),
    ("a.json", b'[{"text": "a"},\n{"text":\n"\xe9"}, {"text": "a"}]', "line 3", "invalid UTF-8"),
    ("a.csv", b"text,id\na,1\nb, c,2\na,3\n", "line 3", "wrong number of cells"),
    ("a.csv", b'text,id\na,"1\n1"\nb\na,3\n', "line 4", "wrong number of cells"),
    ("a.csv", b"text,id\na,1\n\xe9,2\na,3\n", "line 3", "invalid UTF-8"),
    ("a.parquet", parquet([{"text": text} for text in (b"a", b"\xe9", b"a")]), "row 2", "invalid UTF-8"),
    ("wiki_00", wiki(["a"]) + b'<doc id="2">\nb\n' + wiki(["a"]), "line 7", "unclosed <doc>"),
    ("wiki_00", wiki(["a"]) + b"\nstray\n" + wiki(["a"]), "line 8", "text outside <doc>"),
    ("a.txt", b"a\n\nb\n\xe9\nb\n\na\n", "line 4", "invalid UTF-8"),
]


@pytest.mark.parametrize(("name", "content", "place", "reason"), BAD_ROWS, ids=[each[3] for each in BAD_ROWS])
def test_a_bad_document_is_refused_with_its_place_or_dropped_with_its_reason(read, name, content, place, reason):
    with pytest.raises(InputError, match=rf"{name}, {place}: .*on_error: skip"):
        read(name, content)
    reading = read(name, content, on_error="skip")

    assert (reading.documents, reading.notes.kept, reading.dropped) == (["a", "a"], 2, {reason: [place]})


@pytest.mark.parametrize(("documents", "kept"), [("line", ["a", "b"]), ("file", [])])
def test_what_is_dropped_of_plain_text_is_what_the_spec_calls_a_document(read, documents, kept):
    reading = read("a.txt", b"a\n\xe9\nb\n", on_error="skip", documents=documents)

    assert (reading.documents, reading.dropped) == (kept, {"invalid UTF-8": ["line 2"]})


@pytest.mark.usefixtures("any_read_size")
@pytest.mark.parametrize(("start", "between", "end"), [("\n[", "\n,", "]\n"), ("\n", "\n", "\n\n")])
def test_rows_of_indented_json_keep_their_lines_and_what_python_writes(read, start, between, end):
    rows = [{"text": "é" * 40, "score": float("nan"), "id": 10**30}, {"text": 7}] * 9
    reading = read("a.json", start + between.join(json.dumps(row, indent=1) for row in rows) + end, on_error="skip")

    assert reading.documents == ["é" * 40] * 9
    assert reading.dropped == {"not text": [f"line {number}" for number in range(7, 74, 8)]}


def test_rows_without_text_are_counted(read):
    reading = read("a.jsonl", json_lines(["", None, "a", " \n", float("nan")]))

    assert (reading.documents, reading.filtered) == (["a"], {"no text": ["line 1", "line 2", "line 4", "line 5"]})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'text,id\na,1\n"b,2\nc,3\n', "line 3: a quote in this row is never closed"),
        ("a.csv", 'text,id\n"b" c,2\n', "line 2: .*after its closing quote"),
        ("a.csv", "text,text\na,b\n", "line 1: the columns 'text', 'text' could each be 'text'"),
        ("a.json", '[{"text": "a"},\n{"text" "b"}, {"text": "the last of three"}]', "line 2: it is not JSON"),
        ("a.json", '["a"]\n["b"]\n', "line 2: more follows the end of the array"),
        ("a.json", f"[{'1' * 5000}]", "line 1: a number has too many digits"),
        ("a.json", "[" * 100_000, "nested deeper than the limit of 200"),
        ("wiki_00", wiki(["a", "b"])[:-5], "line 7: .*truncated"),
        ("a.jsonl", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
    ids=range(9),
)
def test_a_fault_that_hides_where_the_next_row_starts_cannot_be_skipped(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content, on_error="skip")


@pytest.mark.usefixtures("any_read_size")
@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.parquet", "wiki_00", "a.txt"])
def test_a_document_over_the_limit_is_never_used(read, monkeypatch, name):
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 1000)
    with pytest.raises(InputError, match="longer than the limit"):
        read(name, FORMS[name](["a", "word\n" * 300, "b"]), validation_fraction=0.5)


def test_a_line_over_the_limit_inside_a_row_is_dropped_or_split(read, monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 20)
    content = json_lines(["a", "b\nThe first one. The second one."])

    assert read("a.jsonl", content, on_error="skip").dropped == {"a line too long": ["line 2"]}
    assert read("a.jsonl", content, sentences="split").notes.kept == 2


@pytest.mark.parametrize(
    ("name", "content", "numbers"),
    [
        ("a.csv", delimited(["a\nb", "c"], header=("ID", "Text")), [2, 4]),
        ("a.jsonl", json_lines(["a\nb", "c"]), [1, 2]),
        ("a.parquet", FORMS["a.parquet"](["a\nb", "c"]), [1, 2]),
    ],
    ids=["CSV", "JSON", "Parquet"],
)
def test_whole_rows_come_with_their_numbers(tmp_path, name, content, numbers):
    (tmp_path / name).write_bytes(content)
    files = read_files(str(tmp_path / name), TextSettings(), Notes())
    rows = [row for file in files for row in file.rows(["text"], optional=["id", "label"])]

    assert [(row.number, str(row.get("id")), row.get("text")) for row in rows] == [
        (numbers[0], "0", "a\nb"),
        (numbers[1], "1", "c"),
    ]
