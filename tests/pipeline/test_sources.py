"""A corpus of several sources, each of which is read, sharded and judged as a corpus of its own."""

import json
from pathlib import Path

import pytest
import yaml

from pretrain_ops.store.manifest import Manifest
from tests.project import SMALL_XLNET
from tests.samples import english_documents

WORDS = " ".join(english_documents()).split()
DOCUMENTS = [" ".join(WORDS[start : start + 100]) for start in range(0, 9000, 100)]
PROSE = {"paths": "prose.txt", "documents": "blank_line"}
ROWS = {"paths": "rows.jsonl", "text_field": "body"}


def write_rows(path, texts, field="body"):
    path.write_text("".join(json.dumps({field: text}) + "\n" for text in texts))


def configure(project, corpus=None, **sources):
    """The project's own method would sort the sources."""
    project.spec["corpus"] = {"sources": sources, "shard_mb": 0.01} if sources else {"shard_mb": 0.01, **corpus}
    project.spec_path.write_text(yaml.safe_dump(project.spec, sort_keys=False))


def manifest_of(build):
    return Manifest.load(f"{build['path']}/manifest.json")


def checksums(build, source):
    return [file.checksum for file in manifest_of(build).files if file.source == source]


@pytest.fixture
def mix(project):
    (project.folder / "prose.txt").write_text("\n\n".join(DOCUMENTS[:80]) + "\n")
    write_rows(project.folder / "rows.jsonl", DOCUMENTS[80:])
    project.configure(recipe={"kind": "packed", "seq_len": 64}, runner={"workers": 1})
    configure(project, rows=ROWS, prose=PROSE)
    return project


@pytest.mark.parametrize("recipe", [{"kind": "packed", "seq_len": 64}, SMALL_XLNET], ids=lambda each: each["kind"])
def test_a_source_has_the_records_and_counts_of_a_corpus_of_its_own(mix, recipe):
    sources = {"rows": ROWS, "prose": PROSE | {"sentences": "line"}}
    mix.spec["recipe"] = recipe
    configure(mix, **sources)
    both = mix.build()

    assert [(name, each["documents"]) for name, each in both["sources"].items()] == [("rows", 10), ("prose", 80)]
    assert both["sources"]["rows"]["files"] == 1 < both["sources"]["prose"]["files"]
    assert sum(each["tokens"] for each in both["sources"].values()) == manifest_of(both).counts["tokens"]
    for name, source in sources.items():
        configure(mix, source)
        alone = mix.build()
        assert alone["shards"]["built"] == 0
        assert checksums(alone, "default") == checksums(both, name)
        assert alone["sources"]["default"] == both["sources"][name]


def test_editing_adding_or_removing_a_source_builds_and_reads_nothing_of_another(mix):
    first = mix.build()
    write_rows(mix.folder / "rows.jsonl", DOCUMENTS[79:])
    edited = mix.build()
    assert (edited["shards"]["built"], checksums(edited, "prose")) == (1, checksums(first, "prose"))

    write_rows(mix.folder / "more.jsonl", DOCUMENTS[:3])
    configure(mix, more=ROWS | {"paths": "more.jsonl"}, rows=ROWS, prose=PROSE)
    added = mix.build()
    assert added["shards"]["built"] == 1
    assert "source more added" in added["reasons"][0]
    assert mix.on_spec("gc").status == 0
    assert len(list(mix.output.glob("store/scans/*/*.division"))) == 3
    assert "Reading" not in mix.on_spec("build").err

    configure(mix, rows=ROWS)
    assert mix.build()["shards"]["built"] == 0


def test_new_weights_give_a_new_build_and_no_new_shard(mix):
    configure(mix, rows=ROWS | {"weight": 1}, prose=PROSE | {"weight": 3})
    first, second = mix.build(), mix.build("corpus.sources.rows.weight=2")

    assert second["build_id"] != first["build_id"]
    assert (second["shards"]["built"], second["is_experiment"]) == (0, True)
    assert [source.weight for source in manifest_of(second).sources.values()] == [2, 3]


def test_the_log_the_report_the_plan_and_inspect_go_by_source(mix):
    planned, result = mix.on_spec("plan").json, mix.on_spec("build")
    rows = result.json["sources"]["rows"]

    assert planned["estimate"]["records"] == result.json["splits"]["train"]["records"]
    assert f"Source rows: 10 documents, {rows['tokens']:,} tokens" in result.err
    assert f"{rows['tokens']:,}" in Path(result.json["path"], "report.html").read_text().partition("<h2>Sources")[2]
    assert "train-00001-of-" in mix.run("inspect", mix.output, "--file=prose").out


