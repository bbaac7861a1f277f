"""How one task's result reaches the next, which may run on another machine.

A result is stored under its hash, and a small reference to it travels by XCom, so that a run never picks up another
run's result. `airflow tasks test` has no XCom, so it uses a pointer to each task's last result for the spec.
"""

from collections.abc import Mapping
from typing import Literal

from pretrain_ops.errors import InputError
from pretrain_ops.pipeline.experiments import settings_key
from pretrain_ops.pipeline.stage import Stage
from pretrain_ops.pipeline.stages import stages_for
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files
from pretrain_ops.store.keys import key_of_bytes
from pretrain_ops.store.output import Output
from pretrain_ops.store.stored import Stored


class Reference(Stored):
    spec_key: str
    result_key: str
    stage_version: int = 1
    corpus_read_at: float | None = None


Upstream = Mapping[str, Reference] | Literal["last"]
"""A task works on its own run's results, by their stages' task ids, or on the last ones stored for the spec."""


class TaskResults:
    def __init__(self, spec: Spec) -> None:
        self._spec, self._spec_key, self._output = spec, settings_key(spec), Output(spec.output)

    def store(self, stage: Stage, result: Stored, corpus_read_at: float | None) -> Reference:
        content = result.to_json()
        reference = Reference(
            spec_key=self._spec_key,
            result_key=key_of_bytes(content),
            stage_version=stage.version,
            corpus_read_at=corpus_read_at,
        )
        files.write_bytes(self._result_path(stage, reference), content)
        files.write_bytes(self._pointer_path(stage), reference.to_json())
        return reference

    def locate(self, stage: Stage, reference: Reference) -> str:
        """Return the location of a result, after checking that it is still there and still applies."""
        start_again = "Start a new run, or clear this one from its first task; finished shards are kept."
        if reference.spec_key != self._spec_key:
            raise InputError(
                f"The spec's corpus, tokenizer or recipe has changed since this run's {stage.task_id}. {start_again}"
            )
        if reference.stage_version != stage.version:
            raise InputError(f"This run's {stage.task_id} was run by another release of pretrain-ops. {start_again}")
        if not files.exists(location := self._result_path(stage, reference)):
            raise InputError(
                f"The result of {stage.task_id} is not in {self._output.path}. All of Airflow's workers must see the "
                "same output folder. If it was deleted, clear this run from its first task."
            )
        return location

    def newest(self, stage: Stage) -> Reference:
        if files.exists(self._pointer_path(stage)):
            return Reference.load(self._pointer_path(stage))
        chain = stages_for(self._spec)
        missing = [
            each.task_id for each in chain[: chain.index(stage) + 1] if not files.exists(self._pointer_path(each))
        ]
        raise InputError(f"{stage.task_id} has not run with these settings yet. First run {', then '.join(missing)}.")

    def _result_path(self, stage: Stage, reference: Reference) -> str:
        return self._output.in_store("results", f"{stage.task_id}-{reference.result_key}.json")

    def _pointer_path(self, stage: Stage) -> str:
        return self._output.in_store("pointers", self._spec_key, f"{stage.task_id}.json")
