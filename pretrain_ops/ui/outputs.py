"""Read the state of each output for the page. A slow bucket delays neither the page nor the other outputs."""

import threading
import time
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import wait
from typing import NamedTuple

from pretrain_ops.errors import InputError, PretrainOpsError
from pretrain_ops.progress import Status
from pretrain_ops.storage import store_for
from pretrain_ops.store.output import Output
from pretrain_ops.store.pins import Hold, pinned_ids, read_hold
from pretrain_ops.store.status import read_statuses
from pretrain_ops.ui.background import in_thread
from pretrain_ops.ui.history import Entry, history
from pretrain_ops.ui.places import Places
from pretrain_ops.ui.site import Site
from pretrain_ops.ui.trainings import ShownTraining, find_models, shown_trainings

SECONDS_TO_WAIT = 3.0


class OutputState(NamedTuple):
    statuses: Sequence[Status] = ()
    entries: Sequence[Entry] = ()
    latest_id: str | None = None
    trainings: Sequence[ShownTraining] = ()
    pinned: Collection[str] = ()
    hold: Hold | None = None
    fault: str | None = None
    """The error, if the output cannot be read."""
    is_late: bool = False
    """Whether the read timed out. The other fields then come from the previous read, if there was one."""


def read_outputs(sites: Iterable[Site], most_curves: int) -> dict[tuple[str, Places], OutputState]:
    """Return the state of each output, by the name of its site and its places."""
    readings = [(site, places, _reading_of(site, places, most_curves)) for site in sites for places in site.places]
    return {
        (site.name, places): reading.state() if reading else _read(site, places, most_curves)
        for site, places, reading in readings
    }


def _read(site: Site, places: Places, most_curves: int) -> OutputState:
    output = Output(places.output)
    try:
        entries, latest = history(output.path), output.latest()
        latest_id = latest.id if latest else None
        statuses, models = read_statuses(output, site.name, site.running), find_models(places, entries, latest_id)
        is_training = "training" in statuses or any(task.task_id == "launch_training" for task in site.running)
        trainings = shown_trainings(places, models, most_curves, is_training)
        return OutputState(
            list(statuses.values()), entries, latest_id, trainings, pinned_ids(output), read_hold(output)
        )
    except (PretrainOpsError, OSError) as error:
        return OutputState(fault=str(error))


class _Reading:
    """A read of one output. Its thread may outlive the request, since an object store is retried for minutes."""

    def __init__(self, site: Site, places: Places, most_curves: int, before: OutputState) -> None:
        self._before, self._deadline = before, time.monotonic() + SECONDS_TO_WAIT
        self.outcome = in_thread(lambda: _read(site, places, most_curves), "reading an output")

    def state(self) -> OutputState:
        wait([self.outcome], max(0, self._deadline - time.monotonic()))
        return self.outcome.result() if self.outcome.done() else self._before._replace(is_late=True)


_readings: dict[tuple[str, Places, int], _Reading] = {}
_lock = threading.Lock()


def _reading_of(site: Site, places: Places, most_curves: int) -> _Reading | None:
    """Return the reading that is under way, or else a new one. Return None if the page can read it all at once."""
    try:
        if not any(store_for(place).has_latency for place in (places.output, places.model_dir) if place):
            return None
    except InputError:  # A store's library is missing, which the page shows as that output's fault.
        return None
    with _lock:
        last = _readings.get((site.name, places, most_curves))
        if last and not last.outcome.done():
            return last
        before = last.outcome.result() if last and not last.outcome.exception() else OutputState()
        _readings[site.name, places, most_curves] = reading = _Reading(site, places, most_curves, before)
        return reading
