import pytest
from google.api_core import exceptions

from pretrain_ops._compat.google_storage import is_retried_by_default


@pytest.mark.parametrize(
    ("error", "is_retried"),
    [
        (exceptions.ServiceUnavailable("busy"), True),
        (exceptions.TooManyRequests("slow down"), True),
        (ConnectionResetError(), True),
        (exceptions.Forbidden("no"), False),
        (exceptions.PreconditionFailed("another generation"), False),
    ],
)
def test_the_librarys_retry_predicate_is_where_we_look_for_it(error, is_retried):
    assert is_retried_by_default(error) is is_retried
