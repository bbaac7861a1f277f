"""Writing a teacher's predictions for the rows of a corpus."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from pretrain_ops.containers import container_for
from pretrain_ops.containers.errors import NoSuchRecord, UnreadableRecord
from pretrain_ops.documents.notes import Notes
from pretrain_ops.documents.text import TextReader, empty_corpus_error
from pretrain_ops.errors import InputError
from pretrain_ops.loading.batch_plan import DEFAULT_BATCH_SIZE
from pretrain_ops.pipeline.split.reading_checks import judge_reading
from pretrain_ops.pipeline.split.source_files import list_source
from pretrain_ops.pipeline.train.launch_training import find_model_dir, newest_checkpoint
from pretrain_ops.pipeline.train.training_runs import TrainingRun
from pretrain_ops.progress import plural
from pretrain_ops.recipes.labelled.export_format import EXPORT_FORMAT
from pretrain_ops.recipes.labelled.recipe import LabelledRecipe
from pretrain_ops.spec import Spec
from pretrain_ops.spec.export import ExportSettings
from pretrain_ops.spec.training import BuiltinTraining
from pretrain_ops.storage import files
from pretrain_ops.store.keys import key_of, key_of_bytes
from pretrain_ops.store.latest import latest_build
from pretrain_ops.store.output import Build, Output
from pretrain_ops.store.stored import Stored
from pretrain_ops.training import builtin

if TYPE_CHECKING:
    from pretrain_ops.recipes.labelled.rows import LabelledRow

logger = logging.getLogger(__name__)

FILE_NAME = "predictions.tfrecord"


class ExportedPredictions(Stored):
    path: str
    rows: int
    model_dir: str
    step: int
    reused: bool


def export_predictions(spec: Spec, build: Build | None = None) -> ExportedPredictions:
    """Write the predictions of a build's model, by default the latest's. An up-to-date file is left as it is."""
    if not spec.is_teacher:
        raise InputError(
            "Only a built-in classifier has predictions to export: `recipe.kind: labelled` in the joint or pair "
            "layout, with a `training` block. For another model's weights, add --weights DIR."
        )
    assert isinstance(spec.training, BuiltinTraining)
    output, settings = Output(spec.output), spec.export or ExportSettings()
    build = build or latest_build(output)
    run = TrainingRun(spec, spec.training, build) if build else None
    if run and run.has_ended() is False:
        raise InputError("The teacher's training has not finished. Run `pretrain-ops train` to its end first.")
    model_dir = run.find_model() if run else find_model_dir(spec)
    checkpoint, description = newest_checkpoint(model_dir)
    recipe = LabelledRecipe.model_validate(description.recipe)
    other = spec.corpus.model_copy(update={"paths": settings.corpus, "sources": {}})
    sources = (spec.model_copy(update={"corpus": other}) if settings.corpus else spec).by_source().values()
    path = settings.path or files.join(spec.output, FILE_NAME)
    _refuse_other_file(path)
    rows = _read_rows(sources, recipe)

    inputs_key = key_of([checkpoint.model_dump(mode="json"), key_of_bytes(b"".join(row.line() for row in rows))])
    note = output.in_store("exports", key_of(path))
    reused = files.exists(note) and files.read_bytes(note) == _state(inputs_key, path)
    if not reused:
        builtin.load_tensorflow()
        from pretrain_ops.training.builtin.labelled.predictions import Teacher

        teacher = Teacher(model_dir, checkpoint.step, description)
        with files.open_atomic(path) as file:
            for content in teacher.records(rows, spec.training.batch_size or DEFAULT_BATCH_SIZE):
                file.write(content)
        files.write_bytes(note, _state(inputs_key, path))
        if teacher.truncated_texts:
            logger.warning("Truncated %s to the teacher's length.", plural(teacher.truncated_texts, "text"))
    return ExportedPredictions(path=path, rows=len(rows), model_dir=model_dir, step=checkpoint.step, reused=reused)


def _state(inputs_key: str, path: str) -> bytes:
    return key_of([inputs_key, files.fingerprint(path)]).encode()


def _read_rows(sources: Iterable[Spec], recipe: LabelledRecipe) -> "list[LabelledRow]":
    from pretrain_ops.recipes.labelled import names
    from pretrain_ops.recipes.labelled.row_index import RowIndex

    rows = []
    for spec in sources:
        listed, notes = list_source(spec), Notes()
        reader = replace(recipe.text_reader(TextReader(**spec.corpus.text_settings())), needs_labels=False)
        with spec.corpus.naming_source():
            own = list(reader.read([file.path for file in listed if not file.left_out], notes))
            judge_reading(spec, listed, notes, sum(file.bytes for file in listed))
            if not own:
                raise empty_corpus_error(len(listed))
        rows += own
    RowIndex(lambda: rows).check_ids()
    names.settle_names("label", names.label_places(rows), recipe.classes, source="the teacher")
    return [each.row for each in rows]


def _is_export(path: str) -> bool:
    try:
        with files.open_to_read(path) as file:
            return "prob" in next(container_for(EXPORT_FORMAT).read_at(file, [0], ()))
    except UnreadableRecord as error:
        return isinstance(error, NoSuchRecord)  # An empty file has nothing to lose.


def _refuse_other_file(path: str) -> None:
    """Refuse to overwrite a file that is not an export, since a mistyped path could name the corpus."""
    if not files.exists(path):
        return
    if not (files.is_file(path) and _is_export(path)):
        raise InputError(
            f"export.path: {path} already exists, and is not a file of predictions. Name another file, or delete it."
        )
