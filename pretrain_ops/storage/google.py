"""The Google Cloud credentials that Cloud Storage, Dataflow and Vertex AI all use."""

import functools
import os
import re
from typing import TYPE_CHECKING

from pretrain_ops.errors import InputError

if TYPE_CHECKING:
    from google.auth.credentials import Credentials

EMULATOR = "STORAGE_EMULATOR_HOST"
IMPERSONATE = "PRETRAIN_OPS_IMPERSONATE"
KEY_FILE = "GOOGLE_APPLICATION_CREDENTIALS"
SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
BRIEF_STATUSES = frozenset({408, 429, 499, *range(500, 600)})
"""The HTTP statuses after which the same request may succeed."""

# google-auth keeps only the body of a refusal: an API's JSON, an error page of Google's front end, or OAuth's JSON.
_STATUS_IN_BODY = re.compile(r"""["']code["']: *(\d{3})\b|<title>\D*(\d{3})\b""")
_BRIEF_OAUTH_ERRORS = re.compile("temporarily_unavailable|server_error|internal_failure")


class NoCredentials(InputError):
    """Nobody is signed in. A public bucket can still be read."""


def is_brief_failure(error: BaseException) -> bool:
    """Tell whether a failure to get a token may pass. google-auth's `retryable` is False even for most 503s."""
    from google.auth import exceptions

    if isinstance(error.__cause__, exceptions.GoogleAuthError):
        return is_brief_failure(error.__cause__)
    if isinstance(error, exceptions.TransportError | exceptions.TimeoutError):
        # The metadata server's refusals come with the response. It answers 404 on a machine without an account.
        return all(each.status in BRIEF_STATUSES for each in error.args if hasattr(each, "status"))
    body = " ".join(map(str, error.args))
    if status := _STATUS_IN_BODY.search(body):
        return int(status[1] or status[2]) in BRIEF_STATUSES
    return bool(getattr(error, "retryable", False) or _BRIEF_OAUTH_ERRORS.search(body))


def credentials() -> "Credentials":
    """Return the application default credentials, acting as the last account in `PRETRAIN_OPS_IMPERSONATE`."""
    from google.auth import credentials, impersonated_credentials

    if os.environ.get(EMULATOR):
        return credentials.AnonymousCredentials()  # type: ignore[no-untyped-call]
    key_file = os.environ.get(KEY_FILE)
    own = _default(key_file)
    chain = [account.strip() for account in os.environ.get(IMPERSONATE, "").split(",") if account.strip()]
    if isinstance(own, Exception):
        if key_file:
            raise InputError(f"{KEY_FILE}: {key_file} is missing or holds no credentials. Correct the path.") from own
        raise (InputError if chain else NoCredentials)(
            "There are no Google Cloud credentials. Run `gcloud auth application-default login`, "
            f"or set {KEY_FILE} to a key file."
        ) from own
    if not chain:
        return own
    return impersonated_credentials.Credentials(  # type: ignore[no-untyped-call]
        own, target_principal=chain[-1], target_scopes=SCOPES, delegates=chain[:-1]
    )


@functools.cache
def _default(key_file: str | None) -> "Credentials | Exception":
    """A failure is cached too, since finding that there is no metadata server takes several seconds."""
    import google.auth
    from google.auth.exceptions import DefaultCredentialsError

    try:
        found: Credentials = google.auth.default(scopes=SCOPES)[0]
    except DefaultCredentialsError as error:
        return error
    return found
