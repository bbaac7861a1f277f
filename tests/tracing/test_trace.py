"""`trace` as a user runs it, and the index's life in the store."""

import json
import shutil
from pathlib import Path

import pytest

from pretrain_ops.tracing.queries import trace_documents, trace_records, trace_text
from pretrain_ops.tracing.results import Page
from tests.recipes import examples
from tests.tracing import marked
from tests.tracing.marked import build_index, id_of_text, rows_of, set_up, write_rows

PACKED = {"kind": "packed", "seq_len": 24}
ROWS = rows_of(marked.texts(0))


@pytest.fixture
def packed(project):
    return set_up(project, PACKED, ROWS)


@pytest.fixture
def plain(project):
    set_up(project, PACKED, [])
    project.write_corpus("\n\n".join(marked.texts(0)) + "\n")
    project.configure(corpus={"paths": "corpus", "documents": "blank_line", "shard_mb": 0.002})
    return project


def trace(project, *flags, path=None):
    result = project.run("trace", path or project.output, *flags, "--json")
    assert result.status == 0, result.err
    return result.json


def ids_of(found):
    return [document["id"] for document in found["documents"]]


def index_files(project):
    return {path.name: path.stat().st_ino for path in project.output.glob("store/index/**/*.*")}


def test_a_record_an_id_and_a_phrase_agree_and_no_control_character_is_printed(packed):
    hostile = {"id": "x\x1b[2J\n", "text": "w1 \x1b]0;w2\x07 w3\nw4 w149"}
    write_rows(packed.folder / "b.jsonl", [*ROWS[100:], hostile, {"id": "d7", "text": "w7 w0"}])
    packed.build_edited("validation.max_unknown_rate=1")

    found = trace(packed, "--document", hostile["id"])

    (document,) = found["documents"]
    place = {"id": hostile["id"], "source": "b", "file": "b.jsonl", "line": 51, "dropped": None}
    assert document == place | {"split": "train", "records": found["records"]}
    assert trace(packed, "--text", "w3  w4") == found
    assert hostile["id"] in ids_of(trace(packed, "--record", found["records"][0]))
    repeated = trace(packed, "--document", "d7")["documents"]
    assert [(each["file"], each["line"]) for each in repeated] == [("a1.jsonl", 8), ("b.jsonl", 52)]
    for flags in (("--text", "w3 w4"), ("--document", hostile["id"]), ("--record", found["records"][0])):
        shown = packed.run("trace", packed.output, *flags).out
        assert "Document x\\x1b[2J\\n (source b, b.jsonl, line 51)" in shown
        assert "  | w1 \\x1b]0;w2\\x07 w3\n  | w4 w149" in shown
        assert "\x1b" not in shown
    assert (trace(packed, "--document", "d")["documents"], trace(packed, "--text", "w4 w3")["records"]) == ([], [])
    for flags, said in (
        (("--record", 10**30), "The train split has records 0 to"),
        (("--record", -1), "There is no record -1"),
        (("--record", 0, "--split", "test"), "Its splits are: train"),
        (("--text", " "), "The phrase is empty"),
        (("--step", 1), "readings.json"),
        (("--text", "w1", "--limit", 0), "--limit"),
    ):
        result = packed.run("trace", packed.output, *flags)
        assert (result.status, said in result.err) == (2, True), result.err


def test_a_step_of_a_spec_or_an_output_is_refused_with_the_folder_to_give(packed):
    packed.configure(training={"kind": "command", "command": ["true"]})
    packed.build()
    model_dir = packed.run("train", packed.spec_path, "--json").json["model_dir"]
    assert "Its newest" not in packed.run("trace", packed.output, "--step", 1).err
    Path(model_dir, "readings.json").touch()

    of_spec, of_output = (packed.run("trace", path, "--step", 1) for path in (packed.spec_path, packed.output))

    assert (of_spec.status, of_output.status) == (2, 2)
    assert "--step takes a model's folder" in of_spec.err
    assert f"Its newest model is {model_dir}" in of_output.err


def test_pages_join_up_and_a_held_out_document_has_its_own_splits_records(project):
    weights = {"a": {"paths": "a?.jsonl", "weight": 1}, "b": {"paths": "b.jsonl", "weight": 1}}
    set_up(project, PACKED, ROWS, {"validation_fraction": 0.2, "sources": weights}, shuffle={})
    index, seen = build_index(project), []

    whole = trace_text(index, "w1", progress=lambda *counts: seen.append(counts))
    pages = [trace_text(index, "w1", page=Page(offset, 25, characters=9)) for offset in (0, 25, 50)]

    assert {each.id for each in whole.documents} == {row["id"] for row in ROWS if "w1" in row["text"]}
    assert [each.id for page in pages for each in page.documents] == [each.id for each in whole.documents]
    assert [page.has_more for page in pages] == [True, True, False]
    assert all(each.text.startswith("w1") and len(each.text) <= 10 for each in pages[0].documents)
    assert seen[-1] == (len(index.shards), len(index.shards))
    held_out = next(each for each in whole.documents if each.split == "validation")
    assert trace(project, "--document", held_out.id)["records"] == []
    assert trace(project, "--document", held_out.id, "--split", "validation")["records"] == held_out.records
    for split, count in index.record_counts.items():
        own = [n for n in range(count) if trace_records(index, [n], split).documents[0].source == "b"]
        assert index.records(split, "b", offset=2, limit=5) == (own[2:7], len(own))


