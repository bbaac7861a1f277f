"""`pretrain_ops.torch.BatchDataset` gives a build's batches to PyTorch."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.utils.data import IterableDataset, get_worker_info

from pretrain_ops.errors import InputError
from pretrain_ops.loading.batch_plan import BatchPlan
from pretrain_ops.loading.order import ORDER_VERSION
from pretrain_ops.loading.selection import Selection
from pretrain_ops.loading.shared_epoch import SharedEpoch

__all__ = ["BatchDataset"]


class BatchDataset(IterableDataset):
    """The batches of `read_records`, as tensors. A feature of bytes stays a NumPy array.

    `DataLoader(dataset, batch_size=None, num_workers=k)` gives them in the same order for any `k`. By default, `shard`
    is the rank and the world size that `torch.distributed` has when iteration starts.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        split: str = "train",
        batch_size: int | None = None,
        *,
        shuffle: bool | None = None,
        seed: int = 0,
        epochs: int | None = 1,
        shard: tuple[int, int] | None = None,
        drop_remainder: bool = False,
        start_batch: int = 0,
    ) -> None:
        self._selection = Selection(path, split, batch_size, shuffle, seed, epochs, drop_remainder, start_batch)
        self._shard, self._epoch = shard, SharedEpoch()
        self._plan()  # A bad shard is refused now, and not in a worker.
        # A place is an iteration's first epoch and its next batch. Worker `w` has its own next batch `w` further on.
        self._place = (0, self._selection.start_batch)
        self._is_loaded = False
        self._workers_have_place = _shared_number()
        self._resumed_run = _shared_number()
        """The number of the iteration whose workers took the loaded state, or 0."""

    def set_epoch(self, epoch: int) -> None:
        """Have the next iteration start with this epoch. Without this call, each iteration repeats the one before."""
        self._epoch.set(epoch)

    def __len__(self) -> int:
        if self._selection.epochs is None:
            raise TypeError("With epochs=None, a BatchDataset has no end and so no length.")
        count, epoch = self._plan().batches_in_epoch, self._epoch.get()
        return max((epoch + self._selection.epochs) * count - max(epoch * count, self._selection.start_batch), 0)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        worker, plan = get_worker_info(), self._plan()
        # The workers of one iteration have the same base seed.
        run = (worker.seed - worker.id) % (2**63 - 1) + 1 if worker else 0
        # A loaded state holds for one iteration, even if that one ran in workers, on their copies of this object.
        epoch, batch = 0, self._selection.start_batch
        if self._is_loaded and int(self._resumed_run) in (0, run):
            epoch, batch = self._place
            self._resumed_run.fill_(run)
        epoch = max(epoch, self._epoch.get())
        self._place, self._is_loaded = (epoch, max(batch, epoch * plan.batches_in_epoch)), False
        self._workers_have_place.fill_(bool(worker))
        return self._batches(plan, *self._place, *((worker.id, worker.num_workers) if worker else (0, 1)))

    def _batches(self, plan: BatchPlan, epoch: int, start: int, worker: int, workers: int) -> Iterator[dict[str, Any]]:
        for batch in self._selection.batches(plan, start + worker, workers, epoch):
            start += workers
            self._place = (epoch, start)
            yield {name: each if each.dtype == object else torch.from_numpy(each) for name, each in batch.items()}

    def state_dict(self) -> dict[str, Any]:
        """Return the iteration's position. Any rank can load it, at any world size with the same global batch."""
        if int(self._workers_have_place) and not get_worker_info():
            raise InputError(
                "A DataLoader's workers read copies of this BatchDataset, so it does not know their position. Use "
                "the state_dict of torchdata's StatefulDataLoader, or count the batches and resume with start_batch."
            )
        plan, (epoch, batch) = self._plan(), self._place
        return self._identity(plan) | {"first_epoch": epoch, "batch": batch, "batches_in_epoch": plan.batches_in_epoch}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Have the next iteration go on from a saved state."""
        plan = self._plan()
        expected = self._identity(plan)
        # The number of readers decides whether an epoch's last few records are a batch, which shifts all later ones.
        if state.get("batch", 0) >= min(plan.batches_in_epoch, state.get("batches_in_epoch", 0)):
            expected["batches_in_epoch"] = plan.batches_in_epoch
        changed = [key for key in expected if key not in state or state[key] != expected[key]]
        if changed:
            differences = "; ".join(f"{key} was {state.get(key)}, now {expected[key]}" for key in changed)
            raise InputError(
                f"This state was saved with other data or settings ({differences}), "
                "so resuming would repeat or skip records. "
                "Use the build's own path and the arguments that it was saved with, or choose a start_batch."
            )
        self._place, self._is_loaded = (state["first_epoch"], state["batch"]), True
        self._workers_have_place, self._resumed_run = _shared_number(), _shared_number()

    def _identity(self, plan: BatchPlan) -> dict[str, Any]:
        return {
            "records_id": self._selection.opened.records_id,
            "split": self._selection.opened.name,
            "seed": self._selection.seed,
            **({"noise_seed": self._selection.noise_seed} if self._selection.opened.noise else {}),
            "order_version": ORDER_VERSION,
            "global_batch_size": plan.readers * plan.batch_size,
        }

    def _plan(self) -> BatchPlan:
        return self._selection.plan(self._shard or _distributed_shard() or (0, 1))

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the rank too, since a spawned worker has no process group to ask."""
        return vars(self) | {"_shard": self._shard or _distributed_shard()}


def _shared_number() -> torch.Tensor:
    """Return a zero that a `DataLoader`'s workers share with the process that started them."""
    return torch.zeros((), dtype=torch.int64).share_memory_()


def _distributed_shard() -> tuple[int, int] | None:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return None
