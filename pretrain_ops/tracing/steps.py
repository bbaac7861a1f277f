"""From a training's step to the build and the records that it read."""

from pretrain_ops.documents.purged import purged_path
from pretrain_ops.errors import InputError
from pretrain_ops.loading.split import Split
from pretrain_ops.storage import files
from pretrain_ops.store.history import publications
from pretrain_ops.store.output import Build, Output
from pretrain_ops.store.trainings import read_trainings
from pretrain_ops.tracing.build_index import BuildIndex
from pretrain_ops.training.readings import READINGS_NAME, Reading, reading_of


def step_records(model_dir: str, step: int) -> tuple[BuildIndex, list[int], list[str]]:
    """Return the build, the numbers of the step's train records in the order of reading, and any notes."""
    _refuse_spec_or_output(model_dir)
    reading = reading_of(model_dir, step)
    index = BuildIndex(_build_of(reading, model_dir))
    numbers = reading.records_at(step, Split.of(index.build, index.manifest, "train")).tolist()
    if index.manifest.build_id == reading.build_id:
        return index, numbers, []
    other = f"Build {reading.build_id} is gone. The ids, files and lines are those of {index.build.id}"
    return index, numbers, [f"{other}, which has the same records."]


def _refuse_spec_or_output(path: str) -> None:
    """Explain two easy mistakes: giving an output, as other traces take, or a spec, as most commands take."""
    wanted = "--step takes a model's folder, which `train` prints"
    if files.is_file(path):
        raise InputError(f"{path} is a file, but {wanted}.")
    if _has_readings(path):
        return
    for training in sorted(read_trainings(Output(path)).values(), key=lambda each: -each.started_at):
        if _has_readings(training.model_dir):
            raise InputError(f"{path} is an output, but {wanted}. Its newest model is {training.model_dir}")


def _has_readings(model_dir: str) -> bool:
    return files.exists(files.join(model_dir, READINGS_NAME))


def _build_of(reading: Reading, model_dir: str) -> Build:
    """Find the build that a model read. A model usually lies in its output, so this works after both are moved."""
    outputs = [Output(files.parent(files.parent(path))) for path in (model_dir, reading.build)]
    for build in (outputs[0].build(reading.build_id), Build(reading.build)):
        if build.is_published() and build.manifest().build_id == reading.build_id:
            return build
    for output in outputs:
        for build, publication in publications(output).items():
            if publication.records_id == reading.records_id:
                return build
    gone = f"{model_dir} was trained on {reading.build}, which is gone, and no other build has its records."
    if any(files.is_file(purged_path(output)) for output in outputs):
        raise InputError(
            f"{gone} Documents were purged from that output. A build that held one cannot be built again, "
            "so the steps of its models can no longer be traced."
        )
    raise InputError(
        f"{gone} Building the same spec and corpus gives it again. "
        "`pretrain-ops pin` keeps a build from `keep` and `gc`."
    )
