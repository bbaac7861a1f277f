"""Data sets are read in the forms in which they are published."""

import functools
import html
import json

import pytest
from pydantic import ValidationError

from pretrain_ops.documents import limits
from pretrain_ops.errors import InputError
from pretrain_ops.spec.corpus import ReadingSettings
from tests.documents.forms import parquet, tar

PAGES = [("Boat", "A boat floats.\nR&D <1 year."), ("Boats", ""), ('"AT&T"', "A firm.")]


@pytest.fixture
def read(read):
    """A decoder's recipe gets the text as it is, with its blank lines."""
    return functools.partial(read, as_is=True)


def extracted(form, repeats_title):
    for number, (title, text) in enumerate(PAGES):
        title, text = html.escape(title), html.escape(text, quote=False)
        page = {"id": str(number), "revid": "7", "url": f"https://example.org/wiki?curid={number}", "title": title}
        body = f"{title}\n\n{text}\n" if repeats_title else text
        if form == "json":
            yield json.dumps({**page, "text": body}) + "\n"
        else:
            yield '<doc id="{id}" url="{url}" title="{title}">\n{body}\n</doc>\n'.format(**page, body=body)


@pytest.mark.parametrize(("form", "repeats_title"), [("doc", True), ("json", True), ("json", False)])
def test_both_forms_of_wikiextractor_give_the_same_documents(read, form, repeats_title):
    reading = read("wiki_00", "".join(extracted(form, repeats_title)))

    assert (reading.documents, reading.dropped) == (["A boat floats.\nR&D <1 year.", "A firm."], {})
    assert [len(places) for places in reading.filtered.values()] == [1]


def test_another_dump_of_wikipedia_is_left_as_it_is(read):
    row = {"id": "1", "url": "https://example.org/wiki/A", "title": "A", "text": "A\n\nWrite &amp; for &."}

    assert read("a.jsonl", json.dumps(row)).documents == [row["text"]]


ARTICLES = [
    " = Boat = \n \n It floats . \n \n = = Use = = \n \n Note : Pos \n = Position ; GP = \n \n People row it . ",
    " = Town = \n \n It has houses . ",
]
WIKITEXT = "".join(f" \n{article}\n \n" for article in ARTICLES)


@pytest.mark.usefixtures("any_read_size")
def test_wikitext_gives_a_document_for_each_article(read):
    rows = [{"text": line * bool(line.strip())} for line in WIKITEXT.splitlines(keepends=True)]

    assert read("wiki.train.raw", WIKITEXT, documents="auto").documents == ARTICLES
    assert read("a.parquet", parquet(rows), documents="auto").documents == ARTICLES
    assert read("a.parquet", parquet(rows[9:]), documents="auto").documents == [" People row it . ", ARTICLES[1]]
    assert read("a.txt", "Rest .\n" + WIKITEXT, format="wikitext").documents == ["Rest .", *ARTICLES]
    assert len(read("a.txt", WIKITEXT, documents="blank_line").documents) == 7


def test_a_bad_byte_costs_one_article(read):
    reading = read("a.txt", WIKITEXT.encode().replace(b"row", b"\xe9"), documents="auto", on_error="skip")

    assert (reading.documents, reading.dropped) == (ARTICLES[1:], {"invalid UTF-8": ["line 11"]})


def test_a_repositorys_files_are_all_text(read):
    files = {
        "a.csv": "a,b\n1,2,3",
        "a.html": "<!doctype html><p>{{ a }}</p>",
        "b.jsonl": '{"text": "a"}',
        "package.json": '{\n  "name": "a"\n}',
        "state.json": '{"_data_files": []}',
    }
    reading = read("a.tar", tar({name: text.encode() for name, text in files.items()}), documents="file")

    assert reading.documents == list(files.values())
    assert [warning.partition("::")[2][:16] for warning in reading.notes.warnings] == ["b.jsonl has rows"]
    assert read("a.jsonl", '{"body": "a"}', documents="file", text_field="body").documents == ["a"]


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b'<mediawiki xmlns="a">\n<page/>', "a MediaWiki XML dump"),
        (b'\xef\xbb\xbf<?xml version="1.0"?>\r\n<posts>\r\n  <row Id="1" />', "a Stack Exchange XML dump"),
        (b"{\\rtf1\\ansi Hello}", "an RTF"),
        (b"filedesc://a.arc 0.0.0.0 2008 text/plain 76\n", "an ARC web archive"),
        (b"Obj\x01\x04\x14avro.codec\x08null and much text", "an Avro file"),
        (b"SQLite format 3\0 and much text", "an SQLite database"),
    ],
    ids=range(6),
)
def test_a_format_that_is_not_read_is_named_and_never_taken_as_text(read, content, kind):
    reading = read("a.txt", content)

    assert (reading.documents, [reason[: len(kind)] for reason in reading.notes.skipped]) == ([], [kind])


def test_markup_can_be_had_as_text(read):
    assert read("a.rtf", "{\\rtf1 a}", format="text").documents == ["{\\rtf1 a}"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", '"1","Boats","One; two, three"\n"0","1","2"\n'),
        ("a.csv", '1;Boats;"One; two, three"\r\n0;1;2\r\n'),
        ("a.csv", '1, Boats, "One; two, three"\n0, 1, 2\n'),
        ("a.csv", 'sep=,\n1, Boats,"One; two, three"\n0, 1, 2\n'),
        ("a.tsv", "1\tBoats\tOne; two, three\n0\t1\t2\n"),
        ("train.txt", '1\tBoats\t"One; two, three"\n0\t1\t2\n'),
    ],
    ids=range(6),
)
def test_a_table_without_a_header(read, name, content):
    numbered = read(name, content, header=False, text_field=["1", "2"])

    assert numbered.documents == ["Boats\n\nOne; two, three", "1\n\n2"]
    assert read(name, content, header=["label", "title", "text"]).documents == ["One; two, three", "2"]


