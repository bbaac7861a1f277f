"""A stage that is added to the list works in every front end. `tests/airflow/test_added_parts.py` has the DAG."""

import pytest

from pretrain_ops.errors import InputError
from pretrain_ops.pipeline.stage import BuildStage
from pretrain_ops.pipeline.stages import STAGES, stage_named
from pretrain_ops.spec import load_spec
from pretrain_ops.store.stored import Stored
from tests.pipeline import toy_stage
from tests.pipeline.tasks import DagRun
from tests.project import record_files


@pytest.fixture
def add_stage():
    before = STAGES[:]
    yield lambda stage, before: STAGES.insert(STAGES.index(stage_named(before)), stage)
    STAGES[:] = before


@pytest.fixture
def toy(project, add_stage):
    add_stage(toy_stage.STAGE, before="validate_records")
    project.configure(name="toy", airflow={"tasks": {"keep_first_file": {"retries": 0}}})
    return project


def notes(project):
    return set(project.output.glob("store/toy/*.txt"))


def test_build_runs_it_if_the_spec_needs_it_and_plan_does_not(toy):
    assert toy.on_spec("plan").status == 0
    assert len(record_files(toy.build("name=other"))) > 1
    assert not notes(toy)

    (kept,) = record_files(toy.build())
    assert [note.read_text() for note in notes(toy)] == [kept.name]
    assert toy.run("validate", toy.output).status == 0


def test_gc_removes_only_what_the_stage_gives_up(toy):
    toy.build_edited("recipe.seed=1")
    (old,) = notes(toy)
    toy.build()
    (new,) = notes(toy) - {old}
    theirs, half_written = old.with_name("mine.txt"), old.with_name(f".{'0' * 16}.partial")
    theirs.touch(), half_written.touch()

    assert toy.on_spec("gc").status == 0
    assert notes(toy) == {old, new, theirs}
    assert not half_written.exists()
    assert toy.on_spec("gc", "keep=1", "name=other").status == 0
    assert notes(toy) == {new, theirs}
    assert toy.run("validate", toy.output).status == 0


def test_a_stage_that_gives_the_documents_runs_before_the_tokenizer(project, add_stage):
    had_tokenizer = []

    class Curate(BuildStage):
        task_id, gives = "curate_corpus", "documents"

        def run(self, run):
            had_tokenizer.append((project.output / "store/tokenizers").exists())
            return Stored()

    add_stage(Curate(), before="prepare_tokenizer")
    assert project.on_spec("plan").status == 0
    assert had_tokenizer == [False]


def test_a_task_refuses_a_result_of_another_version(project, monkeypatch):
    dag_run = DagRun(load_spec(project.spec_path))
    dag_run.run("prepare_tokenizer")
    tokenizer = type(stage_named("prepare_tokenizer"))
    monkeypatch.setattr(tokenizer, "version", tokenizer.version + 1)
    with pytest.raises(InputError, match="prepare_tokenizer was run by another release"):
        dag_run.run("split_corpus")


def test_a_command_refuses_settings_for_an_unknown_task(project):
    result = project.on_spec("build", "airflow.tasks.split_corpse.retries=1")
    assert result.status == 2
    assert "airflow.tasks.split_corpse: unknown task; did you mean 'split_corpus'?" in result.err
