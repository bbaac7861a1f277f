"""Turning the errors of Dataflow's and Vertex AI's APIs into ours, and retrying the transient ones."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from pretrain_ops.errors import InputError, PretrainOpsError, RunError
from pretrain_ops.storage import google

DATAFLOW, VERTEX = "Dataflow", "Vertex AI"

_ROLES = {DATAFLOW: "roles/dataflow.developer", VERTEX: "roles/aiplatform.user"}

Answer = TypeVar("Answer")


class Unavailable(RunError):
    """A request failed in a way that a retry may fix. The job itself may be fine."""


class UnknownJob(Unavailable):
    """The service does not know the job, which is either too new to be listed or has expired."""


def error_for(status: int | None, detail: object, service: str = DATAFLOW) -> PretrainOpsError:
    """Return the error for a failed request. A missing status means that no reply came."""
    if status == 404:
        return UnknownJob(f"{service} answered 404: {detail}")
    if status is None or status in google.BRIEF_STATUSES:
        return Unavailable(f"{service} is unavailable: {detail}")
    if "not yet ready for cancel" in str(detail):  # Dataflow says so for a job's first 20 seconds or so.
        return Unavailable(f"{service} does not let the job be cancelled yet.")
    advice = f" The account needs {_ROLES[service]}, and the project needs the {service} API."
    return InputError(f"{service} refused a request: {detail}{advice if status in (401, 403) else ''}")


@contextmanager
def explained(service: str) -> Iterator[None]:
    """Turn the errors of Google's own clients into ours."""
    from google.api_core.exceptions import GoogleAPICallError
    from google.auth.exceptions import GoogleAuthError

    try:
        yield
    except GoogleAPICallError as error:
        raise error_for(error.code, error.message, service) from error
    except GoogleAuthError as error:
        if google.is_brief_failure(error):
            raise error_for(None, error, service) from error
        raise InputError(f"Google Cloud refuses the credentials: {error}. Sign in again, or renew the key.") from error
    except OSError as error:
        raise error_for(None, error, service) from error


def with_retries(request: Callable[[], Answer], tries: int = 8, job_exists: bool = False) -> Answer:
    """Repeat a request while the service is unavailable. With `job_exists`, a 404 counts as transient too."""
    import tenacity

    def is_transient(error: BaseException) -> bool:
        return isinstance(error, Unavailable) and (job_exists or not isinstance(error, UnknownJob))

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(is_transient),
        wait=tenacity.wait_exponential(0.25),
        stop=tenacity.stop_after_attempt(tries),
        reraise=True,
    )(request)
