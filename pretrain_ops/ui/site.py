"""One spec's part of the pages, as Airflow or `pretrain-ops serve` describes it."""

from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote, urlencode

from pretrain_ops.store.status import TaskName
from pretrain_ops.ui.places import Places


class FailedTask(NamedTuple):
    task_id: str
    ended: str | None
    error: str | None
    """This is None if the task was killed or marked as failed, since it then leaves no message."""
    will_retry: bool
    is_of_last_run: bool
    log_address: str


class Site(NamedTuple):
    name: str
    root: str
    """The address of its own page, without a slash at the end."""
    places: Sequence[Places]
    description: str = ""
    home_address: str | None = None
    """This field and the following ones are set only under Airflow."""
    dag_address: str | None = None
    running: Sequence[TaskName] = ()
    failures: Sequence[FailedTask] = ()

    def address(self, *names: str, **query: object) -> str:
        given = urlencode({key: value for key, value in query.items() if value not in (None, "")})
        return ("/".join([self.root, *(quote(name, safe="") for name in names)]) or "/") + "?" * bool(given) + given
