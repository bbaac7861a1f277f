"""Beam's internals. Each is imported where it is used, since a pipeline loads only its own runner."""

WORKER_THREAD = "run_worker"
"""This is the name of the thread in which FnApiRunner waits for a worker's process."""


def job_exists_error() -> type[Exception]:
    """Return the class of the error that Beam raises if Dataflow has a job of the same name."""
    from apache_beam.runners.dataflow.internal.apiclient import DataflowJobAlreadyExistsError

    error: type[Exception] = DataflowJobAlreadyExistsError
    return error


def never_wait_for_workers() -> None:
    """After a failure, FnApiRunner would wait for ever on a worker that had not connected yet. Ours die with us."""
    from apache_beam.runners.portability.fn_api_runner.worker_handlers import WorkerHandlerManager

    WorkerHandlerManager.close_all = lambda self: None
