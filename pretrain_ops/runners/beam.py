"""Run jobs on any Beam runner, and wait for them. A retry starts a new pipeline for the work that is missing."""

import itertools
import logging
import secrets
from collections.abc import Sequence

from pretrain_ops.errors import RunError
from pretrain_ops.processes import usable_cores
from pretrain_ops.progress import Progress, describe_counters
from pretrain_ops.runners import sdist
from pretrain_ops.runners.jobs import Result, Work
from pretrain_ops.runners.launch import Launch, Round, launching
from pretrain_ops.runners.ledger import Ledger
from pretrain_ops.spec import Spec
from pretrain_ops.spec.runner import BeamRunnerSettings
from pretrain_ops.storage import files
from pretrain_ops.store.output import Output

logger = logging.getLogger(__name__)


class BeamRunner:
    def __init__(self, spec: Spec, settings: BeamRunnerSettings) -> None:
        self._spec, self._settings = spec, settings

    def run(self, work: Work[Result]) -> list[Result]:
        if not work.rounds:
            return []
        folder = Output(self._spec.output).in_store("work", f"beam-{secrets.token_hex(8)}")
        ledger = Ledger(folder=folder, results=files.join(folder, "results"))
        numbers = map(str, itertools.count())
        rounds = [Round(each.action, [(next(numbers), job) for job in each.jobs]) for each in work.rounds]
        jobs = [job for each in rounds for job in each.jobs]
        keys, options = [key for key, _ in jobs], self._options(max(len(each.jobs) for each in rounds))
        request = {"engine": self._settings.engine, "wait": True}
        try:
            with launching(self._spec, sdist.sdist_members(self._spec), ledger, rounds, options, **request) as launch:
                self._wait(launch, work, ledger, keys)
                found = ledger.find_results(jobs)
                missing = [key for key in keys if key not in found]
                if failure := ledger.first_failure(missing):
                    raise failure.error()
                counters = launch.reply()["counters"]
        finally:
            ledger.remove()
        if missing:
            raise RunError(
                f"Beam has finished, but {self._spec.output} has no result for {dict(jobs)[missing[0]]}. "
                "All workers must see the same output folder; otherwise use a gs:// URL."
            )
        if counters:
            logger.info("Beam counted %s", describe_counters(counters))
        return [found[key] for key in keys[len(keys) - len(work.jobs) :]]

    def _wait(self, launch: Launch, work: Work[Result], ledger: Ledger, keys: Sequence[str]) -> None:
        progress, done = Progress(work.action, len(keys), "jobs" if work.before else work.unit), 0
        while not launch.has_ended(1 + len(keys) / 1000):
            # Stop at once, since the other workers would continue and Beam might retry the job that failed.
            if failure := ledger.lasting_failure():
                raise failure.error()
            before, done = done, len([name for name in files.list_names(ledger.results) if name.endswith(".json")])
            progress.advance(done - before)

    def _options(self, jobs: int) -> list[str]:
        """Return the pipeline's options. If an option is given twice, Beam takes the later value."""
        settings = self._settings
        # DirectRunner is avoided, since it would first try to download Prism.
        if settings.engine == "fnapi":
            processes = ["--direct_running_mode=multi_processing", f"--direct_num_workers={min(usable_cores(), jobs)}"]
            return ["--runner=FnApiRunner", *processes, *settings.options]
        # Beam does not know this runner by name, and would put 128 jobs into each of its tasks.
        if settings.engine == "dask":
            spread = [] if settings.option("dask_npartitions") else ["--dask_partition_size=1"]
            return [*spread, *settings.options, "--runner=apache_beam.runners.dask.dask_runner.DaskRunner"]
        return settings.options
