"""The private names of google-cloud-storage that we use."""

from google.cloud.storage.retry import DEFAULT_RETRY


def is_retried_by_default(error: Exception) -> bool:
    """Tell whether the library would retry after this error. A `Retry` has no public way to give its predicate."""
    return bool(DEFAULT_RETRY._predicate(error))
