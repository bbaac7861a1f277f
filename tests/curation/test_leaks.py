"""The validation split holds no document that train has, wholly or nearly."""

import random
import re

import pytest

from pretrain_ops.documents.holdout import is_held_out
from pretrain_ops.pipeline.split.leaks import search
from pretrain_ops.pipeline.split.split_corpus import split_corpus
from pretrain_ops.spec import load_spec
from pretrain_ops.store.manifest import NO_TOKENIZER
from tests.curation.random_texts import VOCABULARY, edited, ngram_set, prose, similarity
from tests.curation.row_builds import dropped_rows, kept_ids, originals, use_documents_recipe, write_rows
from tests.project import BEAM_WITH_ONE_WORKER

FRACTION = 0.3


def related_texts(seed, count):
    """Short and long documents, most of which are made of earlier ones."""
    draw, texts = random.Random(seed), []
    while len(texts) < count:
        words = draw.choices(VOCABULARY, k=draw.choice([5, 9, 10, 11, 12, 13, 14, 22, 40, 120]))
        if len(texts) > 20 and (kind := draw.choice([0, 0, 0, 1, 1, 1, 2, 3, 4])):
            one, other = draw.choice(texts).split(), draw.choice(texts).split()
            half = draw.randrange(len(one))
            words = [[*one, words[0]], [*one[:half], words[0], *one[half + 1 :]], one[half:] + other, words + one][
                kind - 1
            ]
        texts.append(" ".join(words))
    return {f"{seed}-{row}": text for row, text in enumerate(texts)}


def leaked_by_definition(texts):
    held_out = {key: text.split() for key, text in texts.items() if is_held_out(text.encode(), FRACTION)}
    train = [text.split() for key, text in texts.items() if key not in held_out]
    in_train = set().union(*(ngram_set(words, 13) for words in train))

    def has_leaked(words):
        own, related = ngram_set(words, 13), (each for each in train if words[2] in each)
        return len(own & in_train) > len(own) / 2 or any(similarity(words, each) >= 0.8 for each in related)

    return {key for key, words in held_out.items() if has_leaked(words)}, held_out.keys()


@pytest.fixture
def held_out(project, monkeypatch):
    monkeypatch.setattr(search, "BYTES_IN_A_JOB", 20_000)
    use_documents_recipe(project, corpus={"paths": ["rows"], "shard_mb": 0.05, "validation_fraction": FRACTION})
    project.configure(validation={"max_shrink": 0.99})
    return project


def test_exactly_the_leaks_are_dropped_as_files_come_and_go(held_out):
    rows = list(related_texts(0, 600).items())
    parts = {f"rows/{number}.jsonl": dict(rows[number::3]) for number in range(3)}
    for names in (["rows/0.jsonl", "rows/1.jsonl"], list(parts), ["rows/1.jsonl", "rows/2.jsonl"]):
        for name, texts in parts.items():
            if name not in names:
                (held_out.folder / name).unlink(missing_ok=True)
            elif not (held_out.folder / name).exists():
                write_rows(held_out, name, texts)
        leaked, chosen = leaked_by_definition({key: text for name in names for key, text in parts[name].items()})

        build = held_out.build()

        assert originals(build).keys() == leaked
        assert set(kept_ids(build, "validation")) == chosen - leaked
        assert set(originals(build).values()) <= set(kept_ids(build))
    reasons = {(row["stage"], row["reason"]) for row in dropped_rows(build).values()}
    assert reasons == {("held_out", "ngrams_in_train"), ("held_out", "similar_to_train")}
    assert held_out.build("output=fresh")["build_id"] == build["build_id"]


