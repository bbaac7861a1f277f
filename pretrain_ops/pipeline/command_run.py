"""Running stages one after another in a command's own process."""

from contextlib import ExitStack
from typing import Any

from pretrain_ops.pipeline.stage import BuildStage, Result, Run, Stage
from pretrain_ops.pipeline.stages import sources_of, stages_for
from pretrain_ops.store.output_locks import using
from pretrain_ops.store.status import showing_status


class CommandRun(ExitStack):
    """Runs each stage at most once. From the first stage that asks for it until the block ends, `gc` is kept out."""

    def __init__(self, run: Run, shows_status: bool = False) -> None:
        super().__init__()
        self._run, self._shows_status, self._keeps_gc_out = run, shows_status, False
        self._stages: list[BuildStage[Any]] = [
            each
            for each in stages_for(run.spec)
            if isinstance(each, BuildStage) and each.is_needed_by_commands(run.spec)
        ]
        self._done: set[Stage] = set()

    def make(self, name: str, kind: type[Result]) -> Result:
        """Run only the stages that lead to the result with this name, and return it."""
        wanted: set[Stage] = {[stage for stage in self._stages if stage.gives == name][-1]}
        for stage in reversed(self._stages):
            if stage in wanted:
                wanted.update(sources_of(stage, self._run.spec).values())
        for stage in self._stages:
            if stage in wanted:
                self._run_once(stage)
        return self._run.take(name, kind)

    def finish(self) -> None:
        """Run all the remaining stages of the build."""
        for stage in self._stages:
            self._run_once(stage)

    def keep_gc_out(self) -> None:
        if not self._keeps_gc_out:
            self._keeps_gc_out = True
            self.enter_context(using(self._run.output))
            if self._shows_status:
                self.enter_context(showing_status(self._run.output))

    def _run_once(self, stage: BuildStage[Any]) -> None:
        if stage in self._done:
            return
        if stage.keeps_gc_out:
            self.keep_gc_out()
        result = stage.run(self._run)
        self._done.add(stage)
        if stage.gives:
            self._run.results[stage.gives] = result
