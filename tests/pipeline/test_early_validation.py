"""`build` validates each file as soon as it is written. Airflow's tasks leave that to `validate_records`."""

import pytest

from pretrain_ops.errors import ValidationError
from pretrain_ops.pipeline.generate.generate_tfrecords import generate_tfrecords
from pretrain_ops.pipeline.split.split_corpus import split_corpus
from pretrain_ops.pipeline.tokenizer.prepare_tokenizer import prepare_tokenizer
from pretrain_ops.pipeline.validate.validate_records import validate_records
from pretrain_ops.spec import load_spec
from pretrain_ops.store.output import Build, Output
from pretrain_ops.store.shards import ShardStore
from tests.project import flip_a_byte


def generate(project, *overrides, validates):
    spec = load_spec(project.spec_path, overrides)
    corpus = split_corpus(spec, prepare_tokenizer(spec))
    return spec, generate_tfrecords(spec, corpus, validates=validates)


def test_both_ways_give_the_same_counts(project):
    counts = []
    for validates in (True, False):
        spec, generated = generate(project, f"output=out-{validates}", validates=validates)
        store, keys = Output(spec.output).shards, {file.key for file in generated.files}
        assert set(store.find_validated(keys, store.fingerprints(keys))) == (keys if validates else set())
        counts.append(Build(validate_records(spec, generated).path).manifest().counts)
    assert counts[0] == counts[1]


def test_a_file_that_is_damaged_as_it_is_written_is_named(project, monkeypatch):
    def put_and_damage(store, key, *content, put=ShardStore.put):
        sidecar = put(store, key, *content)
        flip_a_byte(project.folder / store.path(key))
        return sidecar

    monkeypatch.setattr(ShardStore, "put", put_and_damage)
    result = project.on_spec("build")

    assert (result.status, (project.output / "LATEST").exists()) == (1, False)
    assert all(".tfrecords: record " in problem for problem in result.json["problems"])


def test_a_file_that_is_damaged_after_its_validation_is_named(project):
    spec, generated = generate(project, validates=True)
    flip_a_byte(victim := project.folder / Output(spec.output).shards.path(generated.files[0].key))

    with pytest.raises(ValidationError, match=victim.name):
        validate_records(spec, generated)
