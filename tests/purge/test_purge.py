"""Taking a document down: the next build, the refusals, and what `purge` leaves."""

import json
import random
import shutil
import sys
from pathlib import Path

import pyarrow.parquet
import pytest

from pretrain_ops.airflow.task.run import run_task
from pretrain_ops.commands.purge import removal
from pretrain_ops.loading.arrays import read_records
from pretrain_ops.pipeline.curate.measures import MeasuredBlock
from pretrain_ops.spec import load_spec
from pretrain_ops.storage import files
from pretrain_ops.store.output import Build
from pretrain_ops.training.readings import Reading, note_reading
from tests.documents.web_server import WebServer
from tests.pipeline.tasks import DagRun

PHRASE = "the queen keeps her secret key under the third stone"
WORDS = ["river", "house", "people", "water", "small", "green", "night", "table", "north", "music", "paper", "light"]
TRAINER = {
    "kind": "command",
    "command": [sys.executable, "-S", "-c", "pass", "{model_dir}"],
    "on_new_build": "continue",
}
BLOCKLIST = {"blocklist": {"path": "takedowns.txt"}}


def text_of(seed):
    return " ".join(random.Random(seed).choices(WORDS, k=120))


SECRET = {"id": "secret", "url": "https://a.leak.test/1", "text": f"{PHRASE} {text_of('secret')}", "title": PHRASE}
OTHERS = [{"id": f"d{number}", "text": text_of(number)} for number in range(24)]


def as_jsonl(rows):
    return "".join(json.dumps({"title": ""} | row) + "\n" for row in rows)


class Takedown:
    def __init__(self, project):
        self.project, self.tokenizer = project, project.spec.pop("tokenizer")
        self.write(*OTHERS[:12], SECRET, *OTHERS[12:])
        self.block()
        corpus = {"paths": ["corpus/*.jsonl"], "shard_mb": 0.005, "metadata": ["title"]}
        blocks = {"recipe": {"kind": "documents"}, "runner": {"workers": 1}, "training": TRAINER}
        project.configure(corpus=corpus, curate=["dedup_exact", BLOCKLIST], **blocks)

    def write(self, *rows):
        self.project.write_corpus(as_jsonl(rows), suffix="jsonl")

    def block(self, *lines):
        (self.project.folder / "takedowns.txt").write_text("".join(f"{line}\n" for line in lines))

    def run(self, name, *words):
        return self.project.run(name, self.project.spec_path, *words, "--json")

    def purge(self, *words):
        result = self.run("purge", *words)
        assert result.status == 0, result.err
        return result.json

    def stored(self):
        root = load_spec(self.project.spec_path).output
        return {name: files.read_bytes(files.join(root, name)) for name, _ in files.walk(root)}

    def holders(self):
        """Return the files that have the phrase, as text or in a Parquet file."""

        def readable(name, content):
            is_table = name.endswith(".parquet")
            return (
                str(pyarrow.parquet.read_table(pyarrow.py_buffer(content)).to_pylist()).encode()
                if is_table
                else content
            )

        return [name for name, content in self.stored().items() if PHRASE.encode() in readable(name, content)]


@pytest.fixture
def case(project):
    return Takedown(project)


@pytest.mark.parametrize("in_a_bucket", [False, pytest.param(True, marks=pytest.mark.long)])
def test_a_purge_leaves_no_phrase_and_the_same_build_and_later_readings_store_none(case, gcs, in_a_bucket):
    project = case.project
    project.configure(output=gcs.url("out") if in_a_bucket else "out")
    copies = [SECRET | {"id": "exact", "url": ""}, {"id": "near", "text": SECRET["text"] + " river"}]
    project.configure(curate=["dedup_exact", "dedup_minhash", BLOCKLIST])
    case.write(*OTHERS[:12], SECRET, *OTHERS[12:], *copies)
    first, trial = project.build(), project.build("record_format=parquet", "shuffle.seed=1")
    model = case.run("train").json["model_dir"]
    case.run("pin", first["build_id"])
    case.block("leak.test", "misspelt")
    for words in (["train"], ["rollback", first["build_id"]], ["promote"]):
        assert "holds the document 'secret'" in case.run(*words).err
    assert "Run `pretrain-ops build` first" in case.run("purge").err

    clean = project.build()
    assert (clean["shards"]["built"], clean["splits"]["train"]["records"]) == (1, 24)
    assert clean["shards"]["total"] > 2
    continued, before = case.run("train").json["model_dir"], case.stored()
    planned = case.purge("--dry-run")
    assert (case.stored(), len(case.holders()) > 4) == (before, True)

    assert case.purge() == planned
    assert set(planned["removed_builds"]) == {first["build_id"], trial["build_id"]}
    assert [planned[key] for key in ("models", "documents", "unmatched")] == [
        [model, continued],
        ["secret"],
        ["misspelt"],
    ]
    assert planned["copies"] == ["exact", "near"]
    assert "  |" not in project.run("trace", project.output, "--document", "near").out
    assert case.holders() == []
    assert project.run("validate", clean["path"]).status == 0
    again = project.build()
    assert (again["build_id"], again["shards"]["built"], case.holders()) == (clean["build_id"], 0, [])

    # Neither an edit around it, nor a new copy, nor an emptied list brings it back.
    case.block()
    case.write(copies[1], *OTHERS, SECRET | {"text": f"Edited, {PHRASE}"}, SECRET | {"id": "new", "url": ""})
    assert project.build()["splits"]["train"]["records"] == 24
    assert case.holders() == []
    assert "needs the blocklist step" in project.on_spec("build", "curate=[]").err


