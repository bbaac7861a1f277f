"""How many workers a job starts with. Dataflow's autoscaler cannot tell, since each element is only 12 bytes."""

import math
import re
from collections.abc import Sequence

from pretrain_ops.spec.runner import DataflowRunnerSettings

BYTES_FOR_A_VCPU = 512 << 20
"""A worker takes minutes to start, so it should get more than a few seconds of work."""
MOST_WITHOUT_A_LIMIT = 8
"""A job whose first workers exceed a quota fails, and a new project has only this many IP addresses."""


def workers_at_start(settings: DataflowRunnerSettings, rounds: Sequence[Sequence[int]]) -> int:
    """Return the number of workers to start with. `rounds` has the bytes that each job of each round reads."""
    if settings.num_workers:
        return settings.num_workers
    vcpus = max(min(len(sizes), sum(sizes) / BYTES_FOR_A_VCPU) for sizes in rounds)
    machine = re.search(r"(?:standard|highmem|highcpu|custom)-(\d+)", settings.machine_type or "")
    in_options = settings.option("max_num_workers") or ""
    limit = int(in_options) if in_options.isdecimal() else settings.max_num_workers or MOST_WITHOUT_A_LIMIT
    return max(1, min(math.ceil(vcpus / (int(machine[1]) if machine else 1)), limit))
