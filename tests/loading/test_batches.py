"""Which records each reader gets, and where a resumed one goes on."""

import itertools
import multiprocessing
import pickle
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from pretrain_ops import RecordDataset, load_dataset, read_records
from pretrain_ops.errors import InputError
from tests.loading.builds import flat, numbers, write_build


def global_batches(path, readers, size=16, **arguments):
    shares = [
        numbers(read_records(path, batch_size=size // readers, shard=(reader, readers), **arguments))
        for reader in range(readers)
    ]
    return [list(itertools.chain(*slices)) for slices in zip(*shares, strict=True)]


@pytest.mark.parametrize(("records", "drop_remainder"), [(96, False), (107, False), (99, True)])
def test_any_number_of_readers_see_the_same_global_batches_and_resume_each_other(tmp_path, records, drop_remainder):
    path, arguments = write_build(tmp_path, [40, records - 40]), {"epochs": 3, "drop_remainder": drop_remainder}

    one, two, eight = (global_batches(path, readers, **arguments) for readers in (1, 2, 8))

    assert one == two == eight
    assert global_batches(path, 2, start_batch=9, **arguments) == eight[9:] != []


@pytest.mark.parametrize("records", [3, 4, 11, 12, 13, 14, 15, 25])
def test_readers_get_as_many_batches_as_each_other_and_each_record_once(tmp_path, records):
    path = write_build(tmp_path, [records])

    shares = [numbers(read_records(path, batch_size=4, shard=(reader, 3))) for reader in range(3)]

    sizes = np.array([[len(batch) for batch in share] for share in shares])
    assert (sizes[:, :-1] == 4).all()
    assert 1 <= sizes[:, -1].min() <= sizes[:, -1].max() <= min(sizes[:, -1].min() + 1, 5)
    assert sorted(number for share in shares for batch in share for number in batch) == list(range(records))


@pytest.mark.parametrize(
    "build",
    [{}, {"sources": [(1, 2), (5, 2), (2, 2)]}, {"layout": {"batch_size": 4}}],
    ids=["plain", "weighted", "fixed batches"],
)
def test_resuming_at_any_batch_repeats_and_skips_nothing(tmp_path, build):
    path, arguments = write_build(tmp_path, [8, 4, 16], **build), {"batch_size": 4, "epochs": 3, "shard": (1, 2)}
    unbroken = numbers(read_records(path, **arguments))

    assert len(unbroken) == 12
    for done in range(14):
        assert numbers(read_records(path, start_batch=done, **arguments)) == unbroken[done:]
    assert numbers(load_dataset(path, start_batch=5, **arguments)) == unbroken[5:]


def test_iterators_of_one_tensorflow_dataset_are_independent(tmp_path):
    path = write_build(tmp_path, [20, 21])
    dataset, expected = load_dataset(path, batch_size=4, epochs=2), numbers(read_records(path, batch_size=4, epochs=2))

    together = list(zip(dataset, dataset.skip(5), dataset, strict=False))

    assert [numbers(each) for each in zip(*together, strict=True)] == [expected[:-5], expected[5:], expected[:-5]]
    assert len(dataset) == len(expected)


@pytest.mark.system
def test_a_program_ends_while_tensorflow_is_prefetching(tmp_path):
    code = """
import sys, pretrain_ops
batches = iter(pretrain_ops.load_dataset(sys.argv[1], epochs=None).prefetch(100_000))
next(batches)
"""
    command = [sys.executable, "-c", code, write_build(tmp_path, [1000])]
    assert b"Traceback" not in subprocess.run(command, check=True, timeout=300, capture_output=True).stderr


def test_resuming_far_on_reads_nothing_of_what_came_before(tmp_path):
    path = write_build(tmp_path, [500, 500])
    before = numbers(itertools.islice(read_records(path, epochs=None, start_batch=10**13 - 2), 4))
    assert numbers(itertools.islice(read_records(path, epochs=None, start_batch=10**13), 2)) == before[2:]


@pytest.mark.parametrize("layout", [{}, {"batch_size": 4}])
def test_a_reader_gets_other_records_in_each_epoch(tmp_path, layout):
    path = write_build(tmp_path, [20, 20], layout=layout)
    assert set(flat(read_records(path, shard=(0, 2), epochs=20))) == set(range(40))


def test_dropping_the_remainder_leaves_out_other_records_in_each_epoch(tmp_path):
    batches = numbers(read_records(write_build(tmp_path, [11]), batch_size=4, epochs=9, drop_remainder=True))
    assert np.shape(batches) == (18, 4)
    assert set(np.ravel(batches)) == set(range(11))


def test_weights_are_shares_of_tokens(tmp_path):
    tokens = np.array([100, 25, 7])
    path = write_build(tmp_path, [3000, 3000, 3000], sources=list(zip([6, 3, 1], tokens.tolist(), strict=True)))

    records = np.bincount(np.array(flat(read_records(path))) // 3000)

    assert records.sum() == 9000
    np.testing.assert_allclose(records * tokens / (records * tokens).sum(), [0.6, 0.3, 0.1], rtol=0.002)


def test_an_empty_source_repeats_no_other_sources_records(tmp_path):
    path = write_build(tmp_path, [30, 0, 10], sources=[(3, 2), (6, 2), (1, 2)])
    assert sorted(flat(read_records(path))) == list(range(40))


def test_without_shuffling_a_weighted_build_comes_as_it_is_stored_and_says_so(tmp_path, caplog):
    path = write_build(tmp_path, [30, 10], sources=[(1, 2), (9, 2)])
    assert flat(read_records(path, shuffle=False)) == list(range(40))
    assert "the weights do not apply" in caplog.text


def test_a_dataset_without_weights_gives_each_record_by_its_number(tmp_path):
    dataset = RecordDataset(write_build(tmp_path, [5, 0, 7], length=3), seed=4)
    dataset.set_epoch(2)

    assert len(dataset) == 12
    assert [record["ids"].tolist() for record in dataset] == [[number] * 3 for number in range(12)]
    assert [record["ids"][0] for record in dataset.__getitems__([9, -1, 9, np.int64(0)])] == [9, 11, 9, 0]
    with pytest.raises(IndexError, match="no record -13"):
        dataset[-13]


def test_a_weighted_dataset_is_the_epochs_mix_and_can_be_pickled(tmp_path):
    path = write_build(tmp_path, [30, 10], sources=[(1, 2), (3, 2)])
    dataset = RecordDataset(path, seed=4)
    dataset.set_epoch(1)
    assert dataset[0]
    copy = pickle.loads(pickle.dumps(dataset))
    dataset.set_epoch(0)

    given = [int(record["ids"][0]) for each in (dataset, copy) for record in each]

    assert given == flat(read_records(path, seed=4, epochs=2))
    assert Counter(number >= 30 for number in given) == {True: 60, False: 20}


def test_a_worker_that_is_already_running_sees_a_new_epoch(tmp_path):
    dataset = RecordDataset(write_build(tmp_path, [30, 10], sources=[(1, 2), (3, 2)]))
    ours, theirs = multiprocessing.Pipe()
    worker = multiprocessing.get_context("fork").Process(
        target=lambda: theirs.send(dataset.__getitems__(theirs.recv()))
    )
    worker.start()

    dataset.set_epoch(5)
    ours.send(range(40))

    assert [record["ids"][0] for record in ours.recv()] == [record["ids"][0] for record in dataset]
    worker.join()


@pytest.mark.parametrize("shard", [1, (0,), (0.5, 2)])
def test_a_shard_that_is_no_pair_of_whole_numbers_is_refused(tmp_path, shard):
    with pytest.raises(InputError, match=r"such as \(0, 8\)"):
        read_records(write_build(tmp_path, [8]), shard=shard)
