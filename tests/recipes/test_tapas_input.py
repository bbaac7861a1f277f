import gzip
import random
import re

import pytest

from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.documents.notes import Notes
from pretrain_ops.errors import InputError
from pretrain_ops.recipes.tapas import messages, text_lines
from pretrain_ops.recipes.tapas.interaction import LARGEST_INTERACTION, Interaction
from pretrain_ops.recipes.tapas.reader import InteractionReader, read_interactions
from tests.documents.forms import tar, zstd
from tests.project import contents
from tests.recipes.tapas_cases import WRITERS, as_binary, as_txtpb, random_interactions, set_up, sound_interactions
from tests.records.protobuf import field, frame, header

RICH_LINE = (
    'id: "a" table { columns { text: "x" } columns { } rows { cells { text: "1" numeric_value { float_value: 1.0 } } '
    'cells { numeric_value { date { year: 1999 month: 2 } } } } table_id: "t" document_title: "d" caption: "c" '
    'alternative_table_ids: "u" alternative_table_ids: "v" context_heading: "h" } '
    'questions { id: "q" text: "lost" original_text: "kept\\303\\251 \\"" } questions { text: "lost" }'
)
RICH = Interaction("a", "t", ["x", ""], [["1", ""]], ['kepté "', ""])


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        path = str(tmp_path / name)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        members = InteractionReader().members(path, 1 << 20, Notes())
        ((read, member),) = [(b"".join(each.content for each in member.documents), member) for member in members]
        assert member.is_verbatim() == (read == (tmp_path / name).read_bytes())
        return list(read_interactions([Piece(read, path)]))

    return read


@pytest.mark.parametrize("name", ["a.{}", "a.{}.gz", "a.b.{}-00000-of-00002", "a-00-of-02.{}", "a.{}.gz-0-of-1"])
@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_interactions(read, suffix, name):
    interactions = [each._replace(table_id="") for each in random_interactions(0, 20)]
    content = WRITERS[suffix](interactions)

    assert read(name.format(suffix), gzip.compress(content) if ".gz" in name else content) == interactions


def test_gzip_is_told_by_content_but_not_taken_for_a_records_length(read):
    [sound] = sound_interactions(1)
    assert read("a.tfrecords", gzip.compress(frame(as_binary(sound)))) == [sound]
    padding = field(10_000, bytes(0x088B1F - len(as_binary(sound)) - 6))
    content = frame(as_binary(sound) + padding)
    assert content.startswith(b"\x1f\x8b\x08")
    assert read("b.tfrecords", content) == [sound]


@pytest.mark.parametrize("suffix", ["txtpb", "jsonl"])
def test_marks_blank_lines_and_line_ends_change_nothing(read, suffix):
    interactions = sound_interactions(3)
    content = b"\xef\xbb\xbf" + WRITERS[suffix](interactions).replace(b"\n", b" \r\n\r\n").rstrip()

    assert read(f"a.{suffix}", content) == interactions


def test_what_the_library_writes_takes_the_fast_path():
    interactions = random_interactions(1, 100)
    lines = as_txtpb(interactions).decode().split("\n")[:-1]

    assert list(map(text_lines.parse_usual_line, lines)) == interactions
    assert text_lines.parse_usual_line(RICH_LINE) == messages.parse_text(RICH_LINE) == RICH


@pytest.mark.filterwarnings("ignore:invalid:DeprecationWarning")
def test_the_fast_path_takes_no_mangled_line_that_the_library_reads_otherwise():
    generator, taken = random.Random(0), 0
    tokens = [*re.findall(r'\w+|"[^"]*"|.', RICH_LINE), *"\\\"'#,:{}<>", "\\4", "\\400", "\\x4", "\\303", "\\\\", ""]
    for _ in range(10_000):
        start = generator.randrange(len(RICH_LINE))
        end = start + generator.choice([0, 0, 1, 1, generator.randrange(40)])
        line = RICH_LINE[:start] + generator.choice(tokens) + RICH_LINE[end:]
        if fast := text_lines.parse_usual_line(line):
            taken += 1
            assert fast == messages.parse_text(line), line
    assert taken > 300


def test_the_whole_text_syntax_is_read(read):
    line = (
        "questions: < original_text: 'a' \"b\", answer { aggregation_function: SUM answer_texts: ['x'] } > "
        "table: { table_id: 't', rows: [{ cells { text: 'x\\x41\\303\\251' [language.tapas.more] { a: 1 } } }, {}] "
        "columns {} } id: 'a' # a comment\n# only a comment\n"
    )

    assert read("a.txtpb", line) == [Interaction("a", "t", [""], [["xAé"], []], ["ab"])]


def test_json_values_are_kept_as_written(read):
    line = '{"id": 7, "url": "x", "header": [2020, null], "rows": [[1.50, true], [NaN, "-1e3"]]}'

    assert read("a.jsonl", line) == [Interaction("7", "", ["2020", ""], [["1.50", "true"], ["", "-1e3"]], [])]


