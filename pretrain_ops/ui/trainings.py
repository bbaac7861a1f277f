"""An output's trainings, each with its curve and with what sets it apart from the others."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from pretrain_ops.report import plots
from pretrain_ops.report.summary import Summary, shown
from pretrain_ops.storage import files, store_for
from pretrain_ops.storage.core import FileInfo
from pretrain_ops.store.output import Output
from pretrain_ops.store.trainings import Training, read_trainings
from pretrain_ops.training.job import METRICS_NAME, VALIDATION_NAME
from pretrain_ops.ui.history import Entry, file_inside
from pretrain_ops.ui.losses import Curve, last_losses_by_source, read_curve
from pretrain_ops.ui.places import Places, public_settings

Folder = tuple[str, ...]
"""A model's folder, as a root and the names below it. A symbolic link that leaves the root is not followed."""


class Model(NamedTuple):
    name: str
    folder: Folder
    metrics: FileInfo
    training: Training | None
    """This is None for a folder that no run of ours started."""
    changes: list[str]
    is_followed: bool
    """Whether another training has started since this one last wrote."""

    @property
    def is_experiment(self) -> bool:
        return self.training is not None and self.training.lineage is None


class ShownTraining(NamedTuple):
    name: str
    title: str
    is_experiment: bool
    state: str | None
    started: str | None
    build_id: str | None
    curve: Curve
    held_out: Curve | None
    losses_by_source: dict[str, float]

    def plot(self) -> plots.LinePlot:
        (_, first_loss), (last_step, last_loss) = self.curve.first, self.curve.last
        summary = f"from {first_loss:.3f} to {last_loss:.3f}, at step {last_step:,}"
        if held_out := self.held_out:
            summary += f"; validation (dots) {held_out.last[1]:.3f}, at step {held_out.last[0]:,}"
        return plots.curve(
            self.title, summary, self.curve.points, held_out.points if held_out else (), self.curve.peaks
        )


def find_models(places: Places, entries: Sequence[Entry], latest_id: str | None) -> list[Model]:
    """Return the models that have a loss curve, with the one that was written last first."""
    folders, trainings = _model_folders(places), read_trainings(Output(places.output)).values()
    by_folder = {each.model_dir.rstrip("/"): each for each in sorted(trainings, key=lambda each: each.started_at)}
    summaries = {each.summary.build_id: each.summary for each in entries if each.shelf == "builds"}
    infos = files.concurrently(lambda folder: _info(folder, METRICS_NAME), folders.values(), places.output)
    models = []
    for (name, folder), info in zip(folders.items(), infos, strict=True):
        if info:
            training = by_folder.get(files.join(*folder).rstrip("/"))
            changes = _changes(training, places, list(trainings), summaries, latest_id) if training else []
            is_followed = any(each.started_at > info.modified_at for each in trainings)
            models.append(Model(name, folder, info, training, changes, is_followed))
    return sorted(models, key=lambda model: model.metrics.modified_at, reverse=True)


def shown_trainings(places: Places, models: Sequence[Model], count: int, is_training: bool) -> list[ShownTraining]:
    """Return up to `count` trainings. The spec's own newest comes first, however many experiments followed it."""
    own = [model for model in models if model.training and not model.is_experiment]
    first = ([model for model in own if not model.changes] or own)[:1]
    chosen = [*first, *(model for model in models if model not in first)][:count]
    running = [model for model in models[:1] if is_training and not model.is_followed]
    return list(filter(None, (describe(places, model, model in running) for model in chosen)))


def describe(places: Places, model: Model, is_running: bool) -> ShownTraining | None:
    if not (curve := read_curve(model.metrics)):
        return None
    training, validation, state = model.training, _info(model.folder, VALIDATION_NAME), None
    if not math.isfinite(curve.last[1]):
        state = "diverged"
    elif training:
        state = "finished" if training.finished else "running" if is_running else "unfinished"
    is_own = training and training.settings and places.settings and not model.is_experiment
    return ShownTraining(
        name=model.name,
        title=", ".join(model.changes) or ("The spec's own settings" if is_own else model.name),
        is_experiment=model.is_experiment,
        state=state,
        started=datetime.fromtimestamp(training.started_at, UTC).isoformat() if training else None,
        build_id=(training.trained_build or training.records_id) if training else None,
        curve=curve,
        held_out=read_curve(validation) if validation else None,
        losses_by_source=last_losses_by_source(validation) if validation else {},
    )


def _changes(
    training: Training,
    places: Places,
    all_: Sequence[Training],
    summaries: Mapping[str, Summary],
    latest_id: str | None,
) -> list[str]:
    """Name the settings that differ from the spec's. Without a spec, name those that differ among the trainings."""
    usual, settings = dict(places.settings), public_settings("training", training.settings)
    others = [usual] if usual else [public_settings("training", each.settings) for each in all_ if each.settings]
    changed: dict[str, Any] = {
        key: value for key, value in settings.items() if any(other.get(key) != value for other in others)
    }
    if training.lineage is None and (summary := summaries.get(training.trained_build or training.records_id)):
        if latest := summaries.get(latest_id or ""):
            changed |= {key: new for key, (_, new) in summary.settings_unlike(latest).items()}
        else:
            changed |= {key: value for key, value in summary.settings.items() if usual.get(key, value) != value}
    return [f"{key.removeprefix('training.')}: {shown(value)}" for key, value in changed.items()]


def _model_folders(places: Places) -> dict[str, Folder]:
    models = files.list_names(files.join(places.output, "models"))
    folders: dict[str, Folder] = {name: (places.output, "models", name) for name in models}
    if given := places.model_dir:
        folders[files.base_name(given)] = (given,)
        # Later builds and experiments train beside it.
        parent, _, own = given.rstrip("/").rpartition("/")
        beside = re.compile(rf"{re.escape(own)}-[0-9a-f]{{16}}(-[0-9a-f]{{8}})?")
        neighbours = [] if parent.endswith(":/") else files.list_names(f"{parent}/")  # A bucket has none.
        folders |= {name: (f"{parent}/", name) for name in neighbours if beside.fullmatch(name)}
    return folders


def _info(folder: Folder, name: str) -> FileInfo | None:
    location = file_inside(*folder, name)
    return store_for(location).stat(location) if location else None
