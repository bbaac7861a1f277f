"""`train` and `export`."""

import dataclasses
from argparse import Namespace

from pretrain_ops.cli.outcome import Outcome
from pretrain_ops.cli.spec_arguments import is_overridden, sets_experiment, spec_of
from pretrain_ops.commands.export import export_weights
from pretrain_ops.errors import InputError
from pretrain_ops.pipeline.experiments import experiment_build
from pretrain_ops.pipeline.predictions.export_predictions import export_predictions
from pretrain_ops.pipeline.train.launch_training import find_experiment, launch_training
from pretrain_ops.spec import Spec
from pretrain_ops.store.build_list import build_with_id
from pretrain_ops.store.history import build_of_date, last_publication
from pretrain_ops.store.latest import latest_build
from pretrain_ops.store.output import Build, Output
from pretrain_ops.store.status import showing_status
from pretrain_ops.training import check_vertex


def train(arguments: Namespace) -> Outcome:
    spec = spec_of(arguments)
    check_vertex(spec)
    output, is_experiment = Output(spec.output), sets_experiment(arguments, spec)
    if chosen := _chosen_build(arguments, spec, is_experiment):
        is_experiment |= chosen != latest_build(output) and last_publication(output, chosen).is_experiment
    with showing_status(output, "training"):
        result = launch_training(
            spec,
            chosen or (find_experiment(spec) if is_experiment else None),
            is_experiment=is_experiment,
            has_own_model_dir=is_overridden(arguments, "training.model_dir"),
        )
    summary = "The trainer has finished."
    if result.steps is not None:
        summary = (
            f"Trained for {result.steps:,} steps; the loss went from {result.first_loss:.3f} to {result.last_loss:.3f}."
        )
    if result.validation:
        scores = ", ".join(f"{name} {value:.3f}" for name, value in result.validation.items())
        summary += f" On held-out records: {scores}."
    return Outcome(f"{summary} The model is in {result.model_dir}", dataclasses.asdict(result))


def export(arguments: Namespace) -> Outcome:
    if arguments.weights == "":
        raise InputError("--weights is empty. Name the folder to write.")
    spec = spec_of(arguments)
    is_experiment = sets_experiment(arguments, spec)
    chosen = _chosen_build(arguments, spec, is_experiment) or (experiment_build(spec) if is_experiment else None)
    if arguments.weights is None:
        if chosen and chosen != latest_build(Output(spec.output)) and not is_overridden(arguments, "export.path"):
            raise InputError(
                "An experiment or older build must not replace the spec's predictions. Add --set export.path=FILE."
            )
        made = export_predictions(spec, chosen)
        return Outcome(
            f"The predictions of step {made.step:,} for {made.rows:,} rows are in {made.path}", made.model_dump()
        )
    result = export_weights(spec, arguments.weights, chosen)
    return Outcome(f"The weights of step {result.step:,} are in {result.path}", dataclasses.asdict(result))


def _chosen_build(arguments: Namespace, spec: Spec, is_experiment: bool) -> Build | None:
    """Return the build that --build or --date names."""
    output = Output(spec.output)
    if arguments.build is not None:
        return build_with_id(output, arguments.build)
    if not (arguments.date and spec.date):
        return None
    if found := experiment_build(spec, spec.date) if is_experiment else build_of_date(output, spec.date):
        return found
    raise InputError(
        f"{output.path} has no build of {spec.date}. Run `pretrain-ops build` with the same options first."
    )
