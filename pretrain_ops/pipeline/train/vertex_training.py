"""`launch_training` on Vertex AI: rejoin the training's job or submit one, and tell from `model_dir` how it went."""

import logging
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pretrain_ops.errors import PretrainOpsError, RunError
from pretrain_ops.pipeline.sdist.build_sdist import build_sdist
from pretrain_ops.pipeline.train.vertex_job import Request
from pretrain_ops.runners.failure import Failure
from pretrain_ops.runners.remote.api_errors import with_retries
from pretrain_ops.runners.remote.supervision import JobPending, supervisor
from pretrain_ops.runners.remote.watch import Region, RemoteJob, Watch, describe_state
from pretrain_ops.runners.vertex.jobs import Jobs, check_accelerator
from pretrain_ops.runners.vertex.submission import Submission, describe_job
from pretrain_ops.spec import Spec
from pretrain_ops.spec.vertex import VertexJobSettings
from pretrain_ops.storage import files
from pretrain_ops.training.job import TrainingResult
from pretrain_ops.training.run_plan import RunPlan

logger = logging.getLogger(__name__)


def train_on_vertex(spec: Spec, settings: VertexJobSettings, run: RunPlan) -> TrainingResult:
    """Under Airflow this hands the job over and ends, and is run again when the job has ended."""
    parent = supervisor.get()
    anonymous = bool(parent and parent.anonymous)
    jobs = Jobs(Region(project=settings.project, name=settings.region, endpoint=settings.endpoint, anonymous=anonymous))
    request = Request.of(run, spec.output, has_gpus=bool(settings.accelerator_count))
    ended = parent.awaited.job if parent and parent.awaited and parent.awaited.is_verdict else None
    while not (last := run.checkpoints.newest()) or last.step != run.steps:
        steps_saved = last.step if last else 0
        if ended:
            progress = f"{steps_saved:,} of {run.steps:,} steps saved"
            error = _error_for_unfinished(jobs, ended, request, progress)
            if not (error.retryable and _should_resubmit(jobs, ended, request, steps_saved)):
                raise error
            logger.info("Vertex AI job %s ended early, with %s. Another job goes on from there.", ended.id, progress)
        ended = _run_job(spec, settings, run.extra, jobs, request.model_copy(update={"steps_saved": steps_saved}))
    return last.result(run.model_dir)


def _run_job(spec: Spec, settings: VertexJobSettings, extra: str, jobs: Jobs, request: Request) -> RemoteJob:
    check_accelerator(settings.accelerator_type)
    parent = supervisor.get()
    labels = parent.labels if parent else {}
    job = describe_job(spec.name, settings, extra, request.model_dir, build_sdist(spec).path, request.location, labels)
    submission = Submission(region=jobs.region, custom_job=job)
    files.write_bytes(request.location, request.to_json())
    if parent:
        files.remove(request.failure_location)
        parent.hand_over(submission)
        raise JobPending
    return _follow(jobs, submission, request, settings.poll_seconds)


def _should_resubmit(jobs: Jobs, ended: RemoteJob, request: Request, steps_saved: int) -> bool:
    """Resubmit a job that made progress, so that time limits and lost machines do not use up the task's retries."""
    made_progress = steps_saved > Request.load(request.location).steps_saved
    return made_progress and not with_retries(lambda: jobs.was_cancelled_on_purpose(ended.id))


def _follow(jobs: Jobs, submission: Submission, request: Request, poll_seconds: float) -> RemoteJob:
    """Wait for the job, and cancel it if this process is stopped meanwhile."""
    while True:
        watch = None
        files.remove(request.failure_location)
        try:
            with _holding_signals():
                pending = jobs.start(submission, logger.log)
                watch = Watch(pending.job, jobs, logger.log)
            while not watch.has_ended():
                time.sleep(poll_seconds)
        except (KeyboardInterrupt, SystemExit):
            if watch:
                watch.cancel()
            raise
        if pending.is_verdict:
            return pending.job


@contextmanager
def _holding_signals() -> Iterator[None]:
    """Delay SIGINT and SIGTERM, since an interrupted request may still create a job that nobody would cancel."""
    held: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: held.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])


def _error_for_unfinished(jobs: Jobs, job: RemoteJob, request: Request, progress: str) -> PretrainOpsError:
    state = describe_state(with_retries(lambda: jobs.state(job.id)))
    summary = f"Vertex AI job {job.id} ended as {state}, with {progress}. See {job.url}"
    if files.is_file(request.failure_location):
        failure = Failure.load(request.failure_location)
        return failure.model_copy(update={"message": f"{summary}\n{failure.message}"}).error()
    reason = with_retries(lambda: jobs.error(job.id))
    return RunError("\n".join(filter(None, [summary, reason, "A retry resumes from the last checkpoint."])))
