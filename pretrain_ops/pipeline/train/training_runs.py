"""Decide whether a build needs a training, which folder that gets, and which earlier model it starts from."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack

from pretrain_ops.errors import RunError
from pretrain_ops.runners.remote.supervision import supervisor
from pretrain_ops.spec import Spec
from pretrain_ops.spec.training import TrainingSettings
from pretrain_ops.storage import files
from pretrain_ops.storage.leases import Busy, CannotLock
from pretrain_ops.store.claims import Claim, release
from pretrain_ops.store.history import last_publication, mended_manifest
from pretrain_ops.store.keys import key_of
from pretrain_ops.store.output import Build, Output
from pretrain_ops.store.output_locks import using
from pretrain_ops.store.trainings import Training, read_trainings
from pretrain_ops.training.job import TrainingResult

logger = logging.getLogger(__name__)


class TrainingRun:
    def __init__(
        self,
        spec: Spec,
        settings: TrainingSettings,
        build: Build,
        is_experiment: bool = False,
        has_own_model_dir: bool = False,
    ) -> None:
        """`has_own_model_dir` says that the experiment itself named `training.model_dir`, and not the spec's file."""
        self._is_experiment, self._has_own_model_dir = is_experiment, has_own_model_dir
        self._spec, self._settings, self._build, self._output = spec, settings, build, Output(spec.output)
        self._settings_key = key_of(settings.run_settings())[:8]
        self._records_id = last_publication(self._output, build).records_id or build.id
        self._name = f"{self._records_id}-{self._settings_key}"
        if settings.model_dir:
            self._name += f"-{key_of(self._as_stored(settings.model_dir))[:8]}"
        self._lock = f"trainings/{self._name}.lock"
        # Builds with the same records share one training. Its folder is named for the first, and each has a claim.
        self._name_by_build = self._name.replace(self._records_id, build.id)
        self._claim_name = key_of(["training", self._name_by_build])

    def claim_build(self) -> None:
        """Keep the build from `gc` until the training has finished."""
        claim = Claim(builds=[self._build.id], by_task=supervisor.get() is not None, lock=self._lock)
        claim.make(self._output, self._claim_name)

    def release_build(self) -> None:
        release(self._output, self._claim_name)

    def reason_to_skip(self, is_rerun: bool) -> str | None:
        """Return why Airflow's task need not train, or None. A task that was cleared trains again as asked."""
        trainings = read_trainings(self._output)
        own = self._adopted(trainings.pop(self._name, None))
        if own and own.is_finished and not (is_rerun and own.airflow_run == _airflow_run()):
            return f"Build {self._build.id} has been trained on with these settings. The model is in {own.model_dir}"
        if own or self._is_experiment:
            return None
        if self._spec.schedule and self._output.latest() != self._build:
            return f"A later build has replaced {self._build.id} while this task waited. The next run trains on it."
        if self._settings.on_new_build == "skip" and (earlier := self._earlier(trainings)):
            return f"training.on_new_build is skip, and there is a model of an earlier build in {earlier.model_dir}"
        return None

    def has_ended(self) -> bool | None:
        """Tell whether the training has ended, or return None if it has not started."""
        own = read_trainings(self._output).get(self._name)
        return own.finished if own else None

    def find_model(self) -> str:
        trainings = read_trainings(self._output)
        own = trainings.pop(self._name, None)
        training = own or (self._earlier(trainings) if self._settings.on_new_build == "skip" else None)
        return training.model_dir if training else self._new_model_dir(trainings)

    def run(self, prepare: Callable[[str, str | None], Callable[[], TrainingResult]]) -> TrainingResult:
        """Train, and record the outcome. A training that `prepare` refuses is not recorded.

        `prepare` takes the model's folder and that of a model to start from, and returns the function that trains.
        """
        with ExitStack() as stack:
            with using(self._output):
                self._take_lock(stack, self._lock, f"on build {self._build.id} with these settings")
                self.claim_build()
            trainings = read_trainings(self._output)
            training = self._adopted(trainings.pop(self._name, None)) or Training(
                records_id=self._records_id,
                model_dir=self._new_model_dir(trainings),
                lineage=None if self._is_experiment else self._lineage(),
                settings_key=self._settings_key,
                trained_build=self._build.id,
                settings=self._settings.shown_settings(),
            )
            if self._settings.model_dir:  # Runs with other settings would share its checkpoints.
                self._take_lock(stack, f"trainings/{key_of(training.model_dir)}.lock", f"in {training.model_dir}")
            if start_from := self._start_from(trainings):
                training = training.model_copy(
                    update={"started_from": training.started_from or self._as_stored(start_from)}
                )
            train = prepare(training.model_dir, start_from)
            if not training.is_finished:  # A finished model stays finished even if this rerun fails.
                self._write(training.model_copy(update={"finished": False}))
            result = train()
            ending = {"finished": True, "model_dir": result.model_dir, "left_model": files.exists(result.model_dir)}
            self._write(training.model_copy(update={**ending, "airflow_run": _airflow_run()}))
            self.release_build()
            return result

    def _adopted(self, own: Training | None) -> Training | None:
        """Mark an experiment's training as the spec's own, once the spec has the same settings."""
        if own and not own.lineage and not self._is_experiment:
            own = own.model_copy(update={"lineage": self._lineage(), "started_at": time.time()})
            self._write(own)
        return own

    def _take_lock(self, stack: ExitStack, lock: str, where: str) -> None:
        try:
            stack.enter_context(files.lock(self._output.in_store(lock)))
        except Busy as error:
            raise RunError(f"Another run is training {where}. Wait for it, or stop it.") from error
        except CannotLock as error:
            logger.warning("%s Start this training only once.", error)

    def _new_model_dir(self, others: dict[str, Training]) -> str:
        given = self._settings.model_dir
        if not given:
            return self._output.model_dir(self._name_by_build)
        beside = f"{given.rstrip('/')}-{self._build.id}"
        if self._is_experiment and not self._has_own_model_dir:
            return f"{beside}-{self._settings_key}"
        is_taken = any(each.model_dir == given and each.records_id != self._records_id for each in others.values())
        return beside if is_taken else given

    def _start_from(self, others: dict[str, Training]) -> str | None:
        if self._settings.on_new_build != "continue":
            return None
        earlier = self._earlier(others)
        of_other_builds = (each for each in others.values() if each.lineage and each.records_id != self._records_id)
        if not earlier and any(each.is_finished for each in of_other_builds):
            logger.warning("No earlier model fits this build's tokenizer and features, so training starts over.")
        return earlier.model_dir if earlier else None

    def _earlier(self, others: dict[str, Training]) -> Training | None:
        """Return the newest finished training on other records, preferring one with the same settings."""
        lineage = self._lineage()
        fitting = [each for each in others.values() if each.lineage == lineage and each.records_id != self._records_id]
        finished = [each for each in fitting if each.is_finished]
        alike = [each for each in finished if each.settings_key == self._settings_key]
        choice = alike if alike or self._settings.on_new_build == "skip" else finished
        return max(choice, key=lambda each: each.started_at, default=None)

    def _lineage(self) -> str:
        manifest = mended_manifest(self._output, self._build)
        model = self._settings.model_dump(include={"model", "config", "from_scratch"})
        return key_of([manifest.tokenizer.key, manifest.features, model])

    def _as_stored(self, model_dir: str) -> str:
        return model_dir.removeprefix(files.join(self._output.path, ""))

    def _write(self, training: Training) -> None:
        training = training.model_copy(update={"model_dir": self._as_stored(training.model_dir)})
        files.write_bytes(self._output.in_store("trainings", f"{self._name}.json"), training.to_json())


def _airflow_run() -> str | None:
    task = supervisor.get()
    return task.labels.get("airflow-run") if task else None
