"""The Dataflow runner. It rejoins a step's running job, reuses stored results, and submits only the missing work."""

import logging
import os
import time
from contextlib import suppress
from itertools import islice
from typing import Generic

from pretrain_ops.errors import PretrainOpsError, RunError
from pretrain_ops.progress import Progress
from pretrain_ops.runners import sdist
from pretrain_ops.runners.dataflow.api import Api
from pretrain_ops.runners.dataflow.staging import check_staging
from pretrain_ops.runners.dataflow.workers import workers_at_start
from pretrain_ops.runners.jobs import Result, Work
from pretrain_ops.runners.launch import SECONDS_TO_CANCEL, Round, launching
from pretrain_ops.runners.ledger import Ledger, job_key
from pretrain_ops.runners.remote.api_errors import UnknownJob, with_retries
from pretrain_ops.runners.remote.names import job_name, label_value
from pretrain_ops.runners.remote.supervision import JobPending, Pending, supervisor
from pretrain_ops.runners.remote.watch import (
    CANCELLING,
    ENDED,
    Region,
    RemoteJob,
    Watch,
    describe_state,
    warnings_and_errors,
)
from pretrain_ops.spec import Spec
from pretrain_ops.spec.runner import DataflowRunnerSettings
from pretrain_ops.storage import files, google
from pretrain_ops.store.keys import key_of
from pretrain_ops.store.output import Output
from pretrain_ops.store.status import RemoteWork, leave_remote_status

logger = logging.getLogger(__name__)

_ERRORS_SHOWN = 5
_USUAL_JOB_BYTES = 16 << 20
_SAME_AS_BEAMS = {
    *("project", "region", "temp_location", "staging_location", "service_account_email", "network", "subnetwork"),
    *("machine_type", "disk_size_gb", "max_num_workers", "sdk_container_image"),
}


class DataflowRunner:
    def __init__(self, spec: Spec, settings: DataflowRunnerSettings) -> None:
        self._spec, self._settings = spec, settings

    def run(self, work: Work[Result]) -> list[Result]:
        return _Step(self._spec, self._settings, work).run() if work.rounds else []


