"""The entry point of a Vertex AI job. It runs either trainer on a request that lies in `model_dir`."""

import sys
from typing import Any, Self

from pydantic import TypeAdapter

from pretrain_ops.errors import PretrainOpsError, explaining_os_errors
from pretrain_ops.progress import log_to_stderr
from pretrain_ops.runners.failure import Failure
from pretrain_ops.spec.training import BuiltinTraining
from pretrain_ops.spec.transformers import TransformersTraining
from pretrain_ops.spec.vertex import VertexJobSettings
from pretrain_ops.storage import files
from pretrain_ops.store.output import Build, Output
from pretrain_ops.store.status import showing_status
from pretrain_ops.store.stored import Stored
from pretrain_ops.training import plan_run
from pretrain_ops.training.job import TrainingData
from pretrain_ops.training.run_plan import RunPlan


class Request(Stored):
    settings: dict[str, Any]
    build: str
    model_dir: str
    start_from: str | None
    steps_saved: int = 0
    """The step of the newest checkpoint when the job was asked for, which tells later whether it made progress."""
    output: str = ""

    @classmethod
    def of(cls, run: RunPlan, output: str, has_gpus: bool) -> Self:
        """Describe a run without its Vertex AI settings. A job that rents GPUs fails if it cannot use them."""
        settings = run.settings.model_dump(exclude={"vertex", *VertexJobSettings.model_fields})
        settings["kind"] = "builtin" if settings["kind"] == "vertex" else settings["kind"]
        if has_gpus and run.settings.device == "auto":
            settings["device"] = "gpu"
        start_from = run.data.start_from
        return cls(
            settings=settings, build=run.data.build, model_dir=run.model_dir, start_from=start_from, output=output
        )

    @property
    def location(self) -> str:
        return files.join(self.model_dir, "vertex", "request.json")

    @property
    def failure_location(self) -> str:
        """The job writes here why it failed, since the launcher does not see its log."""
        return files.join(self.model_dir, "vertex", "failure.json")


def main(location: str) -> int:
    log_to_stderr()
    request = Request.load(location)
    try:
        with explaining_os_errors(), showing_status(Output(request.output), "training"):
            build = Build(request.build)
            data = TrainingData.of(build, build.manifest(), request.start_from)
            settings = TypeAdapter[Any](BuiltinTraining | TransformersTraining).validate_python(request.settings)
            run = plan_run(settings, data, request.model_dir)
            run.prepare_machine()
            run.train()
    except PretrainOpsError as error:
        print(f"error: {error}", file=sys.stderr)
        files.write_bytes(request.failure_location, Failure.of(error).to_json())
        return error.exit_status
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