def test_build_and_plan_warn_of_lines_that_match_no_document(case, monkeypatch):
    case.write(*OTHERS, SECRET, OTHERS[0] | {"id": "copy"})
    case.block("leak.test", "copy")
    case.project.build()
    assert "match no document" not in case.run("build").err
    case.block("leak.test", "copy", "misspelt", "other.test")
    said = ["2 of the 4 lines in", "dropped for them: 'misspelt', 'other.test'. ", "--text"]
    with monkeypatch.context() as patch:
        patch.delattr(MeasuredBlock, "batch")  # Neither the text nor, from then on, the measures are read.
        patch.setattr("pretrain_ops.pipeline.curate.curate_corpus.read_examples", lambda *_: [])
        errors = [case.run("build").err]
        assert case.run("gc").status == 0
        patch.delattr(MeasuredBlock, "measures")
        errors += [case.run("build").err, case.run("plan").err]
    case.purge("--keep-copies")
    errors.append(case.run("build").err)
    case.write(*OTHERS)
    errors.append(case.run("build").err)
    assert [[error.count(part) for part in said] for error in errors] == [[1, 1, 1]] * 5


def test_trace_does_not_advise_building_a_purged_build_again(case):
    build, model = Build(case.project.build()["path"]), str(case.project.folder / "model")
    ids = {"build": build.path, "build_id": build.id, "records_id": build.manifest().records_id}
    note_reading(model, Reading(**ids, seed=0, first_step=1, last_step=1, first_position=0, rows_in_step=1))
    Path(model, "metrics.jsonl").write_text('{"step": 1, "loss": 2.0}\n')
    case.block("secret")
    case.project.build()
    case.purge()
    assert "cannot be built again" in case.project.run("trace", model, "--step", 1).err


@pytest.mark.parametrize("line", ["secret", "leak.test"])
def test_trace_never_shows_a_listed_document_that_an_earlier_step_dropped(case, line):
    project = case.project
    project.configure(curate=[{"gopher_quality": {"max_doc_words": 125, "min_stop_words": 0}}, BLOCKLIST])
    assert PHRASE in project.run("trace", project.build()["path"], "--document", "secret").out
    case.block(line)
    build = project.build()["path"]
    case.block(line, "d0")
    project.build()
    assert case.run("gc").status == 0

    shown = project.run("trace", build, "--document", "secret").out
    assert ("gopher_long_doc" in shown, PHRASE in shown) == (True, False)
    found = project.run("trace", build, "--text", PHRASE, "--json").json
    assert (found["documents"], found["complete"]) == ([], True)
    shutil.rmtree(project.output / "store/curated")
    assert PHRASE not in project.run("trace", build, "--document", "secret").out
    assert project.run("trace", build, "--text", PHRASE, "--json").json["complete"] is False


def test_purge_names_the_list_of_a_single_source_on_which_it_does_not_act(case):
    project = case.project
    case.write(*OTHERS)
    (project.folder / "more.jsonl").write_text(as_jsonl([SECRET, {"id": "more", "text": text_of("more")}]))
    (project.folder / "own.txt").write_text("secret\n")
    more = {"paths": ["more.jsonl"], "curate": [{"blocklist": {"path": "own.txt"}}]}
    project.configure(corpus={"sources": {"a": {"paths": ["corpus/*.jsonl"]}, "b": more}}, curate=[])
    assert "own.txt to the spec's own `curate`" in case.run("purge").err
    project.configure(curate=[BLOCKLIST])
    case.block("d0")
    project.build()
    assert "own.txt stay in the store" in project.run("purge", project.spec_path).out