class _Step(Generic[Result]):
    def __init__(self, spec: Spec, settings: DataflowRunnerSettings, work: Work[Result]) -> None:
        self._spec, self._settings, self._work, self._supervisor = spec, settings, work, supervisor.get()
        self._region = Region(
            project=settings.project,
            name=settings.region,
            endpoint=(settings.option("dataflow_endpoint") or "").rstrip("/") or None,
            anonymous=settings.option("no_auth") is not None or bool(self._supervisor and self._supervisor.anonymous),
        )
        self._api, self._members = Api(self._region), sdist.sdist_members(spec)
        code_key, output = sdist.key_of_files(self._members), Output(spec.output)
        jobs = [job for each in work.rounds for job in each.jobs]
        self._keys = files.concurrently(lambda job: job_key(job, code_key), jobs, spec.output)
        keyed = zip(self._keys, jobs, strict=True)
        self._rounds = [Round(each.action, list(islice(keyed, len(each.jobs)))) for each in work.rounds]
        inputs = [work.key or self._keys, code_key, spec.output, settings.project, settings.region]
        self._name = job_name(spec.name, work.step, key_of(inputs))
        self._ledger = Ledger(folder=output.in_store("work", self._name), results=output.in_store("work", "results"))
        self._record = files.join(self._ledger.folder, "job.json")
        self._missing = dict(zip(self._keys, jobs, strict=True))
        self._results: dict[str, Result] = {}
        self._stopped_on_purpose = False

    def run(self) -> list[Result]:
        # A stage may have several steps. The awaited job belongs to this step only if this step has submitted one.
        awaited = self._supervisor.awaited if self._supervisor and files.exists(self._record) else None
        # The job's state is read before its results, so that a job which ends in between loses none of them.
        while running := self._running_job():
            awaited = self._follow(running)
        self._collect()
        if self._missing and not (awaited and awaited.is_verdict):
            awaited = self._follow(None)
            self._collect()
        if self._missing:
            assert awaited is not None
            raise self._error_for_missing_results(awaited.job)
        if not awaited:
            logger.info("%s: all %s are done already", self._work.action, self._work.unit)
        return [self._results[key] for key in self._keys[len(self._keys) - len(self._work.jobs) :]]

    def _collect(self) -> None:
        self._results |= self._ledger.find_results(list(self._missing.items()))
        self._missing = {key: job for key, job in self._missing.items() if key not in self._results}

    def _units_missing(self) -> int:
        return sum(job.count for job in self._missing.values())

    def _running_job(self) -> Pending | None:
        if not files.exists(self._record):
            return None
        # The record is empty if the launcher died while submitting.
        stored = files.read_bytes(self._record).strip()
        job_id = RemoteJob.load(self._record).id if stored else with_retries(lambda: self._api.active_job(self._name))
        try:
            state = with_retries(lambda: self._api.state(job_id)) if job_id else None
        except UnknownJob:
            return None
        if not job_id or state in ENDED:
            return None
        job = self._remember(job_id) if not stored else self._job(job_id)
        logger.info("Rejoining Dataflow job %s (%s): %s", self._name, job.id, job.url)
        is_ending = state == CANCELLING or files.is_file(self._ledger.stop_marker)
        return Pending(job=job, size=len(self._missing), is_verdict=not is_ending)

    def _follow(self, pending: Pending | None) -> Pending:
        """Wait for a job, submitting one if `pending` is None. Ctrl-C or a kill of the task cancels the job."""
        try:
            pending = pending or Pending(job=self._submit(), size=len(self._missing), is_verdict=True)
            work, output = self._remote_work(), Output(self._spec.output)
            if self._supervisor:
                leave_remote_status(work)
                self._supervisor.hand_over(pending)
                raise JobPending
            watch, done = Watch(pending.job, self._api, logger.log), 0
            with Progress(work.action, work.total, work.unit) as progress:
                while not watch.has_ended():
                    before, done = done, work.status(output).done
                    progress.advance(done - before)
                    time.sleep(self._settings.poll_seconds)
            return pending
        except (KeyboardInterrupt, SystemExit):
            # This process also gets SIGTERM when its task dies. The job then keeps running, for the retry to rejoin.
            if not self._supervisor or self._supervisor.is_alive() or self._stopped_on_purpose:
                self._cancel(pending)
            raise

    def _remote_work(self) -> RemoteWork:
        work, others = self._work, set(files.list_names(self._ledger.results)) - {f"{key}.json" for key in self._keys}
        action, total = f"{work.action} on Dataflow", sum(job.count for job in work.jobs)
        return RemoteWork(action=action, unit=work.unit, total=total, jobs=len(self._keys), other_results=len(others))

    def _submit(self) -> RemoteJob:
        check_staging(self._settings, self._name)
        self._ledger.forget_failures()
        files.remove(self._ledger.stop_marker)
        rounds = [
            Round(each.action, left)
            for each in self._rounds
            if (left := [(key, job) for key, job in dict(each.jobs).items() if key in self._missing])
        ]
        logger.info("%s %d %s on Dataflow", self._work.action, self._units_missing(), self._work.unit)
        files.write_bytes(self._record, b"\n")
        with launching(self._spec, self._members, self._ledger, rounds, self._options(rounds), wait=False) as launch:
            try:
                job_id = launch.reply()["job_id"]
            except (KeyboardInterrupt, SystemExit):
                # Wait for the request in flight, which could otherwise create the job after our attempt to cancel it.
                self._stopped_on_purpose = not self._supervisor or self._supervisor.is_alive()
                if self._stopped_on_purpose:
                    with suppress(PretrainOpsError):  # The cancel must follow, and it reports a second failure.
                        files.write_bytes(self._ledger.stop_marker, b"\n")
                    launch.has_ended(SECONDS_TO_CANCEL)
                raise
        # With no id, another run has just submitted the same work.
        if not (job_id := job_id or with_retries(lambda: self._api.active_job(self._name))):
            raise RunError(
                f"Another run had just submitted the Dataflow job {self._name}, which has since ended. "
                "Run again to use its results."
            )
        job = self._remember(job_id)
        logger.info("Submitted Dataflow job %s (%s): %s", self._name, job.id, job.url)
        return job

    def _job(self, job_id: str) -> RemoteJob:
        return RemoteJob(region=self._region, id=job_id, stop_marker=self._ledger.stop_marker)

    def _remember(self, job_id: str) -> RemoteJob:
        job = self._job(job_id)
        files.write_bytes(self._record, job.to_json())
        return job

    def _cancel(self, pending: Pending | None) -> None:
        try:
            job_id = pending.job.id if pending else with_retries(lambda: self._api.active_job(self._name), tries=4)
        except PretrainOpsError as error:
            logger.error("%s\nA job named %s may be running. Cancel it in the console.", error, self._name)
        else:
            if job_id:
                Watch(self._job(job_id), self._api, logger.log).cancel()

    def _error_for_missing_results(self, job: RemoteJob) -> PretrainOpsError:
        if lasting := self._ledger.lasting_failure():
            return lasting.error()
        failure = self._ledger.first_failure(list(self._missing))
        state = describe_state(with_retries(lambda: self._api.state(job.id)))
        said = warnings_and_errors(with_retries(lambda: self._api.messages(job.id)))
        errors = [text for level, text in said if level == logging.ERROR][-_ERRORS_SHOWN:]
        summary = (
            f"Dataflow job {job.id} ended as {state}, with {self._units_missing():,} of the {self._work.unit} not "
            f"done. Run again to submit only those. See {job.url}"
        )
        return RunError("\n".join([summary, *([failure.message] if failure else errors)]))

    def _options(self, rounds: list[Round]) -> list[str]:
        settings = self._settings
        ours = {"pretrain-ops-spec": self._spec.name, "pretrain-ops-step": self._work.step}
        ours |= self._supervisor.labels if self._supervisor else {}
        labels = {key: label_value(value) for key, value in ours.items()} | settings.labels
        sizes = [[job.size or _USUAL_JOB_BYTES for _, job in each.jobs] for each in rounds]
        chain = os.environ.get(google.IMPERSONATE)
        return [
            "--runner=DataflowRunner",
            f"--job_name={self._name}",
            f"--num_workers={workers_at_start(settings, sizes)}",
            # It would stage a list of the launcher's packages, with any passwords in their URLs.
            "--experiments=disable_logging_submission_environment",
            *(f"--{name}={value}" for name, value in settings if name in _SAME_AS_BEAMS and value is not None),
            *(f"--label={key}={value}" for key, value in labels.items()),
            *{None: [], True: ["--use_public_ips"], False: ["--no_use_public_ips"]}[settings.use_public_ips],
            *([f"--impersonate_service_account={chain}"] if chain else []),
            *(["--no_auth"] if self._region.anonymous else []),
            *settings.options,
        ]
