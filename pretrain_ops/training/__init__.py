"""The trainers, and what they share. Only `builtin` imports TensorFlow, and only `huggingface` PyTorch."""

from importlib import metadata

from pretrain_ops.distribution import install_advice
from pretrain_ops.errors import InputError
from pretrain_ops.loading.batch_plan import DEFAULT_BATCH_SIZE
from pretrain_ops.recipes.protocols import record_order_of
from pretrain_ops.settings import HUB_PREFIX
from pretrain_ops.spec import Spec
from pretrain_ops.spec.google import is_in_bucket
from pretrain_ops.spec.training import BuiltinTraining, CommandTraining, TrainerSettings
from pretrain_ops.spec.transformers import TransformersTraining, vertex_job_of
from pretrain_ops.training import builtin, huggingface
from pretrain_ops.training.batch_division import check_batch_divides
from pretrain_ops.training.command_checks import check_command, check_experiment, check_weights
from pretrain_ops.training.job import TrainingData
from pretrain_ops.training.run_plan import RunPlan


def check_training(spec: Spec, is_experiment: bool = False) -> None:
    """Check the training settings before hours are spent on building the data."""
    if isinstance(spec.training, BuiltinTraining):
        builtin.check(spec.training, spec.recipe.model_dump())
    elif isinstance(spec.training, TransformersTraining):
        huggingface.check(spec.recipe.model_dump())
    elif isinstance(spec.training, CommandTraining):
        check_command(spec.training, spec.recipe, spec.record_format)
        check_weights(spec.training, spec.corpus.weights, spec.record_format, is_shuffled=spec.shuffle is not None)
        if is_experiment:
            check_experiment(spec.training, spec.recipe)
    check_vertex(spec)


def plan_run(settings: TrainerSettings, data: TrainingData, model_dir: str) -> RunPlan:
    """Check the model against the data and against what is in `model_dir`. This takes no device."""
    if isinstance(settings, TransformersTraining):
        return huggingface.plan(settings, data, model_dir)
    assert isinstance(settings, BuiltinTraining)
    return builtin.plan(settings, data, model_dir)


def check_vertex(spec: Spec) -> None:
    """Check the settings of a training on Vertex AI, which would otherwise fail after its machine is rented."""
    if not isinstance(settings := spec.training, TrainerSettings) or not (job := vertex_job_of(settings)):
        return
    if not any(metadata.distributions(name="google-cloud-aiplatform")):
        raise InputError(f"Training on Vertex AI needs its client. {install_advice('google')}.")
    places = {"output": spec.output, "training.model_dir": settings.model_dir}
    if settings.model_place and not settings.model_place.startswith(HUB_PREFIX):
        places["training.model"] = settings.model_place
    for key, place in places.items():
        if place and not is_in_bucket(place):
            raise InputError(f"{key}: a Vertex AI job cannot reach {place}. Name a gs:// URL.")
    if job.accelerator_count:
        fixed = record_order_of(spec.recipe).get("batch_size")
        batch_size = fixed or settings.batch_size or DEFAULT_BATCH_SIZE
        check_batch_divides(batch_size, bool(fixed), job.accelerator_count, "GPU", "accelerator_count: {count}")
    job.check_job()