def test_token_ids_of_an_uncurated_build_and_a_build_without_an_index_go(case):
    project = case.project
    shutil.copytree(Path(__file__).parents[1] / "docs/format-1/out", project.output)
    (old,) = (path.name for path in project.output.glob("builds/*"))
    project.configure(tokenizer=case.tokenizer, recipe={"kind": "tokens"}, record_format="megatron", curate=[])
    project.configure(validation={"max_shrink": 1})
    uncurated = project.build()
    tokens = next(row for row in read_records(uncurated["path"], batch_size=1, shuffle=False, start_batch=12))
    ids = tokens["input_ids"][0][2:9].astype("<u2").tobytes()
    assert any(ids in content for content in case.stored().values())

    case.block("https://a.leak.test/1")
    project.configure(curate=[BLOCKLIST])
    project.build()
    assert "may hold a blocklisted document" in case.run("rollback", old).err
    assert case.purge()["removed_builds"] == [uncurated["build_id"], old]
    assert not any(ids in content for content in case.stored().values())
    assert (case.holders(), len(list(project.output.glob("builds/*")))) == ([], 1)


def test_a_copy_that_the_build_keeps_stops_the_purge_and_is_named(case):
    case.project.configure(curate=[BLOCKLIST, "dedup_exact"])
    case.write(*OTHERS, SECRET, SECRET | {"id": "twin"})
    case.project.build()
    case.block("secret")
    with_twin = case.project.build()["build_id"]
    assert "copy or near copy under another id: 'twin'" in case.run("purge").err
    assert case.purge("--keep-copies")["latest"] == with_twin
    assert case.project.build()["build_id"] == with_twin
    case.block("secret", "twin")
    case.project.build()
    assert (case.purge()["removed_builds"], case.holders()) == ([with_twin], [])


def test_downloads_tasks_results_and_excerpts_go_even_if_a_purge_is_killed_at_each_step(case, monkeypatch):
    project = case.project
    with WebServer(as_jsonl([SECRET]).encode()) as server:
        case.write(*OTHERS)
        corpus = project.spec["corpus"] | {"paths": ["corpus/*.jsonl", server.url.removesuffix(".gz")]}
        project.configure(
            corpus=corpus,
            curate=[{"gopher_quality": {"min_doc_words": 1, "max_doc_words": 125, "min_stop_words": 0}}, BLOCKLIST],
        )
        quoting = project.build()["build_id"]
        DagRun(load_spec(project.spec_path)).run("build_sdist", "curate_corpus")
        assert {name.split("/")[1] for name in case.holders()} >= {quoting, "downloads", "results", "curated"}
        case.block("secret")
        clean = project.build()["build_id"]

        for step in ("_downloads", "keep_only", "_blank_blocks", "sealed"):
            with monkeypatch.context() as patch:
                patch.setattr(removal, step, lambda *_: sys.exit(137))
                assert case.run("purge").status == 137
        case.purge()
        assert case.holders() == []
        assert (project.build()["build_id"], case.holders()) == (clean, [])


def test_a_model_of_an_evicted_build_is_listed_and_a_hold_moves_to_a_clean_build(case):
    project = case.project
    project.configure(keep=1)
    project.build()
    model = case.run("train").json["model_dir"]
    case.write(*OTHERS, SECRET | {"id": "d0"})  # Its id is also another document's, which stays.
    held = project.build()["build_id"]
    case.run("rollback", held)
    case.block(SECRET["url"])
    clean = project.build()["build_id"]
    reader = read_records(project.output / "builds" / held, batch_size=1)
    next(reader)
    assert "is being trained on or read" in case.run("purge").err
    reader.close()

    purged = case.purge()
    assert [purged[key] for key in ("removed_builds", "models", "uncertain_models")] == [[held], [model], [model]]
    assert project.latest_id == clean
    assert f"held at {clean}" in run_task("launch_training", load_spec(project.spec_path), {})["skipped"]


def test_a_paragraph_that_goes_by_its_hash_stays_purged_when_its_file_is_saved_again(case):
    project, paragraphs = case.project, [text_of(1), f"{PHRASE}.\nIt has two lines."]
    project.configure(corpus={"paths": ["corpus/*.txt"], "documents": "blank_line"}, curate=[BLOCKLIST])
    project.write_corpus("\n\n".join(paragraphs))
    project.build()
    case.block(project.run("trace", project.output, "--text", PHRASE, "--json").json["documents"][0]["id"])
    project.build()
    case.purge()
    project.write_corpus("\n\n\n".join([text_of(2), *paragraphs, "The end.\n"]).replace("\n", "\r\n").encode("utf-16"))
    assert (project.build()["splits"]["train"]["records"], case.holders()) == (3, [])
