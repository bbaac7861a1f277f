import gzip
import json
import random
from pathlib import Path

import pytest

from pretrain_ops.documents.holdout import is_held_out
from tests.curation.row_builds import dropped_rows
from tests.documents.forms import FORMS, json_lines, plain, tar
from tests.project import contents, records_id
from tests.recipes.examples import set_up
from tests.samples import english_lines

DOCUMENTS = ["\n".join(english_lines()[at : at + 5]) for at in range(0, 1000, 5)]


def build_of(project, files, *overrides):
    project.write_corpus()
    for name, content in files.items():
        (project.folder / "corpus" / name).write_bytes(content)
    return project.on_spec("build", "corpus.paths=[corpus]", "corpus.shard_mb=0.03", *overrides)


def manifest_of(result):
    return json.loads(Path(result.json["path"], "manifest.json").read_text())


@pytest.mark.parametrize("kind", ["xlnet", "bert", "packed"])
def test_other_forms_give_the_same_records_in_the_same_shards(project, kind):
    halves = DOCUMENTS[:100], DOCUMENTS[100:]
    first = build_of(set_up(project, kind), {"a.txt": plain(halves[0]), "b.txt": plain(halves[1])})
    assert first.json["shards"]["total"] > 1

    members = {"2.csv": FORMS["a.csv"](halves[1]), "1.txt": FORMS["utf-16.txt"](halves[0])}
    others = [
        {"1.jsonl.gz": FORMS["a.jsonl.gz"](halves[0]), "2.parquet": FORMS["a.parquet"](halves[1])},
        {"in-another-order.tgz": gzip.compress(tar(members))},
    ]
    for number, files in enumerate(others):
        built = build_of(project, files, f"output=out{number}").json
        assert (records_id(built), contents(built)) == (records_id(first.json), contents(first.json))


def test_what_is_not_text_is_reported_by_every_build_and_refused_if_named(project):
    files = {"a.txt": plain(DOCUMENTS), "b.bin": random.Random(0).randbytes(999), "c.pdf": b"%PDF-1.4\n"}
    first = build_of(project, files)
    again = project.on_spec("build", "corpus.paths=[corpus]", "corpus.shard_mb=0.03")

    assert all("b.bin" in result.err and "c.pdf" in result.err for result in (first, again))
    assert set(manifest_of(first)["skipped"]) == {"binary data", "a PDF"}
    named = project.on_spec("build", "corpus.paths=[corpus/a.txt, corpus/c.pdf]")
    assert (named.status, "c.pdf is a PDF, not text" in named.err) == (2, True)


def test_plain_text_among_rows_is_warned_of(project):
    result = build_of(project, {"a.jsonl": json_lines(DOCUMENTS), "notes.md": b"# About\n"})

    assert "1 file of rows and 1 of plain text" in result.err


def test_the_readme_of_a_data_set_of_rows_is_left_out_unless_it_is_named(project):
    rows = {"a.jsonl": json_lines(DOCUMENTS)}
    alone = build_of(set_up(project, "packed"), rows)
    files = rows | {"README.md": b"# About\n", "LICENSE.txt": b"Use it.\n\nFreely.\n"}

    for number, corpus in enumerate([{"a.tar": tar(files)}, files]):
        result = build_of(project, corpus, "corpus.documents=auto", f"output=out{number}")
        assert contents(result.json) == contents(alone.json)
        assert manifest_of(result)["tally"]["inputs"] == len(DOCUMENTS)
        assert manifest_of(result)["skipped"]["a data set's README or licence"]["count"] == 2
    named = project.on_spec("build", "corpus.paths=[corpus/a.jsonl, corpus/README.md]", "output=named")
    assert manifest_of(named)["tally"]["inputs"] == len(DOCUMENTS) + 1


@pytest.mark.parametrize("others", [{}, {"a.py": b"pass\n"}])
def test_a_readme_among_plain_text_is_a_document(project, others):
    result = build_of(set_up(project, "packed"), {"README.md": b"# About\n", **others})

    assert manifest_of(result)["tally"]["inputs"] == 1 + len(others)


@pytest.mark.parametrize("kind", ["xlnet", "bert"])
def test_documents_in_are_those_kept_plus_those_dropped_up_to_the_limit(project, kind):
    clean = contents(build_of(set_up(project, kind), {"a.jsonl": json_lines(DOCUMENTS)}).json)
    files = {"a.jsonl": b"{\n" * 3 + json_lines(["", *DOCUMENTS])}
    assert build_of(project, files).status == 2

    result = build_of(project, files, "corpus.on_error=skip", "output=other")
    tally = manifest_of(result)["tally"]
    assert contents(result.json) == clean
    assert "204 documents: 200 kept, 3 dropped, 1 filtered out" in result.err
    assert tally["inputs"] == 204
    assert {reason: each["count"] for reason, each in tally["dropped"].items()} == {"invalid JSON": 3}
    assert tally["filtered"]["no text"]["count"] == 1

    strict = build_of(project, files, "corpus.on_error=skip", "validation.max_dropped_rate=0.01", "output=strict")
    assert (strict.status, "a.jsonl, line 1" in strict.err) == (1, True)
    assert not (project.folder / "strict/store/records").exists()