SOUND_RECORD = frame(as_binary(sound_interactions(1)[0]))
FAULTS = [
    ("txtpb", b'id: "a" tabel { }', 'no field named "tabel"'),
    ("txtpb", b'id: "a" table {', "Write each whole Interaction on one line"),
    ("txtpb", b'id: "a" id: "b" table { }', "multiple"),
    ("txtpb", b'id: "\\303" table { }', "utf-8"),
    ("txtpb", b'id: "\xe9" table { }', "0xE9 is not valid UTF-8"),
    ("txtpb", b"[a.b] " + b"{ c " * 5000, "not an Interaction"),
    ("txtpb", b'# title\rid: "a"\r', "carriage returns"),
    ("txtpb", b" " * (LARGEST_INTERACTION + 1), "limit of 16 MiB"),
    ("jsonl", '{"id": "a"}'.encode("utf-16"), "0xFF is not valid UTF-8"),
    ("jsonl", '{"id": "a"}'.encode("utf-16-le"), "not JSON"),
    ("txtpb", 'id: "a"'.encode("utf-16-be"), "not an Interaction"),
    ("jsonl", b'{"id": "a", "header": ["x"]', "not JSON"),
    ("jsonl", b'{"a": ' + b"[" * 100_000, "nested too deeply"),
    ("jsonl", b'"a"', "not a JSON object"),
    ("jsonl", b'[\n{"header": [], "rows": []}\n]', "a JSON array"),
    ("jsonl", b'{\n  "header": [], "rows": []\n}', "an indented object"),
    ("jsonl", b'{"header": [], "rows": []}\r' * 2, "carriage returns"),
    ("txtpb", b'id: "a" table { }\r' * 2, "carriage returns"),
    ("jsonl", b'{"id": "a", "header": ["x"]}', "no 'rows'"),
    ("jsonl", b'{"id": "a", "header": [], "rows": [], "Text": []}', "no 'texts', but has 'Text'"),
    ("jsonl", b'{"id": "a", "header": "xy", "rows": []}', "header is not a list"),
    ("jsonl", b'{"id": "a", "header": ["x"], "rows": ["y"]}', "a row is not a list"),
    ("jsonl", b'{"id": "a", "header": ["x"], "rows": [[{"text": "y"}]]}', "where text should be"),
    ("jsonl", b'{"id": "a", "header": ["\\ud83d"], "rows": []}', "half of a surrogate pair"),
    ("tfrecord", SOUND_RECORD[:5], "cut off"),
    ("tfrecord", SOUND_RECORD[:-1], "cut off"),
    ("tfrecord", b"\0" + SOUND_RECORD[1:], "CRC of its length"),
    ("tfrecord", SOUND_RECORD.replace(b"north", b"south"), "CRC of its data"),
    ("tfrecord", header(2**30), "limit of 16 MiB"),
    ("tfrecord", header(2**63), "more than a record can"),
    ("tfrecord", frame(b"\x12\x7f"), "not an Interaction"),
    ("tfrecord", frame(field(1, b"\xe9")), "UTF-8"),
]


@pytest.mark.parametrize(("suffix", "bad", "reason"), FAULTS, ids=[f"{each[0]}: {each[2]}" for each in FAULTS])
def test_a_fault_is_named_by_file_and_line(read, suffix, bad, reason):
    with pytest.raises(InputError, match=rf"a\.{suffix}, (line|record) 3: .*{re.escape(reason)}") as caught:
        read(f"a.{suffix}", WRITERS[suffix](sound_interactions(2)) + bad)
    assert len(str(caught.value)) < 600


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_truncated_or_damaged_gzip_file_is_never_a_shorter_corpus(read, suffix):
    content = gzip.compress(WRITERS[suffix](sound_interactions(3)))
    for damaged in [*(content[:size] for size in range(len(content))), content[:-8] + bytes(8), content + b"junk"]:
        with pytest.raises(InputError, match="gzip"):
            read(f"a.{suffix}.gz", damaged)


def test_an_unknown_suffix_is_refused(read):
    with pytest.raises(InputError, match=r"a\.csv: .*\.txtpb, \.tfrecord and \.jsonl"):
        read("a.csv", "a,b\n")


def test_an_archive_gives_what_its_files_do(project):
    interactions = sound_interactions(30)
    expected = contents(set_up(project, interactions).build())
    members = {"a.jsonl.zst": zstd(WRITERS["jsonl"](interactions[:10])), "b.txtpb": as_txtpb(interactions[10:])}
    project.write_corpus(tar(members), suffix="tar")
    project.configure(corpus={"paths": ["corpus"]})

    assert contents(project.build()) == expected


def test_every_format_builds_the_same_files_and_a_bad_line_stops_all_writing(project):
    interactions = sound_interactions(30)
    expected = contents(set_up(project, interactions).build())
    for suffix, write in WRITERS.items():
        project.write_corpus(write(interactions[:10]), gzip.compress(write(interactions[10:])), suffix=suffix)
        assert contents(project.build()) == expected

    project.write_corpus(as_txtpb(interactions) + b"table {\n", suffix="txtpb")
    result = project.on_spec("build", "corpus.shard_mb=0.001", "output=other")

    assert result.status == 2
    assert "0.txtpb, line 31: " in result.err
    assert not (project.folder / "other/store/records").exists()
