import dataclasses
import os
import re
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from pretrain_ops.errors import InputError
from pretrain_ops.loading import record_stream
from pretrain_ops.loading.record_stream import RecordStream
from pretrain_ops.loading.selection import whole
from pretrain_ops.spec.training import BuiltinTraining
from pretrain_ops.training.builtin import plan
from pretrain_ops.training.builtin.batches import training_batches
from pretrain_ops.training.builtin.xlnet import inputs
from pretrain_ops.training.builtin.xlnet.objective import PermutationObjective
from tests.training.builtin_records import CLS, SEP, write_data


def may_attend(i, j, tokens, masked, ranks):
    half = len(tokens) // 2

    def role(position):
        if tokens[position] in (CLS, SEP):
            return "functional"
        return "target" if masked[position] else "plain"

    if i // half != j // half:
        return i >= half
    if role(j) == "plain":
        return True
    if role(i) == "plain":
        return False
    return ranks[j] < ranks[i] or (role(i) == "functional" and i == j)


@pytest.mark.parametrize("perm_size", [1, 4, 12])
def test_masks_and_targets_follow_the_original_readers_rules(perm_size):
    rows, seq_len, num_predict = 20, 24, 10
    rng = np.random.default_rng(perm_size)
    tokens = rng.integers(0, 12, (rows, seq_len), dtype=np.int32)
    masked = rng.permuted(np.tile(np.arange(seq_len) < num_predict, (rows, 1)), axis=1).astype(np.int32)
    ranks = inputs.draw_ranks(rows, seq_len // 2, perm_size, tf.constant([1, 2])).numpy()
    features = {"input": tf.constant(tokens), "is_masked": tf.constant(masked), "seg_id": tf.zeros_like(tokens)}

    batch = {name: value.numpy() for name, value in inputs.model_inputs(features, ranks, num_predict).items()}

    assert batch["target_weights"].min() == 0
    for row in range(rows):
        everywhere = range(seq_len)
        expected = [[may_attend(i, j, tokens[row], masked[row], ranks[row]) for j in everywhere] for i in everywhere]
        assert batch["visible"][row].tolist() == expected
        targets = [i for i in everywhere if masked[row, i] and tokens[row, i] not in (CLS, SEP)]
        assert batch["target_weights"][row].tolist() == [1] * len(targets) + [0] * (num_predict - len(targets))
        assert batch["target_positions"][row, : len(targets)].tolist() == targets
        assert batch["target_tokens"][row, : len(targets)].tolist() == tokens[row, targets].tolist()


def test_blocks_share_one_order_and_each_half_of_each_row_has_its_own():
    blocks = inputs.draw_ranks(5, 48, 16, tf.constant([1, 2])).numpy().reshape(10, 3, 16)
    orders = blocks[:, 0]
    assert (np.sort(orders) == np.arange(16)).all()
    assert (blocks == orders[:, None] + np.array([0, 16, 32])[:, None]).all()
    assert len({tuple(order) for order in orders}) == 10


@pytest.fixture
def files(tmp_path):
    counts = {}
    for name, count in zip("abcde", (4, 2, 0, 6, 2), strict=True):
        with tf.io.TFRecordWriter(str(tmp_path / name)) as writer:
            for index in range(count):
                writer.write(f"{name}{index}".encode())
        counts[str(tmp_path / name)] = count
    return counts


def read(files, steps_done, steps, seed=0, keeps_order=True):
    records = RecordStream(whole(files.items()), seed, keeps_order, tf.data.TFRecordDataset).after(2 * steps_done)
    batches = records.batch(2).enumerate(steps_done + 1).take(steps).as_numpy_iterator()
    return [(step, b"".join(records).decode()) for step, records in batches]


def test_each_epoch_shuffles_files_and_keeps_their_records_in_order(files):
    whole_files = {"a": "a0a1a2a3", "b": "b0b1", "d": "d0d1d2d3d4d5", "e": "e0e1"}
    batches = read(files, 0, 7 * 6)
    epochs = ["".join(text for _, text in batches[start : start + 7]) for start in range(0, 7 * 6, 7)]
    for epoch in epochs:
        assert epoch == "".join(whole_files[name] for name in sorted(whole_files, key=epoch.index))
    assert len(set(epochs)) > 2
    assert [step for step, _ in batches] == list(range(1, 43))
    assert batches != read(files, 0, 7 * 6, seed=1)


def test_resuming_at_any_step_gives_the_same_batches(files):
    unbroken = read(files, 0, 24)
    for steps_done in range(1, 16):
        assert read(files, steps_done, 9) == unbroken[steps_done : steps_done + 9]


def test_mixed_records_come_once_an_epoch_and_the_same_after_resuming(files, monkeypatch):
    monkeypatch.setattr(record_stream, "FILES_AT_ONCE", 3)
    unbroken = read(files, 0, 21, keeps_order=False)
    epochs = ["".join(text for _, text in unbroken[start : start + 7]) for start in (0, 7, 14)]
    in_order = "a0a1a2a3b0b1d0d1d2d3d4d5e0e1"
    assert {"".join(sorted(re.findall("..", epoch))) for epoch in epochs} == {in_order}
    assert len(set(epochs)) == 3
    assert not any("d0d1d2d3" in epoch for epoch in epochs)
    for steps_done in range(1, 16, 2):
        assert read(files, steps_done, 5, keeps_order=False) == unbroken[steps_done : steps_done + 5]


@pytest.mark.parametrize("keeps_order", [True, False])
def test_records_on_cloud_storage_come_in_the_same_order(files, gcs, keeps_order):
    urls = {gcs.put(gcs.url(path[-1]), Path(path).read_bytes()): count for path, count in files.items()}
    assert read(urls, 3, 20, keeps_order=keeps_order) == read(files, 3, 20, keeps_order=keeps_order)


def test_resuming_does_not_open_finished_files(files):
    last_of_second_epoch = read(files, 0, 14)[-1]
    for path in files:
        if not path.endswith(last_of_second_epoch[1][0]):
            os.remove(path)
    assert read(files, 13, 1) == [last_of_second_epoch]


@pytest.mark.parametrize(
    ("counts", "message"), [({"a": 3}, "a has 3 records.*of 4"), ({"a": 0}, "no training records")]
)
def test_files_must_hold_whole_batches(tmp_path, counts, message):
    data = dataclasses.replace(write_data(tmp_path, batches=[]), files=list(counts.items()))
    with pytest.raises(InputError, match=message):
        plan(BuiltinTraining(steps=1), data, str(tmp_path))


def test_each_reading_draws_a_new_order_that_depends_only_on_the_step(tmp_path):
    data = write_data(tmp_path, batches=[1])
    run = plan(BuiltinTraining(model="tiny", steps=2), data, str(tmp_path))
    objective = PermutationObjective(run.config, run.settings, data)
    first, second = training_batches(objective, 4, 0).take(2).as_numpy_iterator()
    (resumed,) = training_batches(objective, 4, 4).take(1).as_numpy_iterator()
    assert (first["tokens"] == second["tokens"]).all()
    assert (first["visible"] != second["visible"]).any()
    assert (resumed["visible"] == second["visible"]).all()
    assert first["backward"].tolist() == [False, False, True, True]
