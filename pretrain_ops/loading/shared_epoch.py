"""An epoch number that a `DataLoader`'s persistent workers see change."""

import os
from multiprocessing.context import get_spawning_popen
from multiprocessing.sharedctypes import RawValue

from pretrain_ops.loading.selection import whole_number


class SharedEpoch:
    """A child process follows its parent's epoch until it sets one itself. Any other copy is independent."""

    def __init__(self, epoch: int = 0) -> None:
        self._cell, self._owner = RawValue("q", epoch), os.getpid()

    def get(self) -> int:
        return int(self._cell.value)

    def set(self, epoch: int) -> None:
        if self._owner != os.getpid():
            self._cell, self._owner = RawValue("q"), os.getpid()
        self._cell.value = whole_number("epoch", epoch, 0)

    def __reduce__(self) -> tuple[object, ...]:
        # Shared memory can be pickled only for a process that is being started.
        return (SharedEpoch, (), vars(self)) if get_spawning_popen() else (SharedEpoch, (self.get(),))
