"""`LATEST` follows the corpus's age, and not the order in which runs end."""

import threading
import time

import pytest

from pretrain_ops.airflow.task.run import run_task
from pretrain_ops.pipeline.generate.generate_tfrecords import generate_tfrecords
from pretrain_ops.pipeline.split.split_corpus import split_corpus
from pretrain_ops.pipeline.tokenizer.prepare_tokenizer import prepare_tokenizer
from pretrain_ops.pipeline.validate import validate_records as validation
from pretrain_ops.pipeline.validate.validate_records import validate_records
from pretrain_ops.spec import load_spec
from pretrain_ops.store.output import Output
from pretrain_ops.store.output_locks import publishing
from tests.pipeline.tasks import DagRun
from tests.retention.test_gc import builds
from tests.samples import english_documents


@pytest.fixture(autouse=True)
def one_shard(project):
    project.write_corpus("\n\n".join(english_documents()[:4]))


def build_a_later_corpus(project, number=5):
    (project.folder / f"corpus/{number}.txt").write_text(english_documents()[number])
    return project.build()["build_id"]


def slow_command(project, monkeypatch):
    """Return its build and the one that overtakes it."""
    validate, later = validate_records, []

    def after_another_build(*arguments, **named):
        monkeypatch.setattr(validation, "validate_records", validate)
        later.append(build_a_later_corpus(project))
        return validate(*arguments, **named)

    monkeypatch.setattr(validation, "validate_records", after_another_build)
    return project.build()["build_id"], later[0]


def slow_dag_run(project, monkeypatch, by_xcom=True):
    spec = load_spec(project.spec_path)
    dag_run = DagRun(spec)
    dag_run.run("prepare_tokenizer", "split_corpus", "generate_tfrecords")
    upstream = dag_run.references if by_xcom else "last"
    project.configure(keep=None)  # Outside a real task, nothing tells `keep` that this run will come back.
    with monkeypatch.context() as patch:
        patch.setattr("pretrain_ops.cli.building.tidy_up", lambda *_, **__: None)
        later = build_a_later_corpus(project)
    project.configure(keep=spec.keep)
    return run_task("validate_records", spec, upstream)["build_id"], later


def slow_single_tasks(project, monkeypatch):
    return slow_dag_run(project, monkeypatch, by_xcom=False)


@pytest.mark.parametrize("run_slowly", [slow_command, slow_dag_run, slow_single_tasks])
def test_a_slow_build_of_an_older_corpus_neither_replaces_nor_evicts_the_newer(project, monkeypatch, run_slowly):
    project.configure(keep=1)

    older, newer = run_slowly(project, monkeypatch)

    assert project.latest_id == newer != older
    assert builds(project) == {older, newer}
    assert project.on_spec("gc").json["removed_builds"] == [older]


def test_keep_removes_the_older_corpus_first_though_it_was_published_later(project, monkeypatch):
    project.configure(keep=2)
    _, newer = slow_command(project, monkeypatch)
    newest = build_a_later_corpus(project, 6)
    assert builds(project) == {newer, newest}


def test_a_wrong_clock_does_not_hold_latest_for_ever(project, monkeypatch):
    with monkeypatch.context() as next_year:
        next_year.setattr(time, "time", lambda now=time.time: now() + 365 * 24 * 3600)
        project.build()
    assert build_a_later_corpus(project) == project.latest_id


def test_runs_publish_one_at_a_time(project):
    spec = load_spec(project.spec_path)
    generated = generate_tfrecords(spec, split_corpus(spec, prepare_tokenizer(spec)), validates=True)
    run = threading.Thread(target=validate_records, args=(spec, generated))
    with publishing(Output(spec.output)):
        run.start()
        while run.is_alive() and not list(project.output.glob("builds/*/summary.json")):
            time.sleep(0.01)
        run.join(0.3)
        assert not (project.output / "LATEST").exists()
    run.join()
    assert builds(project) == {project.latest_id}