def test_a_new_file_makes_it_read_no_old_text_even_after_gc(held_out):
    write_rows(held_out, "rows/0.jsonl", related_texts(0, 200))
    first = held_out.build()
    assert held_out.on_spec("gc").status == 0
    unchanged = held_out.on_spec("build")
    samples = {path: path.stat().st_mtime_ns for path in held_out.output.glob("store/leaks/*/*")}
    write_rows(held_out, "rows/1.jsonl", {f"new{row}": prose(f"new{row}") for row in range(10)})

    result = held_out.on_spec("build")

    assert "train block" not in unchanged.err
    assert f"Left {len(originals(first))} documents out of the validation split" in unchanged.err
    assert re.search(r"; read 0 of \d\d train block", result.err), result.err
    assert samples
    assert samples == {path: path.stat().st_mtime_ns for path in samples}


@pytest.mark.parametrize("curate", [[], ["dedup_exact"]])
def test_a_datasets_own_validation_file_is_compared_with_every_source(project, curate):
    use_documents_recipe(project, curate=curate, corpus={"sources": {"a": {"paths": ["a"]}, "b": {"paths": ["b"]}}})
    halves = {f"half{number}": prose(number, 40 + number) for number in range(2)}
    numbered = "Question {0}: if you have {0} pears and eat {0} pears, how many of the {0} pears are left over?".format
    write_rows(project, "a/train.jsonl", {"train": prose("train"), "sum": numbered(1), **halves})
    validation = {"joined": " ".join(halves.values()), "near": edited(prose("b"), 9), "other sum": numbered(2)}
    write_rows(project, "a/validation.jsonl", validation)
    write_rows(project, "a/test.jsonl", {"test": prose("train").title()})
    write_rows(project, "b/more.jsonl", {"b": prose("other")})
    assert originals(project.build()) == {"joined": "half1"}
    write_rows(project, "b/more.jsonl", {"b": prose("b")})

    build = project.build()

    assert originals(build) == {"joined": "half1", "near": "b"}
    assert (kept_ids(build, "validation"), kept_ids(build, "test")) == (["other sum"], ["test"])


def test_a_document_that_is_divided_between_blocks_is_dropped_whole(project):
    long = "\n".join(prose(line, 100) for line in range(20))
    write_rows(project, "rows/train.jsonl", {"original": long})
    write_rows(project, "rows/dev.jsonl", {"before": prose("a"), "copy": long.upper(), "after": prose("b")})
    project.configure(corpus={"paths": ["rows"], "shard_mb": 0.002}, recipe={"kind": "packed", "seq_len": 32})
    project.configure(validation={"max_unknown_rate": 1})

    build = project.build()

    assert originals(build) == {"copy": "original"}
    assert 0 < build["splits"]["validation"]["records"] < build["splits"]["train"]["records"] / 10


def test_it_is_an_error_if_nothing_is_left_to_hold_out(held_out):
    write_rows(held_out, "rows/0.jsonl", {str(row): edited(prose(0, 200), row) for row in range(20)})

    result = held_out.on_spec("build")

    assert (result.status, "Nothing is left to hold out" in result.err) == (2, True), result.err


def test_without_a_validation_split_nothing_is_sampled_and_gc_removes_old_samples(held_out):
    write_rows(held_out, "rows/0.jsonl", related_texts(0, 40))
    held_out.build()
    held_out.configure(corpus={"paths": ["rows"]})
    held_out.build()

    assert held_out.on_spec("gc").status == 0
    assert not [path for path in held_out.output.glob("store/leaks/**/*") if path.is_file()]
    held_out.build("output=fresh")
    assert not (held_out.folder / "fresh/store/leaks").exists()


@pytest.mark.long
def test_a_cluster_finds_the_same_leaks(held_out, monkeypatch):
    monkeypatch.setattr(search, "BYTES_FOR_A_CLUSTER", 0)
    write_rows(held_out, "rows/0.jsonl", related_texts(0, 200))
    local = split_corpus(load_spec(held_out.spec_path), NO_TOKENIZER)
    for path in [*held_out.output.glob("store/leaks/*.json"), *held_out.output.glob("store/scans/*/*.division")]:
        path.unlink()

    assert split_corpus(load_spec(held_out.spec_path, [BEAM_WITH_ONE_WORKER]), NO_TOKENIZER) == local