def test_errors_name_the_header_setting(read):
    with pytest.raises(InputError, match=r"no column '2'.*`corpus\.header: false`"):
        read("a.csv", "1,Boats,A boat sank.\n", text_field="2")
    with pytest.raises(InputError, match=r"no column 'text'\. Its columns are '0', '1'\. .*corpus\.text_field"):
        read("a.csv", "1,Boats\n", header=False)
    with pytest.raises(InputError, match=r"line 1: the row has 3 cells, but corpus\.header has 2"):
        read("a.csv", "1,Boats,A boat sank.\n", header=["label", "text"])


@pytest.mark.usefixtures("any_read_size")
@pytest.mark.parametrize("form", ["{}\t1\n", "1\t{}\n", "{}\n"])
def test_a_quotation_never_merges_rows_silently(read, form):
    texts = ["sank", '"we rowed', "it rained", 'we slept"', "fine"]
    content = "".join(map(form.format, ["text", *texts]))

    with pytest.raises(InputError, match=r"line 3: a quote opens here and closes on line 5.*`corpus\.quoting: none`"):
        read("a.tsv", content, on_error="skip")
    assert read("a.tsv", content, quoting="none").documents == texts
    assert len(read("a.tsv", content, quoting="standard").documents) == 3


def test_csv_may_be_unquoted_too(read):
    with pytest.raises(InputError, match=r"line 2: .*`corpus\.quoting: none`"):
        read("a.csv", 'text,id\n"Hi" he said,1\n')
    assert read("a.csv", 'text,id\n"Hi" he said,1\n', quoting="none").documents == ['"Hi" he said']


CHAT = {"title": "Boat", "note": None, "turns": [{"from": "a", "value": "Where?"}, {"from": "b"}, {"value": "Here."}]}


@pytest.mark.parametrize(
    ("field", "text"),
    [("turns.*.value", "Where?\n\nHere."), (["title", "note", "turns.*.value"], "Boat\n\nWhere?\n\nHere.")],
)
def test_lists_and_several_fields_are_joined_by_blank_lines(read, field, text):
    assert read("a.json", json.dumps([CHAT], indent=1), text_field=field).documents == [text]
    assert read("a.parquet", parquet([CHAT]), text_field=field).documents == [text]


@pytest.mark.parametrize("field", ["text", "turns", "turns.*.content", "title.*", ["title", "body"]])
def test_a_field_that_leads_to_no_text_is_shown_the_way(read, field):
    with pytest.raises(InputError, match=r"line 1: .*corpus\.text_field.*`turns\.\*\.value`"):
        read("a.jsonl", json.dumps(CHAT), text_field=field)


SQUAD = {
    "version": 1.25,
    "data": [{"title": title, "paragraphs": [{"context": f"{title} é"}, {"context": "end"}]} for title in "ABC"],
    "after": [[]],
}


@pytest.mark.usefixtures("any_read_size")
@pytest.mark.parametrize("indent", [None, 1])
def test_rows_may_lie_inside_an_object(read, indent):
    content = json.dumps(SQUAD, indent=indent, ensure_ascii=False)
    articles = read("a.json", content, rows_field="data", text_field="paragraphs.*.context")
    paragraphs = read("a.json", f"{content}\n{content}", rows_field="data.*.paragraphs", text_field="context")

    assert articles.documents == [f"{title} é\n\nend" for title in "ABC"]
    assert paragraphs.documents == ["A é", "end", "B é", "end", "C é", "end"] * 2
    with pytest.raises(InputError, match=r"`corpus\.rows_field: data`"):
        read("a.json", content)
    for wrong in ("rows", "version", "data.title"):
        with pytest.raises(InputError, match=r"a\.json, line \d+: .*corpus\.rows_field"):
            read("a.json", content, rows_field=wrong)


def test_rows_inside_an_object_are_read_one_at_a_time_with_their_lines(read, monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 100)
    content = '{"data": [\n' + '{"text": "a"},\n' * 30_000 + '{"text": 7}]}'

    assert read("a.json", content, rows_field="data", on_error="skip").dropped == {"not text": ["line 30002"]}


def test_an_object_of_rows_that_is_cut_off_anywhere_is_an_error(read):
    content = json.dumps({**SQUAD, "data": [{"title": "A"}, {"title": "B"}]})
    for size in range(1, len(content)):
        with pytest.raises(InputError, match="it is not JSON"):
            read("a.json", content[:size], rows_field="data", text_field="title", on_error="skip")


@pytest.mark.parametrize("has_index", [False, True])
def test_parquets_statistics_may_spell_its_mark(read, has_index):
    content = parquet([{"text": "PAR1PAR1"}, {"text": "z PAR1PAR1"}], write_page_index=has_index)

    assert read("a.parquet", content).documents == ["PAR1PAR1", "z PAR1PAR1"]


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("format", "wark", "did you mean 'warc'"),
        ("header", "text", "should be false, or a list of names"),
        ("header", ["a", "a"], "has a name twice"),
        ("text_field", [], "should be a field's name, or a list of names"),
    ],
)
def test_a_wrong_reading_key_is_explained(key, value, message):
    with pytest.raises(ValidationError, match=message):
        ReadingSettings(**{key: value})


def test_columns_may_be_numbers_in_a_spec():
    settings = ReadingSettings(header=False, text_field=[1, 2], columns={"label": 0})

    assert (settings.text_field, settings.columns.label) == (["1", "2"], "0")
