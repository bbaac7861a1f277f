"""Requests to S3: this process's client, what is tried again, and what a refusal means to a user."""

import functools
import logging
import os
import ssl
from collections.abc import Callable
from typing import Any, TypeVar

import botocore
import botocore.session
import tenacity
from botocore import credentials, exceptions
from botocore.config import Config

from pretrain_ops.errors import InputError, PretrainOpsError, RunError
from pretrain_ops.storage import aws

logger = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 16
RETRY_SECONDS = 120
QUIET_FAILURES = 3

Result = TypeVar("Result")

_TRANSIENT_STATUSES = {408, 429, 500, 502, 503, 504}
# These come with status 400 or 409. A bad digest means that the body was damaged on the way.
_TRANSIENT_CODES = {"RequestTimeout", "BadDigest", "ConditionalRequestConflict", "Throttling", "ThrottlingException"}
_NO_ANSWER = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    exceptions.CredentialRetrievalError,
)
_CONFIG = Config(
    retries={"total_max_attempts": 1},  # `request` tries again, which also covers a reply that is cut off.
    max_pool_connections=64,
    # Many servers refuse botocore's newer checksums, and all of them check Content-MD5.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)


class NoObject(Exception):
    """The object or the upload is missing, or the object is not the one that a condition named."""


class PastTheEnd(Exception):
    """The range starts at or after the object's end."""


def request(action: str, url: str, send: Callable[[Any], Result]) -> Result:
    """Call `send` with the client until it succeeds or fails for good, and turn its failure into one of our errors."""

    def note(state: tenacity.RetryCallState) -> None:
        if state.attempt_number == QUIET_FAILURES + 1 and state.outcome:
            logger.warning("Still trying to %s %s: %s", action, url, _reason(state.outcome.exception()))

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_is_transient),
        wait=tenacity.wait_random_exponential(FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS),
        stop=tenacity.stop_after_delay(RETRY_SECONDS),
        before_sleep=note,
        reraise=True,
    )
    try:
        return retrying(lambda: send(client()))
    except (exceptions.ClientError, exceptions.BotoCoreError) as error:
        raise _explained(error, f"Cannot {action} {url}", url.split("/")[2]) from error


def client() -> Any:
    settings = tuple(sorted(each for each in os.environ.items() if each[0].startswith(("AWS_", "PRETRAIN_OPS_AWS_"))))
    return _client(os.getpid(), settings)


@functools.cache
def _client(pid: int, settings: tuple[tuple[str, str], ...]) -> Any:
    """Each process has its own client, since a forked worker must not use its parent's connections."""
    session = botocore.session.get_session()
    own = session.get_credentials()
    if role := os.environ.get(aws.ROLE):
        if not own:
            raise exceptions.NoCredentialsError
        session = _acting_as(role, session, own)
    try:
        return session.create_client(
            "s3", config=_CONFIG if own else _CONFIG.merge(Config(signature_version=botocore.UNSIGNED))
        )
    except ValueError as error:
        raise InputError("AWS_ENDPOINT_URL is not a valid URL. Write it like https://s3.example.org:9000.") from error


def _acting_as(role: str, session: Any, own: Any) -> Any:
    """Return a session that renews the role's credentials, which last an hour, for as long as a task runs."""
    external_id = {"ExternalId": value} if (value := os.environ.get(aws.EXTERNAL_ID)) else {}
    region = session.get_config_variable("region") or "us-east-1"  # S3 assumes this region too.
    make_client = functools.partial(session.create_client, region_name=region)
    fetcher = credentials.AssumeRoleCredentialFetcher(make_client, own, role, external_id)
    provider = credentials.CredentialProvider()
    provider.load = lambda: credentials.DeferredRefreshableCredentials(fetcher.fetch_credentials, "assume-role")
    acting = botocore.session.get_session()
    acting.register_component("credential_provider", credentials.CredentialResolver([provider]))
    return acting


def _status_and_code(error: BaseException | None) -> tuple[int, str]:
    if not isinstance(error, exceptions.ClientError):
        return 0, ""
    return error.response["ResponseMetadata"]["HTTPStatusCode"], error.response.get("Error", {}).get("Code", "")


def _is_transient(error: BaseException) -> bool:
    status, code = _status_and_code(error)
    is_unanswered = isinstance(error, _NO_ANSWER) and not _is_untrusted(error)
    return is_unanswered or status in _TRANSIENT_STATUSES or code in _TRANSIENT_CODES


def _is_untrusted(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, ssl.SSLCertVerificationError) or _is_untrusted(error.__context__))


def _explained(error: Any, cannot: str, bucket: str) -> Exception:
    status, code = _status_and_code(error)
    if _is_transient(error):
        return RunError(
            f"{cannot}, after trying for {RETRY_SECONDS} seconds: {_reason(error)} "
            "Run again when S3 answers; finished work is kept."
        )
    if code == "NoSuchBucket":
        return InputError(f"{cannot}: the bucket {bucket} does not exist. Create it, or correct the URL.")
    if status in (404, 412):
        return NoObject()
    if status == 416:
        return PastTheEnd()
    return _refusal(error, cannot, status)


def _refusal(error: Any, cannot: str, status: int) -> PretrainOpsError:
    is_anonymous = status in (401, 403) and client().meta.config.signature_version is botocore.UNSIGNED
    if is_anonymous or isinstance(error, exceptions.NoCredentialsError):
        # A machine's metadata server may have failed to give its credentials, so a later try may succeed.
        return RunError(
            f"{cannot}: there are no AWS credentials. Run `aws configure`, or set AWS_PROFILE, or AWS_ACCESS_KEY_ID "
            "and AWS_SECRET_ACCESS_KEY."
        )
    if status in (401, 403):
        return InputError(
            f"{cannot}: {_reason(error)} Check the credentials. They need s3:ListBucket and s3:GetObject, and on the "
            "output also s3:PutObject, s3:DeleteObject and s3:AbortMultipartUpload."
        )
    if _is_untrusted(error):
        return InputError(f"{cannot}: the server's certificate is not trusted. Set AWS_CA_BUNDLE to its CA bundle.")
    return InputError(f"{cannot}: {_reason(error)} Check the URL, the credentials, the region and AWS_ENDPOINT_URL.")


def _reason(error: Any) -> str:
    """Quote the service. The library's text for a lost connection holds the endpoint, which may hold a password."""
    if isinstance(error, _NO_ANSWER):
        return f"there is no answer ({type(error).__name__})."
    status, _ = _status_and_code(error)
    words = f"HTTP {status}, {error.response.get('Error', {}).get('Message', '')[:300]}" if status else str(error)
    return f"{words.strip().rstrip('.,')}."