def test_a_dropped_document_has_its_stage_and_reason_and_shows_no_address(project):
    rows = [*ROWS, {"id": "first", "text": "w1 w2 ann@mail.org"}, {"id": "copy", "text": "w1 w2 ann@mail.org"}]
    rows += [{"id": "empty", "text": " "}, {"id": "tokenless", "text": "\0"}]
    limits = {"max_unknown_rate": 1, "max_dropped_rate": 1}
    set_up(project, PACKED, rows, curate=["dedup_exact", "pii"], validation=limits).build()

    by_phrase = trace(project, "--text", "w1 w2")["documents"]

    assert [(each["id"], each["file"], each["line"]) for each in by_phrase] == [
        ("first", "b.jsonl", 49),
        ("copy", "b.jsonl", 50),
    ]
    assert (by_phrase[1]["dropped"]["stage"], by_phrase[1]["dropped"]["duplicate_of"]) == ("dedup_exact", "first")
    assert trace(project, "--document", "copy")["documents"] == by_phrase[1:]
    assert ids_of(trace(project, "--text", "ann@mail.org")) == ["copy"]
    for name, stage in (("empty", "reading"), ("tokenless", "records")):
        assert [each["dropped"]["stage"] for each in trace(project, "--document", name)["documents"]] == [stage]
    for flags in (("--text", "w1 w2"), ("--document", "copy")):
        shown = project.run("trace", project.output, *flags).out
        assert "a duplicate of first\n  | w1 w2 email@example.com" in shown
        assert "ann@" not in shown


@pytest.mark.parametrize("sentences", ["auto", "split"])
def test_the_id_that_trace_gives_takes_a_rewritten_document_down(project, sentences):
    """The recipe gets other lines than the row has, and the spec has no `curate` until the takedown."""
    rows = [{"text": f"w{number} w1\n\nw2\nw{number}"} for number in range(10, 40)]
    recipe = {"kind": "bert", "max_seq_length": 16, "dupe_factor": 1}
    before = set_up(project, recipe, rows, {"sentences": sentences}).build()
    (name,) = ids_of(trace(project, "--text", "w2 w17"))
    (project.folder / "takedowns.txt").write_text(f"{name}\n")
    project.configure(curate=[{"blocklist": {"path": "takedowns.txt"}}])
    after = project.build()

    changes = project.run("diff", before["path"], after["path"], "--json").json["documents"]
    assert changes == {"added": 0, "removed": 1, "changed": 0}
    for _ in ("before", "after purge"):
        assert [each["dropped"]["stage"] for each in trace(project, "--document", name)["documents"]] == ["blocklist"]
        assert "w17" not in project.run("trace", project.output, "--document", name).out
        assert trace(project, "--text", "w17")["documents"] == []
        assert project.on_spec("purge").status == 0


def test_a_build_that_reads_a_damaged_index_writes_it_again(project):
    built = set_up(project, PACKED, [*ROWS[:8], {"id": "tokenless", "text": "\0"}]).build()
    for path in project.output.glob("store/index/*/*"):
        path.write_bytes(b"")
    assert project.build()["build_id"] == built["build_id"]
    assert ids_of(trace(project, "--record", built["splits"]["train"]["records"] - 1))[-1] == "d7"


def test_whole_files_and_members_of_archives_go_by_their_names(project):
    set_up(project, PACKED, []).write_corpus("w1 w1\n", "w2\n\nw2")
    shutil.make_archive(project.folder / "more", "zip", project.folder / "corpus")
    project.configure(corpus={"paths": ["corpus/0.txt", "more.zip"], "documents": "file"})
    project.build()
    assert ids_of(trace(project, "--text", "w2 w2")) == ["more.zip::1.txt"]
    assert trace(project, "--document", "corpus/0.txt")["records"] == [0]


