"""A local worker validates each file as soon as it has written it, in a command and in a DAG."""

import os

import pytest

from pretrain_ops.errors import ValidationError
from pretrain_ops.pipeline.generate.generate_tfrecords import generate_tfrecords
from pretrain_ops.pipeline.record_checks import FileCheck
from pretrain_ops.pipeline.split.split_corpus import split_corpus
from pretrain_ops.pipeline.tokenizer.prepare_tokenizer import prepare_tokenizer
from pretrain_ops.pipeline.validate.validate_records import validate_records
from pretrain_ops.spec import load_spec
from pretrain_ops.store.output import Build, Output
from pretrain_ops.store.shards import ShardStore
from tests.pipeline.tasks import DagRun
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


def test_a_later_task_reads_only_the_files_that_changed_even_if_their_time_was_restored(project, monkeypatch):
    dag = DagRun(load_spec(project.spec_path))
    dag.run("prepare_tokenizer", "split_corpus", "generate_tfrecords")
    victim, *others = project.output.glob("store/records/*/*.tfrecords")
    before = victim.stat()
    flip_a_byte(victim)
    os.utime(victim, ns=(before.st_atime_ns, before.st_mtime_ns))
    monkeypatch.setattr(
        FileCheck, "__call__", lambda check: check.verdict(False) if check.path == str(victim) else 1 / 0
    )

    with pytest.raises(ValidationError, match=victim.name):
        dag.run("validate_records")
    assert others
    assert dag.run("generate_tfrecords", "validate_records")["shards"]["built"] == 1
