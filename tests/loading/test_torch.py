"""`BatchDataset` and `RecordDataset` under PyTorch's loaders. It is imported in the tests, which alone need it."""

import itertools
import json
import os
import subprocess
import sys

import pytest

from pretrain_ops import InputError, RecordDataset, read_records
from tests.loading.builds import flat, numbers, write_build

pytestmark = [pytest.mark.system, pytest.mark.filterwarnings("ignore:This DataLoader will create")]

RANK = """
import json, sys, torch
from pretrain_ops.torch import BatchDataset

path, meeting, rank, start_method = sys.argv[1:]
dataset = BatchDataset(path, batch_size=4)
torch.distributed.init_process_group("gloo", init_method=f"file://{meeting}", rank=int(rank), world_size=2)
batches = []
for batch in torch.utils.data.DataLoader(dataset, batch_size=None, num_workers=3, multiprocessing_context=start_method):
    torch.distributed.barrier()
    batches.append(batch["ids"][:, 0].tolist())
torch.distributed.destroy_process_group()
print(json.dumps(batches))
"""


@pytest.fixture
def path(tmp_path):
    return write_build(tmp_path / "out", [20, 21])


def dataset_of(path, **arguments):
    from pretrain_ops.torch import BatchDataset

    return BatchDataset(path, **{"batch_size": 4} | arguments)


def loader_of(dataset, workers, **arguments):
    from torch.utils.data import DataLoader

    return DataLoader(dataset, batch_size=None, num_workers=workers, **arguments)


@pytest.mark.parametrize("workers", [0, 1, 3])
def test_any_number_of_workers_give_the_batches_of_read_records(path, workers):
    import torch

    arguments = {"batch_size": 4, "epochs": 2, "seed": 5, "shard": (1, 2), "start_batch": 2}
    loader = loader_of(dataset_of(path, **arguments), workers)

    batches = list(loader)

    assert numbers(batches) == numbers(read_records(path, **arguments)) == numbers(loader)
    assert len(batches) == len(loader)
    assert batches[0]["ids"].dtype == torch.int64


def test_two_ranks_with_three_workers_each_get_every_record_once(path, tmp_path):
    """One rank forks its workers and the other spawns them. Both make the dataset before the process group."""
    ranks = [
        subprocess.Popen(
            [sys.executable, "-c", RANK, path, tmp_path / "meeting", str(rank), start_method],
            stdout=subprocess.PIPE,
            env=os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"},
        )
        for rank, start_method in enumerate(["fork", "spawn"])
    ]
    try:
        shares = [json.loads(rank.communicate(timeout=600)[0].splitlines()[-1]) for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()

    assert shares == [numbers(read_records(path, batch_size=4, shard=(rank, 2))) for rank in range(2)]
    assert sorted(number for share in shares for batch in share for number in batch) == list(range(41))


@pytest.mark.parametrize(("workers", "stops"), [(0, range(1, 23)), (3, (1, 5, 11, 21))])
def test_a_stateful_loader_resumes_twice_and_then_starts_afresh(path, workers, stops):
    from torchdata.stateful_dataloader import StatefulDataLoader

    def loader(state=None):
        made = StatefulDataLoader(dataset_of(path, epochs=2), batch_size=None, num_workers=workers)
        if state:
            made.load_state_dict(state)
        return made

    unbroken = numbers(read_records(path, batch_size=4, epochs=2))
    for stop in stops:
        given = numbers(itertools.islice(first := loader(), stop))
        given += numbers(itertools.islice(second := loader(first.state_dict()), 1))
        if stop < len(unbroken):
            given += numbers(second := loader(second.state_dict()))
        assert given == unbroken
    assert numbers(second) == unbroken


@pytest.mark.parametrize("workers", [0, 2])
def test_a_state_resumes_at_another_world_size_and_holds_for_one_iteration(path, workers):
    before = dataset_of(path, batch_size=2, shard=(3, 4), epochs=2)
    assert len(list(itertools.islice(before, 7))) == 7
    after = dataset_of(path, shard=(1, 2), epochs=2)
    after.load_state_dict(json.loads(json.dumps(before.state_dict())))

    unbroken = numbers(read_records(path, batch_size=4, shard=(1, 2), epochs=2))
    assert numbers(loader_of(after, workers)) == unbroken[7:]
    assert numbers(loader_of(after, workers)) == unbroken


def test_a_state_of_other_batches_is_refused(path, tmp_path):
    before = dataset_of(path, epochs=2)
    assert len(list(itertools.islice(before, 12))) == 12
    for other, message in [
        (dataset_of(path, seed=1), "seed was 0, now 1"),
        (dataset_of(path, batch_size=8), "global_batch_size was 4, now 8"),
        (dataset_of(path, batch_size=2, shard=(0, 2)), "batches_in_epoch was 11, now 10"),
        (dataset_of(write_build(tmp_path / "other", [41])), "records_id was"),
    ]:
        with pytest.raises(InputError, match=message):
            other.load_state_dict(before.state_dict())


def test_a_dataset_whose_workers_have_the_place_gives_no_stale_state(path):
    dataset = dataset_of(path)
    next(iter(loader_of(dataset, 1)))
    with pytest.raises(InputError, match="StatefulDataLoader"):
        dataset.state_dict()


def test_persistent_workers_follow_set_epoch(tmp_path):
    from torch.utils.data import DataLoader

    path = write_build(tmp_path, [30, 10], sources=[(1, 2), (3, 2)])
    for dataset, batch_size in [(dataset_of(path), None), (RecordDataset(path), 4)]:
        loader, given = DataLoader(dataset, batch_size, num_workers=2, persistent_workers=True), []
        for epoch in range(3):
            dataset.set_epoch(epoch)
            given += flat(loader)
        assert given == flat(read_records(path, epochs=3))