def test_a_phrase_is_found_across_the_cut_in_a_document_that_spans_shards(project):
    lines = [f"w{number % 150} w{number // 150}" for number in range(900)]
    set_up(project, PACKED, []).write_corpus("w5\n\n" + "\n".join(lines) + "\n")
    project.configure(corpus={"paths": "corpus", "documents": "blank_line", "shard_mb": 0.002})
    index = build_index(project)
    cut = index.shards[-1].ranges[0].first_line - 3

    (found,) = trace_text(index, " ".join(lines[cut - 2 : cut + 2])).documents

    assert (found.id, found.line) == (id_of_text("\n".join(lines)), 3)
    assert trace_documents(index, [found.id], page=Page(characters=10**6)).documents[0].text == "\n".join(lines)


def test_after_its_file_has_changed_a_build_is_still_traced_but_shows_no_other_text(plain):
    plain.build()
    name, file = id_of_text(marked.texts(0)[40]), plain.folder / "corpus/0.txt"
    before = trace(plain, "--document", name)
    assert "| w40" in plain.run("trace", plain.output, "--document", name).out

    for change in (lambda: file.write_text(file.read_text().replace("w40", "w41")), file.unlink):
        change()
        assert trace(plain, "--document", name) == before
        shown = plain.run("trace", plain.output, "--document", name)
        assert ("|" not in shown.out, "has changed or gone" in shown.err) == (True, True)
        searched = plain.run("trace", plain.output, "--text", "w40", "--json")
        assert (searched.status, searched.json["complete"], searched.json["documents"]) == (1, False, [])


def test_new_ids_and_names_write_no_record_and_gc_keeps_what_kept_builds_need(packed):
    packed.configure(keep=2)
    first, at_first = packed.build(), index_files(packed)
    write_rows(packed.folder / "b.jsonl", [row | {"id": row["id"].upper()} for row in ROWS[100:]])
    second, with_new_ids = packed.build(), index_files(packed)

    assert second["shards"]["built"] == 0
    assert {name.rpartition(".")[2] for name, _ in with_new_ids.items() - at_first.items()} == {"json", "documents"}
    assert [ids_of(trace(packed, "--text", "w149", path=each["path"])) for each in (first, second)] == [
        ["d149"],
        ["D149"],
    ]

    (packed.folder / "a2.jsonl").rename(packed.folder / "a3.jsonl")
    packed.configure(keep=1)
    third, at_last = packed.build(), index_files(packed)
    assert [name for name, _ in at_last.items() - with_new_ids.items()] == [f"{third['build_id']}.1.json"]
    assert trace(packed, "--document", "d60")["documents"][0]["file"] == "a3.jsonl"
    assert len(at_last) == len(at_first)


def test_shards_with_the_same_text_share_their_records_and_keep_their_own_ids(project):
    set_up(project, PACKED, [{"id": name, "text": "w1 w2"} for name in "xyz"])
    project.configure(corpus={"sources": {"a": {"paths": "a1.jsonl"}, "b": {"paths": "b.jsonl"}}})
    project.build()
    assert [ids_of(trace(project, "--record", number)) for number in (0, 1)] == [["x"], ["z"]]


def test_a_lost_index_is_named_and_the_next_build_restores_it_without_writing_records(packed):
    built, before = packed.build(), trace(packed, "--record", 0)
    records = {path: path.stat().st_ino for path in packed.output.glob("store/records/*/*.tfrecords")}
    for path in packed.output.glob("store/index/*/*.origins"):
        path.write_bytes(path.read_bytes()[:-1])
    assert "is damaged. Delete it and build again" in packed.run("trace", packed.output, "--record", 0).err
    shutil.rmtree(packed.output / "store/index")
    assert "has no document index" in packed.run("trace", packed.output, "--record", 0).err

    assert packed.build()["build_id"] == built["build_id"]

    assert trace(packed, "--record", 0) == before
    assert {path: path.stat().st_ino for path in records} == records
    copy = shutil.copytree(built["path"], packed.folder / "copy")
    assert trace(packed, "--record", 0, path=copy)["documents"] == before["documents"]


def test_the_first_releases_builds_and_audio_have_no_index_and_say_so(project):
    old = Path(__file__).parents[1] / "docs/format-1/out"
    for arguments in (("trace", old, "--record", 0), ("diff", old, old)):
        result = project.run(*arguments)
        assert (result.status, "0.1.0" in result.err, "pretrain-ops build" in result.err) == (2, True, True)
    examples.set_up(project, "tedlium").build()
    assert "only text has a document index" in project.run("trace", project.output, "--record", 0).err


def test_a_build_in_a_bucket(packed, gcs):
    local = packed.build()
    packed.configure(output=gcs.url("out"))
    remote = packed.build()
    assert remote["path"].startswith("gs://")
    for flags in (("--record", 7), ("--text", "w77")):
        shown = [packed.run("trace", each["path"], *flags).out.replace(each["path"], "") for each in (local, remote)]
        assert shown[0] == shown[1] != ""
    assert not any(json.loads(packed.run("diff", local["path"], remote["path"], "--json").out)["documents"].values())