@pytest.mark.parametrize("kind", ["xlnet", "bert", "packed"])
def test_each_split_has_the_records_of_a_corpus_of_its_own_documents(project, kind):
    built = build_of(set_up(project, kind), {"a.txt": plain(DOCUMENTS)[:-2]}, "corpus.validation_fraction=0.2").json
    assert project.run("validate", built["path"]).status == 0
    leaked = {row["line"] // 6 for row in dropped_rows(built).values()}  # Each has five lines and a blank one.
    kept = [document for number, document in enumerate(DOCUMENTS) if number not in leaked]

    for split, side in (("train", False), ("validation", True)):
        documents = [document for document in kept if is_held_out(document.encode(), 0.2) == side]
        alone = contents(build_of(project, {"a.txt": plain(documents)}, f"output={split}").json)
        ours = {path.name: path.read_bytes() for path in map(Path, built["splits"][split]["files"])}
        assert ours == {name.replace("train", split): content for name, content in alone.items()}


def test_a_documents_side_depends_on_nothing_but_its_characters_and_the_fraction():
    documents = [f"Document {number}.\nIts énd.".encode() for number in range(5000)]
    sides = [is_held_out(document, 0.1) for document in documents]

    assert sum(sides) == 502  # A change here would move documents between the splits of every user.
    assert sides == [is_held_out(each.replace(b"\n", "\u3000\r\n\n".encode()) + b"\n\n", 0.1) for each in documents]
    assert all(is_held_out(document, 0.2) for document, side in zip(documents, sides, strict=True) if side)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["corpus.validation_fraction=0.00001"], "no document in the validation split. Raise it"),
        (["corpus.validation_fraction=0.02", "recipe.bsz_per_host=64"], "too little in the validation split"),
    ],
)
def test_a_split_that_is_too_small_is_named(project, overrides, message):
    result = build_of(project, {"a.txt": plain(DOCUMENTS)}, *overrides)

    assert (result.status, message in result.err) == (2, True)


def test_berts_own_trainer_is_not_given_the_held_out_records(project):
    built = build_of(set_up(project, "bert"), {"a.txt": plain(DOCUMENTS)}, "corpus.validation_fraction=0.2").json
    folder = f"{built['path']}/tfrecords"
    everything = project.run("validate", built["path"], "--", f"--input_file={folder}/*", "--do_train")

    assert everything.status == 1
    assert f"must not be trained on: use --input_file={folder}/train*.tfrecord" in everything.err
    assert project.run("validate", built["path"], "--", f"--input_file={folder}/validation*", "--do_eval").status == 0


def test_a_tokenizer_is_trained_on_the_text_of_rows(project):
    set_up(project, "bert")
    builds = [
        build_of(project, {name: FORMS[name](DOCUMENTS)}, "tokenizer.train.vocab_size=300", f"output={name}")
        for name in ("a.txt", "a.jsonl.gz")
    ]

    assert contents(builds[0].json) == contents(builds[1].json)


@pytest.mark.system
def test_beams_workers_read_drop_and_hold_out_as_local_ones_do(project):
    files = {
        "a.jsonl.gz": gzip.compress(b"{\n" + json_lines(DOCUMENTS[:100])),
        "b.tar": tar({"a.parquet": FORMS["a.parquet"](DOCUMENTS[100:]), "b.png": b"\x89PNG"}),
    }
    settings = ["corpus.on_error=skip", "corpus.validation_fraction=0.2", "corpus.sentences=split"]
    local = build_of(project, files, *settings)
    on_beam = build_of(project, files, *settings, "runner.kind=beam", "output=beam")

    assert contents(on_beam.json) == contents(local.json)
    assert [manifest_of(on_beam)[key] == manifest_of(local)[key] for key in ("tally", "skipped")] == [True, True]


@pytest.mark.system
def test_a_file_on_the_hub_is_a_corpus(project):
    project.configure(corpus={"paths": ["hf://google-bert/bert-base-uncased/voc*.txt"], "documents": "line"})
    result = project.on_spec("build", "validation.max_unknown_rate=1")

    assert result.status == 0, result.err
    assert manifest_of(result)["tally"]["inputs"] == 30_522