@pytest.mark.parametrize(
    ("texts", "limit"),
    [
        (["これは日本語の文章です" * 5], "max_unknown_rate"),
        ([*DOCUMENTS[80:], 7], "max_dropped_rate"),
        (DOCUMENTS[85:], "max_shrink"),
    ],
)
def test_a_limit_holds_for_a_small_source_beside_a_large_one(mix, texts, limit):
    configure(mix, rows=ROWS | {"on_error": "skip"}, prose=PROSE)
    mix.build()
    write_rows(mix.folder / "rows.jsonl", texts)
    result = mix.on_spec("build")

    assert result.status == 1
    assert any("- Source rows: " in line and f"validation.{limit}" in line for line in result.err.splitlines())
    assert "- Source prose" not in result.err


@pytest.mark.parametrize(
    ("override", "advice"),
    [("text_field=text", "corpus.sources.rows.text_field"), ("paths=gone", "corpus.sources.rows.paths")],
)
def test_an_error_names_the_source_and_its_own_key(mix, override, advice):
    result = mix.on_spec("build", f"corpus.sources.rows.{override}")

    assert result.status == 2
    assert "Source rows: " in result.err
    assert advice in result.err


def test_a_small_source_need_not_have_a_held_out_document(mix):
    write_rows(mix.folder / "rows.jsonl", ["Only this."])
    built = mix.build("corpus.validation_fraction=0.1")

    assert {file.source for file in manifest_of(built).files if file.split == "validation"} == {"prose"}
    assert built["sources"]["prose"]["documents"] < 80
    warnings = [
        line for line in mix.on_spec("build", "corpus.validation_fraction=0.1").err.splitlines() if "scores" in line
    ]
    assert len(warnings) == 1
    assert warnings[0].startswith(
        "warning: Source rows: corpus.sources.rows.validation_fraction is 0.1, which leaves no"
    )
    for key in ("corpus.validation_fraction", "corpus.sources.rows.validation_fraction"):
        refused = mix.on_spec("build", f"{key}=0.00001")
        assert refused.status == 2
        assert f"{key} is 1e-05, which leaves no document in the validation split" in refused.err


def test_the_log_says_that_its_characters_are_those_that_curation_left(mix):
    write_rows(mix.folder / "rows.jsonl", DOCUMENTS[79:])

    assert " characters: " in mix.on_spec("build").err
    assert " characters after curation: " in mix.on_spec("build", "curate=[dedup_exact]").err


def test_a_file_that_two_sources_read_alike_is_warned_of(mix):
    configure(mix, one=ROWS, other=ROWS)
    result = mix.on_spec("build")

    assert "Source other shares 1 file with an earlier source" in result.err
    assert result.json["sources"]["one"] == result.json["sources"]["other"]


def test_a_tokenizer_is_trained_on_every_source(mix):
    write_rows(mix.folder / "rows.jsonl", ["αβγ δεζ ηθι"] * 3)
    built = mix.build("recipe={kind: bert, dupe_factor: 1}", "tokenizer.train={vocab_size: 300, sample_mb: 0.01}")

    assert [source.unknown_rate < 0.01 for source in manifest_of(built).sources.values()] == [True, True]


def test_labelled_sources_have_their_own_columns_and_one_label_map(mix):
    (mix.folder / "a.csv").write_text("text,label\ngood film,pos\nbad film,neg\n")
    (mix.folder / "b.csv").write_text("review,mood\nfine book,pos\nsome book,mixed\nsad book,neg\n")
    entries = "[PAD] [UNK] [CLS] [SEP] [MASK] good bad film fine some sad book"
    (mix.folder / "vocab.txt").write_text(entries.replace(" ", "\n"))
    mix.spec |= {"recipe": {"kind": "labelled"}, "tokenizer": {"path": "vocab.txt"}}
    configure(mix, a={"paths": "a.csv"}, b={"paths": "b.csv", "columns": {"text": "review", "label": "mood"}})
    first = mix.build()

    assert manifest_of(first).spec["recipe"]["labels"] == ["mixed", "neg", "pos"]
    assert [each["documents"] for each in first["sources"].values()] == [2, 3]
    (mix.folder / "a.csv").write_text("text,label\ngood film,pos\nbad film,neg\nsad film,neg\n")
    assert mix.build()["shards"] == {"total": 2, "built": 1, "reused": 1}


def test_train_says_which_source_has_changed(mix):
    mix.spec["training"] = {"kind": "command", "command": ["true"]}
    configure(mix, rows=ROWS, prose=PROSE)
    mix.build()
    (mix.folder / "rows.jsonl").touch()
    assert "changed" not in mix.on_spec("train").err

    write_rows(mix.folder / "rows.jsonl", DOCUMENTS[79:])
    configure(mix, rows=ROWS, prose=PROSE | {"documents": "line"}, more=ROWS)
    said = mix.on_spec("train").err
    assert "corpus.sources.prose.documents blank_line, not line" in said
    assert "rows.jsonl changed; source more added" in said
