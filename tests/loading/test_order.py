"""The order is arithmetic, so these tests need no files."""

import numpy as np
import pytest

from pretrain_ops.containers.base import StoredFile
from pretrain_ops.loading.order import order_of
from pretrain_ops.loading.permutation import keys_of, permuted
from pretrain_ops.loading.split import Source, Split
from pretrain_ops.records.schema import Feature


def split_of(counts, shares=(), length=2048, fixed_batch_size=None):
    """With shares, the files are dealt to the sources in turn."""
    files = [StoredFile(f"{place}", count, count, "") for place, count in enumerate(counts)]
    sources = [Source(f"{at}", range(at, len(counts), len(shares)), share) for at, share in enumerate(shares)]
    return Split(files, [Feature("input_ids", length)], fixed_batch_size=fixed_batch_size, sources=sources)


def epochs(split, count=1, seed=0, first=0):
    positions = np.arange(first * split.records, (first + count) * split.records)
    return order_of(split, seed).records_at(positions).reshape(count, -1)


def sources_of(split, records):
    return (np.searchsorted(split.starts, records, side="right") - 1) % len(split.sources)


def test_a_small_permutation_is_any_of_them_equally_often():
    keys = keys_of(np.arange(24_000))
    orders = np.stack([permuted(np.full(len(keys), index), 4, keys) for index in range(4)], axis=1)
    distinct, counts = np.unique(orders, axis=0, return_counts=True)
    assert (np.sort(distinct) == np.arange(4)).all()
    assert len(distinct) == 24
    assert 880 < counts.min() <= counts.max() < 1120


@pytest.mark.parametrize("counts", [[1], [2], [3, 4], [8], [4095, 1], [8191], [8192], [5000, 3, 7290]])
def test_each_epoch_has_every_record_once(counts):
    assert (np.sort(epochs(split_of(counts), 3)) == np.arange(sum(counts))).all()


def test_the_seed_and_the_epoch_each_change_the_order():
    split = split_of([10_000, 10_000])
    first, second = epochs(split, 2)
    for other in (second, epochs(split, seed=1)[0], np.arange(split.records)):
        assert abs(np.corrcoef(first, other)[0, 1]) < 0.1


def test_the_order_stays_the_same_between_releases():
    """If this fails, saved runs would resume at other records. Raise `ORDER_VERSION`."""
    positions = np.array([0, 1, 2, 10**12])
    assert order_of(split_of([10**9, 10**6]), 7).records_at(positions).tolist() == [
        632290650,
        478254141,
        1416249,
        50694785,
    ]
    assert order_of(split_of([10**9, 10**6], [0.7, 0.3]), 7).records_at(positions).tolist() == [
        952238092,
        1000006922,
        950805837,
        910856283,
    ]


@pytest.mark.parametrize(("records", "length"), [(25_600, 64), (25_601, 2048), (300_000, 2048), (300_000, 128)])
def test_every_ranks_batches_draw_on_the_whole_corpus_all_through_the_epoch(records, length):
    ranks = 2
    tenths = epochs(split_of([records], length=length))[0] * 10 // records
    batches = tenths[: records // (320 * ranks) * 320 * ranks].reshape(10, -1, ranks, 32)
    drawn_on = (np.diff(np.sort(batches)) != 0).sum(axis=-1) + 1
    assert drawn_on.mean(axis=1).min() >= 9.3


@pytest.mark.parametrize("first_epoch", [0, 10**7])
def test_any_10000_records_have_the_sources_shares(first_epoch):
    split = split_of([1000, 20_000, 9000], [0.6, 0.3, 0.1])
    sources = sources_of(split, epochs(split, 2, first=first_epoch).ravel())
    for number, source in enumerate(split.sources):
        seen = np.cumsum(sources == number)
        np.testing.assert_allclose(seen[10_000:] - seen[:-10_000], 10_000 * source.share, atol=4)


@pytest.mark.parametrize("shares", [[0.001, 0.999], [0.999, 0.001], [0.5, 0.5], [1e-30, 1.0]])
def test_a_source_gives_all_its_records_before_any_again_and_goes_on_in_the_next_epoch(shares):
    split = split_of([7, 5, 4, 1000], shares)
    records = epochs(split, 30).ravel()
    for number, source in enumerate(split.sources):
        own = np.concatenate([np.arange(*split.starts[place : place + 2]) for place in source.files])
        given = records[sources_of(split, records) == number]
        assert abs(len(given) - source.share * len(records)) <= 1
        passes = given[: len(given) // len(own) * len(own)].reshape(-1, len(own))
        assert (np.sort(passes) == own).all()
        assert len(np.unique(passes, axis=0)) >= 0.99 * len(passes)


def test_equal_weights_do_not_give_each_of_two_readers_one_source():
    split = split_of([2000, 2000], [0.5, 0.5])
    assert 0.45 < sources_of(split, epochs(split)[0][::2]).mean() < 0.55


def test_records_in_fixed_batches_are_shuffled_by_whole_files():
    split = split_of([8, 4, 12, 4, 20], fixed_batch_size=4)
    orders = epochs(split, 8)
    assert (np.sort(orders) == np.arange(48)).all()
    assert len(np.unique(orders, axis=0)) > 4
    assert np.isin(orders[:, 1:][np.diff(orders) != 1], split.starts).all()


def test_records_in_fixed_batches_are_mixed_by_file():
    split = split_of([40, 400, 80, 800, 40, 400], [0.75, 0.25], fixed_batch_size=4)
    orders = epochs(split, 8)
    batches = orders.reshape(-1, 4)
    assert (batches == batches[:, :1] // 4 * 4 + np.arange(4)).all()
    np.testing.assert_allclose(sources_of(split, orders).mean(axis=1), 0.25, atol=0.005)
    for number, size in enumerate([160, 1600]):
        given = orders[sources_of(split, orders) == number]
        assert len(set(given[:size])) == len(set(given[size : 2 * size])) == size
        assert np.isin(given[1:][np.diff(given) != 1], split.starts).all()
